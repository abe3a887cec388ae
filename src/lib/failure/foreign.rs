//! Sorts text that others wrote into kinds, so that no rule has to read prose.

use super::{Fact, Failure, Value};
use crate::unit::Role;

/// What another program's error is about, whichever program words it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NoSpace,
    /// The daemon cannot parse a config of a newer spec.
    UnknownSpec,
    MissingProgram,
    /// The boot image does not go with the release.
    WrongImage,
    WrongArchitecture,
    NoRootfs,
    TwoBootDisks,
    NoDisk,
    BusyDisk,
    NoNetworkPlugin,
    /// The temporary API server on a bootstrap machine does not answer.
    NoBootstrapApi,
    Proxy,
    /// Go asks localhost when `resolv.conf` names no server.
    NoResolver,
    Lookup,
    NotYetValid,
    Expired,
    Untrusted,
    /// The server refuses the credentials.
    Unauthorized,
    MissingImage,
    RateLimit,
    Unreachable,
    /// The connection was refused, cut or left unanswered.
    NoAnswer,
    /// A fault on the machine itself.
    Local,
}

/// The first row whose words are all in the error decides. They are in lower case, with `*` between.
const ERRORS: &[(&str, ErrorKind)] = {
    use ErrorKind::*;
    &[
        ("no space left", NoSpace),
        ("min-free-space", NoSpace),
        ("supported spec versions", UnknownSpec),
        (
            "failed to fetch discovery*connection refused",
            NoBootstrapApi,
        ),
        ("command not found", MissingProgram),
        ("executable file not found", MissingProgram),
        ("single docker ref", WrongImage),
        ("glibc_*not found", WrongImage),
        ("exec format error", WrongArchitecture),
        ("no rootfs image", NoRootfs),
        ("labeled 'boot'", TwoBootDisks),
        ("busy partitions", BusyDisk),
        ("no such file*/dev/", NoDisk),
        ("networkpluginnotready", NoNetworkPlugin),
        ("proxyconnect", Proxy),
        ("proxy authentication", Proxy),
        ("resolve proxy", Proxy),
        ("from proxy after", Proxy),
        ("connect tunnel", Proxy),
        (" on [::1]:53", NoResolver),
        ("lookup ", Lookup),
        ("resolve host", Lookup),
        ("dns error", Lookup),
        ("x509: * is before ", NotYetValid),
        ("certificate is not yet valid", NotYetValid),
        ("certificate has expired", Expired),
        ("x509: ", Untrusted),
        ("ssl certificate problem", Untrusted),
        ("certificate verify failed", Untrusted),
        ("unauthorized", Unauthorized),
        ("authentication required", Unauthorized),
        ("resource is denied", Unauthorized),
        ("invalid username/password", Unauthorized),
        ("manifest unknown", MissingImage),
        ("name unknown", MissingImage),
        ("toomanyrequests", RateLimit),
        ("nreachable", Unreachable),
        ("no route to host", Unreachable),
        ("dial tcp", NoAnswer),
        ("\": eof", NoAnswer),
        ("connection reset", NoAnswer),
        ("handshake timeout", NoAnswer),
        ("failed to connect", NoAnswer),
        ("unexpectedly exited", Local),
        ("read-only file system", Local),
        ("input/output error", Local),
        ("permission denied", Local),
    ]
};

/// One of these is in every error of podman, skopeo or rpm-ostree about a pull.
const WORDS_OF_A_PULL: [&str; 8] = [
    "docker://",
    "registry",
    "manifest ",
    "blob",
    "pull",
    "/v2/",
    "importer",
    "rebase",
];

impl ErrorKind {
    pub fn of(error: &str) -> Option<Self> {
        let error = error.to_ascii_lowercase();
        let fits = |words: &str| words.split('*').all(|word| error.contains(word));
        let (_, kind) = ERRORS.iter().find(|(words, _)| fits(words))?;
        Some(*kind)
    }
}

/// Who else in a cluster answers with a certificate, where an MCS was expected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Issuer {
    ApiServer,
    Ingress,
}

const ISSUERS: [(&str, Issuer); 2] = [
    ("CN=kube-apiserver-", Issuer::ApiServer),
    ("CN=ingress-operator", Issuer::Ingress),
];

/// A part of a config's `ignition` section that Ignition passes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoredField {
    Proxy,
    Security,
    HttpHeaders,
    Append,
    Merge,
}

impl IgnoredField {
    /// `path` is as in `$.ignition.config.merge.0.httpHeaders`, with any misspelling of its last key.
    pub fn of(path: &str) -> Option<Self> {
        let (_, within) = path.split_once("ignition.")?;
        Some(match within {
            "config.append" => Self::Append,
            "config.merge" => Self::Merge,
            _ if within.ends_with(".httpHeaders") => Self::HttpHeaders,
            _ if within.starts_with("proxy") => Self::Proxy,
            _ if within.starts_with("security") => Self::Security,
            _ => return None,
        })
    }
}

impl Failure {
    /// Where mirrors were tried, their answer counts: the source may be out of reach by design.
    pub fn error_kind(&self) -> Option<ErrorKind> {
        match self.text_of(Fact::MirrorError) {
            Some(error) => ErrorKind::of(error),
            None => [Fact::Error, Fact::Detail]
                .into_iter()
                .find_map(|fact| ErrorKind::of(self.text_of(fact)?)),
        }
    }

    pub(super) fn is_about_image(&self) -> bool {
        self.role() == Some(Role::BootstrapPull)
            || WORDS_OF_A_PULL
                .iter()
                .any(|words| self.mentions(Fact::Error, words))
    }

    pub(super) fn role(&self) -> Option<Role> {
        self.text_of(Fact::Unit).map(Role::of)
    }

    pub(super) fn issuer(&self) -> Option<Issuer> {
        let name = self.text_of(Fact::Issuer)?;
        let (_, issuer) = ISSUERS.iter().find(|(words, _)| name.contains(words))?;
        Some(*issuer)
    }

    /// Whether a warning is about this field, or a request was made without it.
    pub fn ignores(&self, field: IgnoredField) -> bool {
        let paths = |fact: Fact| match self.evidence.get(fact.key()) {
            Some(Value::List(paths)) => Some(paths.iter()),
            _ => None,
        };
        (paths(Fact::Fields).or(paths(Fact::Ignored)))
            .is_some_and(|mut paths| paths.any(|path| IgnoredField::of(path) == Some(field)))
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;

    #[test]
    fn the_most_exact_kind_wins() {
        for (error, kind) in [
            ("dial tcp: lookup r.test on [::1]:53: refused", NoResolver),
            ("dial tcp: lookup r.test: no such host", Lookup),
            ("proxyconnect tcp: dial tcp: lookup p.test", Proxy),
            ("dial tcp 192.0.2.1:443: i/o timeout", NoAnswer),
            ("dial tcp: connect: network is unreachable", Unreachable),
            ("write /var/tmp/1: No space left on device", NoSpace),
            (
                "x509: certificate has expired or is not yet valid: current time A is before B",
                NotYetValid,
            ),
            (
                "x509: certificate has expired or is not yet valid: current time B is after A",
                Expired,
            ),
            ("opening /dev/sdz: No such file or directory", NoDisk),
        ] {
            assert_eq!(ErrorKind::of(error), Some(kind), "{error}");
        }
        assert_eq!(ErrorKind::of("/etc/a: No such file or directory"), None);
    }

    #[test]
    fn every_row_is_in_lower_case_and_can_be_reached() {
        for (words, kind) in ERRORS {
            assert_eq!(ErrorKind::of(&words.replace('*', "")), Some(*kind));
        }
    }
}
