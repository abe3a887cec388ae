//! Looks at systemd every few seconds, and reports what has changed.

use std::time::Duration;

use ignfetch::failure::{Code, Evidence, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::progress::{Observer, Target};
use ignfetch::time::{Clock, sleep};

use super::phase::{Phase, Stamp};
use super::units::{self, DEFAULT_TARGET, Units};
use super::{STAGE, aleph, journal};
use crate::session::Session;
use crate::sys::signals::signal_name;

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// A failure is not the end: a person may start the unit again, or reboot.
pub async fn until_finished(session: &Session<'_>) {
    let (clock, reporter) = (session.poller, session.reporter);
    let watch = Watch {
        session,
        image: aleph::evidence(),
    };
    reporter.start_with(STAGE, &Target::default(), &watch.image);
    session.warn_of_settings();
    let (mut phase, mut since) = (Phase::Queued(DEFAULT_TARGET), clock.now());
    loop {
        let units = Units::ask(clock).await;
        if let Some(units) = &units {
            let now = Phase::of(units, Stamp::read());
            if now != phase {
                (phase, since) = (now, clock.now());
                watch.begin(phase, units).await;
            }
        }
        let lasted = clock.now() - since;
        match phase {
            Phase::Finishing(unit, wait) if lasted >= wait && units.is_some() => {
                return reporter.succeeded(&watch.evidence(unit));
            }
            Phase::Queued(unit) => watch.judge_queued(unit, lasted).await,
            Phase::Running(unit) => watch.judge_running(unit, lasted).await,
            _ => {}
        }
        sleep(clock, LOOK_EVERY.min(session.setup.settings.heartbeat)).await;
    }
}

struct Watch<'a, 's> {
    session: &'a Session<'s>,
    image: Evidence,
}

impl Watch<'_, '_> {
    async fn begin(&self, phase: Phase, units: &Units) {
        let reporter = self.session.reporter;
        match phase {
            Phase::Running(unit) => {
                reporter.start_with(STAGE, &Target::default(), &self.evidence(unit));
            }
            Phase::Failed(unit) => reporter.failed(&self.failure_of(unit, units).await),
            Phase::PassedOver(unit) => {
                let hint =
                    "The unit never started. Look for a failed or masked unit that it needs.";
                let failure = self.fault(Code::StageFailed, unit).hint(hint);
                reporter.failed(&failure.text("result", "not started"));
            }
            Phase::Queued(_) | Phase::Finishing(..) => reporter.recovered(),
            Phase::ShuttingDown => {}
        }
    }

    async fn failure_of(&self, name: &str, units: &Units) -> Failure {
        let hint =
            "Mend what the error names, then restart the unit or reboot. Its journal has the rest.";
        let mut failure = self.fault(Code::StageFailed, name).hint(hint);
        if let Some(error) = journal::last_error(self.session.poller, name).await {
            failure = failure.text("error", error);
        }
        let Some(unit) = units.workers.iter().find(|unit| unit.name == name) else {
            return failure;
        };
        failure = failure.text("result", &unit.result);
        match (unit.result.as_str(), unit.status) {
            ("exit-code", status @ 1..) => failure.number("exit_status", status),
            ("signal" | "core-dump", signal @ 1..) => {
                failure.text("signal", signal_name(signal.into()))
            }
            _ => failure,
        }
    }

    async fn judge_queued(&self, unit: &str, lasted: Duration) {
        if lasted >= self.limit() / 2 {
            let jobs = units::running_jobs(self.session.poller).await;
            let hint = "The unit is waiting for others. Look at the journal of those in jobs.";
            let stalled = self.stalled(unit, lasted).hint(hint);
            self.session.reporter.failing(&stalled.list("jobs", jobs));
        }
    }

    /// An error makes it `waiting` early, though not for a pull that is tried before DNS is up.
    async fn judge_running(&self, unit: &str, lasted: Duration) {
        if lasted < self.limit() / 20 {
            return;
        }
        let hint = "The unit downloads images and retries for ever. Check the registry, proxy and pull secret.";
        let stalled = self.stalled(unit, lasted).hint(hint);
        let reporter = self.session.reporter;
        match journal::last_error(self.session.poller, unit).await {
            Some(error) => reporter.failing(&stalled.text("error", error)),
            None if lasted >= self.limit() / 2 => reporter.failing(&stalled),
            None => reporter.recovered(),
        }
    }

    fn limit(&self) -> Duration {
        (self.session.setup.settings.stuck_after).unwrap_or(STUCK_AFTER)
    }

    fn stalled(&self, unit: &str, lasted: Duration) -> Failure {
        let is_stuck = lasted >= self.limit();
        let state = if is_stuck {
            State::Stuck
        } else {
            State::Waiting
        };
        self.fault(Code::StageStalled, unit).starting_as(state)
    }

    fn fault(&self, code: Code, unit: &str) -> Failure {
        Failure {
            evidence: self.evidence(unit),
            ..Failure::new(code)
        }
    }

    fn evidence(&self, unit: &str) -> Evidence {
        let mut evidence = self.image.clone();
        evidence.text("unit", &unit);
        evidence
    }
}
