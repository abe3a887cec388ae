//! Gives Ignition's faults the states that our own would have.

use core::time::Duration;

use crate::fetch::StuckTimer;
use crate::progress::{FailedAttempt, Target};
use crate::time::{Instant, millis};

/// The resource that is failing, and for how long.
#[derive(Default)]
pub struct RetryClock(Option<(Target, StuckTimer)>);

impl RetryClock {
    /// Turns `waiting` into `stuck` when that is due.
    pub fn escalate(&mut self, failed: &mut FailedAttempt, limit: Option<Duration>, now: Instant) {
        self.0.take_if(|(target, _)| *target != failed.target);
        let (_, stuck_timer) = self.0.get_or_insert_with(|| {
            let past = millis(least_time_before(failed.attempt));
            let started = Instant::from_millis(now.as_millis().saturating_sub(past));
            (failed.target.clone(), StuckTimer::since(started))
        });
        let pool = failed.target.pool.as_deref();
        stuck_timer.escalate(&mut failed.failure, pool, limit, now);
    }
}

/// The sum of Ignition's pauses before this attempt. They double from 0.2 s to 5 s.
pub fn least_time_before(attempt: u32) -> Duration {
    let pauses = u64::from(attempt.saturating_sub(1));
    let doubling = pauses.min(5);
    Duration::from_millis((200 << doubling) - 200 + (pauses - doubling) * 5000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignitions_pauses_add_up() {
        let before = |attempt| millis(least_time_before(attempt));
        assert_eq!(
            [0, 1, 2, 3, 6, 7, 41].map(before),
            [0, 0, 200, 600, 6200, 11_200, 181_200]
        );
    }
}
