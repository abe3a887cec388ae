//! Tells a unit that keeps restarting, which systemd never counts as failed, from one that once did.

use core::time::Duration;

use crate::time::Instant;

/// A run of this length is no part of a loop. A kubelet restarts after 10 s.
const CALM: Duration = Duration::from_secs(60);
/// A bootkube that waits in vain for the control plane ends after 20 minutes.
const LONGEST_CALM: Duration = Duration::from_secs(1800);

/// The latest streak of runs that ended.
#[derive(Default)]
pub struct Restarts {
    /// systemd's count.
    pub count: u32,
    pub in_a_row: u32,
    pub first: Instant,
    pub last: Instant,
    /// Zero unless long runs count.
    pub last_run: Duration,
    /// The end of the last run is in `in_a_row` already.
    is_counted: bool,
}

impl Restarts {
    pub fn on_failure(&mut self, run: Duration, at: Instant) {
        if !self.is_recent(at) {
            (self.in_a_row, self.first) = (0, at);
        }
        self.in_a_row = self.in_a_row.saturating_add(1);
        (self.last, self.last_run, self.is_counted) = (at, run, true);
    }

    pub fn on_restart(&mut self, count: u32, at: Instant) {
        if !self.is_counted {
            self.on_failure(Duration::ZERO, at);
        }
        // A log may begin in the middle of a loop.
        let unseen = count.saturating_sub(self.count).saturating_sub(1);
        self.in_a_row = self.in_a_row.saturating_add(unseen);
        (self.count, self.is_counted) = (count, false);
    }

    /// Whether the streak may still go on.
    pub fn is_recent(&self, now: Instant) -> bool {
        self.in_a_row > 0
            && now - self.last <= self.last_run.saturating_mul(2).clamp(CALM, LONGEST_CALM)
    }
}
