//! Which cluster a view is of. Names and addresses repeat from one cluster to the next.

use crate::fleet::names::{cluster_of, domain};
use crate::fleet::status::Text;

/// The installer adds a dash and five characters to the cluster's name.
const INFRA_ID_SUFFIX: usize = 6;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Home {
    /// The file or kubeconfig, which stays the same from one view to the next.
    pub source: Text,
    /// The `demo.test` of `api-int.demo.test`, where the cluster or its kubeconfig has told.
    pub domain: Option<Box<str>>,
    /// The API's virtual addresses, which on-premise pointers have in place of its name.
    pub addresses: Vec<Box<str>>,
    /// Such as `demo-x7k2p`, from its Machines' labels.
    pub infra_id: Option<Box<str>>,
    /// The domain that all its nodes have.
    pub node_domain: Option<Box<str>>,
}

impl Home {
    /// Whether this is the cluster of the MCS at that `HOST:PORT`. `None` if nothing tells.
    pub fn has_mcs(&self, server: &str, cluster: &str) -> Option<bool> {
        if self.domain.as_deref() == Some(cluster)
            || self.addresses.iter().any(|it| **it == *cluster)
        {
            return Some(true);
        }
        // Any other name may be a site's own for its balancer.
        if !server.starts_with("api-int.") {
            let is_address = cluster.parse::<std::net::IpAddr>().is_ok();
            return (is_address && !self.addresses.is_empty()).then_some(false);
        }
        if self.domain.is_some() {
            return Some(false);
        }
        if let Some(id) = &self.infra_id {
            let name = id.get(..id.len().saturating_sub(INFRA_ID_SUFFIX))?;
            if !cluster.replace('.', "-").starts_with(name) {
                return Some(false);
            }
        }
        match self.node_domain.as_deref()? {
            ours if ours == cluster => Some(true),
            ours => (self.infra_id.is_none() && are_siblings(ours, cluster)).then_some(false),
        }
    }

    /// Whether this host name has the domain of another cluster.
    pub fn is_foreign_host(&self, name: &str) -> bool {
        let domains = self.domain.as_deref().zip(domain(name));
        domains.is_some_and(|(ours, theirs)| are_siblings(ours, theirs))
    }

    /// Takes the URL of its API.
    pub fn add_server(&mut self, url: &str) {
        let server = url.split_once("://").map_or("", |(_, server)| server);
        if server.starts_with("api.") || server.starts_with("api-int.") {
            self.domain = Some(cluster_of(server.trim_end_matches('/')).into());
        }
    }

    /// What to call it until a machine tells the name of its MCS.
    pub fn name(&self) -> &str {
        let names = [&self.domain, &self.infra_id, &self.node_domain];
        names
            .into_iter()
            .find_map(Option::as_deref)
            .unwrap_or(&self.source)
    }
}

/// As `east.example.com` and `west.example.com`, the way that a site names its clusters.
pub fn are_siblings(one: &str, other: &str) -> bool {
    one != other && domain(one).is_some() && domain(one) == domain(other)
}
