//! What we know of stock Ignition: its releases, flags, config search and log lines.

pub mod command;
pub mod handover;
pub mod log;
pub mod probe;
mod release;
pub mod search;

pub use release::Release;
