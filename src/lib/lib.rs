//! The portable core of ignfetch. It reaches the machine only through the traits in [`host`].
//!
//! This Rust API is internal: it exists for the programs and tests of this package and may change
//! in any release. The stable interface is the commands, settings, codes and report format.

#![no_std]
#![forbid(unsafe_code)]
#![doc(hidden)]

extern crate no_std_compat as std;

pub mod cmdline;
pub mod codec;
pub mod config;
pub mod failure;
pub mod fetch;
pub mod host;
pub mod http;
pub mod json;
pub mod mcs;
pub mod net;
pub mod progress;
mod released;
pub mod report;
pub mod settings;
pub mod spool;
pub mod stage;
pub mod tftp;
pub mod time;
pub mod tls;
pub mod trace;
pub mod tree;
pub mod url;

#[doc(hidden)]
pub use released::handoff;
