//! One process of Ignition, which is one stage.

use ignfetch::failure::{Code, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::progress::FailedAttempt;
use ignfetch::stage::{APPLYING, DISKS, FETCH, FILES, INITRAMFS};
use ignfetch::stock::{DELEGATED, ERROR_CUT, Line, Log, RetryClock, least_time_before};
use ignfetch::time::{Instant, millis};

use super::super::entry::Entry;
use super::super::text::masked;
use super::stage::Stage;

/// Ignition's own names, in order.
pub const STAGES: [&str; 7] = [
    "fetch-offline",
    FETCH,
    "kargs",
    DISKS,
    "mount",
    FILES,
    "umount",
];
/// For a fragment that has only the last line.
const STAGE_OF_ERROR: [(&str, &str); 7] = [
    ("failed to create users", FILES),
    ("failed to create files", FILES),
    ("failed to create units", FILES),
    ("create partitions failed", DISKS),
    ("failed to create raids", DISKS),
    ("failed to create luks", DISKS),
    ("failed to create filesystems", DISKS),
];
/// The kernel's log cuts a message at about this length.
const MAY_BE_CUT: usize = 900;
/// Added to uptimes for the retry clock, which must reach back to before the start of a fragment.
const HEAD_START: u64 = 1 << 40;

const CUT_HINT: &str = "The log has cut Ignition's error short. To see it, run 'ignfetch check' with this machine's pointer config, on a host in its subnet.";
const NO_ERROR_HINT: &str = "This log lacks Ignition's error. Give more of it, or run 'journalctl -t ignition' in the machine's emergency shell.";

#[derive(Default)]
pub struct Run {
    /// 0 if the log does not say.
    pub pid: u32,
    pub stage: Option<&'static str>,
    /// It has begun to print its config, so all that follows may be that.
    pub is_dumping: bool,
    /// systemd says that it has failed.
    pub has_unit_failed: bool,
    /// Its first line is in the log.
    pub is_whole: bool,
    pub log: Log,
    retries: RetryClock,
    /// With the uptime since which its code has held.
    fault: Option<(FailedAttempt, u64)>,
    /// Only the config's own requests come with no step's name before them.
    asks_for_config: bool,
    /// How long systemd says that it has run.
    elapsed: u64,
    pub has_passed: bool,
    pub has_ended: bool,
    has_said_why: bool,
    began: u64,
    last: u64,
}

impl Run {
    pub fn new(pid: u32, now: u64) -> Self {
        Self {
            pid,
            began: now,
            last: now,
            ..Self::default()
        }
    }

    pub fn feed(&mut self, entry: &Entry<'_>, now: u64) {
        let line = entry.message;
        if entry.is_continuation {
            return self.log.feed_continuation(line);
        }
        let is_json = line.trim_ascii_start().starts_with(['{', '}', '"']);
        let Some((_, text)) = Line::split(line).filter(|_| line != "Full config:") else {
            return self.is_dumping |= is_json || line == "Full config:";
        };
        // The emergency shell shows a failed unit's lines a second time.
        if self.has_said_why {
            return;
        }
        self.last = self.last.max(now);
        let (parsed, named) = (Line::parse(line), stage_named_in(text));
        let passes = named.is_some() && text.ends_with(" passed") && !text.contains("op(");
        if self.is_dumping && !passes && !text.starts_with("Ignition failed: ") {
            return;
        }
        self.stage = self.stage.or(named);
        self.is_whole |= text.starts_with("Stage: ");
        self.has_passed |= passes;
        self.is_dumping &= !passes;
        self.has_ended |= text == "Ignition finished successfully";
        // A serial line can drop the bytes by which redaction knows a helper's arguments.
        let lacks_command = line.contains("\" \"") && !line.contains("Cmd: ");
        let shown = lacks_command.then(|| masked(line, 0, ""));
        // Any error may have been torn in a password. A request's line shows by itself if it was.
        let is_request = matches!(parsed, Some(Line::Attempt(_) | Line::Answer(_)));
        let is_cut = !is_request || entry.is_cut || line.len() >= MAY_BE_CUT;
        self.log.feed(shown.as_deref().unwrap_or(line), is_cut);
        self.has_said_why = matches!(parsed, Some(Line::Fatal(_)));
        if is_request {
            self.asks_for_config = named.is_none();
            // All that a log without time stamps says of time.
            let least = millis(least_time_before(self.log.attempt));
            self.last = self.last.max(if now == 0 { least } else { 0 });
            self.follow_fault();
        }
    }

    /// Takes the time from systemd's spinner, which a fragment's own lines may not tell.
    pub fn has_run_for(&mut self, elapsed: u64, now: u64) {
        (self.elapsed, self.last) = (elapsed, self.last.max(now));
        self.began = self.began.min(now.saturating_sub(elapsed));
        // With no attempt in the log, nothing else dates the fault.
        if self.log.attempt == 0 || !self.is_whole {
            self.retries = RetryClock::default();
            if let Some((fault, since)) = &mut self.fault {
                *since = self.began;
                let start = Instant::from_millis(HEAD_START + self.last - elapsed);
                self.retries.escalate(
                    &mut FailedAttempt {
                        attempt: 0,
                        ..fault.clone()
                    },
                    None,
                    start,
                );
            }
        }
        self.follow_fault();
    }

    fn follow_fault(&mut self) {
        let Some(mut fault) = self.log.fault() else {
            return self.fault = None;
        };
        let since = match &self.fault {
            Some((known, since)) if known.failure.code() == fault.failure.code() => *since,
            Some(_) => self.last,
            None => (self.last).saturating_sub(millis(least_time_before(fault.attempt))),
        };
        (self.retries).escalate(
            &mut fault,
            None,
            Instant::from_millis(HEAD_START + self.last),
        );
        self.fault = Some((fault, since));
    }

    /// Whether its own lines say that it has failed.
    pub fn has_failed(&self) -> bool {
        let has_succeeded = self.has_passed || self.has_ended;
        self.has_said_why || self.is_dumping || (self.log.has_failed() && !has_succeeded)
    }

    /// `None` if it has nothing to say: it unmounted, or only asked for the network. `end` is the
    /// boot's last time stamp.
    pub fn to_stage(&self, end: u64) -> Option<Stage> {
        let cause = self.log.cause().unwrap_or("");
        let by_error = STAGE_OF_ERROR
            .iter()
            .find(|(start, _)| cause.starts_with(start));
        let stage = self.stage.or(by_error.map(|(_, stage)| *stage));
        let applies = stage.filter(|stage| APPLYING.contains(stage));
        let has_failed = self.has_failed() || self.has_unit_failed;
        let is_fetch = match stage {
            Some("umount") if !has_failed => return None,
            Some("umount") => false,
            // The oldest releases fetch at the start of `disks`.
            Some(DISKS) => {
                (self.asks_for_config && self.log.fault().is_some())
                    || self.log.ending().is_some_and(|_| !cause.contains("failed"))
            }
            None => !self.is_dumping,
            Some(_) => applies.is_none(),
        };
        let name = if is_fetch {
            FETCH
        } else {
            applies.unwrap_or(INITRAMFS)
        };
        let mut target = &self.log.target;
        let mut stage = if has_failed {
            self.failed(name)
        } else if self.has_passed || (self.has_ended && applies.is_some()) {
            target = self.log.served.as_ref().unwrap_or(target);
            Stage::new(name, State::Ok, self.last)
        } else if self.has_ended {
            return None;
        } else if let Some((fault, since)) = &self.fault {
            let stalled = Failure::new(Code::StageStalled).starting_as(fault.failure.state());
            let stalled = stalled.text("error", self.log.failing_download().unwrap_or(""));
            let failure = if is_fetch { &fault.failure } else { &stalled };
            let stage = Stage::of_failure(name, failure, self.last);
            let is_cut = is_fetch && failure.evidence().get(ERROR_CUT).is_some();
            Stage {
                since: *since,
                hint: if is_cut { Some(CUT_HINT) } else { stage.hint },
                ..stage
            }
        } else {
            self.silent(name, end.max(self.last))
        };
        if is_fetch {
            stage.evidence.flag(DELEGATED, true);
            stage.attempt = if *target == self.log.target {
                self.log.attempt
            } else {
                0
            };
            stage.target = Some(target.clone().into());
        }
        Some(stage)
    }

    fn failed(&self, name: &'static str) -> Stage {
        let cut_off = || self.log.fault().filter(|_| self.log.cause().is_none());
        let named = self.log.ending().or_else(cut_off).filter(|_| name == FETCH);
        if let Some(named) = named {
            return Stage::of_failure(name, &named.failure.starting_as(State::Failed), self.last);
        }
        let mut failure = Failure::new(Code::StageFailed);
        let detail = self
            .log
            .detail()
            .filter(|detail| Some(*detail) != self.log.cause());
        for (key, text) in [("error", self.log.cause()), ("detail", detail)] {
            if let Some(text) = text {
                failure = failure.text(key, text);
            }
        }
        let stage = Stage::of_failure(name, &failure, self.last);
        let hint = if stage.evidence.is_empty() {
            Some(NO_ERROR_HINT)
        } else {
            stage.hint
        };
        Stage { hint, ..stage }
    }

    fn silent(&self, name: &'static str, at: u64) -> Stage {
        let stage = match self.elapsed.max(at - self.began) >= millis(STUCK_AFTER) {
            true => Stage::of_failure(
                name,
                &Failure::new(Code::StageStalled).starting_as(State::Stuck),
                at,
            ),
            false => Stage::new(name, State::Running, at),
        };
        Stage {
            since: self.began,
            ..stage
        }
    }
}

/// In `Stage: files`, `files: op(1): ...` or `files failed`.
pub fn stage_named_in(text: &str) -> Option<&'static str> {
    let name = (text.strip_prefix("Stage: "))
        .or(text.split_once(": ").map(|(step, _)| step))
        .or(text.strip_suffix(" failed"))?;
    STAGES.into_iter().find(|stage| *stage == name.trim_end())
}
