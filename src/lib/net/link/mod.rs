//! What listening on the NICs tells of a network that does not work.

pub mod frame;

use core::fmt::{self, Write};
use core::net::IpAddr;
use core::time::Duration;

use heapless::Vec;

use super::args::Arguments;
use super::stack::FrameInfo;
use crate::failure::{Clue, Fact, Failure};
use crate::host::{Mac, Nic, Switches};
use crate::time::Instant;
use frame::{Notice, Switch};

/// Five of spanning tree's greetings would have come.
const SILENT_AFTER: Duration = Duration::from_secs(10);
/// Three of LACP's slowest messages, and three of spanning tree's.
const LACP_HOLDS: Duration = Duration::from_secs(90);
const TREE_HOLDS: Duration = Duration::from_secs(6);
const DUPLICATE_HOLDS: Duration = Duration::from_secs(30);
/// A link flaps once it has changed this often, with no calm of this length between.
const FLAPS: u32 = 5;
const CALM: Duration = Duration::from_secs(60);

/// A NIC at one moment.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub nic: &'a Nic,
    pub is_bonded: bool,
    /// As the kernel counts them.
    pub carrier_changes: u32,
}

#[derive(Default)]
pub struct Hearing {
    ports: Vec<Port, 16>,
    /// The address that was last asked about.
    own: Option<IpAddr>,
    /// Who else holds it, and until when that is believed.
    rival: Option<(Mac, Instant)>,
}

#[derive(Default)]
struct Port {
    nic: Nic,
    is_bonded: bool,
    carrier_changes: u32,
    flaps: u32,
    /// Kept when the carrier is lost, since it tells where to look for the cable.
    switch: Option<Switch>,
    heard: Heard,
}

/// What has arrived on a NIC since its carrier last changed.
#[derive(Default)]
struct Heard {
    since: Instant,
    last_sender: Option<Mac>,
    /// More than the switch itself gets through.
    has_several_senders: bool,
    vlans: Vec<u16, 6>,
    unanswered_lacp_until: Instant,
    closed_until: Instant,
}

impl Hearing {
    /// Notes how a NIC stands. With `is_afresh`, nobody was listening on it until now. False if there
    /// is no room for it.
    pub fn sample(&mut self, sample: Sample<'_>, is_afresh: bool, now: Instant) -> bool {
        let index = sample.nic.index;
        if self.port(index).is_none() {
            let mut port = Port::default();
            port.nic.index = index;
            let _ = self.ports.push(port);
        }
        let Some(port) = self.port(index) else {
            return false;
        };
        let changes = sample.carrier_changes.wrapping_sub(port.carrier_changes);
        if is_afresh || now >= port.heard.since + CALM {
            port.flaps = 0;
        }
        if is_afresh || changes > 0 {
            port.flaps = port
                .flaps
                .saturating_add(if is_afresh { 0 } else { changes });
            port.heard = Heard::default();
            port.heard.since = now;
        }
        (port.is_bonded, port.carrier_changes) = (sample.is_bonded, sample.carrier_changes);
        port.nic.clone_from(sample.nic);
        true
    }

    /// Takes `address` as ours, so that another host that has it is a duplicate from now on.
    pub fn claim(&mut self, address: IpAddr) {
        if self.own.replace(address) != Some(address) {
            self.rival = None;
        }
    }

    pub fn hear(&mut self, info: FrameInfo, frame: &[u8], now: Instant) -> Option<()> {
        let (sender, notice) = (Mac(*frame.get(6..)?.first_chunk()?), frame::read(frame));
        // Linux answers for any of its addresses on each of its NICs.
        if let Some(Notice::Claim { address, mac }) = notice
            && self.own == Some(address)
            && self.ports.iter().all(|port| port.nic.mac != mac)
        {
            self.rival = Some((mac, now + DUPLICATE_HOLDS));
        }
        let port = self.port(info.nic)?;
        let heard = &mut port.heard;
        heard.has_several_senders |=
            (heard.last_sender.replace(sender)).is_some_and(|it| it != sender);
        match (notice, info.vlan) {
            (Some(Notice::Switch(switch)), _) => port.switch = Some(switch),
            (_, Some(id)) if !heard.vlans.contains(&id) => heard.vlans.push(id).ok()?,
            (Some(Notice::Lacp { has_partner }), None) => {
                let is_answered = has_partner && port.is_bonded;
                heard.unanswered_lacp_until = if is_answered { now } else { now + LACP_HOLDS };
            }
            (Some(Notice::RapidTree { is_forwarding }), None) => {
                heard.closed_until = if is_forwarding { now } else { now + TREE_HOLDS };
            }
            (Some(Notice::SlowTree { closed_s }), None) if !heard.has_several_senders => {
                heard.closed_until = heard.since + Duration::from_secs(closed_s.into());
            }
            (Some(Notice::SlowTree { .. }), None) => heard.closed_until = now,
            _ => {}
        }
        Some(())
    }

