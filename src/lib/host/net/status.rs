//! What a stack knows of its links and addresses, and the `NET_*` fault that follows from it.

use core::fmt::{self, Display};
use core::net::IpAddr;

use heapless::Vec;

use super::{Cidr, Mac};
use crate::failure::{Clue, Code, Failure};

/// An interface's name, as long as Linux allows.
pub type Name = heapless::String<15>;

pub type Nics = Vec<Nic, 32>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nic {
    pub index: u32,
    pub name: Name,
    /// The names that udev would give it.
    pub aliases: Vec<Name, 4>,
    pub mac: Mac,
    pub mtu: u32,
    pub up: bool,
    pub carrier: bool,
}

impl Display for Nic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match (self.up, self.carrier) {
            (false, _) => "down",
            (true, false) => "no carrier",
            (true, true) => "up",
        };
        write!(f, "{} {} {state}", self.name, self.mac)
    }
}

/// An address on an interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assigned {
    pub interface: Name,
    pub cidr: Cidr,
}

impl Display for Assigned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.interface, self.cidr)
    }
}

/// The way to one peer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub interface: Name,
    pub source: Option<IpAddr>,
    pub gateway: Option<IpAddr>,
    /// The peer is this machine.
    pub is_own: bool,
}

/// As `ip route get` puts it.
impl Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(gateway) = self.gateway {
            write!(f, "via {gateway} ")?;
        }
        write!(f, "dev {}", self.interface)?;
        self.source
            .map_or(Ok(()), |source| write!(f, " src {source}"))
    }
}

/// What asking for an address has brought so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Autoconfiguration {
    pub dhcp_sent: u32,
    pub dhcp_offers: u32,
    pub dhcp_acks: u32,
    pub dhcp_naks: u32,
    pub router_adverts: u32,
    /// The latest router advertisement left addresses to DHCPv6 alone.
    pub needs_dhcpv6: bool,
}

impl Autoconfiguration {
    pub(crate) fn add_to(self, failure: Failure) -> Failure {
        failure
            .number("dhcp_sent", self.dhcp_sent)
            .number("dhcp_offers", self.dhcp_offers)
            .number("dhcp_acks", self.dhcp_acks)
            .number("dhcp_naks", self.dhcp_naks)
            .number("router_adverts", self.router_adverts)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    /// Without loopback.
    pub nics: Nics,
    /// Those that can carry traffic: on a link with carrier, neither loopback nor link-local.
    pub addresses: Vec<Assigned, 16>,
    /// Of default routes.
    pub gateways: Vec<IpAddr, 4>,
    /// Network hardware that no driver has claimed.
    pub unbound: Vec<heapless::String<40>, 6>,
    pub autoconfiguration: Option<Autoconfiguration>,
    /// The address last held, if it has gone.
    pub lost_address: Option<IpAddr>,
    /// Why the network cannot be set up as it was asked for.
    pub obstacle: Option<Failure>,
}

impl Status {
    /// Why there is no address, if there is none.
    pub fn fault(&self) -> Option<Failure> {
        if !self.addresses.is_empty() {
            return None;
        }
        Some(if let Some(obstacle) = &self.obstacle {
            obstacle.clone()
        } else if self.nics.is_empty() {
            Failure::new(Code::NetNoDevice).list("unbound", &self.unbound)
        } else if self.nics.iter().any(|nic| nic.carrier) {
            self.no_address()
        } else {
            self.no_carrier()
        })
    }

    /// Why `target` has no route.
    pub(crate) fn no_route(&self, target: IpAddr) -> Failure {
        self.fault()
            .or_else(|| self.obstacle.clone())
            .unwrap_or_else(|| {
                Failure::new(Code::NetNoRoute)
                    .text("target", target)
                    .list("addresses", &self.addresses)
                    .list("gateways", &self.gateways)
            })
    }

    fn no_carrier(&self) -> Failure {
        let failure = Failure::new(Code::NetNoCarrier).list("interfaces", &self.nics);
        if self.nics.iter().any(|nic| nic.up) {
            failure
        } else {
            failure.noting(Clue::AllNicsDown)
        }
    }

    fn no_address(&self) -> Failure {
        let mut failure = Failure::new(Code::NetNoAddress);
        if let Some(address) = self.lost_address {
            failure = failure.text("lost_address", address);
        }
        if let Some(seen) = self.autoconfiguration {
            failure = seen.add_to(failure);
            if seen.needs_dhcpv6 {
                failure = failure.noting(Clue::OnlyDhcpv6).noting(Clue::Smoltcp);
            }
        }
        failure.list("interfaces", &self.nics)
    }
}
