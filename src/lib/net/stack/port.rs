//! One interface with a carrier: its addresses and routes, and the upkeep that they need.

use core::net::{IpAddr, Ipv4Addr};

use smoltcp::iface::{Interface, SocketSet};
use smoltcp::wire::IpCidr;

use super::advert::Advert;
use super::dhcp::Dhcp;
use super::link::{Device, Framing, Io, LARGEST_MTU, Wire};
use super::neighbour::{Neighbours, join_solicited_group, send_arp};
use super::packet::Packet;
use super::plan::{Hop, Plan};
use super::slaac::{Slaac, link_local_address};
use crate::host::{Autoconfiguration, Cidr, Mac, Resolvers, is_link_local, is_management};
use crate::time::Instant;

/// The way to a peer through one port.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub wire: Wire,
    pub hop: Hop,
    pub source: IpAddr,
    pub next_hop: IpAddr,
    pub mtu: u16,
}

pub(super) struct Port<'a> {
    pub plan: Plan,
    pub dhcp: Dhcp<'a>,
    pub neighbours: Neighbours,
    slaac: Slaac,
    /// Runs DHCP, and answers ARP, neighbour solicitations and pings. It never sees TCP, which it
    /// would reset: the kernel may come to use the same address.
    interface: Interface,
    jitter: u64,
}

impl<'a> Port<'a> {
    pub fn new(plan: Plan, dhcp: Dhcp<'a>, io: Io<'_>, random: u64) -> Self {
        Self {
            interface: device(io, plan.wire, None).new_interface(random),
            plan,
            dhcp,
            neighbours: Neighbours::default(),
            slaac: Slaac::default(),
            jitter: random >> 32,
        }
    }

    /// A BMC's USB NIC leases a link-local address, which must not hide the lack of a real one.
    pub fn usable_addresses(&self) -> impl Iterator<Item = Cidr> {
        self.addresses()
            .filter(|own| !is_link_local(own.address()) && !is_management(own.address()))
    }

    /// The addresses that were given, leased or advertised.
    pub fn addresses(&self) -> impl Iterator<Item = Cidr> {
        let leased = self.dhcp.lease.as_ref().map(|lease| lease.address);
        let given = self.plan.addresses.iter().copied();
        given
            .chain(leased)
            .chain(self.slaac.addresses(self.plan.wire.mac))
    }

    pub fn holds(&self, address: IpAddr) -> bool {
        self.all_addresses()
            .iter()
            .any(|own| own.address() == address)
    }

    pub fn default_gateways(&self) -> impl Iterator<Item = IpAddr> {
        self.routes()
            .filter(|hop| hop.network.length() == 0)
            .filter_map(|hop| hop.gateway)
    }

    pub fn path_to(&self, peer: IpAddr) -> Option<Path> {
        let own = self.all_addresses();
        let subnets = own.iter().map(|&network| Hop {
            network,
            gateway: None,
        });
        let mut best: Option<Hop> = None;
        for hop in subnets.chain(self.routes()) {
            let is_closer = best.is_none_or(|best| hop.network.length() > best.network.length());
            if is_closer && hop.network.contains(peer) {
                best = Some(hop);
            }
        }
        let hop = best?;
        let next_hop = hop.gateway.unwrap_or(peer);
        let in_scope = |own: &&Cidr| {
            own.address().is_ipv4() == peer.is_ipv4()
                && (peer.is_ipv4() || is_link_local(own.address()) == is_link_local(peer))
        };
        let source = own
            .iter()
            .filter(in_scope)
            .min_by_key(|own| !own.contains(next_hop))?
            .address();
        let told_mtu = match peer {
            IpAddr::V4(_) => self.dhcp.lease.as_ref().and_then(|lease| lease.options.mtu),
            IpAddr::V6(_) => self.slaac.mtu,
        };
        let mtu = self.plan.mtu.min(told_mtu.unwrap_or(LARGEST_MTU));
        Some(Path {
            wire: self.plan.wire,
            hop,
            source,
            next_hop,
            mtu,
        })
    }

    pub fn add_resolvers(&self, resolvers: &mut Resolvers) {
        let options = self.dhcp.lease.as_ref().map(|lease| &lease.options);
        let leased = options
            .iter()
            .flat_map(|options| options.name_servers.iter().copied());
        leased
            .chain(self.slaac.name_servers())
            .for_each(|server| resolvers.add_server(server));
        for search in options
            .map(|options| &options.search)
            .into_iter()
            .chain([&self.slaac.search])
        {
            search
                .iter()
                .for_each(|domain| resolvers.search.add(domain));
        }
    }

