//! One socket on one path.
//!
//! Each leg has a smoltcp interface to itself, which speaks bare IP. That gives it its own source
//! address, next hop and segment size, all of which smoltcp otherwise sets for a whole NIC.

use core::net::{IpAddr, SocketAddr};
use core::task::Poll;
use core::time::Duration;

use smoltcp::iface::{Interface, PollResult, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::tcp::{self, RecvError, State};
use smoltcp::socket::udp;
use smoltcp::wire::IpCidr;

use super::link::{Device, Framing, Io};
use super::neighbour::solicit;
use super::packet::Bounce;
use super::port::Path;
use crate::host::{Mac, NetError, SocketId};
use crate::net::args::grammar::LEAST_MTU;
use crate::time::Instant;

/// As long as Linux waits for a neighbour.
const NEIGHBOUR_TIMEOUT: Duration = Duration::from_secs(3);
const SHORTEST_SOLICIT_WAIT: Duration = Duration::from_millis(250);
const LONGEST_SOLICIT_WAIT: Duration = Duration::from_secs(1);
/// How long a path is waited for once another has been refused.
const ANSWER_WAIT: Duration = Duration::from_millis(400);
/// How long a closed connection may take to say goodbye.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Tcp,
    Udp,
}

/// A leg's sockets, which hold their buffers for good and so are used again and again.
pub(super) struct Sockets<'a> {
    set: SocketSet<'a>,
    tcp: SocketHandle,
    udp: SocketHandle,
}

impl<'a> Sockets<'a> {
    pub fn new(
        storage: &'a mut [SocketStorage<'a>],
        mut tcp: tcp::Socket<'a>,
        udp: udp::Socket<'a>,
    ) -> Self {
        tcp.set_nagle_enabled(false);
        tcp.set_ack_delay(None);
        let mut set = SocketSet::new(storage);
        Self {
            tcp: set.add(tcp),
            udp: set.add(udp),
            set,
        }
    }

    pub fn window(&self) -> usize {
        self.set.get::<tcp::Socket<'_>>(self.tcp).recv_capacity()
    }
}

/// What a leg is for.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub socket: SocketId,
    pub protocol: Protocol,
    pub path: Path,
    pub port: u16,
    pub peer: SocketAddr,
    /// The next hop's MAC, once known. Nothing is sent before.
    pub neighbour: Option<Mac>,
}

pub(super) struct Leg<'a> {
    pub flow: Flow,
    pub error: Option<NetError>,
    /// Set once nobody holds the socket.
    pub ends_at: Option<Instant>,
    sockets: Sockets<'a>,
    interface: Interface,
    opened_at: Instant,
    solicit_at: Instant,
    was_connected: bool,
}

impl<'a> Leg<'a> {
    pub fn open(flow: Flow, sockets: Sockets<'a>, io: Io<'_>, random_seed: u64) -> Self {
        let mut leg = Self {
            flow,
            error: None,
            ends_at: None,
            sockets,
            interface: new_interface(&flow, io, random_seed),
            opened_at: io.now,
            solicit_at: io.now,
            was_connected: false,
        };
        let is_open = match flow.protocol {
            Protocol::Udp => leg.udp().bind(flow.port).is_ok(),
            Protocol::Tcp => {
                let tcp: &mut tcp::Socket<'_> = leg.sockets.set.get_mut(leg.sockets.tcp);
                tcp.connect(
                    leg.interface.context(),
                    flow.peer,
                    (flow.path.source, flow.port),
                )
                .is_ok()
            }
        };
        leg.error = (!is_open).then_some(NetError::Unreachable);
        leg
    }

    /// Lets waiting datagrams leave, and a connection with nothing unread end in order.
    pub fn close(&mut self, now: Instant) {
        if self.tcp().may_send() && !self.tcp().can_recv() {
            self.tcp().close();
            self.ends_at = Some(now + LINGER);
        } else {
            self.ends_at = Some(if self.has_datagrams() {
                now + LINGER
            } else {
                now
            });
        }
    }

    pub fn is_unanswered(&self) -> bool {
        self.flow.protocol == Protocol::Tcp && !self.was_connected
    }

    pub fn is_over(&mut self, now: Instant) -> bool {
        let is_busy = self.error.is_none() && (self.tcp().is_open() || self.has_datagrams());
        self.ends_at.is_some_and(|at| now >= at || !is_busy)
    }

