//! Router advertisements (RFC 4861), with routes (RFC 4191) and DNS (RFC 8106).

use core::net::{IpAddr, Ipv6Addr};

use heapless::Vec;

use super::packet::discovery_options;
use super::plan::Hop;
use crate::host::{Cidr, SearchList, is_link_local, is_unicast};
use crate::net::dns::message::read_name;

const HEADER_LENGTH: usize = 16;
const IS_MANAGED: u8 = 0x80;
const PREFIX: u8 = 3;
const MTU: u8 = 5;
const ROUTE: u8 = 24;
const NAME_SERVERS: u8 = 25;
const SEARCH: u8 = 31;
const IS_ON_LINK: u8 = 0x80;
const IS_AUTONOMOUS: u8 = 0x40;
const LEAST_MTU: u16 = 1280;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// A /64 in which a host may make its own address.
    Prefix(Ipv6Addr),
    Route(Hop),
    NameServer(IpAddr),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Advert {
    /// Each with the seconds for which it holds. Zero withdraws it.
    pub facts: Vec<(Fact, u32), 16>,
    pub search: SearchList,
    pub mtu: Option<u16>,
    /// Addresses are to be had by DHCPv6.
    pub is_managed: bool,
}

impl Advert {
    /// Of a whole ICMPv6 message. Malformed options are left out.
    pub fn parse(router: Ipv6Addr, message: &[u8]) -> Option<Self> {
        let (header, options) = message.split_first_chunk::<HEADER_LENGTH>()?;
        let mut advert = Self {
            is_managed: header[5] & IS_MANAGED != 0,
            ..Self::default()
        };
        let lifetime = u16::from_be_bytes([header[6], header[7]]);
        advert.add(
            Fact::Route(Hop::default_via(router.into())),
            lifetime.into(),
        );
        for option in discovery_options(options) {
            advert.read_option(router, option);
        }
        Some(advert)
    }

    fn read_option(&mut self, router: Ipv6Addr, option: &[u8]) -> Option<()> {
        let (&[kind, _, prefix_length, flags, a, b, c, d], body) = option.split_first_chunk()?;
        // A lifetime, in all but the MTU option.
        let number = u32::from_be_bytes([a, b, c, d]);
        match kind {
            PREFIX => self.read_prefix(prefix_length, flags, number, body)?,
            MTU => self.mtu = u16::try_from(number).ok().filter(|mtu| *mtu >= LEAST_MTU),
            ROUTE => {
                let mut base = [0; 16];
                base.get_mut(..body.len())?.copy_from_slice(body);
                let network = Cidr::new(base, prefix_length)?;
                self.add(
                    Fact::Route(Hop {
                        network,
                        gateway: Some(router.into()),
                    }),
                    number,
                );
            }
            NAME_SERVERS => {
                let servers = body
                    .as_chunks::<16>()
                    .0
                    .iter()
                    .map(|octets| IpAddr::from(*octets));
                for server in servers.filter(|server| is_unicast(*server)) {
                    self.add(Fact::NameServer(server), number);
                }
            }
            SEARCH if number > 0 => {
                let mut at = 0;
                while let Some((name, end)) = read_name(body, at) {
                    self.search.add(&name);
                    at = end;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn read_prefix(&mut self, length: u8, flags: u8, valid_for: u32, body: &[u8]) -> Option<()> {
        let preferred_for = u32::from_be_bytes(*body.first_chunk()?);
        let base = Ipv6Addr::from(*body.get(8..)?.first_chunk::<16>()?);
        let network = Cidr::new(base, length)
            .filter(|_| !is_link_local(base.into()) && is_unicast(base.into()))?;
        if flags & IS_ON_LINK != 0 {
            self.add(
                Fact::Route(Hop {
                    network,
                    gateway: None,
                }),
                valid_for,
            );
        }
        // A deprecated address is only for connections that outlive ours.
        if flags & IS_AUTONOMOUS != 0 && length == 64 {
            self.add(Fact::Prefix(base), preferred_for.min(valid_for));
        }
        Some(())
    }

    fn add(&mut self, fact: Fact, lifetime: u32) {
        let _ = self.facts.push((fact, lifetime));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUTER: Ipv6Addr = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1);
    const BASE: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0);
    const HEADER: &[u8] = &[134, 0, 0, 0, 64, 0x80, 0, 90, 0, 0, 0, 0, 0, 0, 0, 0];

    fn prefix(length: u8, flags: u8) -> std::vec::Vec<u8> {
        [
            &[3, 4, length, flags, 0, 0, 0, 60, 0, 0, 0, 30, 0, 0, 0, 0][..],
            &BASE.octets(),
        ]
        .concat()
    }

    #[test]
    fn every_option_is_read() {
        let message = [
            HEADER,
            &prefix(64, 0xc0),
            &[5, 1, 0, 0, 0, 0, 5, 0x78],
            &[24, 2, 32, 0, 0, 0, 0, 7, 0x20, 1, 0xd, 0xb8, 0, 0, 0, 0],
            &[25, 3, 0, 0, 0, 0, 0, 9],
            &ROUTER.octets(),
            b"\x1f\x03\0\0\0\0\0\x09\x04demo\x04test\0\0\0\0\0\0",
        ]
        .concat();
        let advert = Advert::parse(ROUTER, &message).unwrap();
        let route = |length, gateway| {
            Fact::Route(Hop {
                network: Cidr::new(BASE, length).unwrap(),
                gateway,
            })
        };
        let facts = [
            (Fact::Route(Hop::default_via(ROUTER.into())), 90),
            (route(64, None), 60),
            (Fact::Prefix(BASE), 30),
            (route(32, Some(ROUTER.into())), 7),
            (Fact::NameServer(ROUTER.into()), 9),
        ];
        assert_eq!(advert.facts, facts);
        assert!(advert.search.iter().eq(["demo.test"]));
        assert_eq!((advert.mtu, advert.is_managed), (Some(1400), true));
    }

    #[test]
    fn unusable_options_add_nothing() {
        for options in [
            &prefix(56, 0x40)[..],
            &prefix(200, 0xc0),
            &prefix(64, 0xc0)[..24],
            &[25, 0, 0, 0, 0, 0, 0, 9],
        ] {
            assert_eq!(
                Advert::parse(ROUTER, &[HEADER, options].concat())
                    .unwrap()
                    .facts
                    .len(),
                1
            );
        }
    }
}
