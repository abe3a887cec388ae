//! Which fetches are left to stock Ignition.

use ignfetch::failure::{Clue, Code, Fact, Failure, State};
use ignfetch::settings::Settings;

use crate::host::is_confidential;
use crate::ignition::Release;

/// What stock Ignition is to do about a fault of ignfetch's own fetch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Nothing: the refusal is deliberate.
    None,
    /// A [try](super::trial), once the fault has lasted.
    Try,
    /// A try without the wait, since Ignition may well take what ignfetch never will.
    TryAtOnce,
    /// The whole fetch, since ignfetch cannot go on.
    Delegate,
}

/// Why ignfetch must not even try to fetch, if it must not.
pub fn from_the_outset(settings: &Settings<'_>) -> Option<&'static str> {
    (settings.why_no_tls()).or_else(|| is_confidential().then_some("IBM Secure Execution"))
}

pub fn remedy(failure: &Failure, release: &Release, settings: &Settings<'_>) -> Remedy {
    match failure.code() {
        Code::SchemeUnsupported | Code::ConfigLimit => Remedy::Delegate,
        Code::Delegated | Code::Internal | Code::HostIo | Code::HostNoSpace => Remedy::Delegate,
        Code::HttpRedirectRefused if failure.has(Fact::Limit) => Remedy::Delegate,
        // The spec 2 line passes over a cloud-config, and Butane is announced for later releases.
        Code::BodyYaml if release.is_of_spec_2() || release.may_be_newer() => Remedy::Delegate,
        Code::SpecUnsupported if settings.spec.is_some() => Remedy::None,
        Code::SpecUnsupported if release.spec.is_none() => Remedy::Delegate,

        Code::BodyEmpty | Code::BodyTooLarge | Code::HashMismatch => Remedy::None,
        Code::HttpRedirectRefused | Code::ConfigCycle => Remedy::None,

        Code::CertInvalid => Remedy::TryAtOnce,
        // Spec 1 has its version under another key.
        Code::SpecMissing if release.is_of_spec_2() => Remedy::TryAtOnce,
        _ => Remedy::Try,
    }
}

/// Stands in for a fault where there is none, only a reason.
pub fn because(reason: &str) -> Failure {
    Failure::new(Code::Delegated).text("reason", reason)
}

/// The warning `DELEGATED`, with the evidence of the `fault` that led to it.
pub fn warning(fault: &Failure) -> Failure {
    if fault.code() == Code::Delegated {
        return fault.clone();
    }
    Failure::new(Code::Delegated)
        .text("fault", fault.code())
        .with_evidence(fault.evidence())
        .text("reason", fault.code().meaning())
}

/// The final failure when only stock Ignition could go on, and `ban` is why it may not.
pub fn refused(failure: Failure, ban: Clue) -> Failure {
    let failure = failure.flag("delegation_refused", true);
    failure.starting_as(State::Failed).noting(ban)
}
