//! dracut's network arguments: what they ask of each interface, and which of them cannot be met.

pub mod grammar;

use core::net::IpAddr;

use crate::cmdline::{Argument, Cmdline};
use crate::failure::{Clue, Code, Fact, Failure, Layer};
use crate::host::{Mac, Name, Nic, Status};
use grammar::{Ip, StaticRoute, Vlan};

/// The `net` setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Auto,
    Kernel,
    Smoltcp,
}

/// The arguments that a report shows. The first eight can be unmet, and an interface that cannot be made
/// comes before the arguments that use it.
const KINDS: [&str; 14] = [
    "bond",
    "team",
    "bridge",
    "vlan",
    "BOOTIF",
    "ip",
    "nameserver",
    "rd.route",
    "rd.neednet",
    "rd.peerdns",
    "rd.znet",
    "ifname",
    "netmask",
    "gateway",
];

/// Why an argument is unmet, in words and for the hints.
struct Reason(&'static str, Option<Clue>);

impl From<&'static str> for Reason {
    fn from(rule: &'static str) -> Self {
        Self(rule, Some(Clue::MalformedArgument))
    }
}

/// The arguments that join NICs into one interface, with the name that it has by default.
const AGGREGATES: [(&str, &str, &str); 3] = [
    ("bond", "bond0", "smoltcp does not do bonds"),
    ("team", "team0", "smoltcp does not do teams"),
    ("bridge", "br0", "smoltcp does not do bridges"),
];

/// The iterators leave out malformed arguments, which [`unmet`](Self::unmet) names.
#[derive(Clone, Copy, Default)]
pub struct Arguments<'a>(Cmdline<'a>);

impl<'a> Arguments<'a> {
    pub const fn new(cmdline: Cmdline<'a>) -> Self {
        Self(cmdline)
    }

    pub fn has_ip(self) -> bool {
        self.0.value("ip").is_some()
    }

