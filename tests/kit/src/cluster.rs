//! The MCS stand-in, set up as the installer would.

use std::sync::LazyLock;

use crate::pki::{Authority, Identity, Template};
use crate::{Behaviour, Mcs, Release, Sandbox, Server, Tls, mcs_reply, pointer};

pub const API_NAME: &str = "api-int.demo.test";

/// Shared, because RSA keys are slow to make. 10.0.2.2 is the host as a QEMU guest sees it.
static INSTALLER_PKI: LazyLock<(Authority, Identity)> = LazyLock::new(|| {
    let authority = Template::installer_authority().self_signed();
    let names = [API_NAME, "127.0.0.1", "::1", "10.0.2.2"];
    let identity = authority.issue(Template::installer_server(&names));
    (authority, identity)
});

pub struct Cluster {
    pub server: Server,
    pub mcs: Mcs,
    pub authority: &'static Authority,
    pub identity: &'static Identity,
}

impl Sandbox {
    /// The latest MCS at `https://api-int.demo.test:22623`, which is 127.0.0.1. Its pools `master`
    /// and `worker` are `master-3.3.0.ign` and `small-3.3.0.ign`, byte for byte.
    pub fn cluster(&self) -> Cluster {
        let mcs = Mcs::new(Release::LATEST);
        mcs.set_pool("master", mcs_reply("master-3.3.0.ign"));
        mcs.set_pool("worker", mcs_reply("small-3.3.0.ign"));
        self.add_host(API_NAME, "127.0.0.1");
        self.cluster_at("127.0.0.1:22623", mcs)
    }

    /// Any MCS at any `ADDRESS:PORT`. Making [`API_NAME`] resolve is up to the caller.
    pub fn cluster_at(&self, address: &str, mcs: Mcs) -> Cluster {
        let (authority, identity) = &*INSTALLER_PKI;
        let tls = Tls::new(identity).expect("a usable key");
        let server = Server::start(
            self.claim(address),
            Some(tls),
            Behaviour::Serve,
            mcs.handler(),
        );
        Cluster {
            server: server.expect("the port is free"),
            mcs,
            authority,
            identity,
        }
    }
}

impl Cluster {
    pub fn url(&self, pool: &str) -> String {
        self.server.url_at(API_NAME, &format!("/config/{pool}"))
    }

    /// The installer's spec 3.2.0 pointer.
    pub fn pointer(&self, pool: &str) -> String {
        pointer("3.2.0", &self.url(pool), self.authority)
    }
}
