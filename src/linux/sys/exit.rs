//! How a process ends.

use std::fmt::Display;
use std::io::{self, Write};

pub const DONE: u8 = 0;
pub const FAILED: u8 = 1;
pub const WRONG_USAGE: u8 = 2;

pub fn status_of<T, E>(result: &Result<T, E>) -> u8 {
    if result.is_ok() { DONE } else { FAILED }
}

/// For what goes wrong outside a session. Unlike `eprintln!`, it survives a closed pipe.
pub fn complain(problem: &dyn Display) {
    let _ = writeln!(io::stderr(), "ignfetch: {problem}");
}
