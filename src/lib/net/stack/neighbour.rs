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
use crate::host::{Mac, NextHop};
use crate::time::Instant;

/// A move that was announced is followed at once; one that was not, after this.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const BROADCAST: Mac = Mac([0xff; 6]);

/// The neighbours that sockets have lately asked for.
#[derive(Default)]
pub(super) struct Neighbours(heapless::Vec<(IpAddr, Mac, Instant), 12>);

impl Neighbours {
    pub fn get(&self, address: IpAddr, now: Instant) -> Option<Mac> {
        let (_, mac, until) = self.0.iter().find(|(known, ..)| *known == address)?;
        (now < *until).then_some(*mac)
    }

    /// Whether it was known at any time `since`.
    pub fn next_hop(&self, address: IpAddr, since: Instant) -> NextHop {
        self.get(address, since)
            .map_or(NextHop::Silent, NextHop::At)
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
            let group = solicited_group(target_addr);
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

/// A frame from `mac` that asks who else holds `address`. It has no source address, so that nobody
/// learns anything from it (RFC 5227 section 2.1.1, RFC 4862 section 5.4.2).
pub fn duplicate_probe(mac: Mac, address: IpAddr) -> heapless::Vec<u8, 78> {
    let mut frame = heapless::Vec::new();
    let mut add = |parts: &[&[u8]]| {
        for part in parts {
            let _ = frame.extend_from_slice(part);
        }
    };
    match address {
        IpAddr::V4(address) => {
            let request = [8, 6, 0, 1, 8, 0, 6, 4, 0, 1];
            add(&[&[0xff; 6], &mac.0, &request, &mac.0, &[0; 10]]);
            add(&[&address.octets(), &[0; 18]]);
        }
        IpAddr::V6(address) => {
            let group = solicited_group(address);
            let (header, solicitation) =
                ([0x60, 0, 0, 0, 0, 24, 58, 255], [135, 0, 0, 0, 0, 0, 0, 0]);
            add(&[&[0x33, 0x33], &group.octets()[12..], &mac.0, &[0x86, 0xdd]]);
            add(&[
                &header,
                &[0; 16],
                &group.octets(),
                &solicitation,
                &address.octets(),
            ]);
            Icmpv6Packet::new_unchecked(&mut frame[54..])
                .fill_checksum(&Ipv6Addr::UNSPECIFIED, &group);
        }
    }
    frame
}

/// Where neighbours ask for `address`.
fn solicited_group(address: Ipv6Addr) -> Ipv6Addr {
    Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, 0xff00, 0)
        | Ipv6Addr::from_bits(address.to_bits() & 0xff_ffff)
}

/// Tells snooping switches to pass on solicitations for `own` (RFC 3810 section 5.2). smoltcp
/// answers their queries rightly, but its first report has the record type that means leaving.
pub(super) fn join_solicited_group(io: Io<'_>, wire: Wire, source: Ipv6Addr, own: Ipv6Addr) {
    const ROUTER_ALERT: [u8; 8] = [58, 0, 5, 2, 0, 0, 1, 0];
    /// A report of one record, which changes the group to "exclude no source".
    const JOIN: [u8; 12] = [143, 0, 0, 0, 0, 0, 0, 1, 4, 0, 0, 0];
    let listeners = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x16);
    let mut packet = [0; IPV6_HEADER_LEN + ROUTER_ALERT.len() + JOIN.len() + 16];
    let header = Ipv6Repr {
        src_addr: source,
        dst_addr: listeners,
        next_header: IpProtocol::HopByHop,
        payload_len: packet.len() - IPV6_HEADER_LEN,
        hop_limit: 1,
    };
    header.emit(&mut Ipv6Packet::new_unchecked(&mut packet));
    let (options, report) = packet[IPV6_HEADER_LEN..].split_at_mut(ROUTER_ALERT.len());
    options.copy_from_slice(&ROUTER_ALERT);
    report[..JOIN.len()].copy_from_slice(&JOIN);
    report[JOIN.len()..].copy_from_slice(&solicited_group(own).octets());
    Icmpv6Packet::new_unchecked(report).fill_checksum(&source, &listeners);
    send_to_group(io, wire, listeners, &packet);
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
    send_to_group(io, wire, group, packet);
}

fn send_to_group(io: Io<'_>, wire: Wire, group: Ipv6Addr, packet: &[u8]) {
    let [.., a, b, c, d] = group.octets();
    io.send(
        wire,
        Mac([0x33, 0x33, a, b, c, d]),
        EthernetProtocol::Ipv6,
        packet,
    );
}
