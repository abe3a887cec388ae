//! The kernel's own stack, through non-blocking sockets.

use std::cell::{Cell, RefCell};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::task::Poll;

use ignfetch::cmdline::Cmdline;
use ignfetch::host::{
    Assigned, Autoconfiguration, NetError, Network, Resolvers, Route, SocketId, Status,
    is_link_local,
};
use ignfetch::net::args::Arguments;
use ignfetch::net::{Backend, SegmentLimits};
use rustix::io::{Errno, Result as SystemResult};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

use super::hardware::Sysfs;
use super::netlink;
use crate::host::{Poller, error_words};
use crate::sys::socket::set_option;

pub struct Kernel<'a> {
    poller: &'a Poller,
    cmdline: Cmdline<'a>,
    sockets: RefCell<Vec<OwnedFd>>,
    segment_limits: SegmentLimits,
    /// The address last used, to tell of when it is gone.
    last_source: Cell<Option<IpAddr>>,
    autoconfiguration: Cell<Option<Autoconfiguration>>,
}

#[derive(Clone, Copy)]
enum Wait {
    Readable,
    Writable,
}

impl<'a> Kernel<'a> {
    pub fn new(poller: &'a Poller, cmdline: Cmdline<'a>) -> Self {
        Self {
            poller,
            cmdline,
            sockets: RefCell::default(),
            segment_limits: SegmentLimits::default(),
            last_source: Cell::new(None),
            autoconfiguration: Cell::new(None),
        }
    }

    /// The network manager's DHCP cannot be seen from here, so the rescue's stands in as evidence.
    pub fn set_autoconfiguration(&self, seen: Option<Autoconfiguration>) {
        self.autoconfiguration.set(seen);
    }

    fn keep(&self, socket: OwnedFd) -> SocketId {
        let id = id_of(&socket);
        self.sockets.borrow_mut().push(socket);
        id
    }

    fn poll<T>(
        &self,
        id: SocketId,
        wait: Wait,
        call: impl FnOnce(&OwnedFd) -> SystemResult<T>,
    ) -> Poll<Result<T, NetError>> {
        let sockets = self.sockets.borrow();
        let socket = sockets.iter().find(|socket| id_of(socket) == id);
        let socket = socket.ok_or(net_error(Errno::BADF))?;
        match (call(socket), wait) {
            (Err(Errno::AGAIN | Errno::INTR), Wait::Readable) => {
                self.poller.wake_on_readable(socket)
            }
            (Err(Errno::AGAIN | Errno::INTR), Wait::Writable) => {
                self.poller.wake_on_writable(socket)
            }
            (result, _) => return Poll::Ready(result.map_err(net_error)),
        }
        Poll::Pending
    }
}

