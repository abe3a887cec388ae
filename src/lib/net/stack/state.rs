//! The ports and sockets of a stack, and one turn of its work.

use core::net::{IpAddr, SocketAddr};

use heapless::Vec;

use super::dhcp::Dhcp;
use super::leg::{Flow, Protocol};
use super::legs::Legs;
use super::link::{FrameInfo, Io};
use super::memory::{MOST_PORTS, Memory};
use super::packet::{Packet, classify};
use super::plan::{Plan, Planner, Purpose};
use super::port::{Path, Port};
use crate::host::{
    Autoconfiguration, Cidr, Entropy, IcmpLog, NetError, Nic, Nics, SocketId, is_unicast,
};
use crate::net::args::Arguments;
use crate::time::Instant;

/// Frames taken in one turn, so that a flood cannot starve the rest of the program.
const FRAMES_PER_TURN: usize = 128;
const FIRST_EPHEMERAL_PORT: u16 = 49152;

pub(super) struct State<'a> {
    pub nics: Nics,
    pub ports: Vec<Port<'a>, MOST_PORTS>,
    pub legs: Legs<'a>,
    /// On the NICs where the network is expected, and on those of a detour.
    pub seen: [Autoconfiguration; 2],
    pub icmp: IcmpLog,
    pub last_address: Option<IpAddr>,
    /// Every interface asked for is running, with addresses that need no server.
    pub is_settled: bool,
    /// Each NIC that has been raised, and whether as promiscuous. A NIC that someone else then
    /// lowers stays down.
    raised: Vec<(u32, bool), 64>,
    spare_dhcp: Vec<Dhcp<'a>, MOST_PORTS>,
    frame: &'a mut [u8],
}

impl<'a> State<'a> {
    #[inline(always)]
    pub fn new(memory: Memory<'a>) -> Self {
        Self {
            nics: Nics::new(),
            ports: Vec::new(),
            legs: Legs::new(memory.sockets),
            seen: Default::default(),
            icmp: IcmpLog::default(),
            last_address: None,
            is_settled: false,
            raised: Vec::new(),
            spare_dhcp: memory.dhcp,
            frame: memory.frame,
        }
    }

    /// Raises the NICs that are wanted, and runs a port for each interface with a carrier. One that
    /// regains its carrier starts afresh, since it may now be on another network.
    pub fn set_nics(
        &mut self,
        nics: Nics,
        arguments: Arguments<'_>,
        purpose: Purpose,
        io: Io<'_>,
        entropy: &dyn Entropy,
    ) {
        self.raised
            .retain(|(index, _)| nics.iter().any(|nic| nic.index == *index));
        let mut plans = Vec::<Plan, MOST_PORTS>::new();
        let mut is_settled = true;
        Planner {
            arguments,
            purpose,
            nics: &nics,
        }
        .each(&mut |nic, plan| {
            self.raise(nic, &plan, io);
            is_settled &= nic.carrier && !plan.dhcp && !plan.slaac;
            if nic.carrier && plans.iter().all(|other| other.wire != plan.wire) {
                let _ = plans.push(plan);
            }
        });
        self.is_settled = is_settled && !plans.is_empty();
        self.nics = nics;

        while let Some(index) = self
            .ports
            .iter()
            .position(|port| !plans.contains(&port.plan))
        {
            let mut dhcp = self.ports.remove(index).dhcp;
            dhcp.reset();
            let _ = self.spare_dhcp.push(dhcp);
        }
        for plan in plans {
            if self.ports.iter().all(|port| port.plan != plan)
                && let Some(dhcp) = self.spare_dhcp.pop()
            {
                let _ = self.ports.push(Port::new(plan, dhcp, io, entropy.random()));
            }
        }
    }

    /// Takes in what has come, sends what is due, and tells when to come back.
    pub fn poll(&mut self, io: Io<'_>) -> Instant {
        let mut next = io.now;
        for _ in 0..FRAMES_PER_TURN {
            let Some(received) = io.links.receive(self.frame) else {
                next = Instant::NEVER;
                break;
            };
            self.receive(io, received);
        }
        for port in &mut self.ports {
            let seen = &mut self.seen[usize::from(port.plan.is_detour)];
            next = next.min(port.poll(io, seen));
        }
        if let Some(own) = self.address() {
            self.last_address = Some(own.address());
        }
        self.drop_stranded_legs();
        next.min(self.legs.poll(io))
    }

