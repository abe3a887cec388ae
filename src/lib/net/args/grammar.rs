//! The values of dracut's network arguments. Each error is the rule that the value breaks.

use core::net::IpAddr;

use heapless::Vec;

use crate::host::{Cidr, Mac, is_unicast};

type Parsed<T> = Result<T, &'static str>;

/// IPv4's least, by RFC 791, is too small for a DHCP message or a TCP segment of 536 bytes.
pub const LEAST_MTU: u16 = 576;

/// One `ip=`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ip<'a> {
    pub interface: Option<&'a str>,
    pub dhcp: bool,
    pub slaac: bool,
    pub address: Option<Cidr>,
    pub gateway: Option<IpAddr>,
    pub mtu: Option<u16>,
    pub mac: Option<Mac>,
    pub name_servers: Vec<IpAddr, 2>,
    /// Says which method was asked for that smoltcp lacks.
    pub unsupported: Option<&'static str>,
}

impl<'a> Ip<'a> {
    pub fn parse(value: &'a str) -> Parsed<Self> {
        let mut ip = Self::default();
        let mut fields = Fields(value);
        let (first, second) = (fields.next(), fields.next());
        if first == value {
            ip.set_methods_or_default(first);
        } else if second.starts_with(|c: char| c.is_ascii_alphabetic()) && address(first).is_err() {
            ip.set_methods(second)?;
            ip.interface = Some(first).filter(|name| !name.is_empty());
            ip.set_link_options(fields)?;
        } else {
            ip.set_long_form(first, fields)?;
        }
        Ok(ip)
    }

    /// The old form, `ip=ADDRESS`, whose other parts are arguments of their own.
    pub fn from_parts(own: &str, part: impl Fn(&str) -> Option<&'a str>) -> Parsed<Self> {
        let text = |name| part(name).unwrap_or("");
        Ok(Self {
            interface: part("ksdevice").filter(|name| !matches!(*name, "bootif" | "link")),
            address: Some(host_address(own, text("netmask"))?),
            gateway: gateway(text("gateway"))?,
            mtu: optional(text("mtu"), mtu)?,
            ..Self::default()
        })
    }

    /// `fields` starts after the peer, which only matters to an NFS root.
    fn set_long_form(&mut self, own: &str, mut fields: Fields<'a>) -> Parsed<()> {
        self.gateway = gateway(fields.next())?;
        let (netmask, _hostname, interface) = (fields.next(), fields.next(), fields.next());
        self.address = optional(own, |own| host_address(own, netmask))?;
        self.interface = Some(interface).filter(|name| !name.is_empty());
        self.set_methods_or_default(fields.next());
        if let (Some(own), Some(gateway)) = (self.address, self.gateway)
            && own.address().is_ipv4() != gateway.is_ipv4()
        {
            return Err("the address and the gateway are of different IP families");
        }
        let mut rest = fields;
        let (first, second) = (rest.next(), rest.next());
        if address(first).is_err() && address(second).is_err() {
            return self.set_link_options(fields);
        }
        for server in [first, second] {
            self.name_servers.extend(optional(server, address)?);
        }
        Ok(())
    }

    /// NetworkManager takes a method that it does not know, such as `static`, for none at all.
    fn set_methods_or_default(&mut self, methods: &str) {
        if self.set_methods(methods).is_err() && self.address.is_none() {
            (self.dhcp, self.slaac) = (true, true);
        }
    }

    fn set_methods(&mut self, methods: &str) -> Parsed<()> {
        for method in methods.split(',') {
            match method {
                "none" | "off" | "link6" | "local6" => {}
                // NetworkManager takes router advertisements for these too.
                "dhcp" | "dhcp4" | "on" | "any" | "auto" | "single-dhcp" => {
                    (self.dhcp, self.slaac) = (true, true)
                }
                "auto6" => self.slaac = true,
                "dhcp6" | "either6" => {
                    self.slaac = true;
                    self.unsupported = Some("smoltcp does not do DHCPv6");
                }
                "ibft" | "fw" => self.unsupported = Some("smoltcp does not read the iBFT"),
                _ => return Err("the method is not one of dhcp, auto6, dhcp6 and none"),
            }
        }
        Ok(())
    }

    fn set_link_options(&mut self, mut fields: Fields<'_>) -> Parsed<()> {
        self.mtu = optional(fields.next(), mtu)?;
        self.mac = optional(fields.0.trim_end_matches(':'), mac)?;
        Ok(())
    }
}

/// `vlan=NAME:PARENT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vlan<'a> {
    pub name: &'a str,
    pub parent: &'a str,
    pub id: u16,
}

