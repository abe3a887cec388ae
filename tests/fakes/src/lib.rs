//! The library's [`Host`](ignfetch::host::Host) in memory and in virtual time, and units for its monitor.

#![forbid(unsafe_code)]

mod clock;
mod files;
pub mod install;
pub mod systemd;
mod turn;

use std::cell::RefCell;

use ignfetch::host::Entropy;

pub use clock::VirtualClock;
pub use files::MemoryFiles;
pub use turn::{as_equipment, as_product, is_product_running};

/// The same seed gives the same numbers.
pub struct SeededEntropy(RefCell<fastrand::Rng>);

impl SeededEntropy {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(seed)))
    }
}

impl Entropy for SeededEntropy {
    fn is_seeded(&self) -> bool {
        true
    }

    fn random(&self) -> u64 {
        self.0.borrow_mut().u64(..)
    }
}
