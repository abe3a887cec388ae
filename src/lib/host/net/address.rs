//! Hardware addresses and IP prefixes.

use core::fmt::{self, Display};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    /// Six pairs of hex digits, joined by colons or dashes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut pairs = text.split([':', '-']);
        let mut mac = [0; 6];
        for byte in &mut mac {
            let pair = pairs.next()?;
            if pair.len() != 2 || pair.starts_with('+') {
                return None;
            }
            *byte = u8::from_str_radix(pair, 16).ok()?;
        }
        pairs.next().is_none().then_some(Self(mac))
    }

    pub fn is_unicast(self) -> bool {
        self.0[0] & 1 == 0
    }
}

impl Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, rest @ ..] = self.0;
        write!(f, "{first:02x}")?;
        rest.iter().try_for_each(|byte| write!(f, ":{byte:02x}"))
    }
}

/// An address with the length of its network's prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cidr {
    address: IpAddr,
    length: u8,
}

impl Cidr {
    pub fn new(address: impl Into<IpAddr>, length: u8) -> Option<Self> {
        let address = address.into();
        let longest = if address.is_ipv4() { 32 } else { 128 };
        (length <= longest).then_some(Self { address, length })
    }

    pub fn with_netmask(address: Ipv4Addr, netmask: Ipv4Addr) -> Option<Self> {
        let mask = netmask.to_bits();
        Self::new(address, mask.count_ones() as u8)
            .filter(|_| mask.leading_ones() == mask.count_ones())
    }

    /// Every address of `member`'s family.
    pub fn everything_like(member: IpAddr) -> Self {
        let address = match member {
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        Self { address, length: 0 }
    }

    pub fn address(self) -> IpAddr {
        self.address
    }

    pub fn length(self) -> u8 {
        self.length
    }

    pub fn contains(self, other: IpAddr) -> bool {
        let shared_bits = match (self.address, other) {
            (IpAddr::V4(own), IpAddr::V4(other)) => {
                (own.to_bits() ^ other.to_bits()).leading_zeros()
            }
            (IpAddr::V6(own), IpAddr::V6(other)) => {
                (own.to_bits() ^ other.to_bits()).leading_zeros()
            }
            _ => return false,
        };
        shared_bits >= self.length.into()
    }
}

impl Display for Cidr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.length)
    }
}

/// Whether a host gives itself such an address when nothing else does.
pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// Whether this is the subnet of the USB NIC to an iLO, which leads nowhere else.
pub(crate) fn is_management(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if matches!(address.octets(), [16, 1, 15, 0..4]))
}

/// Whether `address` can belong to one host.
pub(crate) fn is_unicast(address: IpAddr) -> bool {
    !(address.is_unspecified() || address.is_multicast() || address == Ipv4Addr::BROADCAST)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    #[test]
    fn macs_are_read_in_both_spellings_and_shown_in_one() {
        let mac = Mac::parse("52-54-00-AB-0c-01").unwrap();
        assert_eq!(mac.to_string(), "52:54:00:ab:0c:01");
        for bad in [
            "52:54:00:ab:0c",
            "52:54:00:ab:0c:01:02",
            "52:54:00:ab:0c:+1",
            "",
        ] {
            assert_eq!(Mac::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_prefix_holds_only_its_own_family_and_network() {
        let network = Cidr::new([192, 0, 2, 70], 26).unwrap();
        assert!(network.contains([192, 0, 2, 127].into()));
        assert!(!network.contains([192, 0, 2, 128].into()));
        assert!(!Cidr::everything_like(network.address()).contains(Ipv6Addr::LOCALHOST.into()));
        assert_eq!(Cidr::new([192, 0, 2, 1], 33), None);
        assert_eq!(
            Cidr::with_netmask([10, 0, 0, 1].into(), [255, 0, 255, 0].into()),
            None
        );
    }
}
