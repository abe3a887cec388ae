//! What IPv6 routers have said, for as long as it holds. smoltcp's SLAAC knows nothing of DNS.

use core::net::{IpAddr, Ipv6Addr};
use core::time::Duration;

use heapless::Vec;

use super::advert::{Advert, Fact};
use super::link::{Io, Wire};
use super::neighbour::solicit_routers;
use super::plan::Hop;
use crate::host::{Autoconfiguration, Cidr, Mac, SearchList};
use crate::time::Instant;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// Where the interface already has an address, the network most likely has no IPv6.
const LONGEST_IDLE_WAIT: Duration = Duration::from_secs(64);

/// Our address in a /64: the EUI-64 with `ff:fd` for `ff:fe`. The kernel gives itself the true one
/// on a NIC that is up, and would reset each connection that we made from it.
pub(super) fn address_in(prefix: Ipv6Addr, Mac([a, b, c, d, e, f]): Mac) -> Ipv6Addr {
    let mut octets = prefix.octets();
    octets[8..].copy_from_slice(&[a ^ 2, b, c, 0xff, 0xfd, d, e, f]);
    octets.into()
}

pub(super) fn link_local_address(mac: Mac) -> Ipv6Addr {
    address_in(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 0), mac)
}

#[derive(Default)]
pub(super) struct Slaac {
    /// The latest advertisement's come first, so a router that has died soon loses its place.
    facts: Vec<(Fact, Instant), 16>,
    pub search: SearchList,
    pub mtu: Option<u16>,
    solicit_at: Instant,
    wait: Duration,
}

impl Slaac {
    pub fn receive(&mut self, advert: Advert, now: Instant, seen: &mut Autoconfiguration) {
        for &(fact, lifetime) in advert.facts.iter().rev() {
            self.facts.retain(|(known, _)| *known != fact);
            if lifetime > 0 {
                self.facts.truncate(self.facts.capacity() - 1);
                let _ = self
                    .facts
                    .insert(0, (fact, now + Duration::from_secs(lifetime.into())));
            }
        }
        advert
            .search
            .iter()
            .for_each(|domain| self.search.add(domain));
        self.mtu = advert.mtu.or(self.mtu);
        seen.router_adverts += 1;
        seen.needs_dhcpv6 = advert.is_managed && !self.has_prefix();
    }

    /// Forgets what has expired, asks for routers if need be, and tells when to come back.
    pub fn poll(&mut self, io: Io<'_>, wire: Wire, has_address: bool) -> Instant {
        self.facts.retain(|(_, until)| io.now < *until);
        let expiry = self
            .facts
            .iter()
            .map(|(_, until)| *until)
            .min()
            .unwrap_or(Instant::NEVER);
        if self.has_prefix() {
            self.wait = Duration::ZERO;
            return expiry;
        }
        let longest = if has_address {
            LONGEST_IDLE_WAIT
        } else {
            LONGEST_WAIT
        };
        if io.now >= self.solicit_at {
            solicit_routers(io, wire, link_local_address(wire.mac));
            self.wait = (self.wait * 2).clamp(FIRST_WAIT, longest);
            self.solicit_at = io.now + self.wait;
        }
        expiry.min(self.solicit_at)
    }

    /// A /128 unless the router says that the prefix is on the link.
    pub fn addresses(&self, mac: Mac) -> impl Iterator<Item = Cidr> {
        self.facts.iter().filter_map(move |(fact, _)| match fact {
            Fact::Prefix(prefix) => Cidr::new(
                address_in(*prefix, mac),
                if self.is_on_link(*prefix) { 64 } else { 128 },
            ),
            _ => None,
        })
    }

    pub fn routes(&self) -> impl Iterator<Item = Hop> {
        self.facts.iter().filter_map(|(fact, _)| match fact {
            Fact::Route(hop) => Some(*hop),
            _ => None,
        })
    }

    pub fn name_servers(&self) -> impl Iterator<Item = IpAddr> {
        self.facts.iter().filter_map(|(fact, _)| match fact {
            Fact::NameServer(server) => Some(*server),
            _ => None,
        })
    }

    fn has_prefix(&self) -> bool {
        self.facts
            .iter()
            .any(|(fact, _)| matches!(fact, Fact::Prefix(_)))
    }

    fn is_on_link(&self, prefix: Ipv6Addr) -> bool {
        self.routes()
            .any(|hop| hop.gateway.is_none() && hop.network.contains(prefix.into()))
    }
}
