//! Ignition configs: what makes one valid, and what its `ignition` section asks for.

mod hash;
mod spec;

pub use hash::{Digest, Hex};
pub use spec::Spec;
