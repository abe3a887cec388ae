//! The collector as its users meet it: the real program, over loopback in a sandbox.

mod access;
mod browser;
mod decode;
mod fetcher;
mod harness;
mod http;
mod intake;
mod metrics;
mod page;
mod status;
mod storage;
