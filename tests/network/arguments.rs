//! dracut's network arguments.

use kit::json;

use crate::lab::Backend::{self, Smoltcp};
use crate::lab::{DHCP, Lab, MAC, SERVER, STATIC};

on_both_back_ends!(
    an_interface_that_is_not_there_is_named,
    a_channel_that_is_not_there_is_named
);

fn expect_unmet(lab: &Lab, argument: &str, reason: &str) {
    let boot = lab.boot_from(SERVER).start();
    let evidence = json!({"argument": argument, "reason": reason});
    boot.wait_for_code("NET_ARGS_UNMET")
        .expect("NET_ARGS_UNMET", "waiting", evidence);
}

fn two_nics() -> Lab {
    let lab = Lab::new(Smoltcp);
    lab.plug(1, "10.0.1.1/24");
    lab
}

fn an_interface_that_is_not_there_is_named(backend: Backend) {
    let lab = Lab::new(backend);
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.set_cmdline("quiet ip=ens192:dhcp");
    let evidence =
        json!({"argument": "ip=ens192:dhcp", "interfaces": [format!("eth0 {MAC} down")]});
    lab.boot().start().wait_for_code("NET_ARGS_UNMET").expect(
        "NET_ARGS_UNMET",
        "waiting",
        evidence,
    );
}

fn a_channel_that_is_not_there_is_named(backend: Backend) {
    let lab = Lab::unplugged(backend);
    let argument = "rd.znet=qeth,0.0.fff0,0.0.fff1,0.0.fff2,layer2=1";
    lab.set_cmdline(argument);
    expect_unmet(&lab, argument, "there is no channel 0.0.fff0");
}

#[test]
fn an_interface_that_comes_late_meets_its_argument() {
    let lab = Lab::new(Smoltcp);
    lab.set_cmdline("ip=10.0.1.50::10.0.1.1:24::eth1:none");
    let boot = lab.boot_from(SERVER).start();
    boot.wait_for_code("NET_ARGS_UNMET");
    lab.plug(1, "10.0.1.1/24");
    lab.expect_config(boot.finish());
}

#[test]
fn a_bond_is_refused_by_name() {
    let lab = two_nics();
    lab.set_cmdline("ip=bond0:dhcp bond=bond0:eth0,eth1:mode=active-backup");
    expect_unmet(&lab, "bond=bond0:*", "smoltcp does not do bonds");
}

#[test]
fn dhcpv6_is_refused_by_name() {
    let lab = Lab::new(Smoltcp);
    lab.set_cmdline("ip=eth0:dhcp6");
    expect_unmet(&lab, "ip=eth0:dhcp6", "smoltcp does not do DHCPv6");
}

#[test]
fn a_malformed_argument_is_explained() {
    let lab = Lab::new(Smoltcp);
    lab.set_cmdline("ip=192.0.2.50::192.0.2.1:::eth0:none");
    expect_unmet(&lab, "ip=192.0.2.50*", "a static address needs a netmask");
}

#[test]
fn every_static_form_works() {
    let lab = Lab::new(Smoltcp);
    let _dnsmasq = lab.dnsmasq(&[]);
    for arguments in [
        "ip=192.0.2.50::192.0.2.1:255.255.255.0:node.demo.test:eth0:none nameserver=192.0.2.1",
        "ip=192.0.2.50::192.0.2.1:24:::off:192.0.2.1",
        "ip=192.0.2.50 netmask=255.255.255.0 gateway=192.0.2.1 nameserver=192.0.2.1",
        "ip=192.0.2.50:::24::enx525400000001:none rd.route=198.51.100.0/24:192.0.2.1 nameserver=192.0.2.1",
        "ip=192.0.2.50::192.0.2.1:24::lan:none:192.0.2.1 ifname=lan:52:54:00:00:00:01",
    ] {
        lab.set_cmdline(arguments);
        lab.expect_config(lab.boot().run());
    }
}

#[test]
fn arguments_are_also_read_from_dracuts_files() {
    let lab = Lab::new(Smoltcp);
    let _dnsmasq = lab.dnsmasq(&[]);
    lab.install(
        "/etc/cmdline.d/10-address.conf",
        format!("# ip=ens192:dhcp\n{STATIC}"),
    );
    lab.install(
        "/run/initramfs/cmdline.d/20-dns.conf",
        "nameserver=192.0.2.1\n",
    );
    lab.expect_config(lab.boot().run());
}

#[test]
fn a_given_mac_and_mtu_are_used() {
    let lab = Lab::new(Smoltcp);
    lab.set_cmdline("ip=eth0:dhcp:1000:52:54:00:aa:bb:cc");
    lab.firewall("input", "tcp flags syn tcp option maxseg size != 960 drop");
    let dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.expect_config(lab.boot().run());
    dnsmasq.wait_for_text("DHCPACK(lan0) 192.0.2.50 52:54:00:aa:bb:cc");
}

#[test]
fn bootif_picks_one_nic_and_leaves_the_other_down() {
    let lab = two_nics();
    lab.set_cmdline("ip=dhcp BOOTIF=01-52-54-00-00-00-02");
    let _dnsmasq = lab.dnsmasq(&[DHCP, "--dhcp-range=10.0.1.50,10.0.1.50"]);
    lab.expect_config(lab.boot().run());
    assert!(lab.ip("link show eth0").contains("state DOWN"));
}

#[test]
fn leased_dns_servers_can_be_declined() {
    let lab = Lab::new(Smoltcp);
    lab.set_cmdline("ip=dhcp rd.peerdns=0");
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.boot().start().wait_for_code("DNS_NO_RESOLVER").expect(
        "DNS_NO_RESOLVER",
        "waiting",
        json!({}),
    );
}
