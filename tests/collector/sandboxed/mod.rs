//! The tests that need root, to have a network and mounts of their own.

mod alerts;
mod browser;
mod fetcher;
mod guides;
mod host;
mod live_cluster;
mod page;
mod story;

use kit::Sandbox;

use crate::harness::Site;

/// At the collector's default address.
fn sandboxed_site() -> (Sandbox, Site) {
    (Sandbox::new(), Site::at("127.0.0.1:9622"))
}
