//! Decoders that are fed in pieces of any size and hand their output on as it appears.

pub mod base64;
pub mod data_url;
pub mod gzip;
pub mod pem;
pub mod utf16;

use crate::failure::Failure;

/// Takes the next piece of a stream.
pub type Emit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Failure>;
