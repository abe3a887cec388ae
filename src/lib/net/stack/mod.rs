//! The smoltcp back end: a whole TCP/IP stack over raw Ethernet.
//!
//! The kernel arguments give a `plan` for each interface. While an interface has a carrier it is a
//! `port`, which gets addresses and routes. A socket is a `leg` on each port that may reach its peer.

pub mod advert;
mod dhcp;
pub mod lease;
mod leg;
mod legs;
mod link;
mod memory;
mod neighbour;
pub mod packet;
mod plan;
mod port;
mod slaac;
mod state;
mod transaction;

use core::cell::{Cell, RefCell};
use core::net::{IpAddr, SocketAddr};
use core::task::Poll;
use core::time::Duration;

pub use link::{FrameInfo, Links};
pub use memory::{Memory, Tables, buffer_size};
pub use neighbour::duplicate_probe;
pub use plan::{Hop, Purpose};

use super::args::{Arguments, Backend};
use super::segment::SegmentLimits;
use crate::failure::{Clue, Failure};
use crate::host::{
    Autoconfiguration, Cidr, Entropy, Mac, NetError, Network, NextHop, Nics, Path, Resolvers,
    Route, SocketId, Status,
};
use crate::time::{Clock, Instant};
use leg::Protocol;
use legs::Legs;
use link::Io;
use state::State;

/// Time for a link to be negotiated, or for a DHCP server to ping the address that it will offer.
const STARTING_TIME: Duration = Duration::from_secs(4);

/// What a stack runs on.
#[derive(Clone, Copy)]
pub struct Platform<'a> {
    pub links: &'a dyn Links,
    pub clock: &'a dyn Clock,
    pub entropy: &'a dyn Entropy,
    pub arguments: Arguments<'a>,
}

pub struct Stack<'a> {
    platform: Platform<'a>,
    purpose: Purpose,
    state: RefCell<State<'a>>,
    is_running: Cell<bool>,
    starting_until: Cell<Instant>,
    /// The most NICs and carriers, counted together, that there have been.
    progress: Cell<usize>,
    last_socket: Cell<u32>,
    segment_limits: SegmentLimits,
}

impl<'a> Stack<'a> {
    /// The stack touches no NIC until it is started.
    // Inlined, with its parts, so that it is built in place. A copy would touch all its unused room.
    #[inline(always)]
    pub fn new(platform: Platform<'a>, purpose: Purpose, memory: Memory<'a>) -> Self {
        Self {
            platform,
            purpose,
            state: RefCell::new(State::new(memory)),
            is_running: Cell::new(false),
            starting_until: Cell::default(),
            progress: Cell::new(0),
            last_socket: Cell::new(0),
            segment_limits: SegmentLimits::default(),
        }
    }

    pub fn start(&self) {
        self.is_running.set(true);
        self.allow_time_to_start();
    }

    /// Falls silent and fails its sockets. The leases are not released: the server may have given
    /// the same one to the kernel.
    pub fn stop(&self) {
        self.is_running.set(false);
        self.set_nics(Nics::new());
        self.state.borrow_mut().drop_stranded_legs();
        self.platform.links.release();
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    /// The poll loop calls this first in every turn. Sockets make no progress without it.
    pub fn poll(&self) {
        if !self.is_running() {
            return;
        }
        while let Some(nics) = self.platform.links.poll_nics() {
            self.set_nics(nics);
        }
        let next = self.state.borrow_mut().poll(self.io());
        self.platform.clock.wake_at(next);
    }

    pub fn autoconfiguration(&self) -> Option<Autoconfiguration> {
        Some(self.state.borrow().seen[0]).filter(|seen| *seen != Autoconfiguration::default())
    }

    pub(super) fn address(&self) -> Option<Cidr> {
        self.state.borrow().address()
    }

    fn io(&self) -> Io<'a> {
        Io {
            links: self.platform.links,
            now: self.platform.clock.now(),
        }
    }

    fn allow_time_to_start(&self) {
        self.starting_until
            .set(self.platform.clock.now() + STARTING_TIME);
    }

    fn set_nics(&self, nics: Nics) {
        // Only news earns more time, or a flapping link would never be reported.
        let progress = nics.len() + nics.iter().filter(|nic| nic.carrier).count();
        if progress > self.progress.get() {
            self.progress.set(progress);
            self.allow_time_to_start();
        }
        let Platform {
            arguments, entropy, ..
        } = self.platform;
        self.state
            .borrow_mut()
            .set_nics(nics, arguments, self.purpose, self.io(), entropy);
    }

    fn open(&self, protocol: Protocol, peer: SocketAddr) -> Result<SocketId, NetError> {
        let socket = SocketId((self.last_socket.get() + 1) % (1 << 28));
        self.last_socket.set(socket.0);
        let limit = self
            .segment_limits
            .get(peer)
            .filter(|_| protocol == Protocol::Tcp);
        self.state.borrow_mut().open(
            socket,
            protocol,
            peer,
            limit,
            self.io(),
            self.platform.entropy,
        )?;
        Ok(self.with_legs(|_, _| socket))
    }

