//! NICs that are missing, late, dead or many, and wires that lose packets.

use kit::json;

use crate::lab::Backend::{self, Kernel, Smoltcp};
use crate::lab::{
    DHCP, Lab, MAC, SERVER, SMALLEST_CONFIG, STATIC, in_namespace, in_router, set_sysctl,
};

on_both_back_ends!(
    each_missing_layer_is_reported_in_turn,
    a_cable_pulled_while_waiting_is_reported,
    loopback_needs_no_nic,
    a_missing_gateway_is_no_route,
    a_server_in_the_other_ip_family_is_no_route,
    an_mtu_black_hole_is_passed_with_smaller_segments,
);

fn each_missing_layer_is_reported_in_turn(backend: Backend) {
    let lab = Lab::unplugged(backend);
    let boot = lab
        .boot_from(SERVER)
        .args(&["--json", "--heartbeat", "1"])
        .start();
    boot.wait_for_code("NET_NO_DEVICE")
        .expect("NET_NO_DEVICE", "waiting", json!({"unbound": "*"}));

    lab.ip(&format!(
        "link add eth0 address {MAC} type veth peer name lan0 netns router"
    ));
    if backend == Kernel {
        boot.wait_for_code("NET_NO_CARRIER").expect(
            "NET_NO_CARRIER",
            "waiting",
            json!({"interfaces": [format!("eth0 {MAC} down")]}),
        );
        lab.ip("link set eth0 up");
    }
    let interfaces = json!([format!("eth0 {MAC} no carrier")]);
    boot.wait_for_report(|report| report["evidence"]["interfaces"] == interfaces)
        .expect("NET_NO_CARRIER", "waiting", json!({}));

    lab.router_ip("address add 192.0.2.1/24 dev lan0");
    lab.router_ip("link set lan0 up");
    boot.wait_for_code("NET_NO_ADDRESS").expect(
        "NET_NO_ADDRESS",
        "waiting",
        json!({"interfaces": [format!("eth0 {MAC} up")]}),
    );

    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    if backend == Kernel {
        lab.configure_kernel();
    }
    lab.expect_config(boot.finish());
}

fn a_cable_pulled_while_waiting_is_reported(backend: Backend) {
    let lab = Lab::online(backend);
    let boot = lab.get_by_name(SERVER).start();
    boot.wait_for_code("TCP_REFUSED");
    lab.router_ip("link set lan0 down");
    boot.wait_for_code("NET_NO_CARRIER").expect(
        "NET_NO_CARRIER",
        "waiting",
        json!({"interfaces": ["eth0 * no carrier"]}),
    );

    let _web = lab.web_server();
    lab.router_ip("link set lan0 up");
    boot.finish().success();
}

fn loopback_needs_no_nic(backend: Backend) {
    let lab = Lab::unplugged(backend);
    lab.install("/etc/hosts", "");
    let server = lab.http();
    server.file("/config.ign", SMALLEST_CONFIG);
    let url = server.url_at("localhost", "/config.ign");
    lab.get(&url).once().run().success();
    drop(server);
    let evidence =
        json!({"tried": ["127.0.0.1:1 refused", "[::1]:1 refused"], "own_address": true});
    lab.get("http://localhost:1/")
        .once()
        .run()
        .fails_with("TCP_REFUSED", evidence);
}

fn a_missing_gateway_is_no_route(backend: Backend) {
    let lab = Lab::online(backend);
    match backend {
        Kernel => drop(lab.ip("route del default")),
        Smoltcp => lab.set_cmdline("ip=192.0.2.50:::24::eth0:none"),
    }
    let evidence = json!({"target": SERVER, "addresses": ["eth0 192.0.2.50/24"], "gateways": []});
    lab.boot_from(SERVER)
        .start()
        .wait_for_code("NET_NO_ROUTE")
        .expect("NET_NO_ROUTE", "waiting", evidence);
}

fn a_server_in_the_other_ip_family_is_no_route(backend: Backend) {
    let lab = Lab::online(backend);
    let evidence = json!({"target": "2001:db8:5::5", "gateways": ["192.0.2.1"]});
    lab.boot_from("2001:db8:5::5")
        .once()
        .run()
        .fails_with("NET_NO_ROUTE", evidence);
}