impl Network for Kernel<'_> {
    fn tcp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        let socket = open(peer, SocketType::STREAM)?;
        // Both only tune the connection, which works without them.
        let _ = sockopt::set_tcp_nodelay(&socket, true);
        if let Some(limit) = self.segment_limits.get(peer) {
            let _ = set_option(
                &socket,
                libc::IPPROTO_TCP,
                libc::TCP_MAXSEG,
                &i32::from(limit),
            );
        }
        match net::connect(&socket, &scoped(peer)) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(self.keep(socket)),
            Err(errno) => Err(net_error(errno)),
        }
    }

    fn poll_connected(&self, socket: SocketId) -> Poll<Result<(), NetError>> {
        // Sending nothing tells how the handshake stands. Reading `SO_ERROR` would also give, and
        // clear, errors that the kernel means to retry through.
        self.poll_write(socket, &[]).map(|sent| match sent {
            // A reset shows that the connection was made. Whoever uses it will find it closed.
            Ok(_) | Err(NetError::Reset) => Ok(()),
            Err(error) => Err(error),
        })
    }

    fn poll_read(&self, socket: SocketId, buffer: &mut [u8]) -> Poll<Result<usize, NetError>> {
        self.poll(socket, Wait::Readable, |socket| {
            rustix::io::read(socket, buffer)
        })
    }

    fn poll_write(&self, socket: SocketId, bytes: &[u8]) -> Poll<Result<usize, NetError>> {
        self.poll(socket, Wait::Writable, |socket| {
            net::send(socket, bytes, SendFlags::NOSIGNAL)
        })
    }

    fn udp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        open(peer, SocketType::DGRAM).map(|socket| self.keep(socket))
    }

    fn poll_send_to(
        &self,
        socket: SocketId,
        bytes: &[u8],
        peer: SocketAddr,
    ) -> Poll<Result<(), NetError>> {
        self.poll(socket, Wait::Writable, |socket| {
            net::sendto(socket, bytes, SendFlags::empty(), &scoped(peer)).map(drop)
        })
    }

    fn poll_receive_from(
        &self,
        socket: SocketId,
        buffer: &mut [u8],
    ) -> Poll<Result<(usize, SocketAddr), NetError>> {
        self.poll(socket, Wait::Readable, |socket| {
            let (length, _, sender) = net::recvfrom(socket, buffer, RecvFlags::empty())?;
            let sender = SocketAddr::try_from(sender.ok_or(Errno::INVAL)?)?;
            Ok((length, SocketAddr::new(sender.ip(), sender.port())))
        })
    }

    fn close(&self, socket: SocketId) {
        self.sockets
            .borrow_mut()
            .retain(|open| id_of(open) != socket);
    }

    fn note_stall(&self, socket: SocketId) {
        let peer = self.poll(socket, Wait::Readable, |socket| {
            SocketAddr::try_from(net::getpeername(socket)?.ok_or(Errno::NOTCONN)?)
        });
        if let Poll::Ready(Ok(peer)) = peer {
            self.segment_limits
                .shrink(SocketAddr::new(peer.ip(), peer.port()));
        }
    }

    fn route(&self, peer: IpAddr) -> Option<Route> {
        // Where a sandbox denies the routing socket, connecting will tell.
        let Ok(found) = netlink::route_to(peer) else {
            return Some(Route::default());
        };
        let found = found?;
        // No router passes on a link-local IPv6 source, but some networks do route 169.254/16.
        let source = found
            .source
            .filter(|source| source.is_ipv4() || is_link_local(peer) || !is_link_local(*source))?;
        if !found.is_local && !is_link_local(source) {
            self.last_source.set(Some(source));
        }
        Some(Route {
            interface: netlink::interface_name(found.interface).unwrap_or_default(),
            source: Some(source),
            gateway: found.gateway,
            is_own: found.is_local,
        })
    }

    fn status(&self) -> Option<Status> {
        let links = netlink::links().ok()?;
        let mut status = Status {
            autoconfiguration: self.autoconfiguration.get(),
            ..Status::default()
        };
        for address in usable_addresses(&links).ok()? {
            let _ = status.addresses.push(address);
        }
        for gateway in netlink::default_gateways().ok()? {
            let _ = status.gateways.push(gateway);
        }
        let nics: Vec<_> = links
            .into_iter()
            .filter(is_nic)
            .map(|link| link.nic)
            .collect();
        status.obstacle = Arguments::new(self.cmdline).unmet(&nics, Backend::Kernel);
        status.nics = nics.into_iter().take(status.nics.capacity()).collect();
        status.lost_address = self
            .last_source
            .get()
            .filter(|_| status.addresses.is_empty());
        Sysfs::system().describe(self.cmdline, &mut status);
        Some(status)
    }

    /// A network manager writes `nameserver=` to `resolv.conf`; this is for an image without one.
    fn add_resolvers(&self, resolvers: &mut Resolvers) {
        if resolvers.servers.is_empty() {
            Arguments::new(self.cmdline)
                .name_servers()
                .for_each(|server| resolvers.add_server(server));
        }
    }
}

fn usable_addresses(links: &[netlink::Link]) -> SystemResult<Vec<Assigned>> {
    let usable = netlink::addresses()?
        .into_iter()
        .filter_map(|(index, cidr)| {
            let link = links.iter().find(|link| link.nic.index == index)?;
            (is_nic(link) && link.nic.carrier && !is_link_local(cidr.address())).then(|| Assigned {
                interface: link.nic.name.clone(),
                cidr,
            })
        });
    Ok(usable.collect())
}

/// Leaves out loopback, and the idle tunnel devices that some kernels always have.
fn is_nic(link: &netlink::Link) -> bool {
    match link.hardware_type {
        libc::ARPHRD_ETHER | libc::ARPHRD_INFINIBAND => true,
        libc::ARPHRD_LOOPBACK => false,
        _ => link.nic.up,
    }
}

fn open(peer: SocketAddr, kind: SocketType) -> Result<OwnedFd, NetError> {
    let family = if peer.is_ipv4() {
        AddressFamily::INET
    } else {
        AddressFamily::INET6
    };
    net::socket_with(
        family,
        kind,
        SocketFlags::NONBLOCK | SocketFlags::CLOEXEC,
        None,
    )
    .map_err(net_error)
}

/// The kernel wants to be told the interface of a link-local IPv6 address.
fn scoped(mut peer: SocketAddr) -> SocketAddr {
    if let SocketAddr::V6(peer) = &mut peer
        && peer.ip().is_unicast_link_local()
        && let Ok(Some(route)) = netlink::route_to((*peer.ip()).into())
    {
        peer.set_scope_id(route.interface);
    }
    peer
}

fn id_of(socket: &OwnedFd) -> SocketId {
    SocketId(socket.as_raw_fd().cast_unsigned())
}

fn net_error(errno: Errno) -> NetError {
    match errno {
        Errno::CONNREFUSED => NetError::Refused,
        Errno::CONNRESET | Errno::CONNABORTED | Errno::PIPE => NetError::Reset,
        Errno::TIMEDOUT => NetError::TimedOut,
        Errno::HOSTUNREACH | Errno::HOSTDOWN => NetError::Unreachable,
        Errno::NETUNREACH | Errno::ADDRNOTAVAIL | Errno::AFNOSUPPORT => NetError::NoRoute,
        errno => NetError::Other(error_words(errno)),
    }
}
