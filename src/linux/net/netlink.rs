//! The few questions put to the kernel's routing socket, and its one order: raise a NIC.

use std::net::IpAddr;
use std::os::fd::{AsFd, OwnedFd};

use ignfetch::host::{Cidr, Mac, Name, Nic};
use rustix::io::{Errno, Result};
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, bind, recv, send, socket_with,
};

const HEADER_LENGTH: usize = 16;
// The lengths of `ifinfomsg`, `ifaddrmsg` and `rtmsg`.
const LINK_LENGTH: usize = 16;
const ADDRESS_LENGTH: usize = 8;
const ROUTE_LENGTH: usize = 12;
/// The kernel makes no part of a dump larger than this unless one message needs it.
const BUFFER_LENGTH: usize = 16 * 1024;

pub struct Link {
    pub nic: Nic,
    pub hardware_type: u16,
    /// It belongs to a bond or a bridge.
    pub is_member: bool,
}

pub struct Route {
    pub interface: u32,
    pub source: Option<IpAddr>,
    pub gateway: Option<IpAddr>,
    pub is_default: bool,
    pub is_local: bool,
}

pub fn links() -> Result<Vec<Link>> {
    ask(
        libc::RTM_GETLINK,
        libc::NLM_F_DUMP,
        &[0; LINK_LENGTH],
        parse_link,
    )
}

/// Each address that is ready for use, with its interface's index.
pub fn addresses() -> Result<Vec<(u32, Cidr)>> {
    ask(
        libc::RTM_GETADDR,
        libc::NLM_F_DUMP,
        &[0; ADDRESS_LENGTH],
        parse_address,
    )
}

pub fn default_gateways() -> Result<Vec<IpAddr>> {
    ask(
        libc::RTM_GETROUTE,
        libc::NLM_F_DUMP,
        &[0; ROUTE_LENGTH],
        |message| {
            parse_route(message)
                .filter(|route| route.is_default)?
                .gateway
        },
    )
}

pub fn route_to(peer: IpAddr) -> Result<Option<Route>> {
    let (family, octets) = match peer {
        IpAddr::V4(peer) => (libc::AF_INET, peer.octets().to_vec()),
        IpAddr::V6(peer) => (libc::AF_INET6, peer.octets().to_vec()),
    };
    let mut request = vec![0; ROUTE_LENGTH];
    request[..2].copy_from_slice(&[family as u8, 8 * octets.len() as u8]);
    request.extend((4 + octets.len() as u16).to_ne_bytes());
    request.extend(libc::RTA_DST.to_ne_bytes());
    request.extend(octets);
    match ask(libc::RTM_GETROUTE, libc::NLM_F_ACK, &request, parse_route) {
        Ok(mut routes) => Ok(routes.pop()),
        Err(Errno::NETUNREACH | Errno::HOSTUNREACH | Errno::OPNOTSUPP) => Ok(None),
        Err(errno) => Err(errno),
    }
}

pub fn interface_name(index: u32) -> Option<Name> {
    let request = link_request(index, 0);
    let mut links = ask(libc::RTM_GETLINK, libc::NLM_F_ACK, &request, parse_link).ok()?;
    Some(links.pop()?.nic.name)
}

pub fn raise(index: u32) -> Result<()> {
    let request = link_request(index, libc::IFF_UP as u32);
    ask(libc::RTM_SETLINK, libc::NLM_F_ACK, &request, |_| None::<()>).map(drop)
}

/// Becomes readable when a link appears, goes or changes.
pub struct LinkWatch(pub OwnedFd);

impl LinkWatch {
    pub fn open() -> Result<Self> {
        let socket = open(SocketFlags::NONBLOCK)?;
        bind(
            &socket,
            &SocketAddrNetlink::new(0, libc::RTMGRP_LINK as u32),
        )?;
        Ok(Self(socket))
    }

    /// Whether anything has happened since the last call.
    pub fn take_change(&self) -> bool {
        let mut changed = false;
        while let Ok(_) | Err(Errno::NOBUFS) = recv(self.0.as_fd(), &mut [0; 1], RecvFlags::empty())
        {
            changed = true;
        }
        changed
    }
}

fn open(flags: SocketFlags) -> Result<OwnedFd> {
    socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        flags | SocketFlags::CLOEXEC,
        None,
    )
}