fn an_mtu_black_hole_is_passed_with_smaller_segments(backend: Backend) {
    let lab = Lab::online(backend);
    // The rule must see segments as the wire would.
    lab.router_ip("link set lan0 gso_max_segs 1");
    lab.firewall("egress device lan0", "ip length > 1280 drop");
    let run = lab.expect_config(lab.boot_from(SERVER).run());
    assert!(
        run.codes().iter().any(|code| code.ends_with("_STALLED")),
        "{}",
        run.output
    );
}

#[test]
fn a_router_that_says_too_big_is_obeyed() {
    let lab = Lab::online(Smoltcp);
    lab.ip("netns add far");
    lab.router_ip("link add wan mtu 1280 up type veth peer name uplink mtu 1500 netns far");
    lab.router_ip("address add 203.0.113.1/24 dev wan");
    let server = in_namespace("far", || {
        lab.ip("link set uplink up");
        lab.ip("address add 203.0.113.5/24 dev uplink");
        lab.ip("route add default via 203.0.113.1");
        lab.server("203.0.113.5:80", None)
    });
    let long_url = server.file(&format!("/{}", "x".repeat(6000)), SMALLEST_CONFIG);
    lab.get(&long_url).run().success();
    assert_eq!(server.connections(), 1);
}

#[test]
fn an_address_that_the_kernel_loses_is_named() {
    let lab = Lab::online(Kernel);
    let boot = lab.get_by_name(SERVER).start();
    boot.wait_for_code("TCP_REFUSED");
    lab.ip("address flush dev eth0");
    boot.wait_for_code("NET_NO_ADDRESS").expect(
        "NET_NO_ADDRESS",
        "waiting",
        json!({"lost_address": "192.0.2.50"}),
    );
}

#[test]
fn five_percent_loss_only_slows_a_boot() {
    let lab = Lab::new(Smoltcp);
    lab.router_ip("link set lan0 gso_max_segs 1");
    for hook in ["ingress device lan0", "egress device lan0"] {
        lab.firewall(hook, "numgen random mod 100 < 5 counter drop");
    }
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.expect_config(lab.boot().run());
    assert!(
        lab.nft("list ruleset").matches("packets 0 ").count() < 2,
        "nothing was lost"
    );
}

#[test]
fn of_several_nics_the_one_that_leads_anywhere_is_found() {
    let lab = Lab::unplugged(Smoltcp);
    // No carrier; no DHCP; a lease and DNS that knows nothing; a firewall; and the way out.
    for number in 0..5 {
        lab.plug(number, &format!("10.0.{number}.1/24"));
    }
    lab.router_ip("link set lan0 down");
    lab.firewall(
        "input",
        "iifname lan2 tcp dport 22623 drop; iifname lan3 tcp dport 22623 reject",
    );
    let _ignorant = lab.plain_dnsmasq(&[
        "--bind-interfaces",
        "--listen-address=10.0.2.1",
        "--local=/demo.test/",
    ]);
    let ranges = [2, 3, 4].map(|number| format!("--dhcp-range=10.0.{number}.50,10.0.{number}.50"));
    let listening = ["--bind-interfaces", "--listen-address=10.0.4.1"];
    let _knowing = lab.dnsmasq(&listening);
    let servers = "--dhcp-option=option:dns-server,0.0.0.0";
    let _dhcp = lab.plain_dnsmasq(&["--port=0", servers, &ranges[0], &ranges[1], &ranges[2]]);
    lab.expect_config(lab.boot().run());
}

#[test]
fn a_gateway_that_moves_to_another_mac_is_followed() {
    let lab = Lab::new(Smoltcp);
    lab.set_cmdline(STATIC);
    let boot = lab.get_by_name(SERVER).start();
    boot.wait_for_code("TCP_REFUSED");
    in_router(|| set_sysctl("ipv4/conf/lan0/arp_notify", "1"));
    lab.router_ip("link set lan0 address 52:54:00:00:00:99");
    let _web = lab.web_server();
    boot.finish().success();
}

#[test]
fn smoltcp_without_privilege_says_so() {
    let lab = Lab::new(Smoltcp);
    let without_raw_sockets = |command: &mut std::process::Command| {
        use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
        use std::os::unix::process::CommandExt;
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(remove_capability_from_bounding_set(CapabilitySet::NET_RAW)?))
        };
    };
    let boot = lab.boot_from(SERVER).with(without_raw_sockets).start();
    boot.wait_for_code("NET_NO_DEVICE").expect(
        "NET_NO_DEVICE",
        "stuck",
        json!({"error": "Operation not permitted"}),
    );
}
