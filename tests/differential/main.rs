//! ignfetch against Debian's real Ignition. Each config goes to Ignition directly, and through
//! ignfetch to an Ignition with no network. Both must refuse it, or both must give the same result.

mod arguments;
mod data_urls;
mod differences;
mod generated;
mod json;
mod random;
mod section;
mod seeds;
mod transport;
mod trees;
mod trust;
mod world;