    /// Then sends what the call has made due.
    fn with_legs<T>(&self, call: impl FnOnce(&mut Legs<'a>, Instant) -> T) -> T {
        let (legs, io) = (&mut self.state.borrow_mut().legs, self.io());
        let result = call(legs, io.now);
        self.platform.clock.wake_at(legs.poll(io));
        result
    }
}

impl Network for Stack<'_> {
    fn tcp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        // Nothing listens here.
        if self.state.borrow().holds(peer.ip()) {
            return Err(NetError::Refused);
        }
        self.open(Protocol::Tcp, peer)
    }

    fn poll_connected(&self, socket: SocketId) -> Poll<Result<(), NetError>> {
        self.with_legs(|legs, now| legs.poll_connected(socket, now))
    }

    fn poll_read(&self, socket: SocketId, buffer: &mut [u8]) -> Poll<Result<usize, NetError>> {
        self.with_legs(|legs, _| legs.connection(socket)?.poll_read(buffer))
    }

    fn poll_write(&self, socket: SocketId, bytes: &[u8]) -> Poll<Result<usize, NetError>> {
        self.with_legs(|legs, _| legs.connection(socket)?.poll_write(bytes))
    }

    fn udp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        self.open(Protocol::Udp, peer)
    }

    fn poll_send_to(
        &self,
        socket: SocketId,
        bytes: &[u8],
        peer: SocketAddr,
    ) -> Poll<Result<(), NetError>> {
        self.with_legs(|legs, _| legs.poll_send_to(socket, bytes, peer))
    }

    fn poll_receive_from(
        &self,
        socket: SocketId,
        buffer: &mut [u8],
    ) -> Poll<Result<(usize, SocketAddr), NetError>> {
        let received = self.with_legs(|legs, now| legs.receive_from(socket, buffer, now));
        received.map_or(Poll::Pending, |received| Poll::Ready(Ok(received)))
    }

    fn close(&self, socket: SocketId) {
        self.with_legs(|legs, now| legs.close(socket, now));
    }

    fn mark_stalled(&self, socket: SocketId) {
        if let Ok(leg) = self.state.borrow_mut().legs.connection(socket) {
            self.segment_limits.shrink(leg.flow.peer);
        }
    }

    fn route(&self, peer: IpAddr) -> Option<Route> {
        Some(self.path((peer, 0).into(), Instant::NEVER)?.route)
    }

    /// Of equally good ways, the one whose next hop has answered tells most.
    fn path(&self, peer: SocketAddr, since: Instant) -> Option<Path> {
        let state = self.state.borrow();
        let next_hop = |(port, way): &(usize, port::Path)| {
            state.ports[*port].neighbours.next_hop(way.next_hop, since)
        };
        let ways = state.paths_to(peer.ip());
        let answered = ways.iter().find(|way| next_hop(way) != NextHop::Silent);
        let best @ (port, way) = answered.or(ways.first())?;
        let is_own = state.holds(peer.ip());
        Some(Path {
            route: Route {
                interface: state.ports[*port].plan.name.clone(),
                source: Some(way.source),
                gateway: way.hop.gateway,
                is_own,
            },
            next_hop: if is_own {
                NextHop::Unknown
            } else {
                next_hop(best)
            },
            icmp: state.icmp.get(peer, since),
        })
    }

    fn examine(&self, failure: &mut Failure, route: Option<&Route>) {
        failure.note(Clue::Smoltcp, true);
        self.platform.arguments.describe(failure);
        let state = self.state.borrow();
        if let Some(source) = route.and_then(|route| route.source)
            && let Some(port) = state.ports.iter().find(|port| port.holds(source))
            && let probe = duplicate_probe(port.plan.wire.mac, source)
            && let Some((&[a, b, c, d, e, f, .., high, low], packet)) =
                probe.split_first_chunk::<14>()
        {
            let (to, kind) = (Mac([a, b, c, d, e, f]), u16::from_be_bytes([high, low]));
            self.io().send(port.plan.wire, to, kind.into(), packet);
        }
    }

    fn status(&self) -> Option<Status> {
        let state = self.state.borrow();
        let mut status = Status {
            nics: state.nics.clone(),
            autoconfiguration: self.autoconfiguration(),
            obstacle: self.platform.arguments.unmet(&state.nics, Backend::Smoltcp),
            ..Status::default()
        };
        for port in &state.ports {
            (port.addresses()).for_each(|cidr| status.add_address(&port.plan.name, cidr));
            port.default_gateways()
                .for_each(|gateway| _ = status.gateways.push(gateway));
        }
        status.lost_address = state.last_address.filter(|_| status.addresses.is_empty());
        self.platform.links.describe(&mut status);
        self.platform.arguments.set_aside(&mut status);
        Some(status)
    }

    fn is_starting(&self) -> bool {
        self.platform.clock.now() < self.starting_until.get() && !self.state.borrow().is_settled
    }

    /// What this network says comes before `resolv.conf`, which may have been baked into the image.
    fn add_resolvers(&self, resolvers: &mut Resolvers) {
        let arguments = self.platform.arguments;
        let from_file = core::mem::take(&mut resolvers.servers);
        arguments
            .name_servers()
            .for_each(|server| resolvers.add_server(server));
        if arguments.peer_dns() {
            self.state
                .borrow()
                .ports
                .iter()
                .for_each(|port| port.add_resolvers(resolvers));
        }
        from_file
            .into_iter()
            .for_each(|server| resolvers.add_server(server));
    }
}
