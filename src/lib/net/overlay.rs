//! A smoltcp stack laid over another network.

use core::net::{IpAddr, SocketAddr};
use core::task::Poll;

use super::stack::Stack;
use crate::failure::Failure;
use crate::host::{NetError, Network, Path, Resolvers, Route, SocketId, Status, Switches};
use crate::time::Instant;

/// While `stack` runs it takes all but loopback. A socket stays where it was opened. The lowest
/// bit of its id tells where, and the others are its id there, so `base` may be an overlay too.
pub struct Overlay<'a> {
    pub base: &'a dyn Network,
    pub stack: &'a Stack<'a>,
}

impl Overlay<'_> {
    fn top(&self) -> &dyn Network {
        if self.stack.is_running() {
            self.stack
        } else {
            self.base
        }
    }

    /// With the bit that marks its sockets.
    fn toward(&self, peer: IpAddr) -> (&dyn Network, u32) {
        if self.stack.is_running() && !peer.is_loopback() {
            (self.stack, 1)
        } else {
            (self.base, 0)
        }
    }

    fn owner(&self, SocketId(id): SocketId) -> (&dyn Network, SocketId) {
        let net = if id & 1 == 1 { self.stack } else { self.base };
        (net, SocketId(id >> 1))
    }
}

impl Network for Overlay<'_> {
    fn tcp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        let (net, mark) = self.toward(peer.ip());
        net.tcp_open(peer)
            .map(|socket| SocketId(socket.0 << 1 | mark))
    }

    fn poll_connected(&self, socket: SocketId) -> Poll<Result<(), NetError>> {
        let (net, socket) = self.owner(socket);
        net.poll_connected(socket)
    }

    fn poll_read(&self, socket: SocketId, buffer: &mut [u8]) -> Poll<Result<usize, NetError>> {
        let (net, socket) = self.owner(socket);
        net.poll_read(socket, buffer)
    }

    fn poll_write(&self, socket: SocketId, bytes: &[u8]) -> Poll<Result<usize, NetError>> {
        let (net, socket) = self.owner(socket);
        net.poll_write(socket, bytes)
    }

    fn udp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        let (net, mark) = self.toward(peer.ip());
        net.udp_open(peer)
            .map(|socket| SocketId(socket.0 << 1 | mark))
    }

    fn poll_send_to(
        &self,
        socket: SocketId,
        bytes: &[u8],
        peer: SocketAddr,
    ) -> Poll<Result<(), NetError>> {
        let (net, socket) = self.owner(socket);
        net.poll_send_to(socket, bytes, peer)
    }

    fn poll_receive_from(
        &self,
        socket: SocketId,
        buffer: &mut [u8],
    ) -> Poll<Result<(usize, SocketAddr), NetError>> {
        let (net, socket) = self.owner(socket);
        net.poll_receive_from(socket, buffer)
    }

    fn close(&self, socket: SocketId) {
        let (net, socket) = self.owner(socket);
        net.close(socket);
    }

    fn mark_stalled(&self, socket: SocketId) {
        let (net, socket) = self.owner(socket);
        net.mark_stalled(socket);
    }

    fn route(&self, peer: IpAddr) -> Option<Route> {
        self.toward(peer).0.route(peer)
    }

    fn path(&self, peer: SocketAddr, since: Instant) -> Option<Path> {
        self.toward(peer.ip()).0.path(peer, since)
    }

    /// The base listens for both, and must do so before the stack asks anything.
    fn examine(&self, failure: &mut Failure, route: Option<&Route>) {
        self.base.examine(failure, route);
        if self.stack.is_running() {
            self.stack.examine(failure, route);
        }
    }

    fn stop_listening(&self) {
        self.base.stop_listening();
    }

    fn switches(&self) -> Switches {
        self.base.switches()
    }

    fn status(&self) -> Option<Status> {
        self.top().status()
    }

    fn is_starting(&self) -> bool {
        self.top().is_starting()
    }

    fn add_resolvers(&self, resolvers: &mut Resolvers) {
        self.top().add_resolvers(resolvers);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cmdline::Cmdline;
    use crate::host::{Entropy, Nic, Nics};
    use crate::net::args::Arguments;
    use crate::net::stack::{FrameInfo, Links, Memory, Platform, Purpose, buffer_size};
    use crate::time::Clock;
    use core::cell::Cell;
    use std::prelude::v1::*;

    /// One NIC on a dead wire, at one moment.
    struct Silence(Cell<Option<Nics>>);

    impl Links for Silence {
        fn poll_nics(&self) -> Option<Nics> {
            self.0.take()
        }
        fn raise(&self, _: u32, _: bool) {}
        fn receive(&self, _: &mut [u8]) -> Option<FrameInfo> {
            None
        }
        fn transmit(&self, _: u32, _: &[u8]) {}
        fn release(&self) {}
    }

    impl Clock for Silence {
        fn now(&self) -> Instant {
            Instant::default()
        }
        fn unix_time(&self) -> i64 {
            0
        }
        fn has_rtc(&self) -> bool {
            false
        }
        fn wake_at(&self, _: Instant) {}
    }

    impl Entropy for Silence {
        fn is_seeded(&self) -> bool {
            true
        }
        fn random(&self) -> u64 {
            7
        }
    }

    fn stack() -> &'static Stack<'static> {
        let nic = Nic {
            carrier: true,
            ..Nic::default()
        };
        let silence = Box::leak(Box::new(Silence(Cell::new(Some(Nics::from_array([nic]))))));
        let arguments = Arguments::new(Cmdline::new("ip=192.0.2.9:::24"));
        let platform = Platform {
            links: silence,
            clock: silence,
            entropy: silence,
            arguments,
        };
        let memory = Memory::new(Box::leak(Box::default()), vec![0; buffer_size(0)].leak());
        Box::leak(Box::new(Stack::new(platform, Purpose::Fetch, memory)))
    }

    #[test]
    fn a_socket_stays_with_its_stack_through_two_overlays() {
        let (lower, upper) = (stack(), stack());
        let base = Box::leak(Box::new(Overlay {
            base: stack(),
            stack: lower,
        }));
        let net = Overlay { base, stack: upper };
        let open_on = |stack: &Stack<'_>| {
            stack.start();
            stack.poll();
            net.tcp_open(([192, 0, 2, 1], 80).into()).unwrap()
        };
        let (on_lower, on_upper) = (open_on(lower), open_on(upper));
        upper.stop();
        assert_eq!(net.poll_connected(on_lower), Poll::Pending);
        assert_eq!(
            net.poll_connected(on_upper),
            Poll::Ready(Err(NetError::NoRoute))
        );
    }
}
