//! A [`Board`] as the rest of the library sees a machine.

use core::cell::Cell;
use core::fmt::Display;

use heapless::{String, format};

use super::board::Board;
use crate::host::{Entropy, Mac, Network, Nic, Nics};
use crate::net::stack::{FrameInfo, Links};
use crate::report::{Identity, Outlet};
use crate::time::{Clock, Instant};

const NIC: u32 = 1;

pub struct Platform<'a> {
    board: &'a dyn Board,
    wake_at: Cell<Instant>,
    has_told_nic: Cell<bool>,
}

impl<'a> Platform<'a> {
    pub fn new(board: &'a dyn Board) -> Self {
        Self {
            board,
            wake_at: Cell::new(Instant::NEVER),
            has_told_nic: Cell::new(false),
        }
    }

    /// The earliest time that was asked for since the last call.
    pub fn take_wake(&self) -> Instant {
        self.wake_at.replace(Instant::NEVER)
    }

    pub fn outlet(&self, net: &'a dyn Network) -> Console<'a> {
        let board = self.board;
        Console {
            board,
            net,
            boot_id: format!("{:016x}{:016x}", board.random(), board.random()).unwrap_or_default(),
            seq: Cell::new(0),
        }
    }
}

impl Clock for Platform<'_> {
    fn now(&self) -> Instant {
        self.board.now()
    }

    fn unix_time(&self) -> i64 {
        self.board.unix_time()
    }

    fn has_rtc(&self) -> bool {
        true
    }

    fn wake_at(&self, at: Instant) {
        self.wake_at.update(|earliest| earliest.min(at));
    }
}

impl Entropy for Platform<'_> {
    fn is_seeded(&self) -> bool {
        true
    }

    fn random(&self) -> u64 {
        self.board.random()
    }
}

impl Links for Platform<'_> {
    fn poll_nics(&self) -> Option<Nics> {
        let nic = || Nic {
            index: NIC,
            name: "eth0".try_into().unwrap_or_default(),
            mac: Mac(self.board.mac()),
            mtu: 1500,
            up: true,
            carrier: true,
            ..Nic::default()
        };
        (!self.has_told_nic.replace(true)).then(|| Nics::from_iter([nic()]))
    }

    fn raise(&self, _: u32, _: bool) {}

    fn receive(&self, buffer: &mut [u8]) -> Option<FrameInfo> {
        self.board.receive(buffer).map(|length| FrameInfo {
            nic: NIC,
            vlan: None,
            length,
            is_vouched_for: false,
        })
    }

    fn transmit(&self, _: u32, frame: &[u8]) {
        self.board.transmit(frame);
    }

    fn release(&self) {
        self.has_told_nic.set(false);
    }
}

pub struct Console<'a> {
    board: &'a dyn Board,
    net: &'a dyn Network,
    boot_id: String<32>,
    seq: Cell<u64>,
}

impl Outlet for Console<'_> {
    fn boot_id(&self) -> &str {
        &self.boot_id
    }

    fn next_seq(&self) -> u64 {
        self.seq.update(|seq| seq + 1);
        self.seq.get()
    }

    fn machine(&self) -> Identity {
        let assigned = self.net.status().into_iter().flat_map(|it| it.addresses);
        let mut machine = Identity {
            id: format!("{}", Mac(self.board.mac())).unwrap_or_default(),
            arch: self.board.arch(),
            ..Identity::default()
        };
        let addresses = assigned.map(|assigned| assigned.cidr.address());
        machine.addresses = addresses.take(machine.addresses.capacity()).collect();
        machine
    }

    fn record(&self, _: &str) {}

    fn show(&self, lines: &dyn Display) {
        self.board.print(format_args!("{lines}"));
    }
}
