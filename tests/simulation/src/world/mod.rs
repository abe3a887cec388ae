//! All that lies beyond the machine's NIC: a cable, a router with DHCP and DNS, a server and a sink.

mod cable;
mod connection;
mod datagrams;
mod hosts;
pub mod pki;
mod reply;

use std::cell::{Cell, RefCell};
use std::net::Ipv4Addr;

use fakes::{VirtualClock, as_equipment};
use ignfetch::host::{Mac, Nic, Nics};
use ignfetch::net::stack::{FrameInfo, Links};
use ignfetch::time::{Clock, Instant};

use crate::fault::{Fault, Millis, Outage};
use crate::scenario::{Request, Scenario};
use cable::Cable;
use hosts::Hosts;

pub const ROUTER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
pub const SERVER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 5);
pub const SINK: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 7);
pub const SERVER_NAME: &str = "api-int.demo.test";
/// The sink has no TLS on any other.
pub const SINK_TLS_PORT: u16 = 443;
const MACHINE_MAC: [u8; 6] = [2, 0, 0, 0, 0, 9];
const WORLD_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
const NIC: u32 = 1;

/// What the world has seen.
#[derive(Debug, Default)]
pub struct Log {
    /// To the server.
    pub requests: Vec<Request>,
    /// Each TLS handshake that was finished.
    pub handshakes: Vec<rustls::HandshakeKind>,
    /// The reports that the sink took, by HTTP or syslog.
    pub delivered: Vec<String>,
}

/// What every part of the world works with.
struct Surroundings<'a> {
    scenario: &'a Scenario,
    now: Millis,
    random: fastrand::Rng,
    log: Log,
}

impl Surroundings<'_> {
    fn has(&self, fault: Fault) -> bool {
        self.faults().any(|active| active == fault)
    }

    fn faults(&self) -> impl Iterator<Item = Fault> {
        self.scenario.faults_at(self.now)
    }

    fn outages(&self, host: Ipv4Addr) -> impl Iterator<Item = Outage> {
        self.faults().filter_map(move |fault| match (fault, host) {
            (Fault::Server(outage), SERVER) | (Fault::Sink(outage), SINK) => Some(outage),
            _ => None,
        })
    }

    fn is_out(&self, host: Ipv4Addr, outage: Outage) -> bool {
        self.outages(host).any(|active| active == outage)
    }
}

pub struct World<'a> {
    clock: &'a VirtualClock,
    parts: RefCell<Parts<'a>>,
    /// As the machine knows it.
    carrier: Cell<Option<bool>>,
}

struct Parts<'a> {
    surroundings: Surroundings<'a>,
    to_machine: Cable,
    from_machine: Cable,
    hosts: Hosts,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, clock: &'a VirtualClock) -> Self {
        let random = fastrand::Rng::with_seed(!scenario.seed);
        let surroundings = Surroundings {
            scenario,
            now: 0,
            random,
            log: Log::default(),
        };
        let parts = Parts {
            surroundings,
            to_machine: Cable::default(),
            from_machine: Cable::default(),
            hosts: Hosts::new(),
        };
        Self {
            clock,
            parts: RefCell::new(parts),
            carrier: Cell::new(None),
        }
    }

    /// What the machine sent last still arrives.
    pub fn into_log(self) -> Log {
        let mut parts = self.parts.into_inner();
        parts.surroundings.now += parts.surroundings.scenario.latency;
        parts.work();
        parts.surroundings.log
    }

    /// Lets time pass until the NIC has something to tell, or until `limit`.
    pub fn run_until_news(&self, limit: Millis) {
        let parts = &mut *self.parts.borrow_mut();
        loop {
            let (now, next) = (parts.surroundings.now, parts.work());
            let has_carrier = !parts.surroundings.has(Fault::NoCarrier);
            if now >= limit
                || parts.to_machine.next_arrival() <= now
                || self.carrier.get() != Some(has_carrier)
            {
                break;
            }
            parts.surroundings.now = limit.min(next.max(now + 1));
        }
        self.clock
            .advance_to(Instant::from_millis(parts.surroundings.now));
        let jump = parts.surroundings.faults().find_map(|fault| match fault {
            Fault::ClockJump(days) => Some(days * kit::pki::DAY),
            _ => None,
        });
        self.clock.skew.set(jump.unwrap_or(0));
    }
}

impl Parts<'_> {
    /// Does what is due, and tells when there is more.
    fn work(&mut self) -> Millis {
        let (around, mut replies) = (&mut self.surroundings, Vec::new());
        while let Some(frame) = self.from_machine.take(around.now) {
            match datagrams::Datagram::parse(&frame) {
                Some(datagram) => replies.extend(datagram.answer(around)),
                None => self.hosts.receive(frame, around, &mut replies),
            }
        }
        let next = self.hosts.work(around, &mut replies);
        for frame in replies {
            self.to_machine.send(frame, around);
        }
        let arrival = self
            .from_machine
            .next_arrival()
            .min(self.to_machine.next_arrival());
        next.min(arrival)
            .min(around.scenario.next_change(around.now))
    }
}

impl Links for World<'_> {
    fn poll_nics(&self) -> Option<Nics> {
        let carrier = !self.parts.borrow().surroundings.has(Fault::NoCarrier);
        (self.carrier.replace(Some(carrier)) != Some(carrier)).then(|| {
            let name = "eth0".try_into().unwrap();
            Nics::from_array([Nic {
                index: NIC,
                name,
                mac: Mac(MACHINE_MAC),
                mtu: 1500,
                up: true,
                carrier,
                ..Nic::default()
            }])
        })
    }

    fn raise(&self, _: u32, _: bool) {}

    fn receive(&self, buffer: &mut [u8]) -> Option<FrameInfo> {
        let frame = self
            .parts
            .borrow_mut()
            .to_machine
            .take(self.clock.now().as_millis())?;
        buffer[..frame.len()].copy_from_slice(&frame);
        Some(FrameInfo {
            nic: NIC,
            vlan: None,
            length: frame.len(),
            is_vouched_for: false,
        })
    }

    fn transmit(&self, _: u32, frame: &[u8]) {
        let parts = &mut *self.parts.borrow_mut();
        as_equipment(|| {
            parts
                .from_machine
                .send(frame.to_vec(), &mut parts.surroundings)
        });
    }

    fn release(&self) {}
}
