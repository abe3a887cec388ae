//! Decoders that are fed in pieces of any size and hand their output on as it appears.

pub mod base64;
pub mod data_url;
pub mod gzip;
pub mod pem;
pub mod utf16;

use core::fmt;

use crate::failure::Failure;

/// Takes the next piece of a stream.
pub type Emit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Failure>;

/// Shows bytes as lower-case hex.
pub struct Hex<'a>(pub &'a [u8]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
