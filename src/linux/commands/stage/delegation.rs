//! Which fetches are left to stock Ignition.

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Failure, State};
use ignfetch::settings::{Delegate, Settings};

use crate::host::{is_confidential, kernel_cmdline, read_fact};
use crate::ignition::Release;

/// The reason, if ignfetch must not even try.
pub fn from_the_outset(settings: &Settings<'_>) -> Option<&'static str> {
    let is_fips = || {
        Cmdline::new(kernel_cmdline()).value("fips") == Some("1")
            || read_fact("/proc/sys/crypto/fips_enabled").as_deref() == Some("1")
    };
    if settings.delegate == Delegate::Always {
        Some("delegate=always")
    } else if is_fips() {
        Some("fips=1")
    } else {
        is_confidential().then_some("IBM Secure Execution")
    }
}

/// Whether Ignition may well succeed where ignfetch met this fault.
pub fn should_delegate(failure: &Failure, release: &Release) -> bool {
    match failure.code {
        Code::SchemeUnsupported | Code::ConfigLimit | Code::TlsAlert | Code::CertInvalid => true,
        Code::Delegated | Code::Internal | Code::HostIo | Code::HostNoSpace => true,
        Code::HttpRedirectRefused => failure.evidence.get("limit").is_some(),
        // The spec 2 line passes over a cloud-config, and Butane is announced for later releases.
        Code::BodyYaml => release.is_of_spec_2() || release.may_be_newer(),
        Code::SpecUnsupported => release.spec.is_none(),
        _ => false,
    }
}

/// Stands in for a fault where there is none, only a reason.
pub fn because(reason: &str) -> Failure {
    Failure::new(Code::Delegated).text("reason", reason)
}

/// It carries the fault's evidence on.
pub fn warning(fault: &Failure) -> Failure {
    if fault.code == Code::Delegated {
        return fault.clone();
    }
    let warning = Failure {
        evidence: fault.evidence.clone(),
        ..Failure::new(Code::Delegated)
    };
    warning
        .text("fault", fault.code)
        .text("reason", fault.code.meaning())
}

/// For when `hash` or `ca` forbids what `failure` calls for.
pub fn refused(failure: Failure) -> Failure {
    (failure.flag("delegation_refused", true).starting_as(State::Failed))
        .hint("Only stock Ignition could do this fetch, and it would not enforce hash or ca. Remove that setting, or the cause.")
}
