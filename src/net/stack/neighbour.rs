//! ARP and neighbour discovery on behalf of sockets.
//!
//! smoltcp's own asks for one neighbour a second, so a dead DNS server would starve the gateway. It
//! also keeps a MAC for a minute after a VIP has moved, and never tells that nobody answered.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use core::time::Duration;

use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, EthernetAddress, EthernetProtocol, IPV6_HEADER_LEN,
    Icmpv6Packet, Icmpv6Repr, IpProtocol, Ipv6Packet, Ipv6Repr, NdiscRepr,
};

use super::link::{Io, Wire};
use super::packet::LINK_HOP_LIMIT;
use crate::net::Mac;
use crate::time::Instant;

/// A move that was announced is followed at once; one that was not, after this.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const BROADCAST: Mac = Mac([0xff; 6]);

/// The neighbours that sockets have lately asked for.
#[derive(Default)]
pub(super) struct Neighbours(heapless::Vec<(IpAddr, Mac, Instant), 4>);

impl Neighbours {
    pub fn get(&self, address: IpAddr, now: Instant) -> Option<Mac> {
        let (_, mac, until) = self.0.iter().find(|(known, ..)| *known == address)?;
        (now < *until).then_some(*mac)
    }

    pub fn remember(&mut self, address: IpAddr, mac: Mac, now: Instant) {
        self.0.retain(|(known, ..)| *known != address);
        if self.0.is_full() {
            self.0.remove(0);
        }
        let _ = self.0.push((address, mac, now + REMEMBERED_FOR));
    }
}

/// Asks who holds `target`.
pub(super) fn solicit(io: Io<'_>, wire: Wire, source: IpAddr, target: IpAddr) {
    match (source, target) {
        (IpAddr::V4(source), IpAddr::V4(target)) => send_arp(io, wire, source, target, None),
        (IpAddr::V6(source), IpAddr::V6(target_addr)) => {
            let group = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, 0xff00, 0)
                | Ipv6Addr::from_bits(target_addr.to_bits() & 0xff_ffff);
            let lladdr = Some(EthernetAddress(wire.mac.0).into());
            send_discovery(
                io,
                wire,
                source,
                group,
                NdiscRepr::NeighborSolicit {
                    target_addr,
                    lladdr,
                },
            );
        }
        _ => {}
    }
}

pub(super) fn solicit_routers(io: Io<'_>, wire: Wire, source: Ipv6Addr) {
    let all_routers = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 2);
    let lladdr = Some(EthernetAddress(wire.mac.0).into());
    send_discovery(
        io,
        wire,
        source,
        all_routers,
        NdiscRepr::RouterSolicit { lladdr },
    );
}

/// A reply if there is someone to `answer`, or else a request.
pub(super) fn send_arp(
    io: Io<'_>,
    wire: Wire,
    source: Ipv4Addr,
    target: Ipv4Addr,
    answer: Option<Mac>,
) {
    let repr = ArpRepr::EthernetIpv4 {
        operation: answer.map_or(ArpOperation::Request, |_| ArpOperation::Reply),
        source_hardware_addr: EthernetAddress(wire.mac.0),
        source_protocol_addr: source,
        target_hardware_addr: EthernetAddress(answer.unwrap_or_default().0),
        target_protocol_addr: target,
    };
    let mut packet = [0; 28];
    repr.emit(&mut ArpPacket::new_unchecked(&mut packet));
    io.send(
        wire,
        answer.unwrap_or(BROADCAST),
        EthernetProtocol::Arp,
        &packet,
    );
}

fn send_discovery(
    io: Io<'_>,
    wire: Wire,
    source: Ipv6Addr,
    group: Ipv6Addr,
    message: NdiscRepr<'_>,
) {
    let message = Icmpv6Repr::Ndisc(message);
    let header = Ipv6Repr {
        src_addr: source,
        dst_addr: group,
        next_header: IpProtocol::Icmpv6,
        payload_len: message.buffer_len(),
        hop_limit: LINK_HOP_LIMIT,
    };
    let packet = &mut [0; IPV6_HEADER_LEN + 32][..IPV6_HEADER_LEN + header.payload_len];
    header.emit(&mut Ipv6Packet::new_unchecked(&mut *packet));
    let mut body = Icmpv6Packet::new_unchecked(&mut packet[IPV6_HEADER_LEN..]);
    message.emit(&source, &group, &mut body, &ChecksumCapabilities::default());
    let [.., a, b, c, d] = group.octets();
    io.send(
        wire,
        Mac([0x33, 0x33, a, b, c, d]),
        EthernetProtocol::Ipv6,
        packet,
    );
}
