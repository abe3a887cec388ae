use std::net::{IpAddr, Ipv6Addr};

use super::message::*;

/// A fixed part and then attributes, each padded as the kernel pads it.
fn body(fixed: &[u8], attributes: &[(u16, &[u8])]) -> Vec<u8> {
    let mut bytes = fixed.to_vec();
    for (kind, value) in attributes {
        bytes.extend(
            [4 + value.len() as u16, *kind]
                .map(u16::to_ne_bytes)
                .concat(),
        );
        bytes.extend(*value);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    bytes
}

fn message(kind: i32, body: &[u8]) -> Vec<u8> {
    let length = ((HEADER_LENGTH + body.len()) as u32).to_ne_bytes();
    let mut bytes = [&length[..], &(kind as u16).to_ne_bytes(), &[0; 10], body].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn read(datagram: &[u8]) -> (Vec<Vec<u8>>, Progress) {
    let mut seen = Vec::new();
    let progress = read_datagram(datagram, &mut |message| seen.push(message.to_vec()));
    (seen, progress)
}

fn link(flags: i32, more: &[(u16, &[u8])]) -> Vec<u8> {
    let kind = libc::ARPHRD_ETHER.to_ne_bytes();
    let numbers = [7, flags, 0].map(i32::to_ne_bytes).concat();
    let usual = [
        (libc::IFLA_IFNAME, &b"eth0\0"[..]),
        (libc::IFLA_MTU, &1500_u32.to_ne_bytes()),
    ];
    body(
        &[&[0, 0], &kind[..], &numbers].concat(),
        &[&usual, more].concat(),
    )
}

#[test]
fn a_reply_ends_with_done_an_acknowledgement_or_an_error() {
    let two = [message(16, b"first"), message(16, b"next")].concat();
    let both = vec![b"first".to_vec(), b"next".to_vec()];
    assert_eq!(read(&two), (both.clone(), Progress::More));
    for (kind, number, progress) in [
        (libc::NLMSG_DONE, 0, Progress::Done),
        (libc::NLMSG_ERROR, 0, Progress::Done),
        (
            libc::NLMSG_ERROR,
            -libc::EPERM,
            Progress::Failed(libc::EPERM),
        ),
    ] {
        let end = message(kind, &i32::to_ne_bytes(number));
        let datagram = [&two[..], &end, &message(16, b"late")].concat();
        assert_eq!(read(&datagram), (both.clone(), progress));
    }
}

#[test]
fn a_cut_message_gives_its_start_and_an_impossible_length_is_an_error() {
    let mut datagram = message(16, b"a long one");
    let cut = read(&datagram[..HEADER_LENGTH + 6]);
    assert_eq!(cut, (vec![b"a long".to_vec()], Progress::More));
    datagram[..4].fill(0);
    assert_eq!(read(&datagram), (vec![], Progress::Failed(libc::EBADMSG)));
}

#[test]
fn a_link_has_a_carrier_only_when_its_lower_layer_is_up() {
    let mac = [(libc::IFLA_ADDRESS, &[2, 0, 0, 0, 0, 9][..])];
    let found = parse_link(&link(libc::IFF_UP | libc::IFF_LOWER_UP, &mac)).unwrap();
    assert_eq!(found.nic.to_string(), "eth0 02:00:00:00:00:09 up");
    assert_eq!((found.nic.index, found.nic.mtu), (7, 1500));
    assert_eq!((found.hardware_type, found.is_member), (1, false));

    let infiniband_in_a_bond = [
        (libc::IFLA_ADDRESS, &[1; 20][..]),
        (libc::IFLA_MASTER, &[1; 4]),
    ];
    let flags = libc::IFF_UP | libc::IFF_RUNNING;
    let found = parse_link(&link(flags, &infiniband_in_a_bond)).unwrap();
    assert_eq!(found.nic.to_string(), "eth0 00:00:00:00:00:00 no carrier");
    assert!(found.is_member);
}

#[test]
fn a_link_that_is_cut_or_has_an_empty_attribute_is_left_out() {
    let mut whole = link(0, &[]);
    assert!((0..whole.len()).all(|length| parse_link(&whole[..length]).is_none()));
    whole[LINK_LENGTH..][..2].fill(0);
    assert!(parse_link(&whole).is_none());
}

#[test]
fn an_address_is_our_own_end_and_counts_once_it_is_ready() {
    let address = |length, flags: u32, attributes: &[(u16, &[u8])]| {
        let fixed = [[0, length, flags as u8, 0], 3_u32.to_ne_bytes()].concat();
        let (index, cidr) = parse_address(&body(&fixed, attributes))?;
        Some(format!("{index} {cidr}"))
    };
    let point_to_point = [
        (libc::IFA_ADDRESS, &[192, 0, 2, 1][..]),
        (libc::IFA_LOCAL, &[192, 0, 2, 9]),
    ];
    assert_eq!(address(32, 0, &point_to_point).unwrap(), "3 192.0.2.9/32");
    assert_eq!(address(33, 0, &point_to_point), None);
    let ipv6 = [(libc::IFA_ADDRESS, &Ipv6Addr::LOCALHOST.octets()[..])];
    assert_eq!(address(64, 0, &ipv6).unwrap(), "3 ::1/64");
    assert_eq!(address(64, libc::IFA_F_TENTATIVE, &ipv6), None);
}

#[test]
fn a_route_names_its_interface_source_and_gateway() {
    let attributes = [
        (libc::RTA_GATEWAY, &[192, 0, 2, 1][..]),
        (libc::RTA_PREFSRC, &[192, 0, 2, 9]),
        (libc::RTA_OIF, &3_u32.to_ne_bytes()),
    ];
    let mut fixed = [0; ROUTE_LENGTH];
    let route = parse_route(&body(&fixed, &attributes)).unwrap();
    let [gateway, source] = [1, 9].map(|host| Some(IpAddr::from([192, 0, 2, host])));
    assert_eq!((route.gateway, route.source), (gateway, source));
    assert_eq!(
        (route.interface, route.is_default, route.is_local),
        (3, true, false)
    );
    (fixed[1], fixed[7]) = (32, libc::RTN_LOCAL);
    let route = parse_route(&body(&fixed, &attributes[1..])).unwrap();
    assert_eq!(
        (route.gateway, route.is_default, route.is_local),
        (None, false, true)
    );
}

#[test]
fn the_running_kernel_tells_of_its_loopback() {
    let links = super::links().unwrap();
    let is_loopback = |link: &&Link| link.hardware_type == libc::ARPHRD_LOOPBACK;
    let loopback = &links.iter().find(is_loopback).unwrap().nic;
    assert_eq!(loopback.name, "lo");
    assert_eq!(super::interface_name(loopback.index).unwrap(), "lo");
    assert_eq!(super::interface_name(i32::MAX as u32), None);
}
