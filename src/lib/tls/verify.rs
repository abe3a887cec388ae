//! Judges a server's certificates against the trusted roots and the host's name, and says why they
//! fail.

use core::fmt::Write;

use super::certificate::{Certificate, Utc};
use super::chain::{Chain, Flaw};
use super::trust::{CaSetting, Roots, Trust, each_root};
use crate::failure::{Clue, Code, Fact, Failure, State};
use crate::host::Files;
use crate::time::Clock;

/// A clock this little behind catches up while the machine waits.
pub(crate) const SHORT_GAP_S: u64 = 10 * 60;

pub(super) struct Verifier<'a> {
    pub files: &'a dyn Files,
    pub clock: &'a dyn Clock,
    pub trust: Trust<'a>,
    pub now: Utc,
    pub name: &'a str,
}

impl Verifier<'_> {
    pub fn verify(&self, chain: Chain<'_>) -> Result<(), Failure> {
        self.find_root(chain)?;
        if !chain.leaf.is_for(self.name) {
            return Err(Failure::new(Code::CertNameMismatch)
                .text("name", self.name)
                .list("sans", chain.leaf.names()));
        }
        Ok(())
    }

    fn find_root(&self, chain: Chain<'_>) -> Result<(), Failure> {
        let mut nearest: Option<(u8, Failure)> = None;
        let mut holds_root = |roots: &dyn Roots| {
            let mut is_found = false;
            each_root(roots, self.files, &mut |root| {
                let rejected = &mut |flaw: Flaw<'_>| {
                    let nearness = flaw.nearness();
                    if nearest.as_ref().is_none_or(|(best, _)| nearness > *best) {
                        nearest = Some((nearness, self.explain(flaw, chain, root)));
                    }
                };
                is_found = is_found || chain.reaches(*root, self.now, rejected);
            });
            is_found
        };
        let mut is_found = holds_root(self.trust.roots);
        if !is_found {
            self.files.find_system_roots(&mut |path| {
                is_found |= holds_root(&CaSetting(Some(path)));
                is_found
            });
        }
        match nearest {
            _ if is_found => Ok(()),
            Some((_, failure)) => Err(failure),
            None => Err(self.unknown_issuer(chain)),
        }
    }

    fn explain(&self, flaw: Flaw<'_>, chain: Chain<'_>, root: &Certificate<'_>) -> Failure {
        let (culprit, reason) = match flaw {
            Flaw::WrongRoot(issued) => return key_mismatch(root, &issued),
            Flaw::OutOfDate(certificate) => return self.out_of_date(&certificate),
            Flaw::BrokenLink(issued) => (issued, "the issuer that the server sent did not sign it"),
            Flaw::Breach(culprit, reason) => (culprit, reason),
            Flaw::Unconfirmed(reason) => (chain.leaf, reason),
        };
        let failure = Failure::new(Code::CertInvalid)
            .text("reason", reason)
            .text("subject", chain.leaf.subject);
        match culprit.der == chain.leaf.der {
            true => failure,
            false => failure.text("at_fault", culprit.subject),
        }
    }

    fn out_of_date(&self, certificate: &Certificate<'_>) -> Failure {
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
        } else {
            Failure::new(Code::CertExpired).text("not_after", certificate.not_after)
        };
        (self
            .trust
            .clock
            .with_source(failure.text("clock", self.now)))
        .flag("rtc", self.clock.has_rtc())
        .text("subject", certificate.subject)
    }

    fn unknown_issuer(&self, chain: Chain<'_>) -> Failure {
        let mut trusted = heapless::Vec::<heapless::String<80>, 4>::new();
        let damaged_blocks = each_root(self.trust.roots, self.files, &mut |root| {
            let mut name = heapless::String::new();
            let _ = write!(name, "{}", root.subject);
            let _ = trusted.push(name);
        });
        let mut has_system_roots = false;
        self.files.find_system_roots(&mut |_| {
            has_system_roots = true;
            true
        });
        let failure = Failure::new(Code::CertUnknownCa)
            .text(Fact::Issuer.key(), chain.top().issuer)
            .text("subject", chain.leaf.subject)
            .list("trusted", trusted)
            .flag("system_roots", has_system_roots);
        match damaged_blocks {
            0 => failure,
            _ => failure.number(Fact::DamagedBlocks.key(), damaged_blocks),
        }
    }
}

fn key_mismatch(root: &Certificate<'_>, issued: &Certificate<'_>) -> Failure {
    let failure = Failure::new(Code::CertCaKeyMismatch).text("issuer", root.subject);
    let failure = match root.not_before <= issued.not_before {
        true => failure.text("older", "trusted CA"),
        false => (failure.text("older", "server certificate")).noting(Clue::ServerOlder),
    };
    failure
        .text("ca_not_before", root.not_before)
        .text("cert_not_before", issued.not_before)
        .text("ca_sha256", root.fingerprint())
        .text("cert_sha256", issued.fingerprint())
}
