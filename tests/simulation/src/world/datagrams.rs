//! The services on UDP: DHCP, DNS and syslog.

use std::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    DhcpMessageType, DhcpPacket, DhcpRepr, EthernetFrame, EthernetProtocol, IpProtocol, Ipv4Packet,
    Ipv4Repr, UdpPacket, UdpRepr,
};

use super::{MACHINE_MAC, ROUTER, SERVER, SERVER_NAME, SINK, Surroundings, WORLD_MAC};
use crate::fault::Fault;

pub struct Datagram<'a> {
    from: SocketAddrV4,
    to: SocketAddrV4,
    payload: &'a [u8],
}

impl<'a> Datagram<'a> {
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let ip = ipv4(frame).filter(|ip| ip.next_header() == IpProtocol::Udp)?;
        let udp = UdpPacket::new_checked(ip.payload()).ok()?;
        udp.verify_checksum(&ip.src_addr().into(), &ip.dst_addr().into())
            .then(|| Self {
                from: SocketAddrV4::new(ip.src_addr(), udp.src_port()),
                to: SocketAddrV4::new(ip.dst_addr(), udp.dst_port()),
                payload: udp.payload(),
            })
    }

    /// The frame that goes back, if any does.
    pub fn answer(&self, around: &mut Surroundings<'_>) -> Option<Vec<u8>> {
        let (payload, to) = match (*self.to.ip(), self.to.port()) {
            (_, 67) if !around.has(Fault::DhcpSilent) => (
                dhcp(self.payload, around)?,
                SocketAddrV4::new(Ipv4Addr::BROADCAST, 68),
            ),
            (ROUTER, 53) if !around.has(Fault::DnsSilent) => (dns(self.payload, around), self.from),
            (SINK, 514) if around.outages(SINK).next().is_none() => {
                let message = String::from_utf8_lossy(self.payload);
                around
                    .log
                    .delivered
                    .push(message[message.find('{')?..].into());
                return None;
            }
            _ => return None,
        };
        Some(
            Datagram {
                from: SocketAddrV4::new(ROUTER, self.to.port()),
                to,
                payload: &payload,
            }
            .frame(),
        )
    }

    fn frame(&self) -> Vec<u8> {
        let udp = UdpRepr {
            src_port: self.from.port(),
            dst_port: self.to.port(),
        };
        let (src_addr, dst_addr, payload_len) = (
            *self.from.ip(),
            *self.to.ip(),
            udp.header_len() + self.payload.len(),
        );
        let ip = Ipv4Repr {
            src_addr,
            dst_addr,
            next_header: IpProtocol::Udp,
            payload_len,
            hop_limit: 64,
        };
        let (mut packet, checksums) = (
            Ipv4Packet::new_unchecked(vec![0; ip.buffer_len() + payload_len]),
            ChecksumCapabilities::default(),
        );
        ip.emit(&mut packet, &checksums);
        let fill = |room: &mut [u8]| room.copy_from_slice(self.payload);
        udp.emit(
            &mut UdpPacket::new_unchecked(packet.payload_mut()),
            &src_addr.into(),
            &dst_addr.into(),
            self.payload.len(),
            fill,
            &checksums,
        );
        [&MACHINE_MAC[..], &WORLD_MAC, &[8, 0], &packet.into_inner()].concat()
    }
}

pub fn ipv4(frame: &[u8]) -> Option<Ipv4Packet<&[u8]>> {
    let frame = EthernetFrame::new_checked(frame).ok()?;
    Ipv4Packet::new_checked(frame.payload())
        .ok()
        .filter(|_| frame.ethertype() == EthernetProtocol::Ipv4)
}

fn dhcp(message: &[u8], around: &Surroundings<'_>) -> Option<Vec<u8>> {
    let packet = DhcpPacket::new_checked(message).ok()?;
    let request = DhcpRepr::parse(&packet).ok()?;
    let begun = around
        .scenario
        .episodes
        .iter()
        .filter(|episode| episode.during.start <= around.now);
    let revocations = begun
        .filter(|episode| episode.fault == Fault::LeaseRevoked)
        .count();
    let address = Ipv4Addr::new(192, 0, 2, 100 + revocations as u8);
    let reply = DhcpRepr {
        message_type: match request.message_type {
            DhcpMessageType::Discover => DhcpMessageType::Offer,
            _ if request.requested_ip.unwrap_or(request.client_ip) == address => {
                DhcpMessageType::Ack
            }
            _ => DhcpMessageType::Nak,
        },
        your_ip: address,
        router: Some(ROUTER),
        subnet_mask: Some(Ipv4Addr::new(255, 255, 255, 0)),
        server_identifier: Some(ROUTER),
        dns_servers: Some([ROUTER].into_iter().collect()),
        lease_duration: Some(around.scenario.lease_s),
        requested_ip: None,
        parameter_request_list: None,
        max_size: None,
        ..request
    };
    let mut bytes = vec![0; reply.buffer_len()];
    reply
        .emit(&mut DhcpPacket::new_unchecked(&mut bytes))
        .ok()?;
    Some(bytes)
}

/// Knows one name, and no IPv6 address for it.
fn dns(query: &[u8], around: &Surroundings<'_>) -> Vec<u8> {
    let labels = SERVER_NAME
        .split('.')
        .flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
    let is_known =
        query[12..].starts_with(&labels.collect::<Vec<_>>()) && !around.has(Fault::DnsNxdomain);
    let error = match (around.has(Fault::DnsServfail), is_known) {
        (true, _) => 2,
        (false, false) => 3,
        (false, true) => 0,
    };
    // It knows no EDNS, and leaves that record out.
    let name_length = query[12..].iter().position(|&byte| byte == 0).unwrap_or(0) + 1;
    let mut reply = query[..12 + name_length + 4].to_vec();
    (reply[2], reply[3], reply[11]) = (0x81, 0x80 | error, 0);
    if error == 0 && reply.ends_with(&[0, 1, 0, 1]) {
        reply[7] = 1;
        reply.extend(
            [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]
                .into_iter()
                .chain(SERVER.octets()),
        );
    }
    reply
}