impl<'a> Vlan<'a> {
    pub fn parse(value: &'a str) -> Parsed<Self> {
        let (name, parent) = value
            .split_once(':')
            .ok_or("the form is vlan=NAME:PARENT")?;
        let digits = name.rsplit(|c: char| !c.is_ascii_digit()).next();
        let id = digits
            .and_then(|digits| digits.parse().ok())
            .filter(|id| (1..4095).contains(id));
        let id = id.ok_or("the name must end in a VLAN ID from 1 to 4094")?;
        Ok(Self { name, parent, id })
    }
}

/// `rd.route=NET[/MASK]:GATEWAY[:INTERFACE]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StaticRoute<'a> {
    pub network: Cidr,
    pub gateway: Option<IpAddr>,
    pub interface: Option<&'a str>,
}

impl<'a> StaticRoute<'a> {
    pub fn parse(value: &'a str) -> Parsed<Self> {
        let mut fields = Fields(value);
        let network = fields.next();
        let one_host = if network.contains(':') { "128" } else { "32" };
        let (base, mask) = network.split_once('/').unwrap_or((network, one_host));
        let route = Self {
            network: prefix(address(base)?, mask.trim_end_matches(']'))?,
            gateway: gateway(fields.next())?,
            interface: Some(fields.next()).filter(|name| !name.is_empty()),
        };
        match route.gateway {
            Some(gateway) if gateway.is_ipv4() != route.network.address().is_ipv4() => {
                Err("the network and the gateway are of different IP families")
            }
            _ => Ok(route),
        }
    }
}

/// `BOOTIF=01-aa-bb-cc-dd-ee-ff`, with or without the hardware type.
pub fn boot_mac(value: &str) -> Parsed<Mac> {
    mac(value).or_else(|rule| mac(value.get(3..).ok_or(rule)?))
}

/// With or without brackets.
pub fn address(text: &str) -> Parsed<IpAddr> {
    let bare = text.trim_matches(['[', ']']);
    bare.parse()
        .map_err(|_| "an address is malformed; IPv6 addresses go in brackets")
}

fn host_address(text: &str, netmask: &str) -> Parsed<Cidr> {
    let (text, netmask) = text.split_once('/').unwrap_or((text, netmask));
    let own = address(text)?;
    match netmask.trim_end_matches(']') {
        _ if !is_unicast(own) => Err("the address cannot belong to a host"),
        // NetworkManager goes by the address's class.
        "" => prefix(
            own,
            match own {
                IpAddr::V4(own) if own.octets()[0] < 128 => "8",
                IpAddr::V4(own) if own.octets()[0] < 192 => "16",
                IpAddr::V4(_) => "24",
                IpAddr::V6(_) => "64",
            },
        ),
        netmask => prefix(own, netmask),
    }
}

fn prefix(base: IpAddr, netmask: &str) -> Parsed<Cidr> {
    let cidr = match (base, netmask.parse()) {
        (IpAddr::V4(base), Ok(dotted)) => Cidr::with_netmask(base, dotted),
        _ => netmask
            .parse()
            .ok()
            .and_then(|length| Cidr::new(base, length)),
    };
    cidr.ok_or("the netmask is neither dotted nor a prefix length")
}

fn gateway(text: &str) -> Parsed<Option<IpAddr>> {
    Ok(optional(text, address)?.filter(|gateway| is_unicast(*gateway)))
}

fn mtu(text: &str) -> Parsed<u16> {
    text.parse()
        .ok()
        .filter(|mtu| *mtu >= LEAST_MTU)
        .ok_or("the MTU must be a number from 576 to 65535")
}

fn mac(text: &str) -> Parsed<Mac> {
    Mac::parse(text)
        .filter(|mac| mac.is_unicast())
        .ok_or("the MAC address is malformed")
}

