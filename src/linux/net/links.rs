//! The machine's NICs, as the smoltcp stack needs them.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Fact, Failure, State};
use ignfetch::host::{Nics, Status};
use ignfetch::net::stack::{FrameInfo, Links, Purpose};
use ignfetch::time::{Clock, Instant};
use rustix::io::{Errno, Result};

use super::hardware::Sysfs;
use super::loans;
use super::netlink::{self, LinkWatch};
use super::znet::Znet;
use crate::host::{Poller, error_words};
use crate::sys::packet::PacketSocket;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Before Linux 6.2, udev cannot rename a NIC that is up. So one that is down is left to it for this long.
const UDEV_HEAD_START: Duration = Duration::from_secs(3);

pub struct PacketLinks<'a> {
    poller: &'a Poller,
    cmdline: Cmdline<'a>,
    purpose: Purpose,
    /// Of the NICs that a rescue has found down.
    loans: RefCell<Vec<File>>,
    sockets: RefCell<Option<(PacketSocket, LinkWatch)>>,
    /// Why the sockets could not be opened or the NICs listed.
    error: Cell<Option<Errno>>,
    /// NICs that would not come up, as when their firmware is missing or not yet loaded.
    unraised: RefCell<Vec<(u32, Errno)>>,
    retry_at: Cell<Instant>,
    /// When each NIC was first listed.
    first_seen: RefCell<Vec<(u32, Instant)>>,
}

impl<'a> PacketLinks<'a> {
    pub fn new(poller: &'a Poller, cmdline: Cmdline<'a>, purpose: Purpose) -> Self {
        Self {
            poller,
            cmdline,
            purpose,
            loans: RefCell::default(),
            sockets: RefCell::new(None),
            error: Cell::new(None),
            unraised: RefCell::default(),
            retry_at: Cell::default(),
            first_seen: RefCell::default(),
        }
    }

    fn has_changed(&self) -> bool {
        let sockets = self.sockets.borrow();
        sockets.as_ref().is_some_and(|(_, watch)| {
            self.poller.wake_on_readable(&watch.0);
            watch.take_change()
        })
    }

    fn list(&self) -> Result<Nics> {
        if self.sockets.borrow().is_none() {
            self.sockets
                .replace(Some((PacketSocket::open()?, LinkWatch::open()?)));
        }
        let mut nics = Nics::new();
        for mut link in netlink::links()? {
            if link.hardware_type == libc::ARPHRD_ETHER && !link.is_member {
                link.nic.aliases = Sysfs::system().predictable_names(&link.nic).collect();
                let _ = nics.push(link.nic);
            }
        }
        self.hold_back_for_udev(&mut nics);
        Ok(nics)
    }

    fn hold_back_for_udev(&self, nics: &mut Nics) {
        let now = self.poller.now();
        let earlier = self.first_seen.take();
        let since = |index| {
            earlier
                .iter()
                .find(|it| it.0 == index)
                .map_or(now, |it| it.1)
        };
        self.first_seen.replace(
            nics.iter()
                .map(|nic| (nic.index, since(nic.index)))
                .collect(),
        );
        if Path::new("/run/udev/control").exists() {
            let listed = nics.len();
            nics.retain(|nic| nic.up || now >= since(nic.index) + UDEV_HEAD_START);
            if nics.len() < listed {
                self.retry_later();
            }
        }
    }

    fn try_to_raise(&self, nic: u32) {
        match netlink::set_up(nic, true) {
            Ok(()) | Err(Errno::NODEV) => {}
            Err(errno) => {
                self.unraised.borrow_mut().push((nic, errno));
                self.retry_later();
            }
        }
    }

    fn retry_later(&self) {
        self.retry_at.set(self.poller.now() + RETRY_AFTER);
    }
}

impl Links for PacketLinks<'_> {
    fn poll_nics(&self) -> Option<Nics> {
        let is_due = self.poller.now() >= self.retry_at.get();
        if is_due {
            self.retry_at.set(Instant::NEVER);
            for (nic, _) in self.unraised.take() {
                self.try_to_raise(nic);
            }
        } else if !self.has_changed() {
            self.poller.wake_at(self.retry_at.get());
            return None;
        }
        let nics = self.list().inspect_err(|_| self.retry_later());
        self.error.set(nics.as_ref().err().copied());
        self.poller.wake_at(self.retry_at.get());
        nics.ok()
    }

    fn raise(&self, nic: u32, promiscuous: bool) {
        if let Some((socket, _)) = &*self.sockets.borrow() {
            // IPv4 without a VLAN works all the same.
            let _ = socket.listen_widely(nic, promiscuous);
        }
        if self.purpose == Purpose::Rescue {
            let links = netlink::links().unwrap_or_default();
            let down = links
                .iter()
                .find(|link| link.nic.index == nic && !link.nic.up);
            (self.loans.borrow_mut()).extend(down.and_then(|link| loans::borrow(&link.nic)));
        }
        self.try_to_raise(nic);
    }

    fn receive(&self, buffer: &mut [u8]) -> Option<FrameInfo> {
        let sockets = self.sockets.borrow();
        let (socket, _) = sockets.as_ref()?;
        socket
            .receive(buffer)
            .inspect_err(|_| self.poller.wake_on_readable(socket))
            .ok()
    }

    fn transmit(&self, nic: u32, frame: &[u8]) {
        if let Some((socket, _)) = &*self.sockets.borrow() {
            socket.transmit(nic, frame);
        }
    }

    fn release(&self) {
        self.sockets.take();
        self.loans.take();
        self.unraised.take();
        self.retry_at.take();
    }

    fn describe(&self, status: &mut Status) {
        Sysfs::system().describe(self.cmdline, status);
        if status.obstacle.is_none() {
            status.obstacle = Znet::new(Path::new("/"), self.cmdline).unmet();
        }
        if let Some(errno) = self.error.get() {
            let failure = Failure::new(Code::NetNoDevice)
                .text(Fact::Error.key(), error_words(errno))
                .starting_as(State::Stuck);
            status.obstacle = Some(failure);
        } else if let Some((_, errno)) = self.unraised.borrow().first()
            && status.nics.iter().all(|nic| !nic.carrier)
        {
            let failure = Failure::new(Code::NetNoCarrier)
                .list("interfaces", &status.nics)
                .text(Fact::Error.key(), error_words(*errno));
            status.obstacle = Some(failure);
        }
    }
}
