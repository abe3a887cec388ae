//! What we know of stock Ignition: its releases, flags and config search.

pub mod command;
pub mod handover;
pub mod probe;
mod release;
pub mod search;

pub use release::Release;
