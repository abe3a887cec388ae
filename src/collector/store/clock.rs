//! Notices when the collector's wall clock is set. Reports are dated by that clock, so a step in it
//! must neither change a machine's age nor make its reports expire.

use crate::time::{Millis, SECOND};

/// Time services correct less than this all the time, and it does no harm.
const LEAST_STEP: Millis = 5 * SECOND;

/// What the database keeps of the clock from one start to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClockRecord {
    /// When a collector last listened.
    pub listened_until: Millis,
    /// The wall clock, less downtime and steps forward, which look the same. Retention goes by it.
    pub trusted: Millis,
    /// How far the clock was last set back. Reports that lie in the future are that much older.
    pub set_back: Millis,
}

pub struct Clock {
    pub record: ClockRecord,
    uptime: Millis,
    /// How long the collector has run since it started or the clock was set.
    steady_for: Millis,
}

impl Clock {
    /// `last_received` is the latest time on any stored report.
    pub fn start(stored: ClockRecord, last_received: Millis, now: Millis, uptime: Millis) -> Self {
        let last_known = stored.listened_until.max(last_received);
        let record = ClockRecord {
            listened_until: now,
            trusted: match (stored.trusted, last_known) {
                (0, 0) => now,
                (0, last_known) => last_known,
                (trusted, _) => trusted,
            },
            set_back: match stored.set_back {
                _ if stored.listened_until > now => stored.listened_until - now,
                0 => (last_received - now).max(0),
                set_back => set_back,
            },
        };
        Self {
            record,
            uptime,
            steady_for: 0,
        }
    }

    /// Tells by how much the wall clock has been set since the last call. Once it has run steadily
    /// for `retention`, all that came before has expired by any clock, and it is trusted again.
    pub fn advance(&mut self, now: Millis, uptime: Millis, retention: Millis) -> Option<Millis> {
        let record = &mut self.record;
        let elapsed = uptime - std::mem::replace(&mut self.uptime, uptime);
        let step = now - std::mem::replace(&mut record.listened_until, now) - elapsed;
        let step = Some(step).filter(|step| step.abs() >= LEAST_STEP);
        self.steady_for = step.map_or(self.steady_for + elapsed, |_| 0);
        record.trusted = match self.steady_for >= retention {
            true => now,
            false => (record.trusted + elapsed).min(now).max(record.trusted),
        };
        if let Some(back @ ..0) = step {
            record.set_back = -back;
        }
        step
    }

    /// The time that retention is counted back from.
    pub fn trusted_now(&self) -> Millis {
        self.record.trusted.min(self.record.listened_until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{DAY, HOUR};

    const TODAY: Millis = 20_000 * DAY;
    const YEAR: Millis = 365 * DAY;
    const RETENTION: Millis = 30 * DAY;

    #[test]
    fn a_step_is_told_once_and_retention_follows_it_only_when_that_is_safe() {
        let mut clock = Clock::start(ClockRecord::default(), 0, TODAY, 0);
        let mut after = |elapsed, error| {
            let step = clock.advance(TODAY + elapsed + error, elapsed, RETENTION);
            (step, clock.trusted_now() - TODAY)
        };
        assert_eq!(after(HOUR, 0), (None, HOUR));
        assert_eq!(after(2 * HOUR, YEAR), (Some(YEAR), 2 * HOUR));
        assert_eq!(after(DAY, YEAR), (None, DAY));
        assert_eq!(after(2 * DAY, -HOUR), (Some(-YEAR - HOUR), 2 * DAY - HOUR));
        assert_eq!(after(3 * DAY, YEAR).0, Some(YEAR + HOUR));
        assert_eq!(after(33 * DAY, YEAR), (None, YEAR + 33 * DAY));
    }

    #[test]
    fn one_start_with_a_wrong_clock_leaves_no_mark_on_retention() {
        for error in [YEAR, -YEAR] {
            let first = Clock::start(ClockRecord::default(), 0, TODAY, 0);
            let mut wrong = Clock::start(first.record, TODAY, TODAY + error, 0);
            wrong.advance(TODAY + error + HOUR, HOUR, RETENTION);
            assert!(wrong.trusted_now() <= TODAY + HOUR);
            let right = Clock::start(wrong.record, TODAY, TODAY + HOUR, 0);
            assert!((TODAY..=TODAY + HOUR).contains(&right.trusted_now()));
        }
    }
}
