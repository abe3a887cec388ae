//! The Linux layer of ignfetch.

// Until the commands are wired.
#![allow(dead_code, unused_imports)]

mod host;
mod net;

fn main() {}
