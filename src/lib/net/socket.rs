//! Sockets that are awaited, and closed on drop.

use core::future::poll_fn;
use core::net::SocketAddr;
use core::task::Poll;

use crate::host::{NetError, Network, SocketId};

pub struct TcpStream<'a> {
    net: &'a dyn Network,
    id: SocketId,
    peer: SocketAddr,
}

impl<'a> TcpStream<'a> {
    pub async fn connect(net: &'a dyn Network, peer: SocketAddr) -> Result<Self, NetError> {
        let stream = Self::open(net, peer)?;
        poll_fn(|_| stream.poll_connected()).await?;
        Ok(stream)
    }

    pub(super) fn open(net: &'a dyn Network, peer: SocketAddr) -> Result<Self, NetError> {
        net.tcp_open(peer).map(|id| Self { net, id, peer })
    }

    pub(super) fn poll_connected(&self) -> Poll<Result<(), NetError>> {
        self.net.poll_connected(self.id)
    }

    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    /// See [`Network::mark_stalled`].
    pub fn mark_stalled(&self) {
        self.net.mark_stalled(self.id);
    }
}

impl embedded_io::ErrorType for TcpStream<'_> {
    type Error = NetError;
}

impl embedded_io_async::Read for TcpStream<'_> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, NetError> {
        poll_fn(|_| self.net.poll_read(self.id, buffer)).await
    }
}

impl embedded_io_async::Write for TcpStream<'_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, NetError> {
        poll_fn(|_| self.net.poll_write(self.id, bytes)).await
    }

    async fn flush(&mut self) -> Result<(), NetError> {
        Ok(())
    }
}

impl Drop for TcpStream<'_> {
    fn drop(&mut self) {
        self.net.close(self.id);
    }
}

pub struct UdpSocket<'a> {
    net: &'a dyn Network,
    id: SocketId,
}

impl<'a> UdpSocket<'a> {
    pub fn open(net: &'a dyn Network, peer: SocketAddr) -> Result<Self, NetError> {
        net.udp_open(peer).map(|id| Self { net, id })
    }

    pub async fn send_to(&self, bytes: &[u8], peer: SocketAddr) -> Result<(), NetError> {
        poll_fn(|_| self.poll_send_to(bytes, peer)).await
    }

    pub async fn receive_from(&self, buffer: &mut [u8]) -> Result<(usize, SocketAddr), NetError> {
        poll_fn(|_| self.poll_receive_from(buffer)).await
    }

    pub(super) fn poll_send_to(
        &self,
        bytes: &[u8],
        peer: SocketAddr,
    ) -> Poll<Result<(), NetError>> {
        self.net.poll_send_to(self.id, bytes, peer)
    }

    pub(super) fn poll_receive_from(
        &self,
        buffer: &mut [u8],
    ) -> Poll<Result<(usize, SocketAddr), NetError>> {
        self.net.poll_receive_from(self.id, buffer)
    }
}

impl Drop for UdpSocket<'_> {
    fn drop(&mut self) {
        self.net.close(self.id);
    }
}
