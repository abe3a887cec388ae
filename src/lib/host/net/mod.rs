//! The network as a machine offers it: sockets, and what it knows of its links and addresses.

mod address;
mod path;
mod resolvers;
mod status;

use core::net::{IpAddr, SocketAddr};
use core::task::Poll;

pub use address::{Cidr, Mac, is_link_local};
pub(crate) use address::{is_management, is_unicast};
pub(crate) use path::IcmpMeaning;
pub use path::{Icmp, IcmpLog, NextHop, Path};
pub use resolvers::{MOST_SERVERS, Resolvers, SearchList};
pub use status::{Assigned, Autoconfiguration, Name, Nic, Nics, Route, Status};

use crate::failure::Failure;
use crate::time::Instant;

/// A line for each NIC whose switch is known, such as `eno1 on sw-17 port 12 vlan 100`.
pub type Switches = heapless::Vec<heapless::String<100>, 4>;

/// Names an open socket until it is closed. An overlay of two stacks needs the top bits to be zero.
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
    fn mark_stalled(&self, _socket: SocketId) {}

    /// The way that packets to `peer` would take, if there is one.
    fn route(&self, _peer: IpAddr) -> Option<Route> {
        Some(Route::default())
    }

    /// The same, with what is known of the packets that were sent there `since`.
    fn path(&self, _peer: SocketAddr, _since: Instant) -> Option<Path> {
        None
    }

    /// Adds the network arguments and what has been heard on the NICs, and listens from now on. With
    /// the `route` that got no answer, it also asks whether another host holds its source address.
    fn examine(&self, _failure: &mut Failure, _route: Option<&Route>) {}

    /// The network works.
    fn stop_listening(&self) {}

    fn switches(&self) -> Switches {
        Switches::new()
    }

    /// Links and addresses as they are now, if the stack can tell.
    fn status(&self) -> Option<Status> {
        None
    }

    /// Whether the stack began so recently that a missing link or address is not yet a fault.
    fn is_starting(&self) -> bool {
        false
    }

    /// Adds the DNS servers and search domains that the stack knows to those of `resolv.conf`.
    fn add_resolvers(&self, _resolvers: &mut Resolvers) {}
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
