//! What became of the packets that were sent to a peer.

use core::cell::RefCell;
use core::fmt::{self, Display};
use core::net::{IpAddr, SocketAddr};

use super::{Mac, Route};
use crate::time::Instant;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path {
    pub route: Route,
    pub next_hop: NextHop,
    pub icmp: Option<Icmp>,
}

/// What ARP or neighbour discovery has found of the gateway, or of a peer on the link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NextHop {
    /// It was not asked, as on loopback or a tunnel.
    #[default]
    Unknown,
    Silent,
    At(Mac),
}

/// An ICMP error, of the family of its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Icmp {
    pub sender: IpAddr,
    pub kind: u8,
    pub code: u8,
}

/// What an ICMP error means, in either family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IcmpMeaning {
    NoNetwork,
    NoHost,
    NoPort,
    Prohibited,
    Looped,
    Other,
}

impl Icmp {
    pub(crate) fn meaning(self) -> IcmpMeaning {
        match (self.sender.is_ipv4(), self.kind, self.code) {
            (true, 3, 0 | 6) | (false, 1, 0) => IcmpMeaning::NoNetwork,
            (true, 3, 1 | 7) | (false, 1, 3) => IcmpMeaning::NoHost,
            (true, 3, 3) | (false, 1, 4) => IcmpMeaning::NoPort,
            (true, 3, 9 | 10 | 13) | (false, 1, 1 | 5 | 6) => IcmpMeaning::Prohibited,
            (true, 11, 0) | (false, 3, 0) => IcmpMeaning::Looped,
            _ => IcmpMeaning::Other,
        }
    }
}

impl Display for Icmp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self.meaning() {
            IcmpMeaning::NoNetwork => "network unreachable",
            IcmpMeaning::NoHost => "host unreachable",
            IcmpMeaning::NoPort => "port unreachable",
            IcmpMeaning::Prohibited => "administratively prohibited",
            IcmpMeaning::Looped => "time exceeded",
            IcmpMeaning::Other => "error",
        };
        let Self { sender, kind, code } = self;
        write!(f, "{words} ({kind}/{code}) from {sender}")
    }
}

/// The latest ICMP errors, by the peer that they were about.
#[derive(Default)]
pub struct IcmpLog(RefCell<heapless::Vec<(SocketAddr, Icmp, Instant), 12>>);

impl IcmpLog {
    pub fn record(&self, peer: SocketAddr, icmp: Icmp, now: Instant) {
        let mut log = self.0.borrow_mut();
        let known = log.iter().position(|(known, ..)| *known == peer);
        if let Some(place) = known.or(log.is_full().then_some(0)) {
            log.remove(place);
        }
        let _ = log.push((peer, icmp, now));
    }

    pub fn get(&self, peer: SocketAddr, since: Instant) -> Option<Icmp> {
        let log = self.0.borrow();
        let (_, icmp, at) = log.iter().find(|(known, ..)| *known == peer)?;
        (*at >= since).then_some(*icmp)
    }
}
