//! Tells a unit that keeps restarting, which systemd never counts as failed, from one that once did.

use std::time::Duration;

use ignfetch::time::Instant;

use super::units::Unit;

const FEWEST_IN_A_LOOP: u32 = 3;

#[derive(Default)]
pub struct Restarts {
    seen: u32,
    in_a_row: u32,
    first: Instant,
    last: Instant,
}

impl Restarts {
    /// For how long it has been seen to loop. A run that outlasts `calm` ends a loop.
    pub fn note(&mut self, unit: &Unit, now: Instant, calm: Duration) -> Option<Duration> {
        if now - self.last > calm {
            self.in_a_row = 0;
        }
        let new = unit.restarts.saturating_sub(self.seen);
        self.seen = unit.restarts;
        if new > 0 || unit.is_between_runs() {
            if self.in_a_row == 0 {
                self.first = now;
            }
            self.in_a_row = self.in_a_row.saturating_add(new);
            self.last = now;
        }
        (self.in_a_row >= FEWEST_IN_A_LOOP).then(|| self.last - self.first)
    }

    pub fn last(&self) -> Instant {
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a time in seconds and systemd's count. The answers are seconds too.
    fn loops(steps: &[(u64, u32)]) -> Vec<Option<u64>> {
        let mut restarts = Restarts::default();
        let step = |&(at, count): &(u64, u32)| {
            let unit = Unit {
                restarts: count,
                ..Unit::default()
            };
            let now = Instant::from_millis(at * 1000);
            let lasted = restarts.note(&unit, now, Duration::from_secs(60));
            lasted.map(|lasted| lasted.as_secs())
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn a_loop_lasts_until_its_last_restart_and_ends_with_a_long_run() {
        assert_eq!(
            loops(&[(100, 1), (110, 2), (120, 3), (170, 3), (190, 3), (200, 4)]),
            [None, None, Some(20), Some(20), None, None]
        );
    }

    #[test]
    fn restarts_far_apart_are_no_loop() {
        assert_eq!(loops(&[(300, 1), (600, 2), (900, 3)]), [None; 3]);
    }
}
