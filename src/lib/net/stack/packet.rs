//! Sorts incoming frames by who needs them.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use smoltcp::wire::{
    ArpOperation, ArpPacket, ArpRepr, DHCP_CLIENT_PORT, DHCP_SERVER_PORT, EthernetFrame,
    EthernetProtocol, Icmpv4Packet, Icmpv6Packet, IpProtocol, Ipv4Packet, Ipv6Packet, TcpPacket,
    UdpPacket,
};

use crate::host::{Icmp, Mac, NetError, is_unicast};

/// Neighbour discovery sets this hop limit, which shows that no router passed the packet on.
pub(super) const LINK_HOP_LIMIT: u8 = 255;
const ICMP_HEADER: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    /// A whole IP packet for a TCP or UDP socket.
    Transport {
        port: u16,
        packet: &'a [u8],
    },
    /// An ICMP error about a packet that was sent from `port` to `peer`.
    Bounce {
        port: u16,
        peer: IpAddr,
        reason: Bounce,
        icmp: Icmp,
    },
    /// An ARP packet or a neighbour advertisement.
    Neighbour {
        address: IpAddr,
        mac: Mac,
        asks_for: Option<Ipv4Addr>,
    },
    Dhcp(&'a [u8]),
    RouterAdvert {
        router: Ipv6Addr,
        message: &'a [u8],
    },
    /// A ping, a neighbour solicitation or a multicast query.
    Control,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounce {
    Undeliverable(NetError),
    TooBig { mtu: u16 },
}

/// `None` if `frame` is damaged, or of no use to the host with `own_mac`.
pub fn classify(frame: &[u8], own_mac: Mac, is_vouched_for: bool) -> Option<Packet<'_>> {
    let frame = EthernetFrame::new_checked(frame).ok()?;
    let sender = Mac(frame.src_addr().0);
    if !sender.is_unicast() || (frame.dst_addr().is_unicast() && frame.dst_addr().0 != own_mac.0) {
        return None;
    }
    let ip = match frame.ethertype() {
        EthernetProtocol::Arp => return arp(frame.payload()),
        EthernetProtocol::Ipv4 => Ip::v4(frame.payload())?,
        EthernetProtocol::Ipv6 => Ip::v6(frame.payload())?,
        _ => return None,
    };
    let (source, destination) = (ip.source.into(), ip.destination.into());
    let transport = |port| {
        Some(Packet::Transport {
            port,
            packet: frame.payload(),
        })
    };
    match (ip.protocol, ip.source, ip.destination) {
        (IpProtocol::Tcp, ..) => {
            let tcp = TcpPacket::new_checked(ip.payload).ok()?;
            (is_vouched_for || tcp.verify_checksum(&source, &destination)).then_some(())?;
            transport(tcp.dst_port())
        }
        (IpProtocol::Udp, ..) => {
            let udp = UdpPacket::new_checked(ip.payload).ok()?;
            (is_vouched_for || udp.verify_checksum(&source, &destination)).then_some(())?;
            match (udp.src_port(), udp.dst_port()) {
                // smoltcp renews at the sender's address, and panics if that is 0.0.0.0.
                (DHCP_SERVER_PORT, DHCP_CLIENT_PORT) if ip.source.is_ipv4() => {
                    is_unicast(ip.source).then(|| Packet::Dhcp(udp.payload()))
                }
                (_, port) => transport(port),
            }
        }
        (IpProtocol::Icmp, IpAddr::V4(_), _) => {
            let icmp = Icmpv4Packet::new_checked(ip.payload).ok()?;
            (is_vouched_for || icmp.verify_checksum()).then(|| icmpv4(ip.source, ip.payload))?
        }
        (IpProtocol::Icmpv6, IpAddr::V6(source), IpAddr::V6(destination)) => {
            let icmp = Icmpv6Packet::new_checked(ip.payload).ok()?;
            (is_vouched_for || icmp.verify_checksum(&source, &destination)).then_some(())?;
            icmpv6(&ip, source, sender)
        }
        (IpProtocol::HopByHop, IpAddr::V6(_), group) if group.is_multicast() => {
            Some(Packet::Control)
        }
        _ => None,
    }
}

