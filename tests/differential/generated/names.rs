//! DNS answers. The name leads to an inside server or an outside one, whose configs differ.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::thread::UnshareFlags;

use super::{Case, Leeway, expect, pick, try_seeds};
use crate::world::{ADDRESS, World, config, leaf, merge};
use Answer::*;

const OUTSIDE: &str = "192.0.2.20";
/// The name `mcs` with each search domain, in the order in which they are tried.
const CANDIDATES: [&str; 3] = ["mcs.one.test", "mcs.two.test", "mcs"];
const SEARCH: &str = "search one.test two.test";
/// What a dangling alias points to. Asked for, it is the outside server.
const ALIAS: &[u8] = b"\x02lb\x04test\0";
const ASKED: &[u8] = b"\xc0\x0c";
const TYPE_A: u8 = 1;
const TYPE_CNAME: u8 = 5;
const TYPE_TXT: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Inside,
    Outside,
    NoSuchName,
    NoData,
    ServerFailure,
    Refusal,
    /// No answer, from a server that neither knows the zone nor recurses.
    Referral,
    DanglingAlias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Edns {
    Spoken,
    Ignored,
    Refused,
    Dropped,
}

#[derive(Clone, Copy, Debug)]
struct Server {
    /// For each of the [`CANDIDATES`].
    answers: [Answer; 3],
    delay_ms: u64,
    edns: Edns,
    has_udp: bool,
    has_tcp: bool,
    /// How many addresses that refuse connections come before the right one.
    dead_addresses: u8,
    /// Bytes of TXT records before the addresses.
    padding: usize,
    has_alias: bool,
    /// The addresses are given under a name that nothing leads to.
    has_stray_owner: bool,
}

const PLAIN: Server = Server {
    answers: [Inside; 3],
    delay_ms: 0,
    edns: Edns::Spoken,
    has_udp: true,
    has_tcp: true,
    dead_addresses: 0,
    padding: 0,
    has_alias: false,
    has_stray_owner: false,
};

impl Server {
    fn reply(&self, query: &[u8], is_udp: bool) -> Option<Vec<u8>> {
        let name_end = 12 + query[12..].iter().position(|&byte| byte == 0)? + 1;
        let (name, wants_a) = (&query[12..name_end], query[name_end + 1] == TYPE_A);
        let place = CANDIDATES.iter().position(|known| encode(known) == name);
        let unknown = if name == ALIAS { Outside } else { NoSuchName };
        let answer = place.map_or(unknown, |place| self.answers[place]);
        let has_edns = query[11] == 1;
        let (mut flags, mut records): (u16, _) = match answer {
            _ if has_edns && self.edns == Edns::Dropped => return None,
            _ if has_edns && self.edns == Edns::Refused => (0x8181, vec![]),
            Inside if wants_a => (0x8180, self.addresses(ADDRESS)),
            Outside if wants_a => (0x8180, self.addresses(OUTSIDE)),
            Inside | Outside | NoData => (0x8180, vec![]),
            DanglingAlias => (0x8180, vec![record(ASKED, TYPE_CNAME, ALIAS)]),
            NoSuchName => (0x8183, vec![]),
            ServerFailure => (0x8182, vec![]),
            Refusal => (0x8185, vec![]),
            Referral => (0x8100, vec![]),
        };
        let question = &query[12..name_end + 4];
        let room = match has_edns && self.edns == Edns::Spoken {
            true => u16::from_be_bytes([query[name_end + 7], query[name_end + 8]]).into(),
            false => 512,
        };
        if is_udp && 12 + question.len() + records.concat().len() > room {
            flags |= 0x0200;
            records.clear();
        }
        let counts = [0, 1, 0, records.len() as u8, 0, 0, 0, 0];
        let header = [&query[..2], &flags.to_be_bytes(), &counts].concat();
        Some([&header, question, &records.concat()].concat())
    }

