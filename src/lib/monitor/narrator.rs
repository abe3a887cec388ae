//! Turns a stage's verdicts, which repeat at every look, into the few that are news.

use std::prelude::v1::*;

use super::policy::Verdict;
use crate::failure::{Code, Evidence, Fact, Failure, State, Value};

/// What to report of the stage.
#[derive(Debug, PartialEq, Eq)]
pub enum Update {
    /// The stage begins, recovers, or comes to another unit.
    Start(Evidence),
    /// For heartbeats to say.
    Working(Evidence),
    /// This unit's last lines belong to the failure that follows.
    Log(String),
    Failing(Failure),
    /// That is not the end: a person may start the unit again, or reboot.
    Failed(Failure),
    Done {
        evidence: Evidence,
        has_more: bool,
    },
    /// No heartbeats, until another update.
    Rest,
}

#[derive(Default)]
pub enum Narrator {
    #[default]
    Unheard,
    Resting,
    /// With the unit.
    Working(String),
    Failing(Code),
    Failed(Failure),
    Done,
}

impl Narrator {
    /// `announces_units` has each unit reported at once, and not only in heartbeats.
    pub fn tell(
        &mut self,
        verdict: Verdict,
        announces_units: bool,
        has_more: bool,
        tell: &mut dyn FnMut(Update),
    ) {
        match (verdict, &*self) {
            (Verdict::Unchanged, _) | (Verdict::ToldByStage, Self::Resting) => {}
            (Verdict::ToldByStage, _) => {
                *self = Self::Resting;
                tell(Update::Rest);
            }
            // The way out may yet fail, but nothing else is news any more.
            (Verdict::Working(_) | Verdict::Done(_) | Verdict::Unfollowed(_), Self::Done) => {}
            (Verdict::Working(evidence), told) => {
                let unit = unit_in(&evidence);
                let goes_on =
                    matches!(told, Self::Working(known) if !announces_units || *known == unit);
                if !goes_on {
                    tell(Update::Start(evidence.clone()));
                }
                tell(Update::Working(evidence));
                *self = Self::Working(unit);
            }
            (Verdict::Faulty(failure, _), Self::Failed(known)) if failure == *known => {}
            (Verdict::Faulty(failure, _), told) => {
                let (unit, code) = (unit_in(failure.evidence()), failure.code());
                let has_ended = failure.state() == State::Failed;
                let is_new_loop = failure.evidence().get("restarts").is_some()
                    && !matches!(told, Self::Failing(known) if *known == code);
                if !unit.is_empty() && (has_ended || is_new_loop) {
                    tell(Update::Log(unit));
                }
                *self = if has_ended {
                    Self::Failed(failure.clone())
                } else {
                    Self::Failing(code)
                };
                tell(if has_ended {
                    Update::Failed(failure)
                } else {
                    Update::Failing(failure)
                });
            }
            (Verdict::Done(evidence), _) => {
                *self = Self::Done;
                tell(Update::Done { evidence, has_more });
            }
            (Verdict::Unfollowed(reason), _) => {
                *self = Self::Done;
                let mut evidence = Evidence::new();
                evidence.text("unfollowed", &reason);
                tell(Update::Start(evidence));
                tell(Update::Rest);
            }
        }
    }
}

fn unit_in(evidence: &Evidence) -> String {
    match evidence.get(Fact::Unit.key()) {
        Some(Value::Text(unit)) => unit.into(),
        _ => String::new(),
    }
}