struct Ip<'a> {
    source: IpAddr,
    destination: IpAddr,
    protocol: IpProtocol,
    hop_limit: u8,
    payload: &'a [u8],
}

impl<'a> Ip<'a> {
    fn v4(bytes: &'a [u8]) -> Option<Self> {
        let packet = Ipv4Packet::new_checked(bytes).ok()?;
        (!packet.more_frags() && packet.frag_offset() == 0).then(|| Self {
            source: packet.src_addr().into(),
            destination: packet.dst_addr().into(),
            protocol: packet.next_header(),
            hop_limit: packet.hop_limit(),
            payload: packet.payload(),
        })
    }

    fn v6(bytes: &'a [u8]) -> Option<Self> {
        let packet = Ipv6Packet::new_checked(bytes).ok()?;
        Some(Self {
            source: packet.src_addr().into(),
            destination: packet.dst_addr().into(),
            protocol: packet.next_header(),
            hop_limit: packet.hop_limit(),
            payload: packet.payload(),
        })
    }
}

fn arp(bytes: &[u8]) -> Option<Packet<'_>> {
    let ArpRepr::EthernetIpv4 {
        operation,
        source_hardware_addr,
        source_protocol_addr,
        target_protocol_addr,
        ..
    } = ArpRepr::parse(&ArpPacket::new_checked(bytes).ok()?).ok()?
    else {
        return None;
    };
    // A probe for a duplicate address has no source. It may be the network manager's, for the very
    // address that we hold, so it must go unanswered.
    (!source_protocol_addr.is_unspecified()).then_some(Packet::Neighbour {
        address: source_protocol_addr.into(),
        mac: Mac(source_hardware_addr.0),
        asks_for: (operation == ArpOperation::Request).then_some(target_protocol_addr),
    })
}

/// Port unreachable means refused, as it does to Linux: a firewall's REJECT sends it.
fn icmpv4(sender: IpAddr, message: &[u8]) -> Option<Packet<'_>> {
    let (&[kind, code, .., mtu_high, mtu_low], quoted) =
        message.split_first_chunk::<ICMP_HEADER>()?;
    let reason = match (kind, code) {
        (3, 3) => Bounce::Undeliverable(NetError::Refused),
        (3, 4) => Bounce::TooBig {
            mtu: u16::from_be_bytes([mtu_high, mtu_low]),
        },
        (3 | 11, _) => Bounce::Undeliverable(NetError::Unreachable),
        _ => return Some(Packet::Control),
    };
    let header = Ipv4Packet::new_unchecked(quoted.get(..20)?);
    bounce(
        reason,
        Icmp { sender, kind, code },
        header.next_header(),
        header.dst_addr().into(),
        quoted.get(header.header_len().into()..)?,
    )
}

fn icmpv6<'a>(ip: &Ip<'a>, source: Ipv6Addr, sender: Mac) -> Option<Packet<'a>> {
    let (&[kind, code, .., mtu_high, mtu_low], body) =
        ip.payload.split_first_chunk::<ICMP_HEADER>()?;
    let is_from_link = ip.hop_limit == LINK_HOP_LIMIT;
    let reason = match (kind, code) {
        (1, 4) => Bounce::Undeliverable(NetError::Refused),
        (1 | 3, _) => Bounce::Undeliverable(NetError::Unreachable),
        (2, _) => Bounce::TooBig {
            mtu: u16::from_be_bytes([mtu_high, mtu_low]),
        },
        (134, 0) if is_from_link && source.is_unicast_link_local() => {
            return Some(Packet::RouterAdvert {
                router: source,
                message: ip.payload,
            });
        }
        (136, 0) if is_from_link => return neighbour_advert(body, sender),
        _ => return Some(Packet::Control),
    };
    let (header, segment) = body.split_at_checked(40)?;
    let header = Ipv6Packet::new_unchecked(header);
    bounce(
        reason,
        Icmp {
            sender: ip.source,
            kind,
            code,
        },
        header.next_header(),
        header.dst_addr().into(),
        segment,
    )
}

