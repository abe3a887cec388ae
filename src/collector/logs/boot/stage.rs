//! Where one stage of a boot stands at the end of its log.

use ignfetch::failure::{Code, Evidence, Fact, Failure, State, Value};
use ignfetch::monitor::{self, Verdict};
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

    /// `None` where the monitor has seen nothing. `end` is the boot's last time stamp.
    pub fn of_verdict((stage, verdict): (monitor::Stage, Verdict), end: u64) -> Option<Self> {
        let name = stage.name();
        Some(match verdict {
            Verdict::Faulty(failure, since) => Self {
                since: since.as_millis(),
                ..Self::of_failure(name, &failure, end)
            },
            Verdict::Done(evidence) if stage != monitor::Stage::Initramfs => Self {
                has_more: stage != monitor::Stage::Ready && evidence.get("bootstrap").is_none(),
                evidence,
                ..Self::new(name, State::Ok, end)
            },
            Verdict::Working(evidence)
                if stage > monitor::Stage::Firstboot
                    || evidence.get(Fact::Unit.key()).is_some() =>
            {
                Self {
                    evidence,
                    ..Self::new(name, State::Running, end)
                }
            }
            Verdict::Unfollowed(_) => Self::new(name, State::Running, end),
            _ => return None,
        })
    }

    pub fn unit(&self) -> Option<&str> {
        match self.evidence.get(Fact::Unit.key())? {
            Value::Text(unit) => Some(unit),
            _ => None,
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
