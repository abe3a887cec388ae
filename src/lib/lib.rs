//! The portable core of ignfetch: it fetches and verifies a tree of Ignition configs, and reports
//! what goes wrong. It has no `unsafe`, needs no `std`, and its few allocations are bounded.
//!
//! This Rust API is internal: it exists for the programs and tests of this package and may change
//! in any release. The stable interface is the commands, settings, codes and report format.
//!
//! # Layers
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`stage`], [`time`], [`unit`](mod@unit) | Stage names; timers; the units of CoreOS and OpenShift |
//! | [`failure`] | A fault as a value: code, evidence and hint |
//! | [`cmdline`], [`trace`], [`url`] | Kernel arguments; the rows of `check`; URLs as Go reads them |
//! | [`host`], [`redact`] | Every trait to the machine: files, randomness and the network; others' log lines without secrets |
//! | [`codec`] | Streaming base64, `data:`, gzip, PEM and UTF-16 |
//! | [`json`] | Streaming JSON, as Go reads it |
//! | [`monitor`], [`spool`] | Following the units around Ignition; nameless files, where bytes wait until they are verified |
//! | [`net`] | DNS, connecting, dracut's arguments and what the link tells; [`net::stack`] is smoltcp |
//! | [`tls`], [`tftp`] | Clients |
//! | [`http`] | The client, and the way through a proxy |
//! | [`config`] | Ignition's rules for one document |
//! | [`mcs`] | OpenShift's pools, and the facts in its replies |
//! | [`progress`] | What a fetch tells the reporter |
//! | [`tree`] | The documents in hand, what comes next, and flattening them into one |
//! | [`fetch`], [`report`] | The walk and its retry policy; the format, the queue and delivery |
//! | [`settings`], [`stock`] | Flags, kernel arguments and the settings file; stock Ignition's errors as our codes |
//! | [`firmware`] | All of it put together, for a machine with no operating system |
//!
//! # Where to start
//!
//! A config's way starts at [`fetch::spool`], which asks the [`tree::Tree`] what Ignition would
//! fetch next, downloads that into the spool, and ends with [`tree::flatten`]. A fault's way starts
//! wherever a [`failure::Failure`] is made. The walk hands it to a [`progress::Observer`], which is
//! the [`report::Reporter`].
//!
//! Everything is one future on one thread, with no wakers. [`time`] says how it sleeps.

#![no_std]
#![forbid(unsafe_code)]
#![doc(hidden)]

extern crate no_std_compat as std;

pub mod cmdline;
pub mod codec;
pub mod config;
pub mod failure;
pub mod fetch;
pub mod firmware;
pub mod host;
pub mod http;
pub mod json;
pub mod mcs;
pub mod monitor;
pub mod net;
pub mod progress;
pub mod redact;
pub mod report;
pub mod settings;
pub mod spool;
pub mod stage;
pub mod stock;
pub mod tftp;
pub mod time;
pub mod tls;
pub mod trace;
pub mod tree;
pub mod unit;
pub mod url;
