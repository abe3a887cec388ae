//! One process of Ignition, which is one stage.

use ignfetch::failure::{Code, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::progress::{FailedAttempt, Target};
use ignfetch::stage::{APPLYING, DISKS, FETCH};
use ignfetch::stock::{Line, Log, Patience, least_time_before};
use ignfetch::time::{Instant, millis};

/// Ignition's own names, in order.
pub const STAGES: [&str; 7] = [
    "fetch-offline",
    FETCH,
    "kargs",
    DISKS,
    "mount",
    "files",
    "umount",
];
/// The kernel's log cuts a message at about this length.
const MAY_BE_CUT: usize = 900;

/// Where a stage stands at the end of the log.
pub struct Standing {
    pub stage: &'static str,
    pub state: State,
    pub failure: Option<Failure>,
    pub target: Target,
    pub attempt: u32,
    /// The uptimes at which it became so, and of the last line that says so.
    pub since: u64,
    pub at: u64,
}

#[derive(Default)]
pub struct Run {
    pub id: u32,
    pub stage: Option<&'static str>,
    /// It has begun to print its config, so all that follows may be that.
    pub is_dumping: bool,
    log: Log,
    patience: Patience,
    /// With the uptime since which its code has held.
    fault: Option<(FailedAttempt, u64)>,
    /// The latest error had no code, which may only mean that its line was torn.
    doubts_error: bool,
    /// Only the config's own requests come with no step's name before them.
    asks_for_config: bool,
    has_passed: bool,
    has_ended: bool,
    pub has_failed: bool,
    began: u64,
    pub last: u64,
}

impl Run {
    pub fn new(id: u32, now: u64) -> Self {
        Self {
            id,
            began: now,
            last: now,
            ..Self::default()
        }
    }

    pub fn hear(&mut self, line: &str, now: u64) {
        // The emergency shell shows a failed unit's lines a second time.
        if self.has_failed {
            self.is_dumping |= line == "Full config:";
            return;
        }
        self.last = self.last.max(now);
        let Some((_, text)) = Line::split(line).filter(|_| line != "Full config:") else {
            return self.is_dumping = true;
        };
        let (parsed, named) = (Line::parse(line), stage_named_in(text));
        let passes = named.is_some_and(|stage| text == format!("{stage}: {stage} passed"));
        if self.is_dumping && !passes && !text.starts_with("Ignition failed: ") {
            return;
        }
        self.stage = self.stage.or(named);
        self.has_passed |= passes;
        self.is_dumping &= !passes;
        self.has_ended |= text == "Ignition finished successfully";
        // A line that was torn may end in part of a password. An attempt's would lack its number.
        let is_cut = !matches!(parsed, Some(Line::Attempt(None))) || line.len() >= MAY_BE_CUT;
        self.log.note(line, is_cut);
        match parsed {
            Some(Line::Fatal(_)) => self.has_failed = true,
            Some(Line::Attempt(_) | Line::Answer(_)) => {
                self.asks_for_config = named.is_none();
                // All that a log without time stamps says of time.
                let least = millis(least_time_before(self.log.attempt));
                self.last = self.last.max(if now == 0 { least } else { 0 });
                self.follow_fault(matches!(parsed, Some(Line::Answer(_))));
            }
            _ => {}
        }
    }

    fn follow_fault(&mut self, is_answer: bool) {
        let Some(mut fault) = self.log.fault() else {
            return self.fault = None;
        };
        let code = fault.failure.code();
        let known = self
            .fault
            .as_ref()
            .map(|(known, since)| (known.failure.code(), *since));
        let is_new_and_unknown =
            code == Code::Delegated && known.is_some_and(|(was, _)| was != code);
        if is_new_and_unknown && !(is_answer && self.doubts_error) {
            return self.doubts_error = true;
        }
        self.doubts_error = false;
        let since = match known {
            Some((was, since)) if was == code => since,
            Some(_) => self.last,
            None => (self.last).saturating_sub(millis(least_time_before(fault.attempt))),
        };
        (self.patience).judge(&mut fault, None, Instant::from_millis(self.last));
        self.fault = Some((fault, since));
    }

    /// `None` if it has nothing to say: it unmounted, or only asked for the network. `end` is the
    /// boot's last time stamp.
    pub fn standing(&self, end: u64) -> Option<Standing> {
        let applies = self.stage.filter(|stage| APPLYING.contains(stage));
        // The oldest releases fetch at the start of `disks`.
        let is_fetch = match self.stage {
            Some("umount") => return None,
            Some(DISKS) => self.asks_for_config && self.log.ending().or(self.log.fault()).is_some(),
            None => !self.is_dumping,
            Some(_) => applies.is_none(),
        };
        let is_done = self.has_passed || (self.has_ended && applies.is_some());
        let (mut target, mut since, mut at) = (self.log.target.clone(), self.began, self.last);
        let failure = if self.has_failed || self.is_dumping {
            since = at;
            let named = self.log.ending().filter(|_| is_fetch);
            Some(named.map_or_else(|| self.stage_failed(), |named| named.failure))
        } else if is_done {
            target = self.log.served.clone().unwrap_or(target);
            None
        } else if self.has_ended {
            return None;
        } else if let Some((fault, began)) = &self.fault {
            since = *began;
            Some(if is_fetch {
                fault.failure.clone()
            } else {
                self.stalled(fault)
            })
        } else {
            at = at.max(end);
            (at - since >= millis(STUCK_AFTER))
                .then(|| Failure::new(Code::StageStalled).starting_as(State::Stuck))
        };
        let well = if is_done { State::Ok } else { State::Running };
        Some(Standing {
            stage: if is_fetch {
                FETCH
            } else {
                applies.unwrap_or(ignfetch::stage::INITRAMFS)
            },
            state: failure.as_ref().map_or(well, |failure| failure.state()),
            failure,
            attempt: if is_fetch && target == self.log.target {
                self.log.attempt
            } else {
                0
            },
            target: if is_fetch { target } else { Target::default() },
            since,
            at,
        })
    }

    fn stage_failed(&self) -> Failure {
        let mut failure = Failure::new(Code::StageFailed);
        for (key, text) in [("error", self.log.cause()), ("detail", self.log.detail())] {
            if let Some(text) = text {
                failure = failure.text(key, text);
            }
        }
        failure
    }

    /// As the drop-in reports a later stage's download.
    fn stalled(&self, fault: &FailedAttempt) -> Failure {
        Failure::new(Code::StageStalled)
            .starting_as(fault.failure.state())
            .text("error", self.log.failing_download().unwrap_or(""))
    }
}

/// In `Stage: files`, `files: op(1): ...` or `files failed`.
pub fn stage_named_in(text: &str) -> Option<&'static str> {
    let name = (text.strip_prefix("Stage: "))
        .or(text.split_once(": ").map(|(step, _)| step))
        .or(text.strip_suffix(" failed"))?;
    STAGES.into_iter().find(|stage| *stage == name.trim_end())
}
