//! Which interfaces to run, and how, by the kernel arguments.

use core::net::IpAddr;

use heapless::Vec;

use super::link::{LARGEST_MTU, Wire};
use crate::host::{Cidr, Name, Nic};
use crate::net::args::Arguments;
use crate::net::args::grammar::{Ip, LEAST_MTU, Vlan};

/// How closely the arguments are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To the letter.
    Fetch,
    /// The arguments may be the very fault to report. So every NIC is used, and what was meant for a missing
    /// interface is tried on those that are there.
    Rescue,
}

/// A route. Without a gateway, the network is on the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    pub network: Cidr,
    pub gateway: Option<IpAddr>,
}

impl Hop {
    pub(super) fn default_via(gateway: IpAddr) -> Self {
        Self {
            network: Cidr::everything_like(gateway),
            gateway: Some(gateway),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub name: Name,
    pub wire: Wire,
    pub mtu: u16,
    pub dhcp: bool,
    pub slaac: bool,
    /// The arguments ask for another NIC, so what this one meets says nothing of their network.
    pub is_detour: bool,
    pub addresses: Vec<Cidr, 3>,
    pub routes: Vec<Hop, 8>,
}

impl Plan {
    fn apply(&mut self, ip: &Ip<'_>) {
        self.dhcp |= ip.dhcp;
        self.slaac |= ip.slaac;
        self.mtu = ip.mtu.map_or(self.mtu, |mtu| mtu.min(self.mtu));
        self.wire.mac = ip.mac.unwrap_or(self.wire.mac);
        if let Some(address) = ip.address {
            let _ = self.addresses.push(address);
        }
        if let Some(gateway) = ip.gateway {
            let _ = self.routes.push(Hop::default_via(gateway));
        }
    }
}

pub(super) struct Planner<'a> {
    pub arguments: Arguments<'a>,
    pub purpose: Purpose,
    pub nics: &'a [Nic],
}

impl Planner<'_> {
    /// Visits each interface to run, with its NIC.
    pub fn each(&self, visit: &mut dyn FnMut(&Nic, Plan)) {
        for nic in self.nics.iter().filter(|nic| nic.mac.is_unicast()) {
            let vlans = self
                .arguments
                .vlans()
                .filter(|vlan| self.carries(nic, vlan));
            for vlan in vlans.map(Some).chain([None]) {
                if let Some(plan) = self.plan(nic, vlan) {
                    visit(nic, plan);
                }
            }
        }
    }

    /// A VLAN that the kernel has made is a NIC like any other.
    fn carries(&self, nic: &Nic, vlan: &Vlan<'_>) -> bool {
        self.nics.iter().all(|other| other.name != vlan.name)
            && (self.arguments.means(vlan.parent, nic) || self.stands_in_for(vlan.parent))
    }

    fn stands_in_for(&self, name: &str) -> bool {
        self.purpose == Purpose::Rescue && !self.arguments.exists(name, self.nics)
    }

    fn plan(&self, nic: &Nic, vlan: Option<Vlan<'_>>) -> Option<Plan> {
        let arguments = self.arguments;
        let is_named =
            |name: &str| vlan.map_or_else(|| arguments.means(name, nic), |vlan| vlan.name == name);
        let may_boot = arguments.boot_mac().is_none_or(|mac| mac == nic.mac);
        let mut plan = blank_plan(nic, vlan);

        plan.is_detour =
            !arguments.asks_for(nic) && self.nics.iter().any(|other| arguments.asks_for(other));

        let mut is_asked_for = false;
        for ip in arguments
            .ips()
            .filter(|ip| ip.interface.map_or(may_boot, is_named))
        {
            plan.apply(&ip);
            is_asked_for = true;
        }
        let is_default =
            !is_asked_for && may_boot && (!arguments.has_ip() || arguments.boot_mac().is_some());
        let improvises = self.purpose == Purpose::Rescue && plan.addresses.is_empty();
        if improvises {
            let orphans = arguments
                .ips()
                .filter(|ip| ip.interface.is_some_and(|name| self.stands_in_for(name)));
            orphans.for_each(|ip| plan.apply(&Ip { mac: None, ..ip }));
        }
        if is_default || improvises {
            (plan.dhcp, plan.slaac) = (true, true);
        }

        for route in arguments.routes() {
            if route
                .interface
                .is_none_or(|name| is_named(name) || self.stands_in_for(name))
            {
                let _ = plan.routes.push(Hop {
                    network: route.network,
                    gateway: route.gateway,
                });
            }
        }
        (is_asked_for || plan.dhcp).then_some(plan)
    }
}

fn blank_plan(nic: &Nic, vlan: Option<Vlan<'_>>) -> Plan {
    Plan {
        name: vlan
            .and_then(|vlan| vlan.name.try_into().ok())
            .unwrap_or_else(|| nic.name.clone()),
        wire: Wire {
            nic: nic.index,
            vlan: vlan.map(|vlan| vlan.id),
            mac: nic.mac,
        },
        mtu: nic.mtu.clamp(LEAST_MTU.into(), LARGEST_MTU.into()) as u16,
        dhcp: false,
        slaac: false,
        is_detour: false,
        addresses: Vec::new(),
        routes: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cmdline::Cmdline;
    use crate::host::Mac;
    use std::prelude::v1::{Vec, *};

    fn plans(line: &str, purpose: Purpose) -> Vec<String> {
        let nics = [0, 1].map(|index| Nic {
            index,
            name: format!("eth{index}").as_str().try_into().unwrap(),
            mac: Mac([2, 0, 0, 0, 0, index as u8]),
            ..Nic::default()
        });
        let mut plans = Vec::new();
        let planner = Planner {
            arguments: Arguments::new(Cmdline::new(line)),
            purpose,
            nics: &nics,
        };
        planner.each(&mut |nic, plan| {
            let mut words = vec![nic.name.to_string()];
            words.extend(plan.wire.vlan.map(|id| format!("tag {id}")));
            words.extend(plan.dhcp.then(|| "dhcp".into()));
            words.extend(plan.addresses.iter().map(Cidr::to_string));
            plans.push(words.join(" "));
        });
        plans
    }

    #[test]
    fn a_fetch_uses_only_what_it_is_told_to() {
        let plans = |line| plans(line, Purpose::Fetch);
        assert_eq!(plans(""), ["eth0 dhcp", "eth1 dhcp"]);
        assert_eq!(plans("ip=dhcp BOOTIF=01-02-00-00-00-00-01"), ["eth1 dhcp"]);
        assert_eq!(plans("ip=192.0.2.9:::24::eth1:none"), ["eth1 192.0.2.9/24"]);
        assert_eq!(plans("vlan=vlan7:eth0 ip=vlan7:dhcp"), ["eth0 tag 7 dhcp"]);
        assert_eq!(plans("ip=eno1:dhcp"), [""; 0]);
    }

    #[test]
    fn a_rescue_tries_what_was_meant_for_a_missing_interface() {
        let plans = |line| plans(line, Purpose::Rescue);
        assert_eq!(plans("ip=eno1:dhcp"), ["eth0 dhcp", "eth1 dhcp"]);
        assert_eq!(
            plans("ip=192.0.2.9:::24::eno1:none ip=10.0.0.9:::8::eth1:none"),
            ["eth0 dhcp 192.0.2.9/24", "eth1 10.0.0.9/8"]
        );
        assert!(plans("vlan=vlan7:eno1 ip=vlan7:dhcp").contains(&"eth1 tag 7 dhcp".into()));
    }
}
