//! A smoltcp stack laid over another network.

use core::net::{IpAddr, SocketAddr};
use core::task::Poll;

use super::dns::Resolvers;
use super::stack::Stack;
use super::{NetError, Network, Route, SocketId, Status};

const ON_STACK: u32 = !SocketId::LARGEST.0;

/// While `stack` runs it takes all but loopback. A socket stays where it was opened.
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

    /// With the mark for its sockets.
    fn toward(&self, peer: IpAddr) -> (&dyn Network, u32) {
        if self.stack.is_running() && !peer.is_loopback() {
            (self.stack, ON_STACK)
        } else {
            (self.base, 0)
        }
    }

    fn owner(&self, SocketId(id): SocketId) -> (&dyn Network, SocketId) {
        (
            if id & ON_STACK == 0 {
                self.base
            } else {
                self.stack
            },
            SocketId(id & !ON_STACK),
        )
    }
}

impl Network for Overlay<'_> {
    fn tcp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        let (net, mark) = self.toward(peer.ip());
        net.tcp_open(peer).map(|socket| SocketId(socket.0 | mark))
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
        net.udp_open(peer).map(|socket| SocketId(socket.0 | mark))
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

    fn note_stall(&self, socket: SocketId) {
        let (net, socket) = self.owner(socket);
        net.note_stall(socket);
    }

    fn route(&self, peer: IpAddr) -> Option<Route> {
        self.toward(peer).0.route(peer)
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
