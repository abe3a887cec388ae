//! The kernel's own stack, through non-blocking sockets.

use std::cell::{Cell, RefCell};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::task::Poll;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Clue, Code, Fact, Failure};
use ignfetch::host::{
    Autoconfiguration, IcmpLog, NetError, Network, Nic, Path, Resolvers, Route, SocketId, Status,
    Switches, is_link_local,
};
use ignfetch::net::args::Arguments;
use ignfetch::net::{Backend, SegmentLimits, dns};
use ignfetch::time::{Clock, Instant};
use rustix::io::{Errno, Result as SystemResult};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

use super::hardware::Sysfs;
use super::listener::Listener;
use super::{loans, netlink};
use crate::host::{Poller, error_words};
use crate::sys::socket::{set_option, take_error};

pub struct Kernel<'a> {
    poller: &'a Poller,
    cmdline: Cmdline<'a>,
    sockets: RefCell<Vec<Socket>>,
    icmp: IcmpLog,
    listener: RefCell<Listener>,
    segment_limits: SegmentLimits,
    /// The address last used, to tell of when it is gone.
    last_source: Cell<Option<IpAddr>>,
    autoconfiguration: Cell<Option<Autoconfiguration>>,
}

struct Socket {
    fd: OwnedFd,
    peer: SocketAddr,
    kind: SocketType,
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
            icmp: IcmpLog::default(),
            listener: RefCell::default(),
            segment_limits: SegmentLimits::default(),
            last_source: Cell::new(None),
            autoconfiguration: Cell::new(None),
        }
    }

    /// The network manager's DHCP cannot be seen from here, so the rescue's stands in as evidence.
    pub fn set_autoconfiguration(&self, seen: Option<Autoconfiguration>) {
        self.autoconfiguration.set(seen);
    }

    fn keep(&self, fd: OwnedFd, peer: SocketAddr, kind: SocketType) -> SocketId {
        let id = id_of(&fd);
        self.sockets.borrow_mut().push(Socket { fd, peer, kind });
        id
    }

    /// Empties the socket's queue of errors, and gives the last.
    fn take_errors(&self, socket: &Socket) -> Option<Errno> {
        let mut last = None;
        while let Some((errno, icmp)) = take_error(&socket.fd) {
            last = Some(errno);
            if let Some(icmp) = icmp {
                self.icmp.record(socket.peer, icmp, self.poller.now());
            }
        }
        last
    }

    fn poll<T>(
        &self,
        id: SocketId,
        wait: Wait,
        call: impl FnOnce(&OwnedFd) -> SystemResult<T>,
    ) -> Poll<Result<T, NetError>> {
        let sockets = self.sockets.borrow();
        let open = sockets.iter().find(|open| id_of(&open.fd) == id);
        let open @ Socket { fd: socket, .. } = open.ok_or(net_error(Errno::BADF))?;
        match (call(socket), wait) {
            (Err(Errno::AGAIN | Errno::INTR), Wait::Readable) => {
                self.poller.wake_on_readable(socket)
            }
            (Err(Errno::AGAIN | Errno::INTR), Wait::Writable) => {
                self.poller.wake_on_writable(socket)
            }
            // An ICMP error about an earlier datagram is evidence, and no reason to stop.
            (Err(_), _) if self.take_errors(open).is_some() && open.kind == SocketType::DGRAM => {
                self.poller.wake_at(self.poller.now())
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
        queue_errors(&socket, peer, true);
        match net::connect(&socket, &scoped(peer)) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(self.keep(socket, peer, SocketType::STREAM)),
            Err(errno) => Err(net_error(errno)),
        }
    }

    fn poll_connected(&self, socket: SocketId) -> Poll<Result<(), NetError>> {
        // Sending nothing tells how the handshake stands.
        let sent = self.poll_write(socket, &[]);
        let sockets = self.sockets.borrow();
        let open = sockets.iter().find(|open| id_of(&open.fd) == socket);
        let open = open.ok_or(net_error(Errno::BADF))?;
        match sent {
            // A reset shows that the connection was made. Whoever uses it will find it closed.
            Poll::Ready(Ok(_) | Err(NetError::Reset)) => {
                queue_errors(&open.fd, open.peer, false);
                Poll::Ready(Ok(()))
            }
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            // A queued error would end every sleep, and taking it may clear the socket's own.
            Poll::Pending => match self.take_errors(open) {
                Some(errno) => Poll::Ready(Err(net_error(errno))),
                None => Poll::Pending,
            },
        }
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
        let socket = open(peer, SocketType::DGRAM)?;
        queue_errors(&socket, peer, peer.port() == dns::PORT);
        Ok(self.keep(socket, peer, SocketType::DGRAM))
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
            .retain(|open| id_of(&open.fd) != socket);
    }

    fn mark_stalled(&self, socket: SocketId) {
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

    fn path(&self, peer: SocketAddr, since: Instant) -> Option<Path> {
        let found = netlink::route_to(peer.ip()).ok()??;
        Some(Path {
            route: self.route(peer.ip())?,
            next_hop: netlink::neighbour(found.interface, found.gateway.unwrap_or(peer.ip())),
            icmp: self.icmp.get(peer, since),
        })
    }

    fn examine(&self, failure: &mut Failure, route: Option<&Route>) {
        let (arguments, now) = (Arguments::new(self.cmdline), self.poller.now());
        let (links, mut listener) = (
            netlink::links().unwrap_or_default(),
            self.listener.borrow_mut(),
        );
        listener.listen(&links, now);
        let source = route.and_then(|route| route.source);
        if let Some(source) = source {
            listener.hearing.claim(source);
        }
        if let Some((index, own)) = address_in_doubt(failure, source)
            && let Some(link) = links.iter().find(|link| link.nic.index == index)
            && link.hardware_type == libc::ARPHRD_ETHER
        {
            listener.hearing.claim(own);
            listener.ask_who_holds(own, &link.nic);
        }
        let status = self.status().unwrap_or_default();
        let is_concerned = |nic: &Nic| match route {
            Some(route) => arguments.leads_to(&route.interface, nic),
            None => (status.nics.iter()).any(|it| it.index == nic.index && !it.is_aside),
        };
        listener
            .hearing
            .describe(failure, arguments, &is_concerned, now);
        arguments.describe(failure);
        // However it was asked, whoever has brought a NIC up is setting the network up.
        let is_tended = |nic: &Nic| nic.up && (!loans::is_borrowed(nic) || loans::is_managed(nic));
        let has_started = status.nics.iter().any(is_tended);
        failure.note(Clue::NetworkStarted, has_started);
        failure.note(Clue::NetworkAskedFor, has_started);
    }

    fn stop_listening(&self) {
        self.listener.borrow_mut().stop(self.poller.now());
    }

    fn switches(&self) -> Switches {
        self.listener.borrow().hearing.switches()
    }

    fn status(&self) -> Option<Status> {
        let links = netlink::links().ok()?;
        let mut status = Status {
            autoconfiguration: self.autoconfiguration.get(),
            ..Status::default()
        };

        for gateway in netlink::default_gateways().ok()? {
            let _ = status.gateways.push(gateway);
        }
        let nics: Vec<_> = links
            .iter()
            .filter(|link| is_nic(link))
            .map(|link| link.nic.clone())
            .collect();
        status.obstacle = Arguments::new(self.cmdline).unmet(&nics, Backend::Kernel);
        status.nics = nics.into_iter().take(status.nics.capacity()).collect();
        for (index, cidr) in netlink::addresses().ok()? {
            let link = links.iter().find(|link| link.nic.index == index);
            if let Some(link) = link.filter(|link| is_nic(link) && link.nic.carrier) {
                status.add_address(&link.nic.name, cidr);
            }
        }
        status.lost_address = self
            .last_source
            .get()
            .filter(|_| status.addresses.is_empty());
        Sysfs::system().describe(self.cmdline, &mut status);
        Arguments::new(self.cmdline).set_aside(&mut status);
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

/// An address of the kernel's that another host may hold too, with its interface's index.
fn address_in_doubt(failure: &Failure, source: Option<IpAddr>) -> Option<(u32, IpAddr)> {
    let addresses = match source {
        Some(_) if failure.has(Fact::NextHop) => netlink::addresses(),
        None if failure.code() == Code::NetNoAddress => netlink::duplicate_addresses(),
        _ => return None,
    };
    let mut addresses = (addresses.ok()?.into_iter()).map(|(index, cidr)| (index, cidr.address()));
    addresses.find(|(_, own)| source.is_none_or(|source| source == *own))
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

/// Has the kernel keep ICMP errors with their senders, as it does for TCP since Linux 5.8. That
/// would also make passing errors end an open connection.
fn queue_errors(socket: &OwnedFd, peer: SocketAddr, is_wanted: bool) {
    let (level, option) = match peer {
        SocketAddr::V4(_) => (libc::SOL_IP, libc::IP_RECVERR),
        SocketAddr::V6(_) => (libc::SOL_IPV6, libc::IPV6_RECVERR),
    };
    let _ = set_option(socket, level, option, &i32::from(is_wanted));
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