/// A virtual router advertises a MAC that is not the sender's.
fn neighbour_advert(body: &[u8], sender: Mac) -> Option<Packet<'_>> {
    const TARGET_MAC: u8 = 2;
    let (target, options) = body.split_first_chunk::<16>()?;
    let advertised = discovery_options(options)
        .find(|option| option[0] == TARGET_MAC)
        .and_then(|option| option.last_chunk().copied());
    Some(Packet::Neighbour {
        address: (*target).into(),
        mac: advertised.map_or(sender, Mac),
        asks_for: None,
    })
}

/// Each whole option of a neighbour discovery message, type and length included: 8 bytes or more.
pub(super) fn discovery_options(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    core::iter::from_fn(move || {
        let option;
        (option, rest) = rest.split_at_checked(8 * usize::from(*rest.get(1)?))?;
        (!option.is_empty()).then_some(option)
    })
}

fn bounce(
    reason: Bounce,
    icmp: Icmp,
    protocol: IpProtocol,
    peer: IpAddr,
    segment: &[u8],
) -> Option<Packet<'static>> {
    let port = u16::from_be_bytes(*segment.first_chunk()?);
    matches!(protocol, IpProtocol::Tcp | IpProtocol::Udp).then_some(Packet::Bounce {
        port,
        peer,
        reason,
        icmp,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: Mac = Mac([2, 0, 0, 0, 0, 1]);
    /// 192.0.2.1:53 to 192.0.2.9:50000, holding "hi", with a UDP checksum that was never finished.
    const DATAGRAM: [u8; 44] = *b"\x02\0\0\0\0\x01\x02\0\0\0\0\x02\x08\0\
        \x45\0\0\x1e\0\0\0\0\x40\x11\xf6\xc4\xc0\0\x02\x01\xc0\0\x02\x09\
        \0\x35\xc3\x50\0\x0a\x84\x26hi";

    #[test]
    fn a_wrong_checksum_passes_only_if_the_kernel_vouches() {
        let delivered = Packet::Transport {
            port: 50000,
            packet: &DATAGRAM[14..],
        };
        assert_eq!(classify(&DATAGRAM, OWN, true), Some(delivered));
        assert_eq!(classify(&DATAGRAM, OWN, false), None);

        let mut finished = DATAGRAM;
        let [source, destination] = [1, 9].map(|host| Ipv4Addr::new(192, 0, 2, host).into());
        UdpPacket::new_unchecked(&mut finished[34..]).fill_checksum(&source, &destination);
        assert!(classify(&finished, OWN, false).is_some());
    }

    #[test]
    fn frames_for_others_and_cut_frames_are_dropped() {
        assert_eq!(classify(&DATAGRAM, Mac([2, 0, 0, 0, 0, 3]), true), None);
        for length in 0..DATAGRAM.len() {
            assert_eq!(classify(&DATAGRAM[..length], OWN, true), None);
        }
    }

    #[test]
    fn dhcp_from_no_address_is_dropped() {
        let mut reply = DATAGRAM;
        reply[34..38].copy_from_slice(&[0, 67, 0, 68]);
        assert_eq!(classify(&reply, OWN, true), Some(Packet::Dhcp(b"hi")));
        reply[26..30].fill(0);
        assert_eq!(classify(&reply, OWN, true), None);
    }

    #[test]
    fn a_probe_for_a_duplicate_address_is_not_heard() {
        let mut request = *b"\xff\xff\xff\xff\xff\xff\x02\0\0\0\0\x02\x08\x06\
            \0\x01\x08\0\x06\x04\0\x01\x02\0\0\0\0\x02\xc0\0\x02\x01\0\0\0\0\0\0\xc0\0\x02\x09";
        assert!(matches!(
            classify(&request, OWN, false),
            Some(Packet::Neighbour {
                asks_for: Some(_),
                ..
            })
        ));
        request[28..32].fill(0);
        assert_eq!(classify(&request, OWN, false), None);
    }
}