    pub fn ips(self) -> impl Iterator<Item = Ip<'a>> {
        self.0
            .values("ip")
            .filter_map(move |value| self.parse_ip(value).ok())
    }

    pub fn vlans(self) -> impl Iterator<Item = Vlan<'a>> {
        self.0
            .values("vlan")
            .filter_map(|value| Vlan::parse(value).ok())
    }

    pub fn routes(self) -> impl Iterator<Item = StaticRoute<'a>> {
        self.0
            .values("rd.route")
            .filter_map(|value| StaticRoute::parse(value).ok())
    }

    pub fn name_servers(self) -> impl Iterator<Item = IpAddr> {
        let own_arguments = self
            .0
            .values("nameserver")
            .filter_map(|value| grammar::address(value).ok());
        self.ips()
            .flat_map(|ip| ip.name_servers)
            .chain(own_arguments)
    }

    /// Whether DNS servers from DHCP and routers are wanted.
    pub fn peer_dns(self) -> bool {
        self.0.flag("rd.peerdns") != Some(false)
    }

    /// The NIC that the firmware booted from.
    pub fn boot_mac(self) -> Option<Mac> {
        let value = self
            .0
            .value("BOOTIF")
            .filter(|_| self.0.flag("rd.bootif") != Some(false))?;
        grammar::boot_mac(value).ok()
    }

    /// Whether the arguments mean `nic` when they say `name`.
    pub fn means(self, name: &str, nic: &Nic) -> bool {
        let given = |kind| {
            self.0
                .values(kind)
                .find_map(|value| value.strip_prefix(name)?.strip_prefix(':'))
        };
        if let Some(mac) = Mac::parse(given("ifname").unwrap_or(name)) {
            return mac == nic.mac;
        }
        let read_channel = given("rd.znet_ifname").and_then(|channels| channels.split(',').next());
        let is_alias = |alias: &Name| match (read_channel, alias.strip_prefix("enc")) {
            (Some(channel), Some(short)) => short_channel(channel).eq_ignore_ascii_case(short),
            _ => alias == name,
        };
        nic.name == name || nic.aliases.iter().any(is_alias)
    }

    /// Whether `name` is one of `nics`, or a VLAN on one.
    pub fn exists(self, name: &str, nics: &[Nic]) -> bool {
        let is_nic = |name| nics.iter().any(|nic| self.means(name, nic));
        is_nic(name)
            || self
                .vlans()
                .any(|vlan| vlan.name == name && is_nic(vlan.parent))
    }

    /// The first argument that `backend` cannot meet with `nics`. With no NIC at all, that lack is
    /// the fault.
    pub fn unmet(self, nics: &[Nic], backend: Backend) -> Option<Failure> {
        if nics.is_empty() {
            return None;
        }
        KINDS[..8].iter().find_map(|&kind| {
            self.0.words().find_map(|word| {
                let Argument { name, value } = Argument::parse(word);
                let Reason(reason, clue) = (name == kind)
                    .then(|| self.check(name, value.unwrap_or(""), nics, backend).err())??;
                let mut failure = unmet(word, reason).list(Fact::Interfaces.key(), nics);
                clue.into_iter().for_each(|clue| failure.note(clue, true));
                Some(failure)
            })
        })
    }

    /// Adds the arguments in force to a fault that they may bear on.
    pub fn describe(self, failure: &mut Failure) {
        let is_shown = |word: &&str| KINDS.contains(&Argument::parse(word).name);
        let mut shown = self.0.words().filter(is_shown).peekable();
        if shown.peek().is_some() || failure.code().layer() <= Layer::Address {
            failure.evidence_mut().list(Fact::Arguments.key(), shown);
        }
        failure.note(
            Clue::NetworkAskedFor,
            self.0.flag("rd.neednet") == Some(true),
        );
        failure.note(
            Clue::StaticAddressGiven,
            self.ips().any(|ip| ip.address.is_some()),
        );
        failure.note(
            Clue::BondGiven,
            self.0.flag("bond").or(self.0.flag("team")).is_some(),
        );
        failure.note(Clue::VlanGiven, self.vlans().next().is_some());
    }

    /// If `BOOTIF=` or every `ip=` names an interface, marks the NICs that none of them leads to.
    pub fn set_aside(self, status: &mut Status) {
        status.are_nics_named = (self.boot_mac().is_some() && !self.has_aggregate())
            || (self.ips().next().is_some() && self.ips().all(|ip| ip.interface.is_some()));
        for nic in status.nics.iter_mut().filter(|_| status.are_nics_named) {
            nic.is_aside = self.boot_mac() != Some(nic.mac)
                && !(self.ips()).any(|ip| self.leads_to(ip.interface.unwrap_or(""), nic));
        }
    }

    /// Whether `BOOTIF=` or an `ip=` asks for the network on `nic`.
    pub fn asks_for(self, nic: &Nic) -> bool {
        let is_for_it = |ip: Ip<'_>| match ip.interface {
            Some(name) => self.leads_to(name, nic),
            None => self.boot_mac().is_none(),
        };
        self.boot_mac() == Some(nic.mac) || self.ips().any(is_for_it)
    }

    /// Whether `name` is `nic`, or is made on it.
    pub fn leads_to(self, name: &str, nic: &Nic) -> bool {
        // A bridge on a VLAN on a bond on a NIC.
        self.leads_within(name, nic, 3)
    }

    fn leads_within(self, name: &str, nic: &Nic, steps: u8) -> bool {
        let is_beneath = |value: &str| {
            let mut fields = value.split(':');
            fields.next() == Some(name)
                && (fields.next().unwrap_or("").split(','))
                    .any(|lower| self.leads_within(lower, nic, steps - 1))
        };
        self.means(name, nic)
            || (steps > 0
                && KINDS[..4]
                    .iter()
                    .any(|kind| self.0.values(kind).any(is_beneath)))
    }

    fn check(
        self,
        kind: &str,
        value: &'a str,
        nics: &[Nic],
        backend: Backend,
    ) -> Result<(), Reason> {
        let is_smoltcp = backend == Backend::Smoltcp;
        let beyond_smoltcp = |lack| Err(Reason(lack, Some(Clue::BeyondSmoltcp)));
        let require = |name: Option<&str>| match name {
            Some(name) if !self.exists(name, nics) && !self.is_aggregate(name) => {
                Err(Reason("no interface has that name", None))
            }
            _ => Ok(()),
        };
        if let Some((_, _, lack)) = AGGREGATES.iter().find(|(name, ..)| *name == kind) {
            if is_smoltcp {
                return beyond_smoltcp(*lack);
            }
            let members = value.split(':').nth(1).unwrap_or("");
            return members
                .split_terminator(',')
                .try_for_each(|member| require(Some(member)));
        }
        match kind {
            "vlan" => require(Some(Vlan::parse(value)?.parent)),
            "ip" => {
                let ip = self.parse_ip(value)?;
                require(ip.interface)?;
                match ip.interface {
                    _ if is_smoltcp => ip.unsupported.map_or(Ok(()), beyond_smoltcp),
                    Some(name) => self.check_made(name, nics),
                    None => Ok(()),
                }
            }
            "rd.route" => require(StaticRoute::parse(value)?.interface),
            "nameserver" => Ok(grammar::address(value).map(drop)?),
            _ => match self.boot_mac() {
                // A bond gives its members one MAC.
                Some(mac) if nics.iter().all(|nic| nic.mac != mac) && !self.has_aggregate() => {
                    Err(Reason("no NIC has that MAC", None))
                }
                _ => Ok(()),
            },
        }
    }

    /// A network manager may wait for a carrier before it makes a VLAN or a bond.
    fn check_made(self, name: &str, nics: &[Nic]) -> Result<(), Reason> {
        if nics.iter().any(|nic| self.means(name, nic)) {
            Ok(())
        } else if Name::try_from(name).is_err() {
            Err("an interface's name may have 15 characters at most".into())
        } else if nics
            .iter()
            .any(|nic| nic.carrier && self.leads_to(name, nic))
        {
            Err(Reason(
                "the interface has not been made",
                Some(Clue::InterfaceNotMade),
            ))
        } else {
            Ok(())
        }
    }

    fn has_aggregate(self) -> bool {
        AGGREGATES
            .iter()
            .any(|(kind, ..)| self.0.flag(kind).is_some())
    }

    /// Whether `name` is a bond, team or bridge that the arguments make, or a VLAN on one.
    fn is_aggregate(self, name: &str) -> bool {
        let name = self
            .vlans()
            .find(|vlan| vlan.name == name)
            .map_or(name, |vlan| vlan.parent);
        self.0.arguments().any(|argument| {
            AGGREGATES.iter().any(|(kind, default, _)| {
                argument.name == *kind
                    && argument.value.unwrap_or(default).split(':').next() == Some(name)
            })
        })
    }

    fn parse_ip(self, value: &'a str) -> Result<Ip<'a>, &'static str> {
        if value.parse::<core::net::Ipv4Addr>().is_ok() {
            Ip::from_parts(value, |name| self.0.value(name))
        } else {
            Ip::parse(value)
        }
    }
}

