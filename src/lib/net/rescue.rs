//! Gets reports out of a machine whose network was not set up.

use core::cell::Cell;
use core::time::Duration;

use super::stack::Stack;
use crate::failure::{Code, Failure};
use crate::host::{Autoconfiguration, Network, Status};
use crate::time::{Clock, Instant};

/// A network manager that works has an address well within this.
const GRACE: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// When another stack could do better than the one that is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Whenever it has no address: it is the kernel's.
    NoAddress,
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
    /// Since when, and the latest reason.
    in_need: Cell<Option<(Instant, Code)>>,
    has_warned: Cell<bool>,
    is_allowed: Cell<bool>,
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
            in_need: Cell::new(None),
            has_warned: Cell::new(false),
            is_allowed: Cell::new(true),
        }
    }

    /// While it is not allowed, the rescue does not start, and stops if it runs.
    pub fn allow(&self, is_allowed: bool) {
        self.is_allowed.set(is_allowed);
    }

    /// Takes the place of [`Stack::poll`].
    pub fn poll(&self) {
        let now = self.clock.now();
        if now >= self.check_at.get() {
            self.check_at.set(now + CHECK_EVERY);
            self.check(now);
        }
        self.clock.wake_at(self.check_at.get());
        self.stack.poll();
    }

    pub fn autoconfiguration(&self) -> Option<Autoconfiguration> {
        Some(Autoconfiguration {
            rescue_got: self.stack.address(),
            ..self.stack.autoconfiguration()?
        })
    }

    /// `NET_RESCUED`, once for each rescue that gets an address.
    pub fn take_warning(&self) -> Option<Failure> {
        let (_, cause) = self
            .in_need
            .get()
            .filter(|_| self.stack.is_running() && !self.has_warned.get())?;
        let status = self
            .stack
            .status()
            .filter(|status| !status.addresses.is_empty())?;
        self.has_warned.set(true);
        let warning = Failure::new(Code::NetRescued)
            .text("cause", cause)
            .list("addresses", &status.addresses)
            .list("gateways", &status.gateways);
        Some(status.autoconfiguration.unwrap_or_default().add_to(warning))
    }

    fn cause(&self, watched: &Status) -> Option<Code> {
        let fault = watched.fault().map(|fault| fault.code());
        if self.need == Need::UnmetArguments {
            return fault.filter(|code| *code == Code::NetArgsUnmet);
        }
        // The kernel takes a SLAAC address on any NIC that is up, also on one that the rescue
        // raised. That is no sign of a network manager.
        let has_ipv4 = |status: &Status| {
            status
                .addresses
                .iter()
                .any(|it| it.cidr.address().is_ipv4())
        };
        let is_still_needed = || {
            let has_found_ipv4 =
                self.stack.is_running() && self.stack.status().is_some_and(|it| has_ipv4(&it));
            let earlier = self.in_need.get().filter(|_| has_found_ipv4);
            (watched.obstacle.as_ref().map(|it| it.code())).or(earlier.map(|(_, code)| code))
        };
        fault.or_else(|| (!has_ipv4(watched)).then(is_still_needed)?)
    }

    fn check(&self, now: Instant) {
        let status = self.is_allowed.get().then(|| self.watched.status());
        let cause = status.flatten().and_then(|status| self.cause(&status));
        let since = self.in_need.get().map_or(now, |(since, _)| since);
        self.in_need.set(cause.map(|cause| (since, cause)));
        match (cause, self.stack.is_running()) {
            (Some(_), false) if now >= since + GRACE => self.stack.start(),
            (None, true) => {
                self.stack.stop();
                self.has_warned.set(false);
            }
            _ => {}
        }
    }
}
