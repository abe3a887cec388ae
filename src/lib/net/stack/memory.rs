//! All the memory of a stack, which its owner lends.

use heapless::Vec;
use smoltcp::iface::SocketStorage;
use smoltcp::socket::{tcp, udp};

use super::dhcp::Dhcp;
use super::leg::Sockets;

/// Interfaces that run at once. Only those with a carrier count.
pub(super) const MOST_PORTS: usize = 8;
pub(super) const MOST_LEGS: usize = 16;

/// Offloads hand over frames as long as IP allows, whatever the MTU.
const FRAME: usize = 64 * 1024 + 64;
const LARGE_WINDOW: usize = 64 * 1024;
const SMALL_WINDOW: usize = 8 * 1024;
const TCP_SEND: usize = 4 * 1024;
const UDP_RECEIVE: usize = 4 * 1024;
const UDP_SEND: usize = 2 * 1024;
const DATAGRAMS: usize = 4;

/// The bytes of buffer for a stack of which `fast_sockets` can download at full speed. Only the
/// parts that get used are ever touched.
pub const fn buffer_size(fast_sockets: usize) -> usize {
    FRAME
        + MOST_LEGS * (SMALL_WINDOW + TCP_SEND + UDP_RECEIVE + UDP_SEND)
        + fast_sockets * (LARGE_WINDOW - SMALL_WINDOW)
}

/// smoltcp's records of sockets and datagrams.
pub struct Tables<'a> {
    dhcp: [SocketStorage<'a>; MOST_PORTS],
    sockets: [[SocketStorage<'a>; 2]; MOST_LEGS],
    datagrams: [[[udp::PacketMetadata; DATAGRAMS]; 2]; MOST_LEGS],
}

impl Default for Tables<'_> {
    fn default() -> Self {
        Self {
            dhcp: [SocketStorage::EMPTY; _],
            sockets: [const { [SocketStorage::EMPTY; _] }; _],
            datagrams: [[[udp::PacketMetadata::EMPTY; _]; _]; _],
        }
    }
}

pub struct Memory<'a> {
    pub(super) frame: &'a mut [u8],
    pub(super) dhcp: Vec<Dhcp<'a>, MOST_PORTS>,
    pub(super) sockets: Vec<Sockets<'a>, MOST_LEGS>,
}

impl<'a> Memory<'a> {
    /// `buffer` has a length that [`buffer_size`] gave.
    pub fn new(tables: &'a mut Tables<'a>, mut buffer: &'a mut [u8]) -> Self {
        let fast_sockets = (buffer.len() - buffer_size(0)) / (LARGE_WINDOW - SMALL_WINDOW);
        let mut take = |length| buffer.split_off_mut(..length).unwrap_or_default();
        let frame = take(FRAME);
        let mut sockets = Vec::new();
        for (storage, [received, sent]) in tables.sockets.iter_mut().zip(&mut tables.datagrams) {
            let window = if sockets.len() < fast_sockets {
                LARGE_WINDOW
            } else {
                SMALL_WINDOW
            };
            let tcp = tcp::Socket::new(
                tcp::SocketBuffer::new(take(window)),
                tcp::SocketBuffer::new(take(TCP_SEND)),
            );
            let udp = udp::Socket::new(
                udp::PacketBuffer::new(&mut received[..], take(UDP_RECEIVE)),
                udp::PacketBuffer::new(&mut sent[..], take(UDP_SEND)),
            );
            let _ = sockets.push(Sockets::new(storage, tcp, udp));
        }
        Self {
            frame,
            dhcp: tables.dhcp.iter_mut().map(Dhcp::new).collect(),
            sockets,
        }
    }
}
