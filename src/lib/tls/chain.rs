//! Finds a path from a server's certificate to one root, by the rules of Go's `crypto/x509`.
//!
//! webpki cannot do this alone. It takes a root to be a bare name and key, where Go holds it to its
//! dates and limits, and its errors do not say which certificate they mean. So the path is found and
//! judged here. webpki then checks that path again, and enforces its name constraints.

use core::time::Duration;
use std::prelude::v1::*;

use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, Error, ExtendedKeyUsageValidator, KeyPurposeIdIter};

use super::certificate::{Certificate, Signature, Utc};
use super::provider::SIGNATURES;

/// The server's certificate and the root included. webpki takes no longer one.
const LONGEST_PATH: usize = 8;
/// Go's limit, which bounds the work that a server can cause.
const MOST_SIGNATURE_CHECKS: usize = 100;

pub(super) const MALFORMED: &str = "it is malformed";

/// Why a path fails, and at which certificate.
pub(super) enum Flaw<'a> {
    /// Its signature does not fit the issuer that the server sent.
    BrokenLink(Certificate<'a>),
    /// Its signature does not fit the root, which has its issuer's name.
    WrongRoot(Certificate<'a>),
    Breach(Certificate<'a>, &'static str),
    OutOfDate(Certificate<'a>),
    /// The path keeps every rule above, so Go may well accept it.
    Unconfirmed(&'static str),
}

impl Flaw<'_> {
    /// Of several paths, the one that came nearest to passing explains most.
    pub fn nearness(&self) -> u8 {
        match self {
            Self::BrokenLink(_) => 0,
            Self::WrongRoot(_) => 1,
            Self::Breach(..) => 2,
            Self::OutOfDate(_) => 3,
            Self::Unconfirmed(_) => 4,
        }
    }
}

/// What a server sent.
#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    pub leaf: Certificate<'a>,
    /// In any order. Not all need be of use.
    others: &'a [CertificateDer<'a>],
}

impl<'a> Chain<'a> {
    pub fn parse(sent: &'a [CertificateDer<'a>]) -> Option<Self> {
        let (leaf, others) = sent.split_first()?;
        let leaf = Certificate::parse(leaf)?;
        Some(Self { leaf, others })
    }

    /// The certificate at which the issuers' names, followed from the leaf, come to an end.
    pub fn top(self) -> Certificate<'a> {
        let issuer_of = |child: &Certificate<'_>| {
            let mut others = self.certificates().skip(1);
            others.find(|other| other.subject == child.issuer)
        };
        let upwards = core::iter::successors(Some(self.leaf), issuer_of);
        upwards.take(LONGEST_PATH).last().unwrap_or(self.leaf)
    }

    fn certificates(self) -> impl Iterator<Item = Certificate<'a>> {
        let others = self.others.iter().filter_map(|der| Certificate::parse(der));
        core::iter::once(self.leaf).chain(others)
    }

    /// Whether a path to `root` passes. `rejected` hears of those that do not.
    pub fn reaches(
        self,
        root: Certificate<'a>,
        now: Utc,
        rejected: &mut dyn FnMut(Flaw<'_>),
    ) -> bool {
        let mut search = Search {
            chain: self,
            root,
            now,
            path: heapless::Vec::from_array([self.leaf]),
            checks_left: MOST_SIGNATURE_CHECKS,
            rejected,
        };
        if root.der == self.leaf.der {
            return search.judge(None);
        }
        self.certificates().any(|sent| sent.issuer == root.subject) && search.extend(None)
    }
}

struct Search<'a, 'r> {
    chain: Chain<'a>,
    root: Certificate<'a>,
    now: Utc,
    /// From the leaf upwards.
    path: heapless::Vec<Certificate<'a>, LONGEST_PATH>,
    checks_left: usize,
    rejected: &'r mut dyn FnMut(Flaw<'_>),
}

