//! Gets reports out of a machine whose network was not set up.

use core::cell::Cell;
use core::time::Duration;

use super::diagnosis::{NOT_STARTED, is_usual_before_start};
use super::stack::Stack;
use crate::failure::{Code, Fact, Failure};
use crate::host::{Autoconfiguration, Network, Status};
use crate::time::{Clock, Instant};

/// A stage that fails at once leaves the network manager this long to carry its report.
const GRACE: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// When another stack could do better than the one that is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Whenever it has no address: it is the kernel's.
    NoAddress,
    /// Like `NoAddress`, in systemd's emergency mode, which starts no network manager.
    Emergency,
    /// Only when its arguments are at fault: it is smoltcp too.
    UnmetArguments,
}

/// Runs `stack` from when `watched` has been in need for a while until it no longer is.
pub struct Rescue<'a> {
    watched: &'a dyn Network,
    need: Need,
    stack: &'a Stack<'a>,
    clock: &'a dyn Clock,
    check_at: Cell<Instant>,
    /// When `watched` was last known to need no help, or else when this process began.
    fine_at: Cell<Instant>,
    cause: Cell<Option<Code>>,
    /// When the rescue began, nothing had tried to set the network up.
    was_idle: Cell<bool>,
    has_warned: Cell<bool>,
}

impl<'a> Rescue<'a> {
    pub fn new(
        watched: &'a dyn Network,
        need: Need,
        stack: &'a Stack<'a>,
        clock: &'a dyn Clock,
    ) -> Self {
        Self {
            watched,
            need,
            stack,
            clock,
            check_at: Cell::default(),
            fine_at: Cell::new(clock.now()),
            cause: Cell::new(None),
            was_idle: Cell::new(false),
            has_warned: Cell::new(false),
        }
    }

    /// Takes the place of [`Stack::poll`]. The rescue runs only while it `is_allowed`. True if it
    /// has just stopped.
    pub fn poll(&self, is_allowed: bool) -> bool {
        let (now, was_running) = (self.clock.now(), self.stack.is_running());
        if !is_allowed {
            self.stop();
        } else if now >= self.check_at.get() {
            self.check_at.set(now + CHECK_EVERY);
            self.check(now);
        }
        if is_allowed {
            self.clock.wake_at(self.check_at.get());
        }
        self.stack.poll();
        was_running && !self.stack.is_running()
    }

    /// What the rescue has met on the NICs where the network is expected.
    pub fn autoconfiguration(&self) -> Option<Autoconfiguration> {
        Some(Autoconfiguration {
            rescue_got: self.stack.address(),
            ..self.stack.autoconfiguration()?
        })
    }

    /// `NET_RESCUED`, once for each rescue that gets an address.
    pub fn take_warning(&self) -> Option<Failure> {
        let cause =
            (self.cause.get()).filter(|_| self.stack.is_running() && !self.has_warned.get())?;
        let status = self
            .stack
            .status()
            .filter(|status| !status.addresses.is_empty())?;
        self.has_warned.set(true);
        let warning = Failure::new(Code::NetRescued);
        let warning = match self.was_idle.get() {
            true => warning.text(Fact::Network.key(), NOT_STARTED),
            false => warning.text(Fact::Cause.key(), cause),
        };
        let warning = warning
            .list("addresses", &status.addresses)
            .list("gateways", &status.gateways);
        Some(status.autoconfiguration.unwrap_or_default().add_to(warning))
    }

    fn cause_in(&self, watched: &Status) -> Option<Code> {
        let fault = watched.fault().map(|fault| fault.code());
        if self.need == Need::UnmetArguments {
            return fault.filter(|code| *code == Code::NetArgsUnmet);
        }
        // The kernel takes a SLAAC address on any NIC that is up. That is no sign of a network
        // manager that works.
        let has_ipv4 = |status: &Status| {
            status
                .addresses
                .iter()
                .any(|it| it.cidr.address().is_ipv4())
        };
        let is_still_needed = || {
            let has_found_ipv4 =
                self.stack.is_running() && self.stack.status().is_some_and(|it| has_ipv4(&it));
            let earlier = self.cause.get().filter(|_| has_found_ipv4);
            (watched.obstacle.as_ref().map(|it| it.code())).or(earlier)
        };
        fault.or_else(|| (!has_ipv4(watched)).then(is_still_needed)?)
    }

    fn check(&self, now: Instant) {
        let status = self.watched.status();
        self.cause
            .set(status.as_ref().and_then(|status| self.cause_in(status)));
        let Some(status) = self.cause.get().and(status) else {
            self.fine_at.set(now);
            return self.stop();
        };
        if !self.stack.is_running() && now >= self.fine_at.get() + GRACE {
            let has_started = self.need != Need::Emergency && status.nics.iter().any(|nic| nic.up);
            let is_usual = status.fault().is_some_and(|it| is_usual_before_start(&it));
            self.was_idle.set(!has_started && is_usual);
            self.stack.start();
        }
    }

    pub fn stop(&self) {
        if self.stack.is_running() {
            self.stack.stop();
            self.has_warned.set(false);
        }
    }
}
