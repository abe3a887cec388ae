//! The time that a healthy boot's network takes to come up, in which its absence is no fault.

use core::time::Duration;

use crate::failure::{Clue, Code, Failure};
use crate::time::Instant;

/// For udev to load a driver, for a link to be negotiated, or for the second address family.
const USUAL_STEP: Duration = Duration::from_secs(20);
/// Spanning tree blocks a new link for 30 s, and by then a DHCP client asks only now and then.
const LEASE: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Default)]
pub enum Startup {
    #[default]
    NotBegun,
    /// The furthest step that has been waited for, and when the wait ends.
    Waiting(u8, Instant),
    Over,
}

impl Startup {
    /// Whether `fault` may be no more than the network coming up. Each step forward earns time of
    /// its own. Once a fault has been let through, all are.
    pub fn excuses(&mut self, fault: &Failure, now: Instant) -> bool {
        let step = match fault.code() {
            Code::NetNoDevice | Code::NetArgsUnmet => Some((0, USUAL_STEP)),
            Code::NetNoCarrier => Some((1, USUAL_STEP)),
            Code::NetNoAddress => Some((2, LEASE)),
            Code::NetNoRoute | Code::DnsNoResolver => Some((3, USUAL_STEP)),
            // A static address is there long before spanning tree lets anything through.
            _ if fault.shows(Clue::GatewaySilent) => Some((4, LEASE)),
            _ => None,
        };
        *self = match (*self, step) {
            (Self::Over, _) | (_, None) => Self::Over,
            (Self::Waiting(furthest, end), Some((step, _))) if step <= furthest => {
                match now < end {
                    true => *self,
                    false => Self::Over,
                }
            }
            (_, Some((step, time))) => Self::Waiting(step, now + time),
        };
        matches!(self, Self::Waiting(..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Code::*;

    /// The second at which a fault is first let through, with an attempt each second.
    fn first_blame(fault_at: impl Fn(u64) -> Code) -> Option<u64> {
        let mut startup = Startup::default();
        (0..600).find(|&at| {
            !startup.excuses(&Failure::new(fault_at(at)), Instant::from_millis(at * 1000))
        })
    }

    #[test]
    fn a_late_driver_a_slow_link_and_spanning_tree_together_are_no_fault() {
        let healthy = |second| match second {
            0..12 => NetNoDevice,
            12..24 => NetNoCarrier,
            24..60 => NetNoAddress,
            60..65 => NetNoRoute,
            _ => Http5xx,
        };
        assert_eq!(first_blame(healthy), Some(65));
    }

    #[test]
    fn a_step_that_never_comes_is_blamed_and_a_flapping_link_earns_no_time() {
        assert_eq!(first_blame(|_| NetNoDevice), Some(20));
        assert_eq!(first_blame(|_| NetNoAddress), Some(45));
        let flapping = |second| [NetNoAddress, NetNoCarrier][second as usize % 2];
        assert_eq!(first_blame(flapping), Some(45));
    }

    #[test]
    fn a_gateway_gets_the_time_of_spanning_tree() {
        let (mut startup, fault) = (
            Startup::default(),
            Failure::new(DnsTimeout).noting(Clue::GatewaySilent),
        );
        let excused =
            [0, 44, 45].map(|at| startup.excuses(&fault, Instant::from_millis(at * 1000)));
        assert_eq!(excused, [true, true, false]);
    }

    #[test]
    fn a_network_that_has_worked_is_not_starting() {
        let (mut startup, now) = (Startup::default(), Instant::default());
        let excused =
            [TcpRefused, NetNoAddress].map(|fault| startup.excuses(&Failure::new(fault), now));
        assert_eq!(excused, [false; 2]);
    }
}
