//! The collector as its users meet it: the real program, over loopback. All but `sandboxed` run
//! without root: `cargo test --all-features --test collector -- --skip sandboxed::`.

mod access;
mod bundles;
mod cluster;
mod clusters;
mod decode;
mod field;
mod files;
mod forms;
mod harness;
mod http;
mod identity;
mod intake;
mod metrics;
mod objects;
mod programs;
mod proof;
mod refusals;
mod root_cause;
mod running;
mod sandboxed;
mod status;
mod stock;
mod storage;
