//! Limits how fast one machine may report. It goes by who the machine says it is and not by its
//! address, which a whole site behind NAT shares.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::report::Sender;

const PERIOD: Duration = Duration::from_secs(60);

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

    /// A minute's worth may come at once, as from a queue.
    pub fn allows(&self, sender: &Sender, now: Instant) -> bool {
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
        let is_allowed = later <= now + PERIOD;
        if is_allowed {
            *whole_at = later;
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_comes_back_with_time() {
        let throttle = Throttle::new(NonZeroU32::new(6).unwrap());
        let sender = serde_json::from_str(r#"{"id":"m"}"#).unwrap();
        let start = Instant::now();
        let allowed = [0, 9, 20, 3600].map(|seconds| {
            let now = start + Duration::from_secs(seconds);
            (0..100).filter(|_| throttle.allows(&sender, now)).count()
        });
        assert_eq!(allowed, [6, 0, 2, 6]);
    }
}