    /// Resets a connection that the peer still believes in, and gives the sockets back.
    pub fn finish(mut self, io: Io<'_>) -> Sockets<'a> {
        if self.error.is_some() || !self.was_connected || !self.tcp().is_open() {
            self.flow.neighbour = None;
        }
        self.tcp().abort();
        self.udp().close();
        self.flush(io);
        self.sockets
    }

    pub fn receive(&mut self, io: Io<'_>, packet: &[u8]) {
        let mut device = device(&self.flow, io, Some(packet));
        self.interface
            .poll_ingress_single(io.timestamp(), &mut device, &mut self.sockets.set);
        self.was_connected |= self.tcp().may_send();
    }

    pub fn bounce(&mut self, io: Io<'_>, reason: Bounce) {
        match reason {
            Bounce::Undeliverable(error) if self.tcp().state() == State::SynSent => {
                self.error = Some(error)
            }
            Bounce::TooBig { mtu } if self.was_connected && mtu < self.flow.path.mtu => {
                self.flow.path.mtu = mtu.max(LEAST_MTU);
                // The seed has done its work, which was to pick the first sequence number.
                self.interface = new_interface(&self.flow, io, 0);
            }
            _ => {}
        }
    }

    /// Sends what is due, and tells when to come back.
    pub fn poll(&mut self, io: Io<'_>) -> Instant {
        let next = match self.flow.neighbour {
            _ if self.error.is_some() => Instant::NEVER,
            None => self.seek_neighbour(io),
            Some(_) => {
                self.flush(io);
                io.poll_at(self.interface.poll_at(io.timestamp(), &self.sockets.set))
            }
        };
        let due_at = Some(self.answer_due_at()).filter(|at| io.now < *at);
        self.ends_at.or(due_at).map_or(next, |at| next.min(at))
    }

    pub fn answer_due_at(&self) -> Instant {
        self.opened_at + ANSWER_WAIT
    }

    pub fn poll_connected(&mut self) -> Poll<Result<(), NetError>> {
        let is_open = self.tcp().is_open();
        match self.error {
            Some(error) => Poll::Ready(Err(error)),
            None if self.was_connected => Poll::Ready(Ok(())),
            None if is_open => Poll::Pending,
            None => Poll::Ready(Err(NetError::Refused)),
        }
    }

    pub fn poll_read(&mut self, buffer: &mut [u8]) -> Poll<Result<usize, NetError>> {
        match self.tcp().recv_slice(buffer) {
            Ok(0) if !buffer.is_empty() => self.pending(),
            Ok(length) => Poll::Ready(Ok(length)),
            Err(RecvError::Finished) => Poll::Ready(Ok(0)),
            Err(RecvError::InvalidState) => Poll::Ready(Err(NetError::Reset)),
        }
    }

    pub fn poll_write(&mut self, bytes: &[u8]) -> Poll<Result<usize, NetError>> {
        match self.tcp().send_slice(bytes) {
            Ok(0) if !bytes.is_empty() => self.pending(),
            sent => Poll::Ready(sent.map_err(|_| NetError::Reset)),
        }
    }

    /// Ready once a datagram would leave at once.
    pub fn poll_sendable(&self) -> Poll<Result<(), NetError>> {
        match self.flow.neighbour {
            Some(_) if self.error.is_none() => Poll::Ready(Ok(())),
            _ => self.pending(),
        }
    }

    /// A datagram that finds no room is lost.
    pub fn send_to(&mut self, bytes: &[u8], peer: SocketAddr) {
        if peer.is_ipv4() == self.flow.peer.is_ipv4() {
            let _ = self.udp().send_slice(bytes, peer);
        }
    }

    /// As with the kernel's, a datagram longer than `buffer` is cut.
    pub fn receive_from(&mut self, buffer: &mut [u8]) -> Option<(usize, SocketAddr)> {
        let (datagram, sender) = self.udp().recv().ok()?;
        let length = datagram.len().min(buffer.len());
        buffer[..length].copy_from_slice(&datagram[..length]);
        Some((
            length,
            SocketAddr::new(sender.endpoint.addr.into(), sender.endpoint.port),
        ))
    }

    fn has_datagrams(&mut self) -> bool {
        self.udp().send_queue() > 0
    }

    fn pending<T>(&self) -> Poll<Result<T, NetError>> {
        self.error
            .map_or(Poll::Pending, |error| Poll::Ready(Err(error)))
    }

    fn seek_neighbour(&mut self, io: Io<'_>) -> Instant {
        let gives_up_at = self.opened_at + NEIGHBOUR_TIMEOUT;
        if io.now >= gives_up_at {
            self.error = Some(NetError::Unreachable);
            return io.now;
        }
        if io.now >= self.solicit_at {
            let Path {
                wire,
                source,
                next_hop,
                ..
            } = self.flow.path;
            solicit(io, wire, source, next_hop);
            self.solicit_at = io.now
                + (io.now - self.opened_at).clamp(SHORTEST_SOLICIT_WAIT, LONGEST_SOLICIT_WAIT);
        }
        self.solicit_at.min(gives_up_at)
    }

    fn flush(&mut self, io: Io<'_>) {
        let mut device = device(&self.flow, io, None);
        while self
            .interface
            .poll_egress(io.timestamp(), &mut device, &mut self.sockets.set)
            != PollResult::None
        {}
    }

    fn tcp(&mut self) -> &mut tcp::Socket<'a> {
        self.sockets.set.get_mut(self.sockets.tcp)
    }

    fn udp(&mut self) -> &mut udp::Socket<'a> {
        self.sockets.set.get_mut(self.sockets.udp)
    }
}

fn device<'a>(flow: &Flow, io: Io<'a>, incoming: Option<&'a [u8]>) -> Device<'a> {
    Device {
        io,
        wire: flow.path.wire,
        framing: Framing::Ip(flow.neighbour),
        mtu: flow.path.mtu,
        incoming,
        edit: None,
    }
}

fn new_interface(flow: &Flow, io: Io<'_>, random_seed: u64) -> Interface {
    let mut interface = device(flow, io, None).new_interface(random_seed);
    let length = match flow.path.source {
        IpAddr::V4(_) => 32,
        IpAddr::V6(_) => 128,
    };
    interface.update_ip_addrs(|addresses| {
        addresses.extend([IpCidr::new(flow.path.source.into(), length)])
    });
    interface
}
