//! Listens on the NICs that are up, beside either stack. It raises none, and sends only the
//! question whether another host holds our address.

use std::net::IpAddr;

use ignfetch::host::Nic;
use ignfetch::net::link::{Hearing, Sample, frame};
use ignfetch::net::stack::duplicate_probe;
use ignfetch::time::Instant;

use super::netlink::Link;
use crate::sys::packet::PacketSocket;

/// More than the socket's queue holds, so only a flood can reach it.
const FRAMES_PER_TURN: usize = 2048;

/// Frames wait in the kernel's queue from one failed attempt to the next, so this needs no polling.
#[derive(Default)]
pub struct Listener {
    pub hearing: Hearing,
    socket: Option<PacketSocket>,
    /// The NICs whose filters `socket` has opened to what switches send.
    joined: Vec<u32>,
}

impl Listener {
    /// Takes in what has come, or starts to listen. Without the privilege, nothing is heard.
    pub fn listen(&mut self, links: &[Link], now: Instant) {
        let has_cable = |link: &&Link| {
            link.hardware_type == libc::ARPHRD_ETHER && link.nic.up && !link.is_stacked
        };
        for link in links.iter().filter(has_cable) {
            if self.socket.is_none() {
                self.socket = PacketSocket::open().ok();
            }
            let Some(socket) = &self.socket else { return };
            let sample = Sample {
                nic: &link.nic,
                is_bonded: link.is_member,
                carrier_changes: link.carrier_changes,
            };
            let is_new = !self.joined.contains(&link.nic.index);
            if self.hearing.sample(sample, is_new, now) && is_new {
                self.joined.push(link.nic.index);
                // LLDP may get through all the same.
                (frame::GROUPS.iter()).for_each(|group| _ = socket.join(link.nic.index, *group));
            }
        }
        self.take_frames(now);
    }

    /// The answer is there for the next call of [`Self::listen`].
    pub fn ask_who_holds(&self, address: IpAddr, nic: &Nic) {
        if let Some(socket) = &self.socket {
            socket.transmit(nic.index, &duplicate_probe(nic.mac, address));
        }
    }

    pub fn stop(&mut self, now: Instant) {
        self.take_frames(now);
        self.socket = None;
        self.joined.clear();
    }

    fn take_frames(&mut self, now: Instant) {
        let Some(socket) = &self.socket else { return };
        let mut buffer = [0; 1514];
        for _ in 0..FRAMES_PER_TURN {
            let Ok(info) = socket.receive(&mut buffer) else {
                break;
            };
            self.hearing.hear(info, &buffer[..info.length], now);
        }
    }
}
