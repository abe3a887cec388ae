//! Limits how fast one machine may report. It goes by who the machine says it is and not by its
//! address, which a whole site behind NAT shares.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::report::Sender;

const PERIOD: Duration = Duration::from_secs(60);
/// Well within the 10 s after which a machine sends its report again.
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How far a sender may run ahead of its rate.
const LARGEST_EXCESS: Duration = Duration::from_secs(600);

pub struct Throttle {
    pub per_minute: NonZeroU32,
    hasher: RandomState,
    /// When each machine's allowance will be whole again.
    debts: Mutex<HashMap<u64, Instant>>,
}

impl Throttle {
    pub fn new(per_minute: NonZeroU32) -> Self {
        Self {
            per_minute,
            hasher: RandomState::new(),
            debts: Mutex::default(),
        }
    }

    /// How long to hold back the answer, which slows a sender that waits for it. A minute's worth may
    /// come at once. `None` for a flood that has not slowed down.
    pub fn delay_for(&self, sender: &Sender, now: Instant) -> Option<Duration> {
        // Machines that share an id do not share an allowance.
        let Sender {
            id,
            hostname,
            serial,
            uuid,
            macs,
            ..
        } = sender;
        let key = self
            .hasher
            .hash_one((id, hostname, serial, uuid.as_str(), macs));
        let mut debts = self.debts.lock().expect("a panic ends the program");
        if debts.len() == debts.capacity() {
            debts.retain(|_, whole_at| *whole_at > now);
            let room = debts.len();
            debts.reserve(room);
        }
        let whole_at = debts.entry(key).or_insert(now);
        let later = now.max(*whole_at) + PERIOD / self.per_minute.get();
        let excess = later.saturating_duration_since(now + PERIOD);
        (excess <= LARGEST_EXCESS).then(|| {
            *whole_at = later;
            excess.min(LONGEST_DELAY)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_is_slowed_and_only_a_flood_that_does_not_wait_is_refused() {
        let throttle = Throttle::new(NonZeroU32::new(300).unwrap());
        let sender = serde_json::from_str(r#"{"id":"m"}"#).unwrap();
        let start = Instant::now();
        let mut now = start;
        for _ in 0..9000 {
            now += throttle.delay_for(&sender, now).unwrap();
        }
        assert_eq!(now - start, 29 * PERIOD);

        now += PERIOD;
        let delays = Vec::from_iter((0..9000).map_while(|_| throttle.delay_for(&sender, now)));
        let at_once = delays.iter().filter(|delay| delay.is_zero()).count();
        assert_eq!((at_once, delays.len()), (300, 3300));
    }
}
