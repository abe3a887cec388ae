//! One unit: its state, its error, and how long it has gone without progress.

use core::time::Duration;
use std::prelude::v1::*;

use super::input::{Activity, Job, UnitState, Words};
use super::restarts::Restarts;
use super::stall::StallClock;
use super::systemd::Change;
use super::text::{ErrorText, Kind, Line, Picker};
use crate::failure::{Clue, Evidence, Fact, Failure};
use crate::time::Instant;
use crate::unit::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Its turn has not come, or nothing is known.
    Idle,
    Queued,
    Starting,
    Up,
    Restarting,
    Ended,
    Skipped,
    Failed,
}

pub struct Unit {
    pub name: String,
    pub role: Role,
    pub phase: Phase,
    /// When it entered that phase.
    pub since: Instant,
    /// When it last logged a line of its own.
    pub heard: Option<Instant>,
    /// The unit whose failure kept it from starting.
    pub failed_dependency: Option<String>,
    pub restarts: Restarts,
    pub clock: StallClock,
    /// systemd was stopping it, so a failure is none of its work.
    is_stopping: bool,
    picker: Picker,
    /// Of the run that ended last, if systemd has started another.
    earlier_error: Option<ErrorText>,
    /// systemd's line about the failure, and what it says of the process's end.
    words_of_systemd: Option<ErrorText>,
    ending: Evidence,
}

