//! The Linux layer of ignfetch.

// Until the commands are wired.
#![allow(dead_code, unused_imports)]

mod host;

fn main() {}
