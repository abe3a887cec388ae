//! What a stack knows of its links and addresses, and the `NET_*` fault that follows from it.

use core::fmt::{self, Display};
use core::net::IpAddr;

use heapless::Vec;

use super::{Cidr, Mac, is_link_local, is_management};
use crate::failure::{Clue, Code, Fact, Failure};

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
    /// The network is not expected here: the arguments name other NICs, or it leads to the BMC.
    pub is_aside: bool,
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
    /// The counts are the rescue's, which has got this.
    pub rescue_got: Option<Cidr>,
}

impl Autoconfiguration {
    pub(crate) fn add_to(self, failure: Failure) -> Failure {
        failure
            .number(Fact::DhcpSent.key(), self.dhcp_sent)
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
    /// The arguments say which NICs to use.
    pub are_nics_named: bool,
    /// Why the network cannot be set up as it was asked for.
    pub obstacle: Option<Failure>,
}

impl Status {
    /// Takes an address on a link with carrier, if it can carry traffic. The NICs come first.
    pub fn add_address(&mut self, interface: &Name, cidr: Cidr) {
        if is_management(cidr.address()) {
            let holder = self.nics.iter_mut().find(|nic| nic.name == *interface);
            holder.into_iter().for_each(|nic| nic.is_aside = true);
        } else if !is_link_local(cidr.address()) {
            let interface = interface.clone();
            let _ = self.addresses.push(Assigned { interface, cidr });
        }
    }

    /// Why there is no address, if there is none.
    pub fn fault(&self) -> Option<Failure> {
        self.addresses.is_empty().then(|| self.lack())
    }

    /// Why there is no address where one is expected, if there is none.
    pub(crate) fn shortfall(&self) -> Option<Failure> {
        let is_aside = |own: &Assigned| self.is_aside(&own.interface);
        self.addresses.iter().all(is_aside).then(|| self.lack())
    }

    pub(crate) fn is_aside(&self, interface: &Name) -> bool {
        (self.nics.iter()).any(|nic| nic.is_aside && nic.name == *interface)
    }

    /// Why `target` has no route.
    pub(crate) fn no_route(&self, target: IpAddr) -> Failure {
        self.cause_of(
            Failure::new(Code::NetNoRoute)
                .text("target", target)
                .list("addresses", &self.addresses)
                .list("gateways", &self.gateways),
        )
    }

    /// The fault beneath a missing route or DNS server, or else that `symptom`.
    pub(crate) fn cause_of(&self, symptom: Failure) -> Failure {
        let cause = self.shortfall().or_else(|| self.obstacle.clone());
        cause.unwrap_or_else(|| {
            let is_unplugged = |nic: &Nic| self.are_nics_named && !nic.is_aside && !nic.carrier;
            self.with_names(symptom, Fact::Unplugged.key(), &is_unplugged)
        })
    }

    fn lack(&self) -> Failure {
        let is_all_aside = self.nics.iter().all(|nic| nic.is_aside);
        let any = |holds: fn(&Nic) -> bool| {
            (self.nics.iter()).any(|nic| (is_all_aside || !nic.is_aside) && holds(nic))
        };
        let (is_up, has_carrier) = (any(|nic| nic.up), any(|nic| nic.carrier));
        // A network manager passes over what it cannot read, so that must not hide a pulled cable.
        let is_cause = |it: &&Failure| has_carrier || !is_up || !it.shows(Clue::MalformedArgument);
        let mut failure = match self.obstacle.as_ref().filter(is_cause) {
            Some(obstacle) => obstacle.clone(),
            None if is_all_aside && (self.nics.is_empty() || !self.unbound.is_empty()) => {
                Failure::new(Code::NetNoDevice).list(Fact::Unbound.key(), &self.unbound)
            }
            None => {
                let mut failure = match has_carrier {
                    true => self.no_address(),
                    false => Failure::new(Code::NetNoCarrier),
                };
                failure.note(Clue::AllNicsDown, !is_up);
                if self.nics.iter().any(|nic| nic.is_aside) {
                    failure = self.with_names(failure, "needed", &|nic| !nic.is_aside);
                }
                failure.list(Fact::Interfaces.key(), &self.nics)
            }
        };
        let may_be_missing = failure.code() == Code::NetArgsUnmet || !self.are_nics_named;
        if may_be_missing && !self.unbound.is_empty() {
            failure
                .evidence_mut()
                .list(Fact::Unbound.key(), &self.unbound);
        }
        failure
    }

    fn no_address(&self) -> Failure {
        let mut failure = Failure::new(Code::NetNoAddress);
        if let Some(address) = self.lost_address {
            failure
                .evidence_mut()
                .text(Fact::LostAddress.key(), &address);
        }
        if let Some(seen) = self.autoconfiguration {
            if let Some(address) = seen.rescue_got {
                failure.evidence_mut().text(Fact::RescueGot.key(), &address);
            }
            failure.note(Clue::OnlyDhcpv6, seen.needs_dhcpv6);
            failure.note(Clue::DhcpOffered, seen.dhcp_offers > seen.dhcp_acks);
            failure = seen.add_to(failure);
        }
        failure
    }

    /// Lists the NICs of which something holds, if there are any.
    fn with_names(&self, failure: Failure, key: &str, holds: &dyn Fn(&Nic) -> bool) -> Failure {
        let mut nics = self.nics.iter().filter(|nic| holds(nic)).peekable();
        match nics.peek() {
            Some(_) => failure.list(key, nics.map(|nic| &nic.name)),
            None => failure,
        }
    }
}