    fn addresses(&self, good: &str) -> Vec<Vec<u8>> {
        let text = record(ASKED, TYPE_TXT, &[&[87][..], &[b'x'; 87]].concat());
        let mut records = vec![text; self.padding / 100];
        let mut owner = ASKED;
        if self.has_alias {
            owner = b"\x06target\xc0\x0c";
            records.push(record(ASKED, TYPE_CNAME, owner));
        }
        if self.has_stray_owner {
            owner = b"\x05stray\0";
        }
        let dead = (0..self.dead_addresses).map(|host| Ipv4Addr::new(198, 51, 100, host + 1));
        let addresses = dead.chain([good.parse().unwrap()]);
        records.extend(addresses.map(|address| record(owner, TYPE_A, &address.octets())));
        records
    }
}

fn encode(name: &str) -> Vec<u8> {
    let labels = name.split('.').chain([""]);
    let bytes = labels.flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
    bytes.collect()
}

fn record(owner: &[u8], kind: u8, data: &[u8]) -> Vec<u8> {
    let fields = [0, kind, 0, 1, 0, 0, 0, 60, 0, data.len() as u8];
    [owner, &fields, data].concat()
}

/// Two name servers, and the web servers that they point to.
struct Site {
    world: World,
    servers: [Arc<Mutex<Server>>; 2],
    _outside: kit::Server,
}

impl Site {
    fn new() -> Self {
        let world = World::new();
        world.sandbox.add_address("198.51.100.254/24");
        let outside = world.sandbox.server(&format!("{OUTSIDE}:80"), None);
        outside.file("/a", leaf("outside"));
        Self {
            servers: [0, 1].map(|place| listen(&world, &address_of(place))),
            world,
            _outside: outside,
        }
    }

    fn with(&self, resolv_conf: &'static str, servers: &[Server]) -> Lookup {
        for (shared, server) in self.servers.iter().zip(servers) {
            *shared.lock().unwrap() = *server;
        }
        Lookup {
            resolv_conf,
            servers: servers.into(),
        }
    }
}

fn address_of(place: usize) -> String {
    format!("192.0.2.{}", 53 + place)
}

fn listen(world: &World, address: &str) -> Arc<Mutex<Server>> {
    world.sandbox.add_address(address);
    let shared = Arc::new(Mutex::new(PLAIN));
    let (udp, for_udp) = (UdpSocket::bind((address, 53)).unwrap(), shared.clone());
    thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = udp.recv_from(&mut query) {
            let (server, udp) = (*for_udp.lock().unwrap(), udp.try_clone().unwrap());
            if let Some(reply) = server.reply(&query[..length], true) {
                thread::spawn(move || {
                    thread::sleep(Duration::from_millis(server.delay_ms));
                    server.has_udp.then(|| udp.send_to(&reply, client))
                });
            }
        }
    });
    let (tcp, for_tcp) = (TcpListener::bind((address, 53)).unwrap(), shared.clone());
    thread::spawn(move || {
        for stream in tcp.incoming().flatten() {
            let server = *for_tcp.lock().unwrap();
            if server.has_tcp {
                thread::spawn(move || answer_over_tcp(server, stream));
            }
        }
    });
    shared
}

fn answer_over_tcp(server: Server, mut stream: TcpStream) -> io::Result<()> {
    let mut length = [0; 2];
    stream.read_exact(&mut length)?;
    let mut query = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut query)?;
    let reply = server.reply(&query, false).unwrap_or_default();
    stream.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat())
}

#[derive(Debug)]
struct Lookup {
    /// Its lines after the name servers.
    resolv_conf: &'static str,
    servers: Vec<Server>,
}

impl Lookup {
    fn install(&self, world: &World) {
        let line = |place| format!("nameserver {}\n", address_of(place));
        let lines: String = (0..self.servers.len()).map(line).collect();
        let text = lines + self.resolv_conf;
        world.sandbox.install("/etc/resolv.conf", text);
    }
}

impl Case for Lookup {
    fn stage(&self, world: &World) -> String {
        self.install(world);
        config("x", "3.3.0", &merge(&["http://mcs/a"]))
    }

    /// Where Go finds nothing, ignfetch also follows dangling aliases and asks the other servers.
    fn leeway(&self) -> Leeway {
        Leeway {
            may_accept_more: true,
            ..Leeway::default()
        }
    }
}

