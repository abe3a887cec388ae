//! Keeps `hash` in force where a unit runs Ignition without ignfetch. When it is set, the generator
//! has each of Ignition's units run `ignfetch stage guard UNIT` first.

use std::path::Path;

use ignfetch::failure::Clue;
use ignfetch::stage::FETCH;

use super::delegation;
use crate::host::{Poller, systemd};
use crate::ignition::command::USUAL_CACHE;
use crate::session::boot::{self, Mark};
use crate::session::{self, Setup};
use crate::sys::exit::{DONE, FAILED};

/// Fails unless the cache is of a fetch that ignfetch had charge of, or that fetch is yet to come.
pub fn main(setup: &Setup, unit: &str) -> u8 {
    if boot::has(Mark::ConfigChecked) || (!Path::new(USUAL_CACHE).exists() && runs_ignfetch(unit)) {
        return DONE;
    }
    let unchecked =
        delegation::because("Ignition would apply a config that ignfetch has not checked");
    let failure = delegation::refused(unchecked.text("unit", unit), Clue::Bypassed);
    setup.tell_journal(&failure);
    session::run(setup, async |session| {
        session.reporter.enter(FETCH);
        session.reporter.failed(&failure);
        boot::set(Mark::StageFailed);
    });
    FAILED
}

/// Without systemd's answer, the `hash` cannot be known to hold.
fn runs_ignfetch(unit: &str) -> bool {
    let poller = Poller::new();
    (poller.block_on(systemd::exec_start(&poller, unit)))
        .is_ok_and(|commands| commands.contains("ignfetch stage "))
}
