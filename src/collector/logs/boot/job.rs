//! The start job that systemd's spinner shows on a console. It is often all that a console tells of
//! a unit that hangs.

use ignfetch::failure::{Code, Fact, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::time::millis;

use super::super::time;
use super::stage::Stage;

/// A disk that is there appears within seconds.
const DEVICE_IS_LATE_MS: u64 = 30_000;
/// The console does not show a unit's progress, and a healthy pull over a slow link can take long.
const JOB_IS_STUCK_MS: u64 = 60 * 60_000;

const JOB_HINT: &str = "The boot waits for this unit, whose own lines are not on the console. Read them with 'journalctl -u', or boot with systemd.journald.forward_to_console=1.";
const DEVICE_HINT: &str = "The device has not appeared. Check its name or label, that the disk is attached, and that the image has its driver.";

pub struct Job {
    /// A unit's name or its description.
    pub subject: String,
    /// How long it has run, in milliseconds.
    pub elapsed: u64,
}

impl Job {
    /// Reads `A start job is running for SUBJECT (1min 5s / no limit)`, or the newer
    /// `Job UNIT/start running (...)`. Either may follow `(1 of 2) `.
    pub fn parse(message: &str) -> Option<Self> {
        let counted = message.strip_prefix('(').and_then(|it| it.split_once(") "));
        let text = counted.map_or(message, |(_, text)| text);
        let (subject, times) = match text.strip_prefix("A start job is running for ") {
            Some(rest) => rest.split_once(" / ")?.0.rsplit_once('(')?,
            None => {
                let (unit, rest) = text.strip_prefix("Job ")?.split_once("/start running (")?;
                (unit, rest.split_once(" / ")?.0)
            }
        };
        Some(Self {
            subject: subject.trim_end().replace('\u{2026}', "..."),
            elapsed: time::span(times)?,
        })
    }

    fn is_device(&self) -> bool {
        self.subject.starts_with("/dev/") || self.subject.starts_with("dev-")
    }

    /// Of several jobs that the spinner shows in turn, the others mostly wait for a device or for
    /// the oldest.
    pub fn outranks(&self, other: &Self) -> bool {
        self.subject == other.subject
            || (self.is_device(), self.elapsed) > (other.is_device(), other.elapsed + 60_000)
    }

    /// `None` while it may be healthy.
    pub fn stall(&self, stage: &'static str, now: u64) -> Option<Stage> {
        let (waiting_from, stuck_from, hint) = match self.is_device() {
            true => (DEVICE_IS_LATE_MS, millis(STUCK_AFTER), DEVICE_HINT),
            false => (millis(STUCK_AFTER), JOB_IS_STUCK_MS, JOB_HINT),
        };
        let state = if self.elapsed >= stuck_from {
            State::Stuck
        } else {
            State::Waiting
        };
        let failure = Failure::new(Code::StageStalled).starting_as(state);
        let failure = failure.text(Fact::Unit.key(), &self.subject);
        (self.elapsed >= waiting_from).then(|| Stage {
            hint: Some(hint),
            since: now.saturating_sub(self.elapsed),
            ..Stage::of_failure(stage, &failure, now)
        })
    }
}
