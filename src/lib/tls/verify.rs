//! Judges a server's certificate chain, and says why it fails.

use core::fmt::Write;
use core::time::Duration;

use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use webpki::{EndEntityCert, Error, KeyUsage};

use super::certificate::{Certificate, Utc};
use super::trust::{CaSetting, Trust, each_root};
use crate::failure::{Code, Failure, State};
use crate::host::Host;

/// A clock this little behind catches up while the machine waits.
const SHORT_GAP_S: u64 = 10 * 60;

pub struct Inquiry<'a> {
    pub host: Host<'a>,
    pub trust: Trust<'a>,
    pub now: Utc,
    pub name: &'a str,
    pub leaf: Certificate<'a>,
    pub intermediates: &'a [CertificateDer<'a>],
}

impl Inquiry<'_> {
    pub fn verify(&self) -> Result<(), Failure> {
        let der = CertificateDer::from(self.leaf.der);
        let leaf = EndEntityCert::try_from(&der).map_err(|error| self.invalid(reason(&error)))?;
        self.find_root(&leaf)?;
        ServerName::try_from(self.name)
            .ok()
            .filter(|name| {
                leaf.verify_is_valid_for_subject_name(name).is_ok()
                    || (matches!(name, ServerName::DnsName(_))
                        && self.leaf.has_wildcard_for(self.name))
            })
            .map(drop)
            .ok_or_else(|| {
                Failure::new(Code::CertNameMismatch)
                    .text("name", self.name)
                    .list("sans", self.leaf.names())
            })
    }

    fn find_root(&self, leaf: &EndEntityCert<'_>) -> Result<(), Failure> {
        let files = self.host.files;
        let mut verdict: Option<Result<(), Failure>> = None;
        let mut settles = |roots: &dyn super::Roots| {
            each_root(roots, files, &mut |root| {
                // A root with the right name and the wrong key says least: any other verdict replaces it.
                let is_open = match &verdict {
                    Some(Ok(())) => return,
                    Some(Err(failure)) => failure.code == Code::CertCaKeyMismatch,
                    None => true,
                };
                if let Some(result) = self
                    .try_root(leaf, root)
                    .filter(|result| is_open || result.is_ok())
                {
                    verdict = Some(result);
                }
            });
            matches!(verdict, Some(Ok(())))
        };
        if !settles(self.trust.roots) {
            files.find_system_roots(&mut |path| settles(&CaSetting(Some(path))));
        }
        verdict.unwrap_or_else(|| Err(self.unknown_issuer()))
    }

    fn chain(&self) -> impl Iterator<Item = Certificate<'_>> {
        core::iter::once(self.leaf).chain(
            self.intermediates
                .iter()
                .filter_map(|der| Certificate::parse(der)),
        )
    }

    /// `None` if this root has nothing to do with the chain.
    fn try_root(
        &self,
        leaf: &EndEntityCert<'_>,
        root: &Certificate<'_>,
    ) -> Option<Result<(), Failure>> {
        if root.der == self.leaf.der {
            return Some(self.check_dates(root));
        }
        let issued = self
            .chain()
            .find(|certificate| certificate.issuer == root.subject)?;
        let der = CertificateDer::from(root.der);
        let anchors = [webpki::anchor_from_trusted_cert(&der).ok()?];
        let path = leaf.verify_for_usage(
            super::provider::SIGNATURES.all,
            &anchors,
            self.intermediates,
            UnixTime::since_unix_epoch(Duration::from_secs(self.now.0)),
            KeyUsage::server_auth(),
            None,
            None,
        );
        Some(match path {
            Ok(_) if root.may_issue() => self.check_dates(root),
            Ok(_) => Err(self.invalid("its issuer is not a CA")),
            Err(Error::UnknownIssuer) => return None,
            // Such a key fails just as a wrong one does.
            Err(_)
                if !self
                    .chain()
                    .chain([*root])
                    .all(|link| link.has_supported_key()) =>
            {
                Err(self.invalid("a key in its chain is of a kind or size that is not supported"))
            }
            Err(
                Error::InvalidSignatureForPublicKey
                | Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_),
            ) => Err(key_mismatch(root, &issued)),
            Err(Error::CaUsedAsEndEntity) if self.leaf.subject == root.subject => {
                Err(key_mismatch(root, &issued))
            }
            Err(error) => self
                .chain()
                .try_for_each(|link| self.check_dates(&link))
                .and(Err(self.invalid(reason(&error)))),
        })
    }

    fn check_dates(&self, certificate: &Certificate<'_>) -> Result<(), Failure> {
        let failure = if self.now < certificate.not_before {
            let gap = certificate.not_before.0 - self.now.0;
            Failure::new(Code::CertNotYetValid)
                .starting_as(if gap <= SHORT_GAP_S {
                    State::Waiting
                } else {
                    State::Stuck
                })
                .text("not_before", certificate.not_before)
                .number("gap_s", gap)
        } else if self.now > certificate.not_after {
            Failure::new(Code::CertExpired).text("not_after", certificate.not_after)
        } else {
            return Ok(());
        };
        Err(failure
            .text("clock", self.now)
            .text("clock_source", self.trust.clock.source())
            .flag("rtc", self.host.clock.has_rtc())
            .text("subject", certificate.subject))
    }

    fn unknown_issuer(&self) -> Failure {
        let files = self.host.files;
        let mut trusted = heapless::Vec::<heapless::String<80>, 4>::new();
        each_root(self.trust.roots, files, &mut |root| {
            let mut name = heapless::String::new();
            let _ = write!(name, "{}", root.subject);
            let _ = trusted.push(name);
        });
        let mut has_system_roots = false;
        files.find_system_roots(&mut |_| {
            has_system_roots = true;
            true
        });
        Failure::new(Code::CertUnknownCa)
            .text("issuer", self.chain().last().unwrap_or(self.leaf).issuer)
            .text("subject", self.leaf.subject)
            .list("trusted", trusted)
            .flag("system_roots", has_system_roots)
    }

    fn invalid(&self, reason: &'static str) -> Failure {
        Failure::new(Code::CertInvalid)
            .text("reason", reason)
            .text("subject", self.leaf.subject)
    }
}

fn key_mismatch(root: &Certificate<'_>, issued: &Certificate<'_>) -> Failure {
    Failure::new(Code::CertCaKeyMismatch)
        .text("issuer", root.subject)
        .text(
            "older",
            if root.not_before <= issued.not_before {
                "trusted CA"
            } else {
                "server certificate"
            },
        )
        .text("ca_not_before", root.not_before)
        .text("cert_not_before", issued.not_before)
        .text("ca_sha256", root.fingerprint())
        .text("cert_sha256", issued.fingerprint())
}

fn reason(error: &Error) -> &'static str {
    match error {
        Error::CaUsedAsEndEntity => "a CA certificate is used as the server's own",
        Error::EndEntityUsedAsCa => "its issuer is not a CA",
        Error::RequiredEkuNotFoundContext(_) | Error::EmptyEkuExtension => {
            "it is not issued for server authentication"
        }
        Error::NameConstraintViolation => "its CA may not issue for this name",
        Error::PathLenConstraintViolated | Error::MaximumPathDepthExceeded => {
            "its chain is too long"
        }
        Error::UnsupportedCertVersion => "it is not X.509 version 3",
        Error::UnsupportedCriticalExtension => "it has an unknown critical extension",
        Error::UnsupportedSignatureAlgorithmContext(_) => {
            "its signature algorithm is not supported"
        }
        _ => "it is malformed",
    }
}