    pub fn address(&self) -> Option<Cidr> {
        let mut ports = self.ports.iter().filter(|port| !port.plan.is_detour);
        ports.find_map(|port| port.usable_addresses().next())
    }

    pub fn drop_stranded_legs(&mut self) {
        let ports = &self.ports;
        self.legs.drop_stranded(|wire, source| {
            ports
                .iter()
                .any(|port| port.plan.wire == wire && port.holds(source))
        });
    }

    /// The ports whose routes match `peer` best.
    pub fn paths_to(&self, peer: IpAddr) -> Vec<(usize, Path), MOST_PORTS> {
        let ports = self
            .ports
            .iter()
            .enumerate()
            .filter(|_| is_unicast(peer) && !peer.is_loopback());
        let mut paths: Vec<_, _> = ports
            .filter_map(|(index, port)| Some((index, port.path_to(peer)?)))
            .collect();
        let best = paths
            .iter()
            .map(|(_, path)| path.hop.network.length())
            .max();
        paths.retain(|(_, path)| Some(path.hop.network.length()) == best);
        paths
    }

    pub fn holds(&self, address: IpAddr) -> bool {
        self.ports.iter().any(|port| port.holds(address))
    }

    pub fn open(
        &mut self,
        socket: SocketId,
        protocol: Protocol,
        peer: SocketAddr,
        segment_limit: Option<u16>,
        io: Io<'_>,
        entropy: &dyn Entropy,
    ) -> Result<(), NetError> {
        let mut outcome = Err(NetError::NoRoute);
        for (index, mut path) in self.paths_to(peer.ip()) {
            let headers = if peer.is_ipv4() { 40 } else { 60 };
            path.mtu = segment_limit.map_or(path.mtu, |limit| path.mtu.min(limit + headers));
            let neighbour = self.ports[index].neighbours.get(path.next_hop, io.now);
            let flow = Flow {
                socket,
                protocol,
                path,
                port: self.free_port(entropy),
                peer,
                neighbour,
            };
            let is_open = self.legs.open(flow, io, entropy.random());
            outcome = outcome.or(is_open
                .then_some(())
                .ok_or(NetError::Other("Too many sockets")));
        }
        outcome
    }

    fn free_port(&self, entropy: &dyn Entropy) -> u16 {
        let mut port = entropy.random() as u16 | FIRST_EPHEMERAL_PORT;
        while self.legs.uses_port(port) {
            port = port.wrapping_add(1) | FIRST_EPHEMERAL_PORT;
        }
        port
    }

    fn raise(&mut self, nic: &Nic, plan: &Plan, io: Io<'_>) {
        let promiscuous = plan.wire.vlan.is_some() || plan.wire.mac != nic.mac;
        if !self.raised.contains(&(nic.index, promiscuous)) {
            io.links.raise(nic.index, promiscuous);
            let _ = self.raised.push((nic.index, promiscuous));
        }
    }

    fn receive(&mut self, io: Io<'_>, received: FrameInfo) -> Option<()> {
        let is_addressed = |port: &&mut Port<'_>| {
            (port.plan.wire.nic, port.plan.wire.vlan) == (received.nic, received.vlan)
        };
        let port = self.ports.iter_mut().find(is_addressed)?;
        let frame = self.frame.get(..received.length)?;
        let packet = classify(frame, port.plan.wire.mac, received.is_vouched_for)?;
        let seen = &mut self.seen[usize::from(port.plan.is_detour)];
        match packet {
            Packet::Transport { port, packet } => self.legs.receive(io, port, packet),
            Packet::Bounce {
                port,
                peer,
                reason,
                icmp,
            } => {
                let peer = self.legs.bounce(io, port, peer, reason)?;
                self.icmp.record(peer, icmp, io.now);
            }
            Packet::Neighbour { address, mac, .. } => {
                if self.legs.learn(port.plan.wire, address, mac)
                    || port.neighbours.get(address, io.now).is_some()
                {
                    port.neighbours.remember(address, mac, io.now);
                }
                port.receive(io, frame, &packet, seen);
            }
            _ => port.receive(io, frame, &packet, seen),
        }
        Some(())
    }
}
