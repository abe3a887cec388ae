//! Reads what switches and neighbours say on a link. Anyone there can send any of it.

use core::fmt::Write;
use core::net::IpAddr;

use crate::failure::Printable;
use crate::host::Mac;
use crate::net::stack::packet::{Packet, classify};

/// Where LLDP, LACP, spanning tree, CDP and Cisco's spanning tree for each VLAN are sent.
pub const GROUPS: [Mac; 5] = [
    Mac([1, 0x80, 0xc2, 0, 0, 0x0e]),
    Mac([1, 0x80, 0xc2, 0, 0, 2]),
    Mac([1, 0x80, 0xc2, 0, 0, 0]),
    Mac([1, 0, 0x0c, 0xcc, 0xcc, 0xcc]),
    Mac([1, 0, 0x0c, 0xcc, 0xcc, 0xcd]),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Switch(Switch),
    Lacp {
        has_partner: bool,
    },
    /// Rapid spanning tree tells the state of the port.
    RapidTree {
        is_forwarding: bool,
    },
    /// The first spanning tree does not. A new port is closed for this long.
    SlowTree {
        closed_s: u16,
    },
    /// By ARP or a neighbour advertisement.
    Claim {
        address: IpAddr,
        mac: Mac,
    },
}

/// The other end of a cable. Its text is printable ASCII, cut to fit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Switch {
    pub name: heapless::String<40>,
    pub port: heapless::String<24>,
    /// The untagged one, or 0.
    pub vlan: u16,
}

/// `frame` has no VLAN tag.
pub fn read(frame: &[u8]) -> Option<Notice> {
    match frame.get(12..)? {
        [0x88, 0xcc, body @ ..] => lldp(body),
        [0x88, 0x09, 1, _version, 1, 20, actor @ ..] => {
            const DEFAULTED: u8 = 0x40;
            let has_partner = actor.get(14)? & DEFAULTED == 0;
            Some(Notice::Lacp { has_partner })
        }
        // These have a length in place of a type, and then an LLC header.
        [0..=5, _, 0xaa, 0xaa, 3, 0, 0, 0x0c, 0x20, 0, body @ ..] => cdp(body),
        [0..=5, _, 0xaa, 0xaa, 3, 0, 0, 0x0c, 1, 0x0b, body @ ..]
        | [0..=5, _, 0x42, 0x42, 3, body @ ..] => spanning_tree(body),
        [0x08, 0x06, ..] | [0x86, 0xdd, ..] => {
            match classify(frame, Mac(*frame.first_chunk()?), false)? {
                Packet::Neighbour { address, mac, .. } => Some(Notice::Claim { address, mac }),
                _ => None,
            }
        }
        _ => None,
    }
}

/// IEEE 802.1AB, section 8.
fn lldp(mut rest: &[u8]) -> Option<Notice> {
    let (mut switch, mut has_port_name) = (Switch::default(), false);
    while let Some((&[high, low], tail)) = rest.split_first_chunk() {
        let value;
        (value, rest) = tail.split_at_checked(usize::from(high & 1) << 8 | usize::from(low))?;
        match (high >> 1, value) {
            (0, _) => break,
            (1, [4, mac @ ..]) => set_mac(&mut switch.name, mac),
            (1, [_, name @ ..]) | (5, name @ [_, ..]) => set(&mut switch.name, name),
            (2, [3, mac @ ..]) => set_mac(&mut switch.port, mac),
            (2, [kind, name @ ..]) => {
                // A local ID of digits alone is an index, which nobody can find on the switch.
                has_port_name = *kind != 7 || !name.iter().all(u8::is_ascii_digit);
                set(&mut switch.port, name);
            }
            (4, description @ [_, ..]) if !has_port_name => set(&mut switch.port, description),
            (127, &[0, 0x80, 0xc2, 1, high, low]) => switch.vlan = vlan(high, low),
            _ => {}
        }
    }
    named(switch)
}

fn cdp(body: &[u8]) -> Option<Notice> {
    let (mut switch, mut rest) = (Switch::default(), body.get(4..)?);
    while let &[kind_high, kind, high, low, ..] = rest
        && let length = usize::from(u16::from_be_bytes([high, low]))
        && let Some(value) = rest.get(4..length)
    {
        match (kind_high, kind, value) {
            (0, 1, name) => set(&mut switch.name, name),
            (0, 3, name) => set(&mut switch.port, name),
            (0, 10, &[high, low]) => switch.vlan = vlan(high, low),
            _ => {}
        }
        rest = &rest[length..];
    }
    named(switch)
}

/// IEEE 802.1D-2004, section 9.3.
fn spanning_tree(body: &[u8]) -> Option<Notice> {
    const FORWARDING: u8 = 0x20;
    match *body.first_chunk::<35>()? {
        [0, 0, _, 2, flags, ..] => Some(Notice::RapidTree {
            is_forwarding: flags & FORWARDING != 0,
        }),
        // It listens and then learns, each for the forward delay, of which 30 s is the most allowed.
        [0, 0, _, 0, .., delay_s, _] => Some(Notice::SlowTree {
            closed_s: 2 * u16::from(delay_s.min(30)),
        }),
        _ => None,
    }
}

fn named(switch: Switch) -> Option<Notice> {
    (!switch.name.is_empty() && !switch.port.is_empty()).then_some(Notice::Switch(switch))
}

fn vlan(high: u8, low: u8) -> u16 {
    u16::from_be_bytes([high & 0xf, low])
}

fn set(text: &mut heapless::string::StringView, bytes: &[u8]) {
    text.clear();
    for chunk in bytes.utf8_chunks() {
        let _ = Printable(&mut *text).write_str(chunk.valid().trim_end_matches('\0'));
    }
}

fn set_mac(text: &mut heapless::string::StringView, bytes: &[u8]) {
    text.clear();
    if let Ok(mac) = bytes.try_into() {
        let _ = write!(text, "{}", Mac(mac));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    fn lldp_frame(fields: &[(u8, &[u8])]) -> Vec<u8> {
        let mut frame = [&[0; 12][..], &[0x88, 0xcc]].concat();
        for (kind, value) in fields {
            frame.extend((u16::from(*kind) << 9 | value.len() as u16).to_be_bytes());
            frame.extend(*value);
        }
        frame
    }

    fn switch(fields: &[(u8, &[u8])]) -> (String, String) {
        match read(&lldp_frame(fields)) {
            Some(Notice::Switch(switch)) => (switch.name.to_string(), switch.port.to_string()),
            other => core::panic!("{other:?}"),
        }
    }

    #[test]
    fn the_name_that_a_person_knows_is_preferred() {
        let (chassis, description) = ((1, &b"\x04\x02\0\0\0\0\x09"[..]), (4, &b"ge-0/0/12"[..]));
        assert_eq!(
            switch(&[chassis, (2, b"\x07531"), description]),
            ("02:00:00:00:00:09".into(), "ge-0/0/12".into())
        );
        assert_eq!(
            switch(&[chassis, (2, b"\x05Gi1/0/12"), description, (5, b"sw-17\0")]),
            ("sw-17".into(), "Gi1/0/12".into())
        );
    }

    #[test]
    fn hostile_names_are_cut_and_made_inert() {
        let (name, port) = switch(&[(5, &[b'x'; 500]), (2, b"\x05\x1b[2J\xff\n")]);
        assert_eq!((name, port), ("x".repeat(40), r"\x1b[2J\x0a".into()));
        let frame = lldp_frame(&[(5, b"sw-17"), (2, b"\x05port")]);
        assert!((0..frame.len()).all(|length| read(&frame[..length]).is_none()));
    }
}
