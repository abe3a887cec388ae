//! What the operator is told on standard error.

use std::fmt::Display;
use std::io::{self, Write};

pub fn say(text: impl Display) {
    // A closed terminal is no reason to lose the work.
    let _ = writeln!(io::stderr(), "ignfetch-image: {text}");
}
