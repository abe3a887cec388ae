//! What a port provides.

use core::fmt;

use crate::time::Instant;

/// A machine with one Ethernet NIC. Only `idle` may wait.
pub trait Board {
    /// Such as `aarch64`.
    fn arch(&self) -> &'static str;

    fn mac(&self) -> [u8; 6];

    /// Copies the next frame into `buffer`, if one has come, and gives its length.
    fn receive(&self, buffer: &mut [u8]) -> Option<usize>;

    /// A frame that cannot be sent is lost, as on any wire.
    fn transmit(&self, frame: &[u8]);

    fn now(&self) -> Instant;

    /// Seconds since 1970, by which certificates are judged.
    fn unix_time(&self) -> i64;

    /// For jitter, ports and ids. TLS takes its keys from `getrandom`.
    fn random(&self) -> u64;

    fn print(&self, text: fmt::Arguments<'_>);

    /// May sleep until that time, but no longer than until a frame comes.
    fn idle(&self, _until: Instant) {}
}
