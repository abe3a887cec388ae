//! smoltcp's leases.

use std::process::Command;

use kit::{Behaviour, Process, json};

use crate::lab::Backend::Smoltcp;
use crate::lab::{DHCP, Lab, SERVER, in_router};

/// dnsmasq's own leases last two minutes at least, so it is made to say six seconds.
const SHORT_LEASE: &str = "--dhcp-option-force=51,6";

#[test]
fn a_lease_brings_address_gateway_and_dns_and_leaves_the_kernel_without() {
    let lab = Lab::new(Smoltcp);
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.expect_config(lab.boot().run());
    assert_eq!(lab.ip("-4 address show eth0") + &lab.ip("-4 route"), "");
}

#[test]
fn a_server_that_pings_before_it_offers_is_waited_for() {
    let lab = Lab::new(Smoltcp);
    let mut command = Command::new("dnsmasq");
    command.args([
        "--no-daemon",
        "--conf-file=/dev/null",
        "--port=0",
        "--leasefile-ro",
        DHCP,
    ]);
    let _dnsmasq = in_router(|| Process::start_listening(&mut command, 67));
    lab.expect_config(lab.boot_from(SERVER).run());
}

#[test]
fn a_server_that_takes_six_seconds_is_waited_for() {
    let lab = Lab::new(Smoltcp);
    let _dnsmasq = lab.dnsmasq(&[DHCP, "--dhcp-reply-delay=6"]);
    lab.expect_config(lab.boot().args(&["--deadline", "60s"]).run());
}

/// So does the survivor of a failover pair, for the clients that were its partner's.
#[test]
fn a_server_that_answers_only_clients_that_have_waited_gives_a_lease() {
    let lab = Lab::new(Smoltcp);
    // `secs` lies 8 bytes into the message.
    lab.firewall("input", "udp dport 67 @th,128,16 < 3 drop");
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.expect_config(lab.boot().args(&["--deadline", "60s"]).run());
}

#[test]
fn a_silent_network_is_reported_until_a_server_appears() {
    let lab = Lab::new(Smoltcp);
    let boot = lab.boot().start();
    let evidence = json!({"dhcp_offers": 0, "router_adverts": 0, "lost_address": null, "interfaces": ["eth0 * up"]});
    let report = boot.wait_for_code("NET_NO_ADDRESS");
    report.expect("NET_NO_ADDRESS", "waiting", evidence);
    assert!(report["evidence"]["dhcp_sent"].as_u64() > Some(0));

    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.expect_config(boot.finish());
}

#[test]
fn offers_that_are_never_confirmed_are_counted() {
    let lab = Lab::new(Smoltcp);
    // The first option is the message type, and 3 is REQUEST.
    lab.firewall("input", "udp dport 67 @th,1984,24 0x350103 drop");
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    let boot = lab.boot().args(&["--json", "--heartbeat", "1"]).start();
    boot.wait_for_report(|report| report["evidence"]["dhcp_offers"].as_u64() > Some(0))
        .expect("NET_NO_ADDRESS", "waiting", json!({"dhcp_acks": 0}));
}

#[test]
fn a_lease_is_renewed_runs_out_mid_wait_and_is_replaced() {
    let lab = Lab::new(Smoltcp);
    in_router(|| lab.cluster.server.play(Behaviour::Status(500)));
    let dnsmasq = lab.dnsmasq(&[DHCP, SHORT_LEASE]);
    let boot = lab.boot_from(SERVER).start();
    boot.wait_for_code("HTTP_5XX");
    dnsmasq.wait_for("two renewals in a row", |log| {
        let since_offer = log.stderr.rsplit("DHCPOFFER").next()?;
        (since_offer.matches("DHCPACK").count() >= 3).then_some(())
    });

    drop(dnsmasq);
    boot.wait_for_report(|report| !report["evidence"]["lost_address"].is_null())
        .expect(
            "NET_NO_ADDRESS",
            "waiting",
            json!({"lost_address": "192.0.2.50"}),
        );

    lab.firewall("input", "ip saddr 192.0.2.50 drop");
    in_router(|| lab.cluster.server.play(Behaviour::Serve));
    let _dnsmasq = lab.dnsmasq(&["--dhcp-range=192.0.2.60,192.0.2.60"]);
    lab.expect_config(boot.finish());
}

