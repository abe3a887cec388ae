//! dracut's network arguments.

use kit::json;

use crate::lab::Backend::{self, Kernel, Smoltcp};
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
    lab.set_cmdline("ip=192.0.2.50::192.0.2.1:255.0.255.0::eth0:none");
    expect_unmet(&lab, "ip=192.0.2.50*", "the netmask is neither*");
}

#[test]
fn every_static_form_works() {
    let lab = Lab::new(Smoltcp);
    let _dnsmasq = lab.dnsmasq(&[]);
    for arguments in [
        "ip=192.0.2.50::192.0.2.1:255.255.255.0:node.demo.test:eth0:none nameserver=192.0.2.1",
        "ip=192.0.2.50::192.0.2.1:24:::off:192.0.2.1",
        "ip=192.0.2.50:::::eth0:static rd.route=198.51.100.5:192.0.2.1 nameserver=192.0.2.1",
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

#[test]
fn a_vlan_that_was_never_made_is_named() {
    let lab = Lab::new(Kernel);
    lab.raise("eth0");
    let address = "ip=192.0.2.50::192.0.2.1:24::eth0.4000:none";
    lab.set_cmdline(&format!("vlan=eth0.4000:eth0 {address} rd.neednet=1"));
    let evidence = json!({
        "argument": address, "reason": "the interface has not been made",
        "arguments": ["vlan=eth0.4000:eth0", address, "rd.neednet=1"],
    });
    let run = lab.boot_from(SERVER).once().run();
    (run.fails_with("NET_ARGS_UNMET", evidence).last()).advises("has not made this interface");
}

#[test]
fn advice_leaves_out_the_arguments_that_are_given() {
    let lab = Lab::new(Kernel);
    let report = |arguments: &str| {
        lab.set_cmdline(arguments);
        lab.boot_from(SERVER).once().run().last().clone()
    };
    report(STATIC)
        .advises("rd.neednet=1")
        .does_not_advise("ip=");
    report("rd.neednet=1")
        .advises("network manager runs")
        .does_not_advise("rd.neednet");
    lab.raise("eth0");
    report(&format!("{STATIC} rd.neednet=1"))
        .advises("has not set the address")
        .does_not_advise("DHCP");
}

/// `eth0` is up without a carrier. `eth1` leads to the BMC, and has `address` if there is one.
fn with_bmc(address: Option<&str>) -> Lab {
    let lab = Lab::new(Kernel);
    lab.router_ip("link set lan0 down");
    lab.ip("link set eth0 up");
    lab.plug(1, "16.1.15.1/30");
    lab.raise("eth1");
    if let Some(address) = address {
        lab.ip(&format!("address add {address} dev eth1"));
    }
    lab
}

#[test]
fn the_bmcs_nic_does_not_hide_a_pulled_cable() {
    for (arguments, address) in [
        (STATIC, None),
        (STATIC, Some("16.1.15.2/30")),
        (STATIC, Some("10.9.9.2/24")),
        ("ip=dhcp", Some("16.1.15.2/30")),
        ("ip=dhcp BOOTIF=01-52-54-00-00-00-01", None),
        ("vlan=v7:eth0 ip=v7:dhcp", Some("10.9.9.2/24")),
    ] {
        let lab = with_bmc(address);
        lab.set_cmdline(arguments);
        for boot in [lab.boot(), lab.get_by_name(SERVER)] {
            let run = boot
                .once()
                .run()
                .fails_with("NET_NO_CARRIER", json!({"needed": ["eth0"]}));
            run.last().advises("cable");
        }
    }
}

#[test]
fn the_bmcs_nic_does_not_hide_a_missing_driver() {
    let lab = with_bmc(Some("16.1.15.2/30"));
    lab.set_cmdline("ip=eno1:dhcp");
    for (file, text) in [
        ("class", "0x020000"),
        ("vendor", "0x14e4"),
        ("device", "0x1657"),
    ] {
        lab.write(&format!("bus/pci/devices/0000:02:00.0/{file}"), text);
    }
    rustix::mount::mount_bind(lab.path("bus"), "/sys/bus").unwrap();
    let evidence = json!({"argument": "ip=eno1:dhcp", "unbound": ["0000:02:00.0 14e4:1657"]});
    let run = lab.boot().once().run();
    (run.fails_with("NET_ARGS_UNMET", evidence).last()).advises("no driver");
}

#[test]
fn what_networkmanager_takes_or_passes_over_does_not_hide_a_pulled_cable() {
    let lab = Lab::new(Kernel);
    lab.router_ip("link set lan0 down");
    lab.ip("link set eth0 up");
    for arguments in [
        "ip=192.0.2.50::192.0.2.1:::eth0:none",
        "ip=192.0.2.50::192.0.2.1:24::eth0:static",
        "ip=fw",
        "ip=dhcp rd.route=198.51.100.5:192.0.2.1",
        "ip=eth0:dhcp:40 nameserver=dns.test",
    ] {
        lab.set_cmdline(arguments);
        let run = lab.boot_from(SERVER).once().run();
        run.fails_with("NET_NO_CARRIER", json!({}));
    }
}
