//! ignfetch against Debian's real Ignition. Each config goes to Ignition directly, and through
//! ignfetch to an Ignition with no network. Both must refuse it, or both must give the same result.

mod data_urls;
mod differences;
mod json;
mod random;
mod section;
mod transport;
mod trees;
mod trust;
mod world;
