//! The open sockets. One that has several equally good paths takes them all, with a leg on each,
//! and keeps the first on which the peer answers. That finds the one NIC that leads anywhere.

use core::net::{IpAddr, SocketAddr};
use core::task::Poll;

use heapless::Vec;

use super::leg::{Flow, Leg, Protocol, Sockets};
use super::link::{Io, Wire};
use super::memory::MOST_LEGS;
use super::packet::Bounce;
use crate::host::{Mac, NetError, SocketId};
use crate::time::Instant;

pub(super) struct Legs<'a> {
    legs: Vec<Leg<'a>, MOST_LEGS>,
    /// The last to be given back comes last, so that few buffers are ever touched.
    spare: Vec<Sockets<'a>, MOST_LEGS>,
}

impl<'a> Legs<'a> {
    #[inline(always)]
    pub fn new(spare: Vec<Sockets<'a>, MOST_LEGS>) -> Self {
        Self {
            legs: Vec::new(),
            spare,
        }
    }

    pub fn uses_port(&self, port: u16) -> bool {
        self.legs.iter().any(|leg| leg.flow.port == port)
    }

    /// False if there is no room.
    pub fn open(&mut self, flow: Flow, io: Io<'_>, random_seed: u64) -> bool {
        if self.spare.is_empty() {
            self.finish(io, |leg| leg.ends_at.is_some());
        }
        if self.spare.is_empty() {
            self.give_up_oldest_unanswered(io);
        }
        let windows = self.spare.iter().map(Sockets::window).enumerate();
        let best = match flow.protocol {
            Protocol::Tcp => windows.max_by_key(|(_, window)| *window),
            Protocol::Udp => windows.rev().min_by_key(|(_, window)| *window),
        };
        best.is_some_and(|(index, _)| {
            let leg = Leg::open(flow, self.spare.remove(index), io, random_seed);
            self.legs.push(leg).is_ok()
        })
    }

    pub fn close(&mut self, socket: SocketId, now: Instant) {
        self.of(socket).for_each(|leg| leg.close(now));
    }

    /// Fails the legs whose source address has gone.
    pub fn drop_stranded(&mut self, is_held: impl Fn(Wire, IpAddr) -> bool) {
        for leg in &mut self.legs {
            if !is_held(leg.flow.path.wire, leg.flow.path.source) {
                leg.error = Some(NetError::NoRoute);
            }
        }
    }

    /// Sends what is due, and tells when to come back.
    pub fn poll(&mut self, io: Io<'_>) -> Instant {
        self.finish(io, |leg| leg.is_over(io.now));
        self.legs
            .iter_mut()
            .map(|leg| leg.poll(io))
            .min()
            .unwrap_or(Instant::NEVER)
    }

    pub fn receive(&mut self, io: Io<'_>, port: u16, packet: &[u8]) {
        if let Some(leg) = self.legs.iter_mut().find(|leg| leg.flow.port == port) {
            leg.receive(io, packet);
        }
    }

    /// Gives the peer of the leg that it was for.
    pub fn bounce(
        &mut self,
        io: Io<'_>,
        port: u16,
        peer: IpAddr,
        reason: Bounce,
    ) -> Option<SocketAddr> {
        let mut legs = self.legs.iter_mut();
        let leg = legs.find(|leg| leg.flow.port == port && leg.flow.peer.ip() == peer)?;
        leg.bounce(io, reason);
        Some(leg.flow.peer)
    }

    /// Whether any leg goes through this neighbour.
    pub fn learn(&mut self, wire: Wire, address: IpAddr, mac: Mac) -> bool {
        let mut is_used = false;
        for Leg { flow, .. } in &mut self.legs {
            if (flow.path.wire, flow.path.next_hop) == (wire, address) {
                flow.neighbour = Some(mac);
                is_used = true;
            }
        }
        is_used
    }

    /// A refusal may come from a firewall on the wrong network, so the other paths get a moment.
    pub fn poll_connected(&mut self, socket: SocketId, now: Instant) -> Poll<Result<(), NetError>> {
        let (mut error, mut is_pending, mut winner) = (None, false, None);
        for leg in self.of(socket) {
            match leg.poll_connected() {
                Poll::Ready(Ok(())) => winner = winner.or(Some(leg.flow.port)),
                Poll::Ready(Err(new)) if error != Some(NetError::Refused) => error = Some(new),
                Poll::Ready(Err(_)) => {}
                Poll::Pending => is_pending = true,
            }
        }
        match (winner, error) {
            (Some(port), _) => {
                self.keep_only(socket, port, now);
                Poll::Ready(Ok(()))
            }
            (None, Some(NetError::Refused))
                if self.of(socket).all(|leg| now >= leg.answer_due_at()) =>
            {
                Poll::Ready(Err(NetError::Refused))
            }
            (None, _) if is_pending => Poll::Pending,
            (None, error) => Poll::Ready(Err(error.unwrap_or(NetError::TimedOut))),
        }
    }

    /// The one leg of a connected TCP socket.
    pub fn connection(&mut self, socket: SocketId) -> Result<&mut Leg<'a>, NetError> {
        self.of(socket).next().ok_or(NetError::Reset)
    }

    /// Waits until the datagram can leave by some path; on the others it follows when it can.
    pub fn poll_send_to(
        &mut self,
        socket: SocketId,
        bytes: &[u8],
        peer: SocketAddr,
    ) -> Poll<Result<(), NetError>> {
        let mut outcome = Poll::Ready(Err(NetError::NoRoute));
        for leg in self.of(socket) {
            outcome = match (outcome, leg.poll_sendable()) {
                (Poll::Ready(Err(_)), state) | (_, state @ Poll::Ready(Ok(()))) => state,
                (outcome, _) => outcome,
            };
        }
        if outcome == Poll::Ready(Ok(())) {
            self.of(socket).for_each(|leg| leg.send_to(bytes, peer));
        }
        outcome
    }

    pub fn receive_from(
        &mut self,
        socket: SocketId,
        buffer: &mut [u8],
        now: Instant,
    ) -> Option<(usize, SocketAddr)> {
        let (port, received) = self
            .of(socket)
            .find_map(|leg| Some((leg.flow.port, leg.receive_from(buffer)?)))?;
        self.keep_only(socket, port, now);
        Some(received)
    }

    fn of(&mut self, socket: SocketId) -> impl Iterator<Item = &mut Leg<'a>> {
        self.legs
            .iter_mut()
            .filter(move |leg| leg.flow.socket == socket && leg.ends_at.is_none())
    }

    fn keep_only(&mut self, socket: SocketId, port: u16, now: Instant) {
        self.of(socket)
            .filter(|leg| leg.flow.port != port)
            .for_each(|leg| leg.close(now));
    }

    /// Sinks behind a firewall could otherwise hold every leg, and leave the fetch none.
    fn give_up_oldest_unanswered(&mut self, io: Io<'_>) {
        let overdue = (self.legs.iter())
            .filter(|leg| leg.is_unanswered() && io.now >= leg.answer_due_at())
            .min_by_key(|leg| leg.answer_due_at());
        if let Some(port) = overdue.map(|leg| leg.flow.port) {
            self.finish(io, |leg| leg.flow.port == port);
        }
    }

    fn finish(&mut self, io: Io<'_>, is_done: impl Fn(&mut Leg<'a>) -> bool) {
        while let Some(index) = self.legs.iter_mut().position(&is_done) {
            let _ = self.spare.push(self.legs.swap_remove(index).finish(io));
        }
    }
}
