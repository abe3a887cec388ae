//! `ignfetch stage explain` runs beside the emergency shell. Ignition's dump of the config and the
//! units that stop push a failure's explanation out of view, so it is shown again after them.

use std::thread::sleep;
use std::time::Duration;

use crate::host::{Poller, systemd};
use crate::session::{Setup, boot};
use crate::sys::exit::DONE;

/// CoreOS's emergency shell prints the failed units' logs once the journal has been quiet for 5 s.
const QUIET: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(40);
const STEP: Duration = Duration::from_secs(1);
/// A screenful at 9,600 baud takes two seconds.
const LONGEST_WRITE: Duration = Duration::from_secs(5);

pub fn main(setup: &Setup) -> u8 {
    let poller = Poller::new();
    wait_for_quiet_journal(&poller);
    if let Some(explanation) = boot::saved_explanation() {
        let consoles = setup.consoles(&poller);
        consoles.show_fault(&format_args!("{explanation}\n"));
        poller.block_on(consoles.drain(LONGEST_WRITE));
    }
    DONE
}

fn wait_for_quiet_journal(poller: &Poller) {
    let (mut last_entry, mut quiet_for) = (None, Duration::ZERO);
    for _ in 0..LONGEST_WAIT.as_secs() {
        let entry = poller.block_on(systemd::newest_entry(poller)).ok();
        if entry != last_entry {
            (last_entry, quiet_for) = (entry, Duration::ZERO);
        } else if quiet_for >= QUIET {
            return;
        }
        sleep(STEP);
        quiet_for += STEP;
    }
}
