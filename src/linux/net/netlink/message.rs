//! Reads the routing socket's replies. The fuzz crate includes this file, so it stands alone.

use std::net::IpAddr;

use ignfetch::host::{Cidr, Mac, NextHop, Nic};

pub const HEADER_LENGTH: usize = 16;
// The lengths of `ifinfomsg`, `ifaddrmsg`, `rtmsg` and `ndmsg`.
pub const LINK_LENGTH: usize = 16;
pub const ADDRESS_LENGTH: usize = 8;
pub const ROUTE_LENGTH: usize = 12;
pub const NEIGHBOUR_LENGTH: usize = 12;

pub struct Link {
    pub nic: Nic,
    pub hardware_type: u16,
    /// The link belongs to a bond or a bridge.
    pub is_member: bool,
    /// The link is a VLAN, a bond or a bridge, and has no cable of its own.
    pub is_stacked: bool,
    /// The index of the link that a VLAN is made on.
    pub parent: Option<u32>,
    pub carrier_changes: u32,
}

pub struct Route {
    pub interface: u32,
    pub source: Option<IpAddr>,
    pub gateway: Option<IpAddr>,
    pub is_default: bool,
    pub is_local: bool,
}

/// How a reply goes on after one datagram.
#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    More,
    Done,
    /// With the kernel's error number.
    Failed(i32),
}

/// Visits each message of a datagram, without its header, up to the one that ends the reply.
pub fn read_datagram(mut rest: &[u8], visit: &mut dyn FnMut(&[u8])) -> Progress {
    while let (Some(length), Some(kind)) = (u32_at(rest, 0), u16_at(rest, 4)) {
        // A message longer than the buffer is cut. What is read of it comes early.
        let end = (length as usize).min(rest.len());
        let Some(message) = rest.get(HEADER_LENGTH..end) else {
            return Progress::Failed(libc::EBADMSG);
        };
        match (kind.into(), u32_at(message, 0).unwrap_or(0).cast_signed()) {
            (libc::NLMSG_ERROR, error @ -4095..0) => {
                return Progress::Failed(-error);
            }
            (libc::NLMSG_ERROR | libc::NLMSG_DONE, _) => return Progress::Done,
            _ => visit(message),
        }
        rest = rest.get(end.next_multiple_of(4)..).unwrap_or(&[]);
    }
    Progress::More
}

pub fn parse_link(message: &[u8]) -> Option<Link> {
    let find = |kind| attribute(message, LINK_LENGTH, kind);
    let flags = u32_at(message, 8)?.cast_signed();
    let name = String::from_utf8_lossy(find(libc::IFLA_IFNAME)?);
    let mac = find(libc::IFLA_ADDRESS).and_then(|mac| mac.try_into().ok());
    let kind = find(libc::IFLA_LINKINFO).and_then(|info| attribute(info, 0, libc::IFLA_INFO_KIND));
    Some(Link {
        nic: Nic {
            index: u32_at(message, 4)?,
            name: name.trim_end_matches('\0').try_into().ok()?,
            aliases: Default::default(),
            mac: Mac(mac.unwrap_or_default()),
            mtu: u32_at(find(libc::IFLA_MTU)?, 0)?,
            up: flags & libc::IFF_UP != 0,
            // Not `IFF_RUNNING`, which the kernel may set up to a second after the link works.
            carrier: flags & libc::IFF_LOWER_UP != 0,
            is_aside: false,
        },
        hardware_type: u16_at(message, 2)?,
        is_member: find(libc::IFLA_MASTER).is_some(),
        is_stacked: matches!(kind, Some(b"vlan\0" | b"bond\0" | b"team\0" | b"bridge\0")),
        parent: (find(libc::IFLA_LINK).filter(|_| kind == Some(b"vlan\0")))
            .and_then(|index| u32_at(index, 0)),
        carrier_changes: find(libc::IFLA_CARRIER_CHANGES)
            .and_then(|count| u32_at(count, 0))
            .unwrap_or(0),
    })
}

pub fn parse_address(message: &[u8]) -> Option<(u32, Cidr)> {
    address_with(message, libc::IFA_F_TENTATIVE, false)
}

/// An IPv6 address that the kernel has found on another host.
pub fn parse_duplicate(message: &[u8]) -> Option<(u32, Cidr)> {
    address_with(message, libc::IFA_F_DADFAILED, true)
}

fn address_with(message: &[u8], flag: u32, is_set: bool) -> Option<(u32, Cidr)> {
    let find = |kind| attribute(message, ADDRESS_LENGTH, kind);
    let &[_family, length, flags] = message.first_chunk()?;
    if (u32::from(flags) & flag != 0) != is_set {
        return None;
    }
    // On a point-to-point link `IFA_ADDRESS` is the peer's.
    let address = ip(find(libc::IFA_LOCAL).or_else(|| find(libc::IFA_ADDRESS))?)?;
    Some((u32_at(message, 4)?, Cidr::new(address, length)?))
}

pub fn parse_route(message: &[u8]) -> Option<Route> {
    let find = |kind| attribute(message, ROUTE_LENGTH, kind);
    let &[_family, prefix_length, _, _, _, _, _, kind] = message.first_chunk()?;
    Some(Route {
        interface: u32_at(find(libc::RTA_OIF)?, 0)?,
        source: find(libc::RTA_PREFSRC).and_then(ip),
        gateway: find(libc::RTA_GATEWAY).and_then(ip),
        is_default: prefix_length == 0,
        is_local: kind == libc::RTN_LOCAL,
    })
}

/// The interface's index, the neighbour's address, and what is known of it.
pub fn parse_neighbour(message: &[u8]) -> Option<(u32, IpAddr, NextHop)> {
    let find = |kind| attribute(message, NEIGHBOUR_LENGTH, kind);
    let next_hop = match u16_at(message, 8)? {
        libc::NUD_INCOMPLETE | libc::NUD_FAILED => NextHop::Silent,
        libc::NUD_NOARP => return None,
        _ => NextHop::At(Mac(find(libc::NDA_LLADDR)?.try_into().ok()?)),
    };
    Some((u32_at(message, 4)?, ip(find(libc::NDA_DST)?)?, next_hop))
}

/// The value of one of the attributes that start at `at`.
fn attribute(message: &[u8], mut at: usize, kind: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16_at(message, at)?);
        let value = message.get(at + 4..at + length)?;
        if u16_at(message, at + 2)? & libc::NLA_TYPE_MASK as u16 == kind {
            return Some(value);
        }
        at += length.next_multiple_of(4);
    }
}

fn ip(octets: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from))
        .ok()
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u16::from_ne_bytes)
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes
        .get(at..)?
        .first_chunk()
        .copied()
        .map(u32::from_ne_bytes)
}
