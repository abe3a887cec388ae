//! What arrives from the network before any connection does.

use std::cell::{Cell, RefCell};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use fakes::{SeededEntropy, VirtualClock};
use ignfetch::cmdline::Cmdline;
use ignfetch::host::{Mac, Network, Nic, Nics, Resolvers, SearchList};
use ignfetch::net::args::Arguments;
use ignfetch::net::dns::files;
use ignfetch::net::dns::message::{Question, RecordType, Reply, domain_name};
use ignfetch::net::sntp;
use ignfetch::net::stack::advert::Advert;
use ignfetch::net::stack::lease::Options;
use ignfetch::net::stack::{
    FrameInfo, Links, Memory, Platform, Purpose, Stack, Tables, buffer_size,
};
use ignfetch::time::{Clock, Instant};

use crate::{assert_printable, parts};

/// The input as a DNS reply, as an SNTP reply, and as the resolver's two files.
pub fn dns(input: &[u8]) {
    let name = &domain_name("a.test", "").expect("a valid name");
    for record_type in [RecordType::A, RecordType::Aaaa] {
        match (Question {
            id: 1,
            name,
            record_type,
        })
        .parse_reply(input)
        {
            Some(Reply::Addresses(found)) => {
                let is_asked_for =
                    |address: &IpAddr| address.is_ipv4() == (record_type == RecordType::A);
                assert!(!found.is_empty() && found.iter().all(is_asked_for));
            }
            Some(Reply::Alias(name)) => drop(
                Question {
                    id: 2,
                    name: &name,
                    record_type,
                }
                .encode(),
            ),
            _ => {}
        }
    }
    sntp::parse_reply(input, [0; 8]);
    let mut resolvers = Resolvers::default();
    for line in String::from_utf8_lossy(input).lines() {
        resolvers.apply_line(line);
        files::hosts_entry(line, name);
    }
    ask_in(&resolvers.search);
}

/// The input is a message's options, and also fills the fields that options can spill into.
pub fn dhcp(input: &[u8]) {
    Options::parse(input);
    let fixed = input
        .iter()
        .rev()
        .copied()
        .chain(std::iter::repeat(0))
        .take(240);
    let options = Options::parse(&fixed.chain(input.iter().copied()).collect::<Vec<_>>());
    assert!(
        options
            .name_servers
            .iter()
            .all(|server| !server.is_unspecified() && !server.is_multicast())
    );
    assert!(options.mtu.is_none_or(|mtu| mtu >= 68));
    ask_in(&options.search);
}

pub fn advert(input: &[u8]) {
    if let Some(advert) = Advert::parse(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 1), input) {
        assert!(advert.mtu.is_none_or(|mtu| mtu >= 1280));
        ask_in(&advert.search);
    }
}

fn ask_in(search: &SearchList) {
    for name in search.iter().filter_map(|suffix| domain_name("a", suffix)) {
        Question {
            id: 1,
            name: &name,
            record_type: RecordType::A,
        }
        .encode();
    }
}

/// Each part is an Ethernet frame for the smoltcp back end.
pub fn frames(input: &[u8]) {
    let cmdline = "ip=192.0.2.9::192.0.2.1:24::eth0:none ip=eth0:dhcp ip=eth0:auto6";
    run_stack(Arguments::new(Cmdline::new(cmdline)), &parts(input));
}

/// Gives the stack a frame every 100 ms, while it tries to reach a peer in each address family.
pub fn run_stack(arguments: Arguments<'_>, frames: &[&[u8]]) {
    let (clock, links) = (VirtualClock::default(), Wire::default());
    let platform = Platform {
        links: &links,
        clock: &clock,
        entropy: &SeededEntropy::new(0),
        arguments,
    };
    let (mut tables, mut buffer) = (Tables::default(), vec![0; buffer_size(0)]);
    let stack = Stack::new(
        platform,
        Purpose::Rescue,
        Memory::new(&mut tables, &mut buffer),
    );
    stack.start();
    stack.poll();
    for (frame, step) in frames.iter().take(64).chain([&&[][..]]).zip(1..) {
        for peer in ["192.0.2.1:80", "[2001:db8::1]:80"]
            .into_iter()
            .filter(|_| step <= 2)
        {
            let peer: SocketAddr = peer.parse().expect("a valid address");
            let _ = (stack.tcp_open(peer), stack.udp_open(peer));
        }
        links.arrived.replace(Some(frame.to_vec()));
        let until = Instant::from_millis(100 * step);
        while clock.now() < until {
            stack.poll();
            clock.advance_to(until.min(clock.take_wake()));
        }
    }
    stack
        .status()
        .and_then(|status| status.fault())
        .into_iter()
        .for_each(assert_printable);
    stack.add_resolvers(&mut Resolvers::default());
}

pub fn nics() -> Nics {
    let nic = Nic {
        index: 1,
        name: "eth0".try_into().expect("a short name"),
        mac: Mac([2, 0, 0, 0, 0, 9]),
        mtu: 1500,
        up: true,
        carrier: true,
        ..Nic::default()
    };
    Nics::from_array([nic])
}

#[derive(Default)]
struct Wire {
    is_known: Cell<bool>,
    arrived: RefCell<Option<Vec<u8>>>,
}

impl Links for Wire {
    fn poll_nics(&self) -> Option<Nics> {
        (!self.is_known.replace(true)).then(nics)
    }

    fn raise(&self, _: u32, _: bool) {}

    fn receive(&self, buffer: &mut [u8]) -> Option<FrameInfo> {
        let frame = self.arrived.take()?;
        buffer.get_mut(..frame.len())?.copy_from_slice(&frame);
        Some(FrameInfo {
            nic: 1,
            vlan: None,
            length: frame.len(),
            is_vouched_for: true,
        })
    }

    fn transmit(&self, _: u32, frame: &[u8]) {
        assert!((60..=1518).contains(&frame.len()));
    }

    fn release(&self) {}
}