#[test]
fn a_refused_renewal_leads_to_a_new_address() {
    let lab = Lab::new(Smoltcp);
    lab.firewall(
        "input",
        "ip saddr 192.0.2.50 tcp dport 22623 reject with tcp reset",
    );
    let dnsmasq = lab.dnsmasq(&[DHCP, "--dhcp-option-force=option:T1,3"]);
    let boot = lab.boot_from(SERVER).start();
    boot.wait_for_code("TCP_REFUSED");

    drop(dnsmasq);
    let dnsmasq = lab.dnsmasq(&["--dhcp-range=192.0.2.60,192.0.2.60", "--dhcp-authoritative"]);
    dnsmasq.wait_for_text("DHCPNAK");
    lab.expect_config(boot.finish());
}

#[test]
fn messages_are_long_enough_for_a_strict_relay() {
    let lab = Lab::new(Smoltcp);
    lab.firewall("input", "udp dport 67 udp length < 308 drop");
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.expect_config(lab.boot().run());
}

#[test]
fn a_link_local_lease_from_a_bmc_does_not_count_as_an_address() {
    let lab = Lab::new(Smoltcp);
    lab.plug(1, "169.254.95.118/24");
    let _bmc = lab.plain_dnsmasq(&[
        "--port=0",
        "--dhcp-range=169.254.95.120,169.254.95.120",
        "--dhcp-option=3",
    ]);
    let boot = lab.boot().args(&["--json", "--heartbeat", "1"]).start();
    boot.wait_for_report(|report| report["evidence"]["dhcp_acks"] == 1)
        .expect("NET_NO_ADDRESS", "waiting", json!({"lost_address": null}));
}

#[test]
fn a_classless_route_beats_a_dead_default_gateway() {
    let lab = Lab::new(Smoltcp);
    let route = "--dhcp-option=option:classless-static-route,198.51.100.0/25,192.0.2.1";
    let _dnsmasq = lab.dnsmasq(&[DHCP, route, "--dhcp-option=option:router,192.0.2.254"]);
    lab.expect_config(lab.boot_from(SERVER).run());
}

#[test]
fn the_first_of_several_routers_is_used_even_outside_the_subnet() {
    let lab = Lab::new(Smoltcp);
    let options = [
        "--dhcp-option=option:netmask,255.255.255.255",
        "--dhcp-option=option:router,192.0.2.1,192.0.2.254",
    ];
    let _dnsmasq = lab.dnsmasq(&[&[DHCP][..], &options].concat());
    lab.expect_config(lab.boot_from(SERVER).run());
}

#[test]
fn the_leased_mtu_bounds_the_segment_size() {
    let lab = Lab::new(Smoltcp);
    lab.firewall("input", "tcp flags syn tcp option maxseg size != 1260 drop");
    let _dnsmasq = lab.dnsmasq(&[DHCP, "--dhcp-option=option:mtu,1300"]);
    lab.expect_config(lab.boot().run());
}

#[test]
fn leased_search_domains_are_tried() {
    let lab = Lab::new(Smoltcp);
    let _web = lab.web_server();
    let _dnsmasq = lab.dnsmasq(&[
        DHCP,
        "--dhcp-option=option:domain-search,lab.demo.test,demo.test",
    ]);
    lab.get_by_name("api-int").run().success();
}

#[test]
fn a_waiting_machine_answers_pings() {
    let lab = Lab::new(Smoltcp);
    lab.firewall("input", "icmp type echo-reply counter");
    let dnsmasq = lab.dnsmasq(&[DHCP]);
    let _boot = lab.get_by_name(SERVER).start();
    dnsmasq.wait_for_text("DHCPACK");
    kit::wait_until("a ping is answered", || {
        in_router(|| ping("192.0.2.50"));
        !lab.nft("list ruleset").contains("packets 0 ")
    });
}

fn ping(address: &str) {
    use rustix::net::{AddressFamily, SendFlags, SocketType, ipproto, sendto, socket};
    let socket = socket(AddressFamily::INET, SocketType::RAW, Some(ipproto::ICMP)).unwrap();
    let target = std::net::SocketAddr::new(address.parse().unwrap(), 0);
    sendto(
        &socket,
        &[8, 0, 0xf7, 0xff, 0, 0, 0, 0],
        SendFlags::empty(),
        &target,
    )
    .unwrap();
}

#[test]
fn check_shows_the_lease_and_the_route() {
    let lab = Lab::new(Smoltcp);
    let (_dnsmasq, _web) = (lab.dnsmasq(&[DHCP]), lab.web_server());
    let url = format!("http://{}/config.ign", kit::API_NAME);
    let run = lab
        .ignfetch(&["check", &url, "--net", "smoltcp"])
        .run()
        .success();
    let text = run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for fact in [
        "eth0 192.0.2.50/24",
        "via 192.0.2.1 dev eth0 src 192.0.2.50",
    ] {
        assert!(text.contains(fact), "{}", run.output);
    }
}
