//! Networks without IPv4.

use kit::json;

use crate::lab::Backend::{Kernel, Smoltcp};
use crate::lab::{Backend, Lab};

const SLAAC: [&str; 2] = ["--enable-ra", "--dhcp-range=2001:db8:1::,ra-only"];

on_both_back_ends!(
    a_static_address_and_a_link_local_gateway_and_dns_server_are_enough,
    errors_are_told_apart
);

fn ipv6_lab(backend: Backend) -> Lab {
    let lab = Lab::unplugged(backend);
    lab.plug(0, "2001:db8:1::1/64");
    lab.router_ip("address add fe80::1/64 dev lan0");
    lab
}

fn static_lab(backend: Backend) -> Lab {
    let lab = ipv6_lab(backend);
    lab.set_cmdline("ip=[2001:db8:1::50]::[fe80::1]:64::eth0:none nameserver=[fe80::1]");
    if backend == Kernel {
        lab.raise("eth0");
        lab.ip("address add 2001:db8:1::50/64 dev eth0 nodad");
        lab.ip("address add fe80::50/64 dev eth0 nodad");
        lab.ip("route add default via fe80::1 dev eth0");
    }
    lab
}

fn a_static_address_and_a_link_local_gateway_and_dns_server_are_enough(backend: Backend) {
    let lab = static_lab(backend);
    let _dnsmasq = lab.dnsmasq(&[]);
    lab.expect_config(lab.boot().run());
}

fn errors_are_told_apart(backend: Backend) {
    let lab = static_lab(backend);
    lab.firewall("input", "tcp dport 22623 reject");
    for (address, code) in [
        ("2001:db8:5::5", "TCP_REFUSED"),
        ("2001:db8:9::5", "TCP_UNREACHABLE"),
        ("2001:db8:1::5", "TCP_UNREACHABLE"),
    ] {
        let boot = lab.boot_from(address).start();
        boot.wait_for_code(code).expect(
            code,
            "waiting",
            json!({"peer": format!("[{address}]:22623")}),
        );
    }
}

/// The kernel takes the same advertisements, and must not reset our connections.
#[test]
fn slaac_brings_address_router_dns_search_domain_and_mtu() {
    let lab = ipv6_lab(Smoltcp);
    crate::lab::set_sysctl("ipv6/conf/eth0/accept_dad", "0");
    lab.firewall("input", "tcp flags syn tcp option maxseg size != 1340 drop");
    let _web = lab.web_server();
    let options = [
        "--dhcp-option=option6:dns-server,[2001:db8:5::5]",
        "--dhcp-option=option6:domain-search,demo.test",
        "--ra-param=lan0,mtu:1400,0",
    ];
    let _dnsmasq = lab.dnsmasq(&[&SLAAC[..], &options].concat());
    lab.get_by_name("api-int").run().success();
    kit::wait_until("the kernel has an address too", || {
        lab.ip("-6 address show eth0")
            .contains("2001:db8:1:0:5054:ff:fe00:1")
    });
    lab.expect_config(lab.boot().run());
}

#[test]
fn a_network_that_has_only_dhcpv6_is_named() {
    let lab = ipv6_lab(Smoltcp);
    let _dnsmasq = lab.dnsmasq(&["--enable-ra", "--dhcp-range=2001:db8:1::50,2001:db8:1::60"]);
    let boot = lab.boot().args(&["--json", "--heartbeat", "1"]).start();
    let report =
        boot.wait_for_report(|report| report["evidence"]["router_adverts"].as_u64() > Some(0));
    report.expect("NET_NO_ADDRESS", "waiting", json!({"dhcp_offers": 0}));
    assert!(
        report["hint"].as_str().unwrap().contains("DHCPv6"),
        "{report}"
    );
}

#[test]
fn asking_for_dhcpv6_still_takes_what_the_router_offers() {
    let lab = ipv6_lab(Smoltcp);
    lab.set_cmdline("ip=dhcp6");
    let _dnsmasq = lab.dnsmasq(&SLAAC);
    lab.expect_config(lab.boot().run());
}

#[test]
fn a_snooping_switch_learns_the_group_of_a_static_address() {
    let lab = static_lab(Smoltcp);
    lab.router_ip("link add switch up type bridge mcast_snooping 1");
    lab.router_ip("link set lan0 master switch");
    let _boot = lab.boot().start();
    kit::wait_until("the bridge has the group", || {
        let groups = kit::guest::shell("bridge -netns router mdb show", &[]).stdout;
        groups.contains("port lan0 grp ff02::1:ff00:50 ")
    });
}
