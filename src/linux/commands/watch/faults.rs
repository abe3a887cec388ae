//! Finds the unit that has ended the boot, or that holds it up.

use std::time::Duration;

use ignfetch::failure::{Clue, Code, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::time::{Clock, Instant};

use crate::host::jobs::{self, Jobs};
use crate::host::journal::{self, Entry, Tail};
use crate::session::Session;

const COREOS_UNITS: [&str; 5] = ["coreos-", "rhcos-", "ignition-", "afterburn-", "dracut-"];
/// A connection that gets no answer takes a little over two minutes to fail again.
const ERROR_HOLDS: Duration = Duration::from_secs(150);

/// The last unit that failed before systemd first acted on an `OnFailure=`. Earlier failures did no
/// harm, and later ones are of units that the emergency stopped.
pub async fn cause_of_emergency(session: &Session<'_>, jobs: &Jobs) -> Failure {
    let (mut failed, mut cause) = (None, None);
    journal::sync(session.poller).await;
    journal::read(session.poller, &["_PID=1"], &mut |entry| {
        // A unit that fails while it stops has no failed job.
        if matches!(&*entry.job_result, "failed" | "timeout" | "assert")
            || entry.message.contains(": Failed with result")
        {
            failed = Some(entry);
        } else if entry.message.contains("Triggering OnFailure=") {
            cause = cause.take().or(failed.take());
        }
    })
    .await;
    let cause = match cause {
        Some(cause) => cause,
        // dracut opens its shell from within the job that has waited too long. And the journal
        // knows nothing of a unit that failed before it ran, or while `/run` was full.
        None => Entry {
            unit: match jobs.running.first() {
                Some(unit) => unit.clone(),
                None => jobs::failed_unit(session.poller).await,
            },
            ..Entry::default()
        },
    };
    let unit = &*cause.unit;
    let mut failure = Failure::new(Code::StageFailed).noting(Clue::Watched);
    if !unit.is_empty() {
        let tail = log_of(session, unit).await;
        // What a user's script said last may be anything, so that counts as part of its log.
        let is_coreos = COREOS_UNITS.iter().any(|start| unit.starts_with(start));
        let last = tail
            .last()
            .filter(|_| is_coreos || session.setup.settings.logs);
        let last = last.or(tail.last_of_systemd()).map(|it| it.message.clone());
        failure = failure.text("unit", unit);
        if let Some(error) = tail.error().map(|(error, _)| error).or(last) {
            failure = failure.text("error", error);
        }
        if !cause.job_result.is_empty() {
            failure = failure.text("result", &cause.job_result);
        }
        session.send_log(unit, &tail);
    }
    session.in_context(failure)
}

/// Only a stage knows which of Ignition's lines are safe, so of those units only systemd is heard.
async fn log_of(session: &Session<'_>, unit: &str) -> Tail {
    let runs_ignition = unit.starts_with("ignition-") && !unit.starts_with("ignition-ostree-");
    match runs_ignition {
        true => Tail::of(session.poller, &["_PID=1", &format!("UNIT={unit}")]).await,
        false => Tail::of_unit(session.poller, unit).await,
    }
}

/// Tells jobs that are stalled from those that are only slow.
#[derive(Default)]
pub struct Stalls {
    running: Vec<String>,
    /// When the jobs last changed, or one of them logged a line.
    moved: Instant,
    erring_since: Option<Instant>,
}

impl Stalls {
    /// A unit that keeps logging errors is `waiting`. It is `stuck` after `stuck-after`, as is one
    /// that has said nothing for so long. A slow copy that shows its progress is neither.
    pub async fn judge(&mut self, session: &Session<'_>, jobs: &Jobs) -> Option<Failure> {
        let now = session.poller.now();
        if self.running != jobs.running {
            self.running.clone_from(&jobs.running);
            self.moved = now;
            // Most jobs are gone by the next look, and their journal is not worth the reading.
            self.erring_since?;
        }
        let mut erring = None;
        for unit in jobs.running.iter().filter(|it| it.ends_with(".service")) {
            let tail = log_of(session, unit).await;
            self.moved = self.moved.max(tail.last().map_or(self.moved, |it| it.at));
            let error = tail.error().filter(|(_, at)| now - *at < ERROR_HOLDS);
            erring = erring.or(error.map(|(error, _)| (unit, error)));
        }
        let limit = session.setup.settings.stuck_after.unwrap_or(STUCK_AFTER);
        self.erring_since = erring.as_ref().map(|_| self.erring_since.unwrap_or(now));
        let lasted = now - self.erring_since.unwrap_or(self.moved);
        let mut stalled = Failure::new(Code::StageStalled).noting(Clue::Watched);
        match erring {
            _ if lasted < limit / 20 => return None,
            Some((unit, error)) => stalled = stalled.text("unit", unit).text("error", error),
            None if lasted < limit => return None,
            None => {}
        }
        if lasted >= limit {
            stalled.set_state(State::Stuck);
        }
        stalled.evidence_mut().append(&jobs.evidence());
        Some(session.in_context(stalled))
    }
}
