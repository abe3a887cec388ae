//! What safe Rust does not offer, and what a process needs in order to end well.

pub mod arena;
pub mod exit;
pub mod io;
pub mod memory;
pub mod namespace;
pub mod notes;
pub mod packet;
pub mod process;
pub mod signals;
pub mod socket;
#[cfg(all(feature = "crash-test", debug_assertions))]
mod test_crash;
