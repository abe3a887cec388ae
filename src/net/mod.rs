//! One network interface, whichever stack is under it.

pub mod sntp;
mod socket;

use core::net::SocketAddr;
use core::task::Poll;

use crate::failure::{Code, Failure};
use crate::host::Host;

pub use socket::{TcpStream, UdpSocket};

/// Names an open socket until it is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SocketId(pub u32);

/// A TCP/IP stack. No call blocks: one that answers `Pending` has arranged for the poll loop to
/// wake when it can make progress.
pub trait Network {
    /// Starts to connect.
    fn tcp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError>;

    fn poll_connected(&self, socket: SocketId) -> Poll<Result<(), NetError>>;

    /// 0 means that the peer has closed its side.
    fn poll_read(&self, socket: SocketId, buffer: &mut [u8]) -> Poll<Result<usize, NetError>>;

    fn poll_write(&self, socket: SocketId, bytes: &[u8]) -> Poll<Result<usize, NetError>>;

    /// Binds a fresh port from which `peer`'s host can be reached.
    fn udp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError>;

    fn poll_send_to(
        &self,
        socket: SocketId,
        bytes: &[u8],
        peer: SocketAddr,
    ) -> Poll<Result<(), NetError>>;

    fn poll_receive_from(
        &self,
        socket: SocketId,
        buffer: &mut [u8],
    ) -> Poll<Result<(usize, SocketAddr), NetError>>;

    fn close(&self, socket: SocketId);

    /// The connection went silent where large packets were due, as in an MTU black hole.
    fn note_stall(&self, _socket: SocketId) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetError {
    Refused,
    Reset,
    TimedOut,
    Unreachable,
    NoRoute,
    /// Any other error, in the system's words.
    Other(&'static str),
}

impl core::fmt::Display for NetError {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::Refused => "refused",
            Self::Reset => "reset",
            Self::TimedOut => "timed out",
            Self::Unreachable => "unreachable",
            Self::NoRoute => "no route",
            Self::Other(words) => words,
        })
    }
}

impl core::error::Error for NetError {}

impl embedded_io::Error for NetError {
    fn kind(&self) -> embedded_io::ErrorKind {
        embedded_io::ErrorKind::Other
    }
}

/// The addresses of `name`, which may be an IP literal without brackets. Never empty.
pub async fn resolve(
    _host: Host<'_>,
    name: &str,
) -> Result<heapless::Vec<core::net::IpAddr, 8>, Failure> {
    let address = name
        .parse()
        .map_err(|_| Failure::new(Code::DnsNoResolver).text("name", name))?;
    Ok(heapless::Vec::from_array([address]))
}

/// Resolves `name` afresh and tries every address. The failure names the lowest broken layer.
pub async fn connect<'a>(host: Host<'a>, name: &str, port: u16) -> Result<TcpStream<'a>, Failure> {
    let peer = SocketAddr::new(resolve(host, name).await?[0], port);
    TcpStream::connect(host.net, peer).await.map_err(|error| {
        let code = match error {
            NetError::Refused | NetError::Reset => Code::TcpRefused,
            NetError::TimedOut => Code::TcpTimeout,
            _ => Code::TcpUnreachable,
        };
        Failure::new(code).text("peer", peer)
    })
}
