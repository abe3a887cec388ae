//! How long this machine has been on its way, over all its boots. Its calendar may be wrong.

use std::cell::Cell;
use std::fs;
use std::time::Duration;

use ignfetch::time::{Clock, millis, sleep};

use super::layout;
use crate::host::read_fact;

/// The machine API approves a node's request only for this long after its Machine was made.
pub const APPROVER_LIMIT: Duration = Duration::from_secs(2 * 3600);
/// A fault of Friday's can still be seen to heal on Monday.
const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600);
pub const LONGEST_IN_WORDS: &str = "7 days";
const LONGEST_TICK: Duration = Duration::from_secs(600);

/// What the files stage writes. A long wait for the config does not shorten the unit's life.
pub fn at_install(clock: &dyn Clock) -> String {
    let uptime = clock.now().as_millis();
    uptime.min(millis(APPROVER_LIMIT)).to_string()
}

pub fn read() -> Duration {
    let stored = read_fact(layout::AGE).and_then(|text| text.parse().ok());
    Duration::from_millis(stored.unwrap_or(0))
}

/// Keeps count in `age` and in its file, and returns when it is time to give up.
pub async fn run_out(clock: &dyn Clock, heartbeat: Duration, age: &Cell<Duration>) {
    let tick = LONGEST_TICK.min(heartbeat.saturating_mul(20));
    while age.get() < LONGEST {
        sleep(clock, tick).await;
        age.update(|age| age.max(read()) + tick);
        // Once our files are gone, so is this one's directory.
        let _ = fs::write(layout::AGE, millis(age.get()).to_string());
    }
}
