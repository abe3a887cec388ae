//! ARP and TCP for the router, the server and the sink, which share one smoltcp interface.

use std::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::iface::{Config, Interface, PollResult, SocketHandle, SocketSet};
use smoltcp::phy::{Device, DeviceCapabilities, RxToken, TxToken};
use smoltcp::socket::tcp::{Socket, SocketBuffer, State};
use smoltcp::time::Instant;
use smoltcp::wire::{ArpPacket, EthernetAddress, IpCidr, IpProtocol, TcpPacket};

use super::connection::Connection;
use super::datagrams::ipv4;
use super::{ROUTER, SERVER, SINK, Surroundings, WORLD_MAC};
use crate::fault::{MINUTE, Millis, Outage};

/// A connection that the machine has left without a word is forgotten after this.
const LONGEST_LIFE: Millis = 20 * MINUTE;

pub struct Hosts {
    interface: Interface,
    sockets: SocketSet<'static>,
    connections: Vec<(SocketHandle, Connection)>,
}

impl Hosts {
    pub fn new() -> Self {
        let config = Config::new(EthernetAddress(WORLD_MAC).into());
        let mut interface = Interface::new(config, &mut Port(None, &mut Vec::new()), Instant::ZERO);
        interface.update_ip_addrs(|own| {
            own.extend([ROUTER, SERVER, SINK].map(|host| IpCidr::new(host.into(), 24)))
        });
        Self {
            interface,
            sockets: SocketSet::new(Vec::new()),
            connections: Vec::new(),
        }
    }

    pub fn receive(
        &mut self,
        frame: Vec<u8>,
        around: &mut Surroundings<'_>,
        replies: &mut Vec<Vec<u8>>,
    ) {
        if is_blocked(&frame, around) {
            return;
        }
        let opening =
            opening(&frame).filter(|(host, _)| !around.is_out(*host.ip(), Outage::Restarting));
        let is_new = |(host, port): &(SocketAddrV4, u16)| {
            self.connections
                .iter()
                .all(|(_, known)| (known.host, known.machine_port) != (*host, *port))
        };
        if let Some((host, machine_port)) = opening.filter(is_new) {
            let mut socket = Socket::new(
                SocketBuffer::new(vec![0; 4096]),
                SocketBuffer::new(vec![0; 16384]),
            );
            socket.set_nagle_enabled(false);
            socket.listen(host).unwrap();
            self.connections.push((
                self.sockets.add(socket),
                Connection::new(host, machine_port, around),
            ));
        }
        self.interface.poll_ingress_single(
            timestamp(around),
            &mut Port(Some(frame), replies),
            &mut self.sockets,
        );
        self.forget_ended(around);
    }

    /// Does what is due, and tells when there is more.
    pub fn work(&mut self, around: &mut Surroundings<'_>, replies: &mut Vec<Vec<u8>>) -> Millis {
        self.forget_ended(around);
        let mut next = Millis::MAX;
        for (handle, connection) in &mut self.connections {
            next = next.min(connection.work(self.sockets.get_mut(*handle), around));
        }
        let now = timestamp(around);
        while self
            .interface
            .poll_egress(now, &mut Port(None, replies), &mut self.sockets)
            != PollResult::None
        {}
        replies.retain(|frame| ipv4(frame).is_none_or(|ip| !is_cut_off(ip.src_addr(), around)));
        let timer = self.interface.poll_at(now, &self.sockets);
        timer.map_or(next, |at| next.min(at.total_millis().cast_unsigned()))
    }

    fn forget_ended(&mut self, around: &Surroundings<'_>) {
        self.connections.retain(|(handle, connection)| {
            let socket: &Socket<'_> = self.sockets.get(*handle);
            let has_ended = socket.state() == State::TimeWait
                || socket.remote_endpoint().is_none()
                || around.now > connection.opened_at + LONGEST_LIFE
                || around.is_out(*connection.host.ip(), Outage::Restarting);
            if has_ended {
                self.sockets.remove(*handle);
            }
            !has_ended
        });
    }
}

fn timestamp(around: &Surroundings<'_>) -> Instant {
    Instant::from_millis(around.now.cast_signed())
}

fn is_cut_off(host: Ipv4Addr, around: &Surroundings<'_>) -> bool {
    around
        .outages(host)
        .any(|outage| matches!(outage, Outage::Off | Outage::Filtered))
}

fn is_blocked(frame: &[u8], around: &Surroundings<'_>) -> bool {
    match frame[12..14] {
        [8, 6] => {
            let target =
                <[u8; 4]>::try_from(ArpPacket::new_unchecked(&frame[14..]).target_protocol_addr());
            around.is_out(target.unwrap().into(), Outage::Off)
        }
        _ => ipv4(frame).is_none_or(|ip| is_cut_off(ip.dst_addr(), around)),
    }
}

/// Where a SYN goes, and the port that it comes from.
fn opening(frame: &[u8]) -> Option<(SocketAddrV4, u16)> {
    let ip = ipv4(frame).filter(|ip| ip.next_header() == IpProtocol::Tcp)?;
    let tcp = TcpPacket::new_checked(ip.payload()).ok()?;
    tcp.syn().then(|| {
        (
            SocketAddrV4::new(ip.dst_addr(), tcp.dst_port()),
            tcp.src_port(),
        )
    })
}

/// At most one frame in, and the frames that go out.
struct Port<'a>(Option<Vec<u8>>, &'a mut Vec<Vec<u8>>);
struct Incoming(Vec<u8>);
struct Outgoing<'a>(&'a mut Vec<Vec<u8>>);

impl Device for Port<'_> {
    type RxToken<'a>
        = Incoming
    where
        Self: 'a;
    type TxToken<'a>
        = Outgoing<'a>
    where
        Self: 'a;

    fn receive(&mut self, _: Instant) -> Option<(Incoming, Outgoing<'_>)> {
        Some((Incoming(self.0.take()?), Outgoing(self.1)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Outgoing<'_>> {
        Some(Outgoing(self.1))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = 1514;
        capabilities
    }
}

impl RxToken for Incoming {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for Outgoing<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        fill(self.0.push_mut(vec![0; length]))
    }
}