/// An `ifinfomsg` that turns `flags` on and leaves the others alone.
fn link_request(index: u32, flags: u32) -> Vec<u8> {
    [0, index, flags, flags].map(u32::to_ne_bytes).concat()
}

/// The kernel answers within the calls that ask and read, so this never waits.
fn ask<T>(kind: u16, flags: i32, body: &[u8], parse: fn(&[u8]) -> Option<T>) -> Result<Vec<T>> {
    /// Bounds the memory taken on a host with thousands of interfaces or routes.
    const MOST_KEPT: usize = 128;
    let mut kept = Vec::new();
    converse(kind, flags, body, &mut |message| {
        if kept.len() < MOST_KEPT {
            kept.extend(parse(message));
        }
    })?;
    Ok(kept)
}

fn converse(kind: u16, flags: i32, body: &[u8], visit: &mut dyn FnMut(&[u8])) -> Result<()> {
    let length = ((HEADER_LENGTH + body.len()) as u32).to_ne_bytes();
    let flags = ((flags | libc::NLM_F_REQUEST) as u16).to_ne_bytes();
    let request = [&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], body].concat();
    let socket = open(SocketFlags::empty())?;
    send(&socket, &request, SendFlags::empty())?;
    let mut buffer = [std::mem::MaybeUninit::uninit(); BUFFER_LENGTH];
    loop {
        let ((received, _), _) = recv(&socket, &mut buffer, RecvFlags::DONTWAIT)?;
        let mut rest = &*received;
        while let (Some(length), Some(kind)) = (u32_at(rest, 0), u16_at(rest, 4)) {
            let end = (length as usize).min(rest.len());
            let message = rest.get(HEADER_LENGTH..end).ok_or(Errno::BADMSG)?;
            match (
                i32::from(kind),
                u32_at(message, 0).unwrap_or(0).cast_signed(),
            ) {
                (libc::NLMSG_ERROR, error @ -4095..0) => {
                    return Err(Errno::from_raw_os_error(-error));
                }
                (libc::NLMSG_ERROR | libc::NLMSG_DONE, _) => return Ok(()),
                _ => visit(message),
            }
            rest = rest.get(end.next_multiple_of(4)..).unwrap_or(&[]);
        }
    }
}

fn parse_link(message: &[u8]) -> Option<Link> {
    let find = |kind| attribute(message, LINK_LENGTH, kind);
    let flags = u32_at(message, 8)?.cast_signed();
    let name = String::from_utf8_lossy(find(libc::IFLA_IFNAME)?);
    let mac = find(libc::IFLA_ADDRESS).and_then(|mac| mac.try_into().ok());
    Some(Link {
        nic: Nic {
            index: u32_at(message, 4)?,
            name: name.trim_end_matches('\0').try_into().ok()?,
            aliases: heapless::Vec::new(),
            mac: Mac(mac.unwrap_or_default()),
            mtu: u32_at(find(libc::IFLA_MTU)?, 0)?,
            up: flags & libc::IFF_UP != 0,
            // Not `IFF_RUNNING`, which the kernel may set up to a second after the link works.
            carrier: flags & libc::IFF_LOWER_UP != 0,
        },
        hardware_type: u16_at(message, 2)?,
        is_member: find(libc::IFLA_MASTER).is_some(),
    })
}

fn parse_address(message: &[u8]) -> Option<(u32, Cidr)> {
    let find = |kind| attribute(message, ADDRESS_LENGTH, kind);
    let &[_family, length, flags] = message.first_chunk()?;
    if u32::from(flags) & libc::IFA_F_TENTATIVE != 0 {
        return None;
    }
    // On a point-to-point link `IFA_ADDRESS` is the peer's.
    let address = ip(find(libc::IFA_LOCAL).or_else(|| find(libc::IFA_ADDRESS))?)?;
    Some((u32_at(message, 4)?, Cidr::new(address, length)?))
}

fn parse_route(message: &[u8]) -> Option<Route> {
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

/// The value of one of the attributes that start at `at`.
fn attribute(message: &[u8], mut at: usize, kind: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16_at(message, at)?);
        let value = message.get(at + 4..at + length)?;
        if u16_at(message, at + 2)? == kind {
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
