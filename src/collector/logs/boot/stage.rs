//! Where one stage of a boot stands at the end of its log.

use ignfetch::failure::{Code, Evidence, Failure, State};
use ignfetch::progress::Target;

/// The stage of the firmware, the boot loader and the kernel, of which only a log can tell.
pub const BOOT: &str = "boot";

pub struct Stage {
    pub name: &'static str,
    pub state: State,
    pub code: Option<Code>,
    pub evidence: Evidence,
    pub hint: Option<&'static str>,
    /// What a fetch asked for last.
    pub target: Option<Box<Target>>,
    pub attempt: u32,
    /// Whether another stage must follow one that has passed.
    pub has_more: bool,
    /// The uptimes at which it became so, and of the last line that says so.
    pub since: u64,
    pub at: u64,
}

impl Stage {
    pub fn new(name: &'static str, state: State, at: u64) -> Self {
        Self {
            name,
            state,
            code: None,
            evidence: Evidence::new(),
            hint: None,
            target: None,
            attempt: 0,
            has_more: true,
            since: at,
            at,
        }
    }

    /// For a failure or a warning.
    pub fn of_failure(name: &'static str, failure: &Failure, at: u64) -> Self {
        Self {
            code: Some(failure.code()),
            evidence: failure.evidence().clone(),
            hint: Some(failure.advice()),
            ..Self::new(name, failure.state(), at)
        }
    }

    pub fn is_faulty(&self) -> bool {
        self.state >= State::Waiting
    }

    pub fn is_warning(&self) -> bool {
        self.code.is_some() && !self.is_faulty()
    }

    /// For a stage whose last lines are missing, when the boot is seen to have gone on.
    pub fn pass(&mut self) {
        if self.state != State::Ok && !self.is_warning() {
            (self.state, self.code, self.hint) = (State::Ok, None, None);
            (self.evidence, self.at) = (Evidence::new(), self.since);
        }
    }
}