    /// Adds what was heard on the NICs that the fault is about, or else on all.
    pub fn describe(
        &self,
        failure: &mut Failure,
        arguments: Arguments<'_>,
        is_concerned: &dyn Fn(&Nic) -> bool,
        now: Instant,
    ) {
        if let Some((address, (mac, until))) = self.own.zip(self.rival) {
            let mut holder = heapless::String::<17>::new();
            let _ = write!(holder, "{mac}");
            // Some routers answer for every address.
            if now < until && !failure.mentions(Fact::NextHop, &holder) {
                (failure.evidence_mut())
                    .text(Fact::Duplicate.key(), &format_args!("{address} at {mac}"));
            }
        }
        let is_any_concerned = self.ports.iter().any(|port| is_concerned(&port.nic));
        let ports: Vec<&Port, 16> = (self.ports.iter())
            .filter(|port| !is_any_concerned || is_concerned(&port.nic))
            .collect();
        // Keyfiles may have made what the arguments do not name.
        failure.note(Clue::BondGiven, ports.iter().any(|port| port.is_bonded));
        let known = failure.clone();
        let is_in_use = |port: &Port, id: u16| {
            let mut names = [Line::new(), Line::new()];
            let _ = write!(names[0], "{}.{id} ", port.nic.name).and(write!(names[1], "vlan{id} "));
            let is_named = |fact| names.iter().any(|name| known.mentions(fact, name));
            arguments.vlans().any(|vlan| vlan.id == id)
                || is_named(Fact::Route)
                || is_named(Fact::Interfaces)
        };
        let mut list = |fact: Fact, tell: &dyn Fn(&Port, &mut Line) -> bool| {
            let lines = lines(&mut ports.iter().copied(), tell);
            if !lines.is_empty() {
                failure.evidence_mut().list(fact.key(), &lines);
            }
        };
        list(Fact::Flapping, &|port, _| port.flaps >= FLAPS);
        list(Fact::Lacp, &|port, _| {
            now < port.heard.unanswered_lacp_until
        });
        list(Fact::NotForwarding, &|port, _| {
            now < port.heard.closed_until
        });
        list(Fact::TaggedVlans, &|port, line| {
            let vlans = &port.heard.vlans;
            vlans.iter().for_each(|id| _ = write!(line, " {id}"));
            // The one that is asked for may have found no room in the list.
            let may_be_missed = vlans.is_full() && arguments.vlans().next().is_some();
            !(vlans.is_empty() || may_be_missed || vlans.iter().any(|id| is_in_use(port, *id)))
        });
        list(Fact::NothingArrives, &|port, _| {
            let heard = &port.heard;
            port.nic.carrier && heard.last_sender.is_none() && now >= heard.since + SILENT_AFTER
        });
        list(Fact::Switches, &|port, line| port.tell_switch(line).is_ok());
    }

    pub fn switches(&self) -> Switches {
        lines(&mut self.ports.iter(), &|port, line| {
            port.tell_switch(line).is_ok()
        })
    }

    fn port(&mut self, index: u32) -> Option<&mut Port> {
        self.ports.iter_mut().find(|port| port.nic.index == index)
    }
}

type Line = heapless::String<100>;

/// A line for each port of which `tell` holds. It starts with the NIC's name, and `tell` may go on.
fn lines(
    ports: &mut dyn Iterator<Item = &Port>,
    tell: &dyn Fn(&Port, &mut Line) -> bool,
) -> Switches {
    let mut lines = Switches::new();
    for port in ports {
        let mut line = Line::new();
        let _ = line.push_str(&port.nic.name);
        if tell(port, &mut line) {
            let _ = lines.push(line);
        }
    }
    lines
}

impl Port {
    fn tell_switch(&self, line: &mut Line) -> fmt::Result {
        let Switch { name, port, vlan } = self.switch.as_ref().ok_or(fmt::Error)?;
        write!(line, " on {name} port {port}")?;
        match vlan {
            0 => Ok(()),
            _ => write!(line, " vlan {vlan}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cmdline::Cmdline;
    use crate::failure::Code;

    /// What is said of a bonded `eno1` that has heard these VLANs.
    fn described(ids: &[u16], arguments: &str, route: &str) -> Failure {
        let nic = Nic {
            name: "eno1".try_into().unwrap(),
            ..Nic::default()
        };
        let (mut hearing, now) = (Hearing::default(), Instant::default());
        let sample = Sample {
            nic: &nic,
            is_bonded: true,
            carrier_changes: 0,
        };
        hearing.sample(sample, true, now);
        for id in ids {
            let info = FrameInfo {
                vlan: Some(*id),
                nic: 0,
                length: 60,
                is_vouched_for: false,
            };
            hearing.hear(info, &[0; 60], now);
        }
        let mut failure = Failure::new(Code::TcpUnreachable).text(Fact::Route.key(), route);
        hearing.describe(
            &mut failure,
            Arguments::new(Cmdline::new(arguments)),
            &|_| true,
            now,
        );
        failure
    }

    #[test]
    fn what_a_keyfile_made_or_a_full_list_may_have_missed_is_not_blamed() {
        let untagged = described(&[100], "", "dev eno1 src 192.0.2.7");
        assert!(untagged.has(Fact::TaggedVlans) && untagged.shows(Clue::BondGiven));
        assert!(!described(&[100], "", "dev eno1.100 src 192.0.2.7").has(Fact::TaggedVlans));
        let trunk = [1, 2, 3, 4, 5, 6, 400];
        assert!(!described(&trunk, "vlan=eno1.400:eno1", "").has(Fact::TaggedVlans));
    }
}
