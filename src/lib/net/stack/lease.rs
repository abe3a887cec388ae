//! The DHCP options that smoltcp leaves unread.

use core::net::{IpAddr, Ipv4Addr};
use core::ops::Range;

use heapless::Vec;
use smoltcp::wire::DhcpMessageType;

use super::plan::Hop;
use crate::host::{Cidr, Mac, SearchList, is_unicast};
use crate::net::args::grammar::LEAST_MTU;
use crate::net::dns::message::read_name;

const NETMASK: u8 = 1;
const ROUTERS: u8 = 3;
const NAME_SERVERS: u8 = 6;
const DOMAIN: u8 = 15;
const MTU: u8 = 26;
const OVERLOAD: u8 = 52;
const MESSAGE_TYPE: u8 = 53;
const SEARCH: u8 = 119;
const CLASSLESS_ROUTES: u8 = 121;
const MICROSOFT_ROUTES: u8 = 249;

/// RFC 3442 wants the classless routes asked for before the routers.
pub(super) const WANTED: &[u8] = &[
    NETMASK,
    CLASSLESS_ROUTES,
    MICROSOFT_ROUTES,
    ROUTERS,
    NAME_SERVERS,
    DOMAIN,
    SEARCH,
    MTU,
];

const CLIENT_MAC: Range<usize> = 28..34;
const SERVER_NAME: Range<usize> = 44..108;
const BOOT_FILE: Range<usize> = 108..236;
const OPTIONS: usize = 240;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub routes: Vec<Hop, 16>,
    pub name_servers: Vec<IpAddr, 3>,
    pub search: SearchList,
    pub mtu: Option<u16>,
}

impl Options {
    /// Of a whole DHCP message. What is malformed is left out.
    pub fn parse(message: &[u8]) -> Self {
        let mtu = option(message, MTU)
            .first_chunk()
            .copied()
            .map(u16::from_be_bytes);
        Self {
            routes: routes(message),
            name_servers: addresses(&option(message, NAME_SERVERS)).take(3).collect(),
            search: search(message),
            mtu: mtu.filter(|mtu| *mtu >= LEAST_MTU),
        }
    }
}

pub(super) fn type_of(message: &[u8]) -> Option<DhcpMessageType> {
    Some((*option(message, MESSAGE_TYPE).first()?).into())
}

pub(super) fn is_for(message: &[u8], mac: Mac) -> bool {
    message.get(CLIENT_MAC) == Some(&mac.0)
}

/// RFC 3442 has classless routes replace the router, but servers are often set up without a default
/// among them. So the router stays, as the last choice.
fn routes(message: &[u8]) -> Vec<Hop, 16> {
    let mut encoded = option(message, CLASSLESS_ROUTES);
    if encoded.is_empty() {
        encoded = option(message, MICROSOFT_ROUTES);
    }
    let mut rest = encoded.as_slice();
    let mut routes = Vec::new();
    while let Some(route) = classless_route(&mut rest) {
        // The last place is kept for a default route.
        if routes.len() + usize::from(route.network.length() > 0) < routes.capacity() {
            let _ = routes.push(route);
        }
    }
    if let Some(router) = addresses(&option(message, ROUTERS)).next() {
        let _ = routes.push(Hop::default_via(router));
    }
    routes
}

fn classless_route(rest: &mut &[u8]) -> Option<Hop> {
    let length = *rest.split_off_first()?;
    let significant = rest.split_off(..usize::from(length).div_ceil(8))?;
    let mut base = [0; 4];
    base.get_mut(..significant.len())?
        .copy_from_slice(significant);
    Some(Hop {
        network: Cidr::new(base, length)?,
        gateway: addresses(rest.split_off(..4)?).next(),
    })
}

fn search(message: &[u8]) -> SearchList {
    let mut search = SearchList::default();
    let (names, mut at) = (option(message, SEARCH), 0);
    while let Some((name, end)) = read_name(&names, at) {
        search.add(&name);
        at = end;
    }
    search.add(
        str::from_utf8(&option(message, DOMAIN))
            .unwrap_or("")
            .trim_end_matches('\0'),
    );
    search
}

fn addresses(bytes: &[u8]) -> impl Iterator<Item = IpAddr> {
    let all = bytes
        .as_chunks()
        .0
        .iter()
        .map(|octets| Ipv4Addr::from(*octets).into());
    all.filter(|address| is_unicast(*address))
}

/// An option's value, joined from all its parts (RFC 3396). Empty if it is absent.
fn option(message: &[u8], code: u8) -> Vec<u8, 512> {
    let main = message.get(OPTIONS..).unwrap_or(&[]);
    let overload = parts(main, OVERLOAD).flatten().next().unwrap_or(&0);
    let spilled = |bit: u8, field| message.get(field).filter(|_| overload & bit != 0);
    let mut value = Vec::new();
    for area in [Some(main), spilled(1, BOOT_FILE), spilled(2, SERVER_NAME)]
        .into_iter()
        .flatten()
    {
        for part in parts(area, code) {
            let _ = value.extend_from_slice(part);
        }
    }
    value
}

fn parts(mut area: &[u8], wanted: u8) -> impl Iterator<Item = &[u8]> {
    core::iter::from_fn(move || {
        loop {
            match *area.split_off_first()? {
                0 => {}
                255 => return None,
                code => {
                    let length = *area.split_off_first()?;
                    let value = area.split_off(..usize::from(length))?;
                    if code == wanted {
                        return Some(value);
                    }
                }
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::{Vec, *};

    fn message(options: &[u8]) -> Vec<u8> {
        [&[0; OPTIONS], options].concat()
    }

    fn shown(routes: &[Hop]) -> Vec<String> {
        routes
            .iter()
            .map(|hop| format!("{} {:?}", hop.network, hop.gateway))
            .collect()
    }

    #[test]
    fn classless_routes_come_before_the_first_router() {
        let options = Options::parse(&message(&[
            3, 8, 192, 0, 2, 1, 192, 0, 2, 2, //
            121, 7, 9, 10, 128, 192, 0, 2, 3, //
            121, 9, 32, 203, 0, 113, 1, 0, 0, 0, 0,
        ]));
        assert_eq!(
            shown(&options.routes),
            [
                "10.128.0.0/9 Some(192.0.2.3)",
                "203.0.113.1/32 None",
                "0.0.0.0/0 Some(192.0.2.1)"
            ]
        );
    }

    #[test]
    fn options_may_spill_into_the_boot_file_field() {
        let mut message = message(&[52, 1, 1, 26, 1, 5, 255]);
        message[BOOT_FILE][..4].copy_from_slice(&[26, 1, 0x78, 255]);
        assert_eq!(Options::parse(&message).mtu, Some(1400));
    }

    #[test]
    fn search_domains_are_decompressed_and_the_domain_follows() {
        let options = Options::parse(&message(
            b"\x0f\x07c.test\0\x77\x0c\x01a\x04test\0\x01b\xc0\x02",
        ));
        assert!(options.search.iter().eq(["a.test", "b.test", "c.test"]));
    }

    #[test]
    fn malformed_options_are_left_out() {
        for options in [
            &[121, 5, 33, 1, 2, 3, 4][..],
            &[26, 2, 0, 68],
            &[6, 4, 0, 0, 0, 0],
            &[3, 200, 1],
            &[119, 2, 0xc0, 0],
        ] {
            assert_eq!(Options::parse(&message(options)), Options::default());
        }
        assert_eq!(Options::parse(&[]), Options::default());
    }
}