fn optional<T>(text: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

/// Splits at the colons outside brackets. Past the end, every field is empty.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn next(&mut self) -> &'a str {
        let mut in_brackets = false;
        let ends_field = |c| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            c == ':' && !in_brackets
        };
        let field;
        (field, self.0) = self.0.split_once(ends_field).unwrap_or((self.0, ""));
        field
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::format;

    fn ip(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn a_method_stands_alone_or_after_an_interface() {
        let dhcp = Ip {
            dhcp: true,
            slaac: true,
            ..Ip::default()
        };
        assert_eq!(Ip::parse("dhcp"), Ok(dhcp.clone()));
        assert_eq!(Ip::parse("::::::"), Ok(dhcp.clone()));
        let named = Ip {
            interface: Some("eth1"),
            ..dhcp
        };
        assert_eq!(Ip::parse("eth1:dhcp"), Ok(named.clone()));
        assert_eq!(Ip::parse("::::node:eth1:dhcp"), Ok(named.clone()));
        assert_eq!(
            Ip::parse("eth1:dhcp:1400:52:54:00:00:00:09"),
            Ok(Ip {
                mtu: Some(1400),
                mac: Some(Mac([0x52, 0x54, 0, 0, 0, 9])),
                ..named
            })
        );
        let both = Ip::parse("dhcp,dhcp6").unwrap();
        assert!(both.dhcp && both.unsupported.unwrap().contains("DHCPv6"));
    }

    #[test]
    fn a_static_address_ends_in_name_servers_or_an_mtu() {
        let base = Ip {
            interface: Some("ens3"),
            address: Cidr::new(ip("192.0.2.10"), 24),
            gateway: Some(ip("192.0.2.1")),
            ..Ip::default()
        };
        assert_eq!(
            Ip::parse("192.0.2.10::192.0.2.1:24::ens3"),
            Ok(base.clone())
        );
        assert_eq!(
            Ip::parse("192.0.2.10::192.0.2.1:255.255.255.0:node:ens3:none:9000"),
            Ok(Ip {
                mtu: Some(9000),
                ..base.clone()
            })
        );
        let name_servers = Vec::from_array([ip("192.0.2.2"), ip("2001:db8::2")]);
        assert_eq!(
            Ip::parse("192.0.2.10::192.0.2.1:24::ens3:off:192.0.2.2:[2001:db8::2]"),
            Ok(Ip {
                name_servers,
                ..base
            })
        );
    }

    #[test]
    fn ipv6_addresses_go_in_brackets() {
        let parsed = Ip::parse("[2001:db8::10]::[fe80::1]:64::eth0:none").unwrap();
        assert_eq!(parsed.address, Cidr::new(ip("2001:db8::10"), 64));
        assert_eq!(parsed.gateway, Some(ip("fe80::1")));
        assert!(Ip::parse("2001:db8::10::fe80::1:64::eth0:none").is_err());
    }

    #[test]
    fn what_networkmanager_takes_is_taken() {
        for (own, length) in [("10.0.0.9", 8), ("172.16.0.9", 16), ("192.0.2.9", 24)] {
            let value = format!("{own}:::::eth0:static");
            let parsed = Ip::parse(&value).unwrap();
            assert_eq!(
                (parsed.address, parsed.dhcp),
                (Cidr::new(ip(own), length), false)
            );
        }
        assert_eq!(Ip::parse("fw"), Ip::parse("ibft"));
        assert_eq!(Ip::parse("bootp"), Ip::parse("dhcp"));
        for (value, own, length) in [
            ("10.0.0.9::eth0", "10.0.0.9", 32),
            ("[2001:db8::9]::eth0", "2001:db8::9", 128),
        ] {
            assert_eq!(
                Some(StaticRoute::parse(value).unwrap().network),
                Cidr::new(ip(own), length)
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (value, word) in [
            ("192.0.2.10:::255.0.255.0::eth0:none", "netmask"),
            ("192.0.2.300:::24::eth0:none", "malformed"),
            ("224.0.0.1:::24::eth0:none", "host"),
            ("192.0.2.10::[fe80::1]:24::eth0:none", "families"),
            ("eth0:dhcp:40", "MTU"),
            ("eth0:dhcp::01:00:5e:00:00:01", "MAC"),
            ("eth0:dchp", "method"),
        ] {
            assert!(Ip::parse(value).unwrap_err().contains(word), "{value}");
        }
    }

    #[test]
    fn a_vlan_takes_its_id_from_its_name() {
        for value in [
            "vlan5:eth0",
            "vlan0005:eth0",
            "eth0.5:eth0",
            "eth0.0005:eth0",
        ] {
            assert_eq!(
                Vlan::parse(value).map(|vlan| (vlan.parent, vlan.id)),
                Ok(("eth0", 5))
            );
        }
        assert!(Vlan::parse("vlan4095:eth0").is_err());
        assert!(Vlan::parse("eth0.5").is_err());
    }

    #[test]
    fn routes_and_boot_macs_are_read() {
        let route = StaticRoute::parse("[2001:db8::/32]:[2001:db8::1]:eth0").unwrap();
        assert_eq!(Some(route.network), Cidr::new(ip("2001:db8::"), 32));
        assert_eq!(
            (route.gateway, route.interface),
            (Some(ip("2001:db8::1")), Some("eth0"))
        );
        assert_eq!(
            StaticRoute::parse("10.0.0.0/8::eth0").unwrap().gateway,
            None
        );
        assert_eq!(
            boot_mac("01-52-54-00-AA-00-01"),
            boot_mac("52:54:00:aa:00:01")
        );
        assert!(boot_mac("01-52-54-00-AA-00-01").is_ok());
    }
}
