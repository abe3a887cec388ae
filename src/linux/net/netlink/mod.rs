//! The few questions put to the kernel's routing socket, and its one order: set a NIC up or down.

mod message;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::os::fd::{AsFd, OwnedFd};

use ignfetch::host::{Cidr, Name, NextHop};
use rustix::io::{Errno, Result};
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, bind, recv, send, socket_with,
};

use message::{
    ADDRESS_LENGTH, HEADER_LENGTH, LINK_LENGTH, NEIGHBOUR_LENGTH, Progress, ROUTE_LENGTH,
    parse_address, parse_duplicate, parse_link, parse_neighbour, parse_route, read_datagram,
};
pub use message::{Link, Route};

/// The kernel makes no part of a dump larger than this unless one message needs it.
const BUFFER_LENGTH: usize = 16 * 1024;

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

pub fn duplicate_addresses() -> Result<Vec<(u32, Cidr)>> {
    ask(
        libc::RTM_GETADDR,
        libc::NLM_F_DUMP,
        &[0; ADDRESS_LENGTH],
        parse_duplicate,
    )
}

pub fn neighbour(interface: u32, address: IpAddr) -> NextHop {
    let mut found = NextHop::Unknown;
    let _ = converse(
        libc::RTM_GETNEIGH,
        libc::NLM_F_DUMP,
        &[0; NEIGHBOUR_LENGTH],
        &mut |message| {
            if let Some((index, own, next_hop)) = parse_neighbour(message)
                && (index, own) == (interface, address)
            {
                found = next_hop;
            }
        },
    );
    found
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
    let request = link_request(index, 0, 0);
    let mut links = ask(libc::RTM_GETLINK, libc::NLM_F_ACK, &request, parse_link).ok()?;
    Some(links.pop()?.nic.name)
}

pub fn set_up(index: u32, is_up: bool) -> Result<()> {
    let flag = libc::IFF_UP as u32;
    let request = link_request(index, if is_up { flag } else { 0 }, flag);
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

/// An `ifinfomsg` that sets the flags in `mask` as `flags` has them.
fn link_request(index: u32, flags: u32, mask: u32) -> Vec<u8> {
    [0, index, flags, mask].map(u32::to_ne_bytes).concat()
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
        match read_datagram(received, visit) {
            Progress::More => {}
            Progress::Done => return Ok(()),
            Progress::Failed(error) => return Err(Errno::from_raw_os_error(error)),
        }
    }
}
