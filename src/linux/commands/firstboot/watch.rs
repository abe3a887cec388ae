//! What both stages do: look at systemd every few seconds, and word a unit's trouble.

use std::time::Duration;

use ignfetch::failure::{Clue, Code, Evidence, Fact, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::progress::{Observer, Target};
use ignfetch::time::sleep;

use super::journal::Journal;
use super::units::Unit;
use super::{age, aleph};
use crate::host::journal::Tail;
use crate::session::Session;
use crate::sys::signals::signal_name;

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Watch<'a, 's> {
    pub session: &'a Session<'s>,
    pub journal: Journal,
    image: Evidence,
    /// What the reports say is wrong.
    fault: Option<Failure>,
}

impl<'a, 's> Watch<'a, 's> {
    pub fn new(session: &'a Session<'s>) -> Self {
        Self {
            session,
            journal: Journal::default(),
            image: aleph::evidence(),
            fault: None,
        }
    }

    pub async fn pause(&self) {
        let heartbeat = self.session.setup.settings.heartbeat;
        sleep(self.session.poller, LOOK_EVERY.min(heartbeat)).await;
    }

    /// How long a unit may take before a person is needed.
    pub fn limit(&self) -> Duration {
        (self.session.setup.settings.stuck_after).unwrap_or(STUCK_AFTER)
    }

    /// `unit` may be empty.
    pub fn evidence(&self, unit: &str) -> Evidence {
        let mut evidence = self.image.clone();
        if !unit.is_empty() {
            evidence.text("unit", &unit);
        }
        evidence
    }

    pub fn start(&mut self, stage: &str, unit: &str) {
        self.fault = None;
        (self.session.reporter).start_with(stage, &Target::default(), &self.evidence(unit));
    }

    pub fn succeed(&self, evidence: &Evidence, has_more: bool) {
        self.session.reporter.expect_more(Some(has_more));
        self.session.reporter.succeeded(evidence);
    }

    pub fn recover(&mut self) {
        self.fault = None;
        self.session.reporter.recovered();
    }

    /// Adds the unit's last error to `failure`, and says whether there is one.
    pub async fn add_error(&mut self, unit: &str, failure: &mut Failure) -> bool {
        (self.journal.read(self.session.poller, unit, &mut |_| {})).await;
        let error = self.journal.error.as_ref();
        error.inspect(|error| error.add_to(failure)).is_some()
    }

    /// Reports `failure` once it has lasted. That is soon if it `is_evident`, though not at once:
    /// a pull is often tried before DNS is up.
    pub fn stalled(&mut self, unit: &str, failure: &Failure, lasted: Duration, is_evident: bool) {
        let limit = self.limit();
        if lasted < limit / if is_evident { 20 } else { 2 } {
            return self.recover();
        }
        let state = if lasted < limit {
            State::Waiting
        } else {
            State::Stuck
        };
        let reporter = self.session.reporter;
        reporter.failing(self.keep(unit, failure, state));
    }

    /// Ends the stage. That is not the end: a person may start the unit again, or reboot.
    pub async fn failed(&mut self, name: &str, unit: &Unit, failure: &mut Failure) {
        self.add_error(name, failure).await;
        add_result(unit, failure.evidence_mut());
        self.send_log(name).await;
        let reporter = self.session.reporter;
        reporter.failed(self.keep(name, failure, State::Failed));
    }

    pub async fn send_log(&self, unit: &str) {
        if self.session.setup.settings.logs {
            let tail = Tail::of_unit(self.session.poller, unit).await;
            self.session.send_log(unit, &tail);
        }
    }

    /// The last report of a machine that has had its time.
    pub fn give_up(&mut self) {
        let mut failure = (self.fault.take()).unwrap_or_else(|| Failure::new(Code::StageStalled));
        (failure.evidence_mut()).text(Fact::GaveUp.key(), &age::LONGEST_IN_WORDS);
        self.session.reporter.failed(&failure);
    }

    fn keep(&mut self, unit: &str, failure: &Failure, state: State) -> &Failure {
        let mut kept = Failure::new(failure.code())
            .with_evidence(&self.evidence(unit))
            .starting_as(state);
        kept.absorb(failure);
        kept.note(Clue::InRealRoot, true);
        if state == State::Failed || kept.has(Fact::Error) {
            kept = self.session.in_context(kept);
        }
        self.fault.insert(kept)
    }
}

pub fn add_result(unit: &Unit, evidence: &mut Evidence) {
    if !matches!(unit.result.as_str(), "" | "success") {
        evidence.text("result", &unit.result);
    }
    match (unit.result.as_str(), unit.status) {
        ("exit-code", status @ 1..) => evidence.number("exit_status", status),
        ("signal" | "core-dump", signal @ 1..) => {
            evidence.text("signal", &signal_name(signal.into()));
        }
        _ => {}
    }
}