    /// Takes in a `packet` that is for no socket.
    pub fn receive(
        &mut self,
        io: Io<'_>,
        frame: &[u8],
        packet: &Packet<'_>,
        seen: &mut Autoconfiguration,
    ) {
        let mut device = device(io, self.plan.wire, Some(frame));
        match *packet {
            Packet::Dhcp(message) if self.plan.dhcp => {
                self.dhcp
                    .receive(&mut self.interface, device, message, seen)
            }
            Packet::RouterAdvert { router, message } if self.plan.slaac => {
                if let Some(advert) = Advert::parse(router, message) {
                    self.slaac.receive(advert, io.now, seen);
                }
            }
            Packet::Neighbour {
                address: IpAddr::V4(asker),
                mac,
                asks_for: Some(own),
            } if !self.is_in_subnet(asker) => {
                self.answer_from_afar(io, own, asker, mac);
            }
            Packet::Neighbour { .. } | Packet::Control => {
                self.interface
                    .poll_ingress_single(io.timestamp(), &mut device, &mut no_sockets());
            }
            _ => {}
        }
    }

    /// Does what is due, and tells when to come back.
    pub fn poll(&mut self, io: Io<'_>, seen: &mut Autoconfiguration) -> Instant {
        let mut device = device(io, self.plan.wire, None);
        let mut next = Instant::NEVER;
        if self.plan.dhcp {
            next = self
                .dhcp
                .poll(&mut self.interface, device, self.jitter, seen);
        }
        if self.plan.slaac {
            let has_address = self.addresses().next().is_some();
            next = next.min(self.slaac.poll(io, self.plan.wire, has_address));
        }
        let has_new_addresses = self.update_interface();
        // Answers switches that ask which multicast groups our IPv6 addresses need.
        self.interface
            .poll_egress(io.timestamp(), &mut device, &mut no_sockets());
        if has_new_addresses {
            let (wire, source) = (self.plan.wire, link_local_address(self.plan.wire.mac));
            for own in self.all_addresses() {
                if let IpAddr::V6(own) = own.address() {
                    join_solicited_group(io, wire, source, own);
                }
            }
        }
        next
    }

    fn all_addresses(&self) -> heapless::Vec<Cidr, 8> {
        let has_ipv6 = self.plan.slaac
            || self
                .plan
                .addresses
                .iter()
                .any(|own| own.address().is_ipv6());
        let link_local = Cidr::new(link_local_address(self.plan.wire.mac), 64).filter(|_| has_ipv6);
        link_local
            .into_iter()
            .chain(self.addresses())
            .take(8)
            .collect()
    }

    fn routes(&self) -> impl Iterator<Item = Hop> {
        let leased = self
            .dhcp
            .lease
            .iter()
            .flat_map(|lease| &lease.options.routes);
        self.plan
            .routes
            .iter()
            .chain(leased)
            .copied()
            .chain(self.slaac.routes())
    }

    fn is_in_subnet(&self, address: Ipv4Addr) -> bool {
        self.addresses().any(|own| own.contains(address.into()))
    }

    /// smoltcp ignores ARP from outside the subnet, which is where the gateway of a /32 is.
    fn answer_from_afar(&self, io: Io<'_>, wanted: Ipv4Addr, asker: Ipv4Addr, mac: Mac) {
        if self.holds(wanted.into()) {
            send_arp(io, self.plan.wire, wanted, asker, Some(mac));
        }
    }

    /// Says whether the addresses have changed.
    fn update_interface(&mut self) -> bool {
        let own = self.all_addresses();
        let own = own
            .iter()
            .map(|own| IpCidr::new(own.address().into(), own.length()));
        // Setting the addresses also empties smoltcp's neighbour cache.
        let has_changed = !own.clone().eq(self.interface.ip_addrs().iter().copied());
        if has_changed {
            self.interface
                .update_ip_addrs(|addresses| *addresses = own.collect());
        }
        let gateways = [true, false].map(|ipv4| {
            self.default_gateways()
                .find(|gateway| gateway.is_ipv4() == ipv4)
        });
        let routes = self.interface.routes_mut();
        routes.update(|routes| routes.clear());
        for gateway in gateways.into_iter().flatten() {
            let _ = match gateway {
                IpAddr::V4(gateway) => routes.add_default_ipv4_route(gateway),
                IpAddr::V6(gateway) => routes.add_default_ipv6_route(gateway),
            };
        }
        has_changed
    }
}

fn device<'a>(io: Io<'a>, wire: Wire, incoming: Option<&'a [u8]>) -> Device<'a> {
    Device {
        io,
        wire,
        framing: Framing::Ethernet,
        mtu: LARGEST_MTU,
        incoming,
        edit: None,
    }
}

fn no_sockets() -> SocketSet<'static> {
    SocketSet::new(&mut [][..])
}
