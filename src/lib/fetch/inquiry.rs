//! Asks an MCS, by `HEAD`, in which other specs it serves a pool.

use super::download::Download;
use super::intake::Intake;
use super::request::{Buffers, Hop, Outcome, request};
use super::retry::Retry;
use crate::config::Spec;
use crate::failure::{Fact, Failure, Layer, State};

/// An MCS is asked for a newer spec at its fifth 500, which comes after three seconds, and then
/// about every three minutes. That keeps the requests within as many as Ignition would send.
const FIRST_INQUIRY: u32 = 5;
const INQUIRE_EVERY: u32 = 36;

pub(super) fn is_time_to_inquire(download: &Download<'_, '_>, retry: &mut Retry) -> bool {
    retry.mcs_errors = retry.mcs_errors.wrapping_add(1);
    let is_last = download.job.trace.is_heard() || download.job.attempts == Some(retry.attempt);
    is_last || retry.mcs_errors % INQUIRE_EVERY == FIRST_INQUIRY
}

pub(super) fn with_specs(failure: Failure, asked: Spec, newer: Option<Spec>) -> Failure {
    match newer {
        Some(newer) => (failure
            .text("asked_for", asked)
            .text(Fact::NewerSpec.key(), newer))
        .starting_as(State::Stuck),
        None => failure,
    }
}

/// An MCS answers 500 for a pool that it cannot convert down, as for one that it does not have.
pub(super) async fn newer_served(
    download: &Download<'_, '_>,
    retry: &mut Retry,
    intake: &mut Intake<'_, '_>,
    buffers: &mut Buffers,
    asked: Spec,
) -> Option<Spec> {
    let mut spec = retry.newest_known;
    while spec != asked && !asked.is_unknown() {
        match head(download, retry, intake, buffers, spec).await {
            200 => return Some(spec),
            400 => {
                spec = spec.step_down()?;
                retry.newest_known = spec;
            }
            _ => break,
        }
    }
    None
}

/// These decide whether an older boot image will get the pool.
pub(super) async fn trace_older_specs(
    download: &Download<'_, '_>,
    retry: &mut Retry,
    intake: &mut Intake<'_, '_>,
    buffers: &mut Buffers,
    asked: Spec,
) {
    let mut answers = heapless::Vec::<(Spec, u16), 8>::new();
    let mut spec = asked;
    while let Some(older) = spec
        .step_down()
        .or((spec.major() > 2).then_some(Spec::stable(2, 2)))
        && (answers.push((older, head(download, retry, intake, buffers, older).await))).is_ok()
    {
        spec = older;
    }
    download.job.trace.passed(Layer::Http, |facts| {
        facts.text("asked_for", &asked);
        for (key, statuses) in [
            ("older_specs_served", [200; 2]),
            ("older_specs_refused", [400, 500]),
        ] {
            let fitting = answers
                .iter()
                .filter(|(_, status)| statuses.contains(status));
            facts.list(key, fitting.map(|(spec, _)| spec));
        }
    });
}

/// The status for `asked`, or 0 if there is none.
async fn head(
    download: &Download<'_, '_>,
    retry: &mut Retry,
    intake: &mut Intake<'_, '_>,
    buffers: &mut Buffers,
    asked: Spec,
) -> u16 {
    let hop = &mut Hop {
        redirects: 0,
        asked,
        is_head: true,
    };
    match request(download, retry, intake, buffers, hop).await {
        Ok(Outcome::Status(status)) => status,
        _ => 0,
    }
}
