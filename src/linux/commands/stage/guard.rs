//! Keeps `hash` in force where a unit runs Ignition without ignfetch. When it is set, the generator
//! has each of Ignition's units run `ignfetch stage guard UNIT` first.

use std::path::Path;
use std::process::Command;

use ignfetch::failure::Clue;
use ignfetch::stage::FETCH;

use super::delegation;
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

/// Only systemd knows the command line that all the drop-ins come to.
fn runs_ignfetch(unit: &str) -> bool {
    let arguments = ["show", "--property=ExecStart", unit];
    (Command::new("systemctl").args(arguments).output())
        .is_ok_and(|shown| String::from_utf8_lossy(&shown.stdout).contains("ignfetch stage "))
}
