//! The DNS servers and search domains in force.

use core::net::IpAddr;

use heapless::{String, Vec};

pub const MOST_SERVERS: usize = 6;

/// Whom to ask, and for which names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolvers {
    pub servers: Vec<IpAddr, MOST_SERVERS>,
    pub search: SearchList,
    /// A name with fewer dots is tried in the search domains first.
    pub ndots: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchList(String<256>);

impl SearchList {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(' ')
    }

    /// Adds each of the space-separated `domains` that is new and fits.
    pub fn add(&mut self, domains: &str) {
        for domain in domains.split_ascii_whitespace() {
            let domain = domain.trim_end_matches('.');
            let fits = self.0.len() + domain.len() < self.0.capacity();
            if fits && !domain.is_empty() && self.iter().all(|known| known != domain) {
                let _ = self.0.push_str(domain);
                let _ = self.0.push(' ');
            }
        }
    }
}

impl Default for Resolvers {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            search: SearchList::default(),
            ndots: 1,
        }
    }
}

impl Resolvers {
    pub fn add_server(&mut self, server: IpAddr) {
        if !self.servers.contains(&server) {
            let _ = self.servers.push(server);
        }
    }
}