impl Search<'_, '_> {
    /// Tries each issuer of the path's last certificate. `unchecked` is why a signature so far could
    /// not be checked: such a path is followed only to be explained.
    fn extend(&mut self, unchecked: Option<&'static str>) -> bool {
        let child = self.path[self.path.len() - 1];
        for issuer in core::iter::once(self.root).chain(self.chain.certificates()) {
            let is_in_path = self.path.iter().any(|link| link.der == issuer.der);
            if issuer.subject != child.issuer || is_in_path || self.checks_left == 0 {
                continue;
            }
            self.checks_left -= 1;
            let is_root = issuer.der == self.root.der;
            let unchecked = match child.signature_by(&issuer) {
                Signature::Good => unchecked,
                Signature::Unsupported(reason) => Some(reason),
                Signature::Wrong => {
                    (self.rejected)(match is_root {
                        true => Flaw::WrongRoot(child),
                        false => Flaw::BrokenLink(child),
                    });
                    continue;
                }
            };
            if self.path.push(issuer).is_err() {
                (self.rejected)(Flaw::Unconfirmed("its chain is too long"));
                return false;
            }
            let passes = match is_root {
                true => self.judge(unchecked),
                false => self.extend(unchecked),
            };
            self.path.pop();
            if passes {
                return true;
            }
        }
        false
    }

    fn judge(&mut self, unchecked: Option<&'static str>) -> bool {
        let verdict = check_rules(&self.path, self.now).and_then(|()| {
            let confirmed = unchecked.map_or_else(|| confirm(&self.path, self.now), Err);
            confirmed.map_err(Flaw::Unconfirmed)
        });
        verdict.map_err(&mut *self.rejected).is_ok()
    }
}

fn check_rules<'a>(path: &[Certificate<'a>], now: Utc) -> Result<(), Flaw<'a>> {
    for (place, link) in path.iter().enumerate() {
        let (is_issuer, is_root) = (place > 0, place + 1 == path.len());
        let breach = if !link.is_readable() {
            MALFORMED
        } else if link.has_unknown_critical_extension() {
            "it has an unknown critical extension"
        } else if is_issuer && !(link.is_ca() || (is_root && link.may_issue())) {
            "its issuer is not a CA"
        } else if is_issuer && !link.may_sign_certificates() {
            "its issuer's key usage lacks keyCertSign"
        } else if is_issuer && place - 1 > link.path_length() {
            "its chain is longer than an issuer's pathLen allows"
        } else if !link.allows_servers() {
            "it is not issued for server authentication"
        } else {
            continue;
        };
        return Err(Flaw::Breach(*link, breach));
    }
    let is_out_of_date = |link: &&Certificate<'_>| now < link.not_before || now > link.not_after;
    let out_of_date = path.iter().find(is_out_of_date);
    out_of_date.map_or(Ok(()), |link| Err(Flaw::OutOfDate(*link)))
}

fn confirm(path: &[Certificate<'_>], now: Utc) -> Result<(), &'static str> {
    let [leaf, between @ .., root] = path else {
        return Ok(());
    };
    // webpki refuses such a leaf outright, where Go and `openssl req -x509` see nothing wrong.
    if leaf.is_ca() {
        return match path[1..].iter().any(Certificate::constrains_names) {
            true => Err("a CA certificate is used as the server's own, under name constraints"),
            false => Ok(()),
        };
    }
    let between: Vec<_> = between.iter().map(|link| link.der.into()).collect();
    let (leaf, root) = (leaf.der.into(), root.der.into());
    let anchors = [webpki::anchor_from_trusted_cert(&root).map_err(reason)?];
    let time = UnixTime::since_unix_epoch(Duration::from_secs(now.0));
    let leaf = EndEntityCert::try_from(&leaf).map_err(reason)?;
    let algorithms = SIGNATURES.all;
    leaf.verify_for_usage(algorithms, &anchors, &between, time, AnyPurpose, None, None)
        .map(drop)
        .map_err(reason)
}

/// [`check_rules`] has seen to the purposes, and unlike webpki it knows `anyExtendedKeyUsage`.
struct AnyPurpose;

impl ExtendedKeyUsageValidator for AnyPurpose {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> Result<(), Error> {
        Ok(())
    }
}

fn reason(error: Error) -> &'static str {
    match error {
        Error::NameConstraintViolation => "its CA may not issue for this name",
        Error::UnsupportedCriticalExtension => "its chain has an unsupported critical extension",
        _ => "its chain is malformed, or of a form that is not supported",
    }
}
