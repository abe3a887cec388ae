//! How a stage stands, and how any unit's trouble is worded.

use std::prelude::v1::*;

use super::super::boot::Boot;
use super::super::stall::{Limits, Stall};
use super::super::unit::{Phase, Unit};
use crate::failure::{Code, Evidence, Failure, State};
use crate::time::Instant;
use crate::unit::Role;

const MOST_JOBS: usize = 5;
const FEWEST_IN_A_LOOP: u32 = 3;

#[derive(Debug)]
pub enum Verdict {
    /// There is nothing to add to the last report.
    Unchanged,
    /// The boot has ended, and one of Ignition's stages has said why.
    ToldByStage,
    Working(Evidence),
    /// With the time at which the fault began.
    Faulty(Failure, Instant),
    Done(Evidence),
    /// Nothing is known to be wrong, but the rest cannot be seen, for this reason.
    Unfollowed(&'static str),
}

impl Stall {
    pub fn verdict(self, failure: Failure) -> Verdict {
        Verdict::Faulty(failure.starting_as(self.state), self.since)
    }
}

impl Boot {
    pub(super) fn limits(&self) -> Limits {
        Limits::usual(self.options.stuck_after)
    }

    /// A failure about `unit`. Its own record names the step that failed, so that comes first.
    pub(super) fn failure(&self, code: Code, unit: &Unit) -> Failure {
        let mut failure = Failure::new(code).with_evidence(&unit.evidence());
        if let Some((_, record)) = self.record.as_ref().filter(|(name, _)| *name == unit.name) {
            if !record.stage.is_empty() {
                failure = failure.text("failed_step", &record.stage);
            }
            (record.error.iter())
                .for_each(|error| unit.add_error(error, &mut failure, self.options.words));
        }
        failure
    }

    pub(super) fn failed(&self, code: Code, unit: &Unit) -> Verdict {
        let mut failure = self.failure(code, unit).starting_as(State::Failed);
        unit.add_ending(&mut failure, self.options.words);
        Verdict::Faulty(failure, unit.since)
    }

    /// For a unit that keeps logging errors, keeps restarting, or shows no progress.
    pub(super) fn stalled(&self, code: Code, unit: &Unit, limits: Limits) -> Option<Verdict> {
        self.erring(code, unit, limits).or_else(|| {
            // A console lacks most lines of most units.
            let is_heard = unit.heard.is_some() || self.snapshot.is_some();
            let stall = unit.clock.silent(limits, self.now).filter(|_| is_heard)?;
            Some(self.complaining(code, unit, stall))
        })
    }

    pub(super) fn erring(&self, code: Code, unit: &Unit, limits: Limits) -> Option<Verdict> {
        self.looping(code, unit).or_else(|| {
            let unresolved = || {
                unit.clock
                    .unresolved(unit.heard.filter(|_| self.has_log_ended)?, self.now)
            };
            let stall = unit.clock.erring(limits, self.now).or_else(unresolved)?;
            Some(self.complaining(code, unit, stall))
        })
    }

    fn complaining(&self, code: Code, unit: &Unit, stall: Stall) -> Verdict {
        let mut failure = self.failure(code, unit);
        unit.add_complaint(&mut failure, self.options.words);
        stall.verdict(failure)
    }

    pub(super) fn looping(&self, code: Code, unit: &Unit) -> Option<Verdict> {
        let stall = self.restart_loop(unit)?;
        let mut failure = self
            .failure(code, unit)
            .number("restarts", unit.restarts.count);
        unit.add_ending(&mut failure, self.options.words);
        Some(stall.verdict(failure))
    }

    pub(super) fn restart_loop(&self, unit: &Unit) -> Option<Stall> {
        let (restarts, limits) = (&unit.restarts, self.limits());
        let fewest = if unit.role == Role::Bootkube {
            2
        } else {
            FEWEST_IN_A_LOOP
        };
        let is_loop =
            restarts.in_a_row >= fewest && restarts.last - restarts.first >= limits.erring;
        let counts = is_loop || restarts.last_run >= limits.stuck || self.has_log_ended;
        (counts && restarts.is_recent(self.now))
            .then(|| limits.stall(restarts.first, restarts.last))
    }

    /// The units whose start is under way, and which all others are waiting for.
    pub(super) fn running_jobs(&self) -> impl Iterator<Item = &Unit> + Clone {
        let is_at_work =
            |unit: &&Unit| unit.phase == Phase::Starting && unit.role != Role::EmergencyShell;
        self.units.iter().filter(is_at_work)
    }

    /// A log may lack the lines that end jobs, so it gets no list.
    pub(super) fn jobs(&self) -> Evidence {
        let mut evidence = Evidence::new();
        if self.snapshot.is_some() {
            evidence.list(
                "jobs",
                self.running_jobs().take(MOST_JOBS).map(|unit| &unit.name),
            );
        }
        evidence
    }
}

impl Verdict {
    #[must_use]
    pub fn with(self, more: &Evidence) -> Self {
        match self {
            Self::Faulty(failure, since) => Self::Faulty(failure.with_evidence(more), since),
            Self::Working(mut evidence) => {
                evidence.append(more);
                Self::Working(evidence)
            }
            other => other,
        }
    }
}

/// Evidence that names a unit of which nothing else is known.
pub fn about(unit: &str) -> Evidence {
    let mut evidence = Evidence::new();
    evidence.text(crate::failure::Fact::Unit.key(), &unit);
    evidence
}
