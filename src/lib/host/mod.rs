//! What the library needs from the machine. The traits are object-safe, so the code above them
//! exists once in the binary, whichever back end is in use. The clock is in [`crate::time`].

mod files;
mod net;

pub use files::{FileError, FileId, Files, LocalFile};
pub use net::*;

use crate::time::Clock;

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub clock: &'a dyn Clock,
    pub entropy: &'a dyn Entropy,
    pub files: &'a dyn Files,
    pub net: &'a dyn Network,
}

pub trait Entropy {
    /// Whether the system's generator can give key material without blocking.
    fn is_seeded(&self) -> bool;

    /// Never blocks. Good for jitter, ports and ids; TLS takes its keys from the system itself.
    fn random(&self) -> u64;
}