/// A channel's bus ID as it stands in udev's name for its NIC: `0.0.0600` gives `enc600`.
pub fn short_channel(id: &str) -> &str {
    match id.trim_start_matches(['0', '.']) {
        "" => "0",
        short => short,
    }
}

/// `NET_ARGS_UNMET`, to which the caller adds what does exist.
pub fn unmet(argument: &str, reason: &str) -> Failure {
    Failure::new(Code::NetArgsUnmet)
        .text("argument", argument)
        .text("reason", reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Value;
    use std::prelude::v1::*;

    fn nics() -> [Nic; 2] {
        [("eth0", "ens3", 1), ("eth1", "enc600", 2)].map(|(name, alias, last)| Nic {
            name: name.try_into().unwrap(),
            aliases: heapless::Vec::from_array([alias.try_into().unwrap()]),
            mac: Mac([0x52, 0x54, 0, 0, 0, last]),
            ..Nic::default()
        })
    }

    fn unmet(line: &str, backend: Backend) -> Option<String> {
        let failure = Arguments::new(Cmdline::new(line)).unmet(&nics(), backend)?;
        let text = |key| failure.evidence().get(key).as_ref().map(Value::to_string);
        Some(format!("{}: {}", text("argument")?, text("reason")?))
    }

    #[test]
    fn arguments_that_name_what_is_there_are_met() {
        for line in [
            "quiet",
            "ip=ens3:dhcp ip=52-54-00-00-00-02:auto6",
            "rd.znet_ifname=osa:0.0.0600,0.0.0601,0.0.0602 ip=osa:dhcp",
            "ifname=lan:52:54:00:00:00:02 ifname=other:52:54:00:00:00:09 ip=lan:dhcp",
            "vlan=eth1.7:eth1 ip=eth1.7:dhcp rd.route=10.0.0.0/8::eth1.7",
            "ip=192.0.2.9 netmask=255.255.255.0 ksdevice=eth0",
            "BOOTIF=01-52-54-00-00-00-09 rd.bootif=0",
        ] {
            assert_eq!(unmet(line, Backend::Smoltcp), None, "{line}");
        }
    }

    #[test]
    fn the_argument_nearest_the_hardware_is_blamed() {
        for backend in [Backend::Kernel, Backend::Smoltcp] {
            let blamed = |line| unmet(line, backend).unwrap();
            assert_eq!(
                blamed("ip=eth0:dhcp ip=eno1:dhcp"),
                "ip=eno1:dhcp: no interface has that name"
            );
            assert!(blamed("ip=vlan7:dhcp vlan=vlan7:eno1").starts_with("vlan=vlan7:eno1:"));
            assert!(
                blamed("ip=bond0:dhcp bond=bond0:eth0,eno1").starts_with("bond=bond0:eth0,eno1:")
            );
            assert!(blamed("BOOTIF=01-52-54-00-00-00-09").ends_with("no NIC has that MAC"));
            assert!(blamed("ifname=eth0:52:54:00:00:00:09 ip=eth0:dhcp").starts_with("ip=eth0"));
        }
    }

    #[test]
    fn only_smoltcp_lacks_bonds_and_dhcpv6() {
        let bonded = "bond=bond0:eth0,eth1:mode=802.3ad vlan=bond0.7:bond0 ip=bond0.7:dhcp";
        for (line, word) in [(bonded, "bonds"), ("ip=eth0:dhcp6", "DHCPv6")] {
            assert_eq!(unmet(line, Backend::Kernel), None);
            assert!(unmet(line, Backend::Smoltcp).unwrap().ends_with(word));
        }
    }
}
