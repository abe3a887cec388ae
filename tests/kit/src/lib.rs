//! What the integration tests share. A test makes a [`Sandbox`], starts peers in it, runs ignfetch
//! and asserts on its [`Report`]s. Everything here panics on failure, with what it saw.

mod cluster;
mod console;
pub mod control_plane;
pub mod encode;
pub mod guest;
pub mod ignition;
pub mod manual;
mod peers;
mod process;
mod report;
mod runner;
mod sandbox;
mod sink;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use cluster::{API_NAME, Cluster};
pub use console::untangled;
pub use mcs_standin::{
    Behaviour, Mcs, Release, Request, Response, Script, Server, Tls, TlsVersion, pki, pointer,
};
pub use process::{Output, Process};
pub use report::{CODES_VARIABLE, Report, assert_clean};
pub use runner::{Launch, Run, Running, binary};
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use sink::{HttpSink, SyslogSink};

/// How long a test waits for something that should happen, on the busiest machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> PathBuf {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest
        .ancestors()
        .nth(2)
        .expect("tests/kit is in the repository")
        .to_owned()
}

/// A reply of the real MCS, such as `small-3.3.0.ign`.
pub fn mcs_reply(name: &str) -> Vec<u8> {
    let path = repository().join("tests/data/mcs").join(name);
    fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Polls for something that offers no event to wait on.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