impl Unit {
    pub fn new(name: &str, at: Instant) -> Self {
        Self {
            name: name.into(),
            role: Role::of(name),
            phase: Phase::Idle,
            since: at,
            heard: None,
            failed_dependency: None,
            restarts: Restarts::default(),
            clock: StallClock::since(at),
            is_stopping: false,
            picker: Picker::default(),
            earlier_error: None,
            words_of_systemd: None,
            ending: Evidence::new(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.phase == Phase::Failed && !self.is_stopping
    }

    /// Whether those that come after it wait for it.
    pub fn is_starting(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Restarting)
    }

    pub fn has_started(&self) -> bool {
        !matches!(self.phase, Phase::Idle | Phase::Queued | Phase::Skipped)
    }

    pub fn on_line(&mut self, line: &Line<'_>, is_continuation: bool, at: Instant) {
        self.heard = Some(at);
        let kind = line.kind();
        match kind {
            Kind::Error | Kind::Summary => self.clock.on_error(line.text, at),
            Kind::Milestone => self.clock.on_milestone(at),
            Kind::Plain if self.clock.on_line(line.text, at) => self.picker.forget_error(),
            _ => {}
        }
        self.picker.feed(line, kind, is_continuation, at);
    }

    /// `message` is the line that tells of the change.
    pub fn on_change(&mut self, change: Change<'_>, message: &str, at: Instant) {
        let words = || Some(ErrorText::of(&Line::new(message, false)));
        match change {
            Change::Starting => self.enter(Phase::Starting, at),
            Change::Started => self.enter(Phase::Up, at),
            Change::Finished => self.enter(Phase::Ended, at),
            Change::Skipped if !self.has_started() => self.enter(Phase::Skipped, at),
            Change::Stopping => self.is_stopping = true,
            // This is also what systemd says when it cancels a start.
            Change::Stopped if self.phase == Phase::Failed => self.is_stopping = true,
            Change::Stopped if self.phase != Phase::Restarting => self.enter(Phase::Ended, at),
            Change::Exited(how) => self.on_exit(how),
            Change::Failed(result) => {
                // systemd's own timeouts use that signal too.
                self.is_stopping &= result != "timeout";
                self.ending.text("result", &result);
                let run = if self.role == Role::Bootkube {
                    at - self.since
                } else {
                    Duration::ZERO
                };
                if !self.is_stopping {
                    self.restarts.on_failure(run, at);
                }
                self.words_of_systemd = self.words_of_systemd.take().or_else(words);
                self.enter(Phase::Failed, at);
            }
            Change::JobFailed(result) => {
                self.ending.text("result", &result);
                self.words_of_systemd = self.words_of_systemd.take().or_else(words);
                self.is_stopping = false;
                self.enter(Phase::Failed, at);
            }
            Change::Restarting(count) => {
                self.restarts.on_restart(count, at);
                self.enter(Phase::Restarting, at);
            }
            Change::CannotRun => self.words_of_systemd = words(),
            _ => {}
        }
    }

    fn on_exit(&mut self, how: &str) {
        let status = how.split_once("status=").map_or("", |(_, status)| status);
        let (number, name) = status.split_once('/').unwrap_or((status, ""));
        if !how.starts_with("exited") {
            self.is_stopping |= name == "TERM";
            self.ending.text("signal", &format_args!("SIG{name}"));
        } else if let Ok(status @ 1..) = number.parse::<u8>() {
            self.ending.number("exit_status", status);
        }
    }

    /// systemd's answer outranks its lines, some of which the journal may have lost.
    pub fn on_state(&mut self, state: &UnitState, now: Instant) {
        let phase = match (state.job, state.activity) {
            (_, Activity::Restarting) => Phase::Restarting,
            (Some(Job::Waiting), _) if self.phase == Phase::Restarting => Phase::Restarting,
            (Some(Job::Waiting), _) => Phase::Queued,
            (Some(Job::Running), _) | (_, Activity::Starting) => Phase::Starting,
            (_, Activity::Active) if self.phase == Phase::Ended => Phase::Ended,
            (_, Activity::Active) => Phase::Up,
            (_, Activity::Failed) => Phase::Failed,
            (_, Activity::Inactive) if self.has_started() => Phase::Ended,
            (_, Activity::Inactive) if state.had_its_turn => Phase::Skipped,
            (_, Activity::Inactive) => Phase::Idle,
        };
        self.enter(phase, now);
    }

    pub fn enter(&mut self, phase: Phase, at: Instant) {
        let earlier = self.phase;
        if phase == earlier {
            return;
        }
        let is_new_run =
            phase == Phase::Starting || (phase == Phase::Up && earlier != Phase::Starting);
        if is_new_run {
            // A first line may reach the journal before systemd's own does.
            if self.has_started() {
                let picker = core::mem::take(&mut self.picker);
                let error = picker.cause().cloned().or(self.words_of_systemd.take());
                self.earlier_error = error.filter(|_| self.restarts.is_recent(at));
                self.words_of_systemd = None;
            }
            if earlier != Phase::Restarting {
                (self.clock, self.ending) = (StallClock::since(at), Evidence::new());
            }
            (self.is_stopping, self.failed_dependency) = (false, None);
        }
        (self.phase, self.since) = (phase, at);
    }

    /// The gate for secrets: a unit's own words leave only through here.
    fn shown<'a>(&self, text: Option<&'a ErrorText>, words: Words) -> Option<&'a ErrorText> {
        text.filter(|_| match self.role {
            Role::Ignition => false,
            Role::Site => words == Words::Everybodys,
            _ => words >= Words::Shipped,
        })
    }

    /// Adds what a unit that runs on has complained of, or else what it said last.
    pub fn add_complaint(&self, failure: &mut Failure, words: Words) {
        self.note_withheld(failure, words);
        if let Some(error) = self.shown(self.picker.error(), words) {
            error.add_to(failure.evidence_mut());
        } else if let Some(last) = self.shown(self.picker.last_words(), words) {
            failure.evidence_mut().text("last_line", &last.shown());
        }
    }

    /// Adds why its last run ended.
    pub fn add_ending(&self, failure: &mut Failure, words: Words) {
        self.note_withheld(failure, words);
        let own = match self.phase {
            Phase::Failed | Phase::Restarting => self.picker.cause(),
            _ => None,
        };
        let own = self.shown(own.or(self.earlier_error.as_ref()), words);
        if let Some(error) = own.or(self
            .words_of_systemd
            .as_ref()
            .filter(|_| words > Words::Nobodys))
        {
            error.add_to(failure.evidence_mut());
        }
        failure.evidence_mut().append(&self.ending);
    }

    /// Adds an error of this unit's that was kept elsewhere.
    pub fn add_error(&self, error: &ErrorText, failure: &mut Failure, words: Words) {
        if let Some(error) = self.shown(Some(error), words) {
            error.add_to(failure.evidence_mut());
        }
    }

    fn note_withheld(&self, failure: &mut Failure, words: Words) {
        failure.note(
            Clue::WordsWithheld,
            self.role == Role::Site && words == Words::Shipped,
        );
    }

    pub fn evidence(&self) -> Evidence {
        let mut evidence = Evidence::new();
        // A few pasted lines may not tell whose they are.
        if !self.name.is_empty() {
            evidence.text(Fact::Unit.key(), &self.name);
        }
        evidence
    }
}