fn draw_server(rng: &mut Rng, usual: Answer) -> Server {
    let answers = [
        usual,
        usual,
        Outside,
        NoSuchName,
        NoSuchName,
        NoData,
        ServerFailure,
        Refusal,
        Referral,
        DanglingAlias,
    ];
    Server {
        answers: [(); 3].map(|()| pick(rng, &answers)),
        delay_ms: if rng.u8(..12) == 0 { 350 } else { 0 },
        edns: pick(rng, &[Edns::Spoken, Edns::Spoken, Edns::Ignored]),
        has_udp: true,
        has_tcp: rng.u8(..3) > 0,
        dead_addresses: pick(rng, &[0, 0, 0, 1, 8, 40]),
        padding: pick(rng, &[0, 0, 0, 600, 1500]),
        has_alias: rng.bool(),
        has_stray_owner: rng.u8(..6) == 0,
    }
}

#[test]
fn generated_answers_lead_where_they_lead_go() {
    let site = Site::new();
    try_seeds(&site.world, 0..50, |rng| {
        let servers = [draw_server(rng, Inside), draw_server(rng, Outside)];
        let resolv_confs = [
            SEARCH,
            "search one.test. two.test.\noptions ndots:2 ndots:0",
            "domain two.test one.test",
            "search two.test one.test\ndomain\noptions use-vc",
        ];
        site.with(pick(rng, &resolv_confs), &servers[..rng.usize(1..=2)])
    });
}

#[test]
fn the_first_server_is_believed_before_the_second() {
    let site = Site::new();
    let second = Server {
        answers: [Outside; 3],
        ..PLAIN
    };
    let saying = |answers| Server { answers, ..PLAIN };
    let slow = Server {
        delay_ms: 400,
        ..PLAIN
    };
    for (first, files) in [
        (slow, "x a"),
        (saying([NoSuchName, Inside, NoSuchName]), "x a"),
        (saying([DanglingAlias, Inside, NoSuchName]), "x a"),
        (saying([Referral, Inside, NoSuchName]), "x outside"),
    ] {
        expect(&site.world, &site.with(SEARCH, &[first, second]), Ok(files));
    }
}

#[test]
fn long_and_odd_answers_are_used() {
    let site = Site::new();
    let changes: [fn(&mut Server); 6] = [
        |server| (server.padding, server.has_tcp) = (600, false),
        |server| server.padding = 1500,
        |server| server.dead_addresses = 8,
        |server| server.dead_addresses = 63,
        |server| server.has_stray_owner = true,
        |server| server.edns = Edns::Refused,
    ];
    for change in changes {
        let mut server = PLAIN;
        change(&mut server);
        expect(&site.world, &site.with(SEARCH, &[server]), Ok("x a"));
    }
    let only_tcp = Server {
        has_udp: false,
        ..PLAIN
    };
    let lookup = site.with("options use-vc", &[only_tcp]);
    expect(&site.world, &lookup, Ok("x a"));
}

/// Go would wait for half a minute, so only our half is shown.
#[test]
fn a_firewall_that_drops_edns_is_got_around() {
    let site = Site::new();
    let server = Server {
        edns: Edns::Dropped,
        ..PLAIN
    };
    site.with("", &[server]).install(&site.world);
    site.world.sandbox.fetch("http://mcs/a").run().success();
}

#[test]
fn a_slow_server_is_waited_for() {
    let site = Site::new();
    for (delay_ms, resolv_conf) in [(4200, ""), (5200, "options timeout:20")] {
        site.with(resolv_conf, &[Server { delay_ms, ..PLAIN }])
            .install(&site.world);
        let fetch = site.world.sandbox.fetch("http://mcs/a");
        fetch.args(&["--attempts", "5"]).run().success();
    }
}

#[test]
fn without_a_search_list_the_host_names_domain_is_searched() {
    // The host name is this thread's alone, and ends with it.
    let test = || {
        // SAFETY: the descriptor table stays shared.
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWUTS) }.unwrap();
        rustix::system::sethostname(b"worker-0.two.test").unwrap();
        let site = Site::new();
        let server = Server {
            answers: [NoSuchName, Inside, Outside],
            ..PLAIN
        };
        expect(&site.world, &site.with("", &[server]), Ok("x a"));
        let lookup = site.with("search one.test", &[server]);
        expect(&site.world, &lookup, Ok("x outside"));
    };
    thread::spawn(test).join().unwrap();
}
