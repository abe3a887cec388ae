//! Asks a time server for the time.

use crate::failure::{Code, Failure};
use crate::host::Host;

/// Seconds since 1970.
pub async fn query(_host: Host<'_>, server: &str) -> Result<i64, Failure> {
    Err(Failure::new(Code::SchemeUnsupported).text("server", server))
}
