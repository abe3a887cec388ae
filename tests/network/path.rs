//! What a failure says of the way that its packets took, and the advice that follows.

use kit::{API_NAME, Report, json};

use crate::lab::{Backend, Lab, SERVER, STATIC, in_namespace};

on_both_back_ends!(
    a_prohibition_is_blamed_on_the_firewall_even_when_it_lasts,
    a_vip_that_nobody_holds_stays_the_cause_when_it_lasts,
    a_present_host_with_a_silent_port_has_a_firewall,
    a_silent_gateway_is_blamed_for_tcp_and_dns,
    the_route_shows_that_the_second_nic_was_taken,
    another_holder_of_our_address_is_named,
    a_timeout_beyond_the_gateway_says_that_no_proxy_was_used,
    a_closed_dns_port_is_told_from_a_silent_one,
    a_wildcard_under_a_search_domain_is_exposed,
    ipv6_has_the_same_evidence,
);

const ROUTE: &str = "via 192.0.2.1 dev eth0 src 192.0.2.50";

fn stuck(lab: &Lab, address: &str) -> Report {
    let boot = lab.boot_from(address).args(&["--stuck-after", "1s"]);
    (boot.start()).wait_for_report(|report| report.state() == "stuck")
}

fn a_prohibition_is_blamed_on_the_firewall_even_when_it_lasts(backend: Backend) {
    let lab = Lab::online(backend);
    lab.firewall(
        "input",
        "tcp dport 22623 reject with icmp type admin-prohibited",
    );
    let icmp = "administratively prohibited (3/13) from 198.51.100.5";
    let evidence = json!({"route": ROUTE, "next_hop": format!("192.0.2.1 at {}", lab.router_mac()), "icmp": icmp});
    stuck(&lab, SERVER)
        .expect("TCP_UNREACHABLE", "stuck", evidence)
        .advises("A firewall rejects")
        .does_not_advise("bootstrap");
}

fn a_vip_that_nobody_holds_stays_the_cause_when_it_lasts(backend: Backend) {
    let lab = Lab::online(backend);
    let evidence = json!({"route": "dev eth0 src 192.0.2.50", "next_hop": "192.0.2.5 does not answer ARP", "icmp": null});
    let report = stuck(&lab, "192.0.2.5");
    report
        .expect(report.code(), "stuck", evidence)
        .advises("No host holds that address");
}

fn a_present_host_with_a_silent_port_has_a_firewall(backend: Backend) {
    let lab = Lab::online(backend);
    lab.firewall("input", "tcp dport 22623 drop");
    stuck(&lab, "192.0.2.1")
        .expect(
            "TCP_TIMEOUT",
            "stuck",
            json!({"next_hop": "192.0.2.1 at *", "direct": null, "duplicate": null}),
        )
        .advises("The host is there")
        .does_not_advise("bootstrap");
}

fn a_silent_gateway_is_blamed_for_tcp_and_dns(backend: Backend) {
    let lab = Lab::online(backend);
    lab.router_ip("address flush dev lan0");
    lab.set_cmdline(&format!("quiet {STATIC} nameserver={SERVER}"));
    let evidence = json!({
        "route": ROUTE, "next_hop": "192.0.2.1 does not answer ARP", "arguments": [STATIC, "nameserver=198.51.100.5"],
    });
    let by_name = lab.boot().once().start();
    let by_address = lab.get_by_name(SERVER).once().run();
    for run in [
        by_name.finish().fails_with("DNS_TIMEOUT", json!({})),
        by_address,
    ] {
        let report = run.last();
        (report.expect(report.code(), "failed", evidence.clone()))
            .advises("The gateway does not answer")
            .advises("wrong VLAN");
    }
}

fn the_route_shows_that_the_second_nic_was_taken(backend: Backend) {
    let lab = Lab::new(backend);
    lab.plug(1, "10.0.1.1/24");
    lab.set_cmdline("ip=192.0.2.50:::24::eth0:none ip=10.0.1.50::10.0.1.1:24::eth1:none");
    if backend == Backend::Kernel {
        for (nic, address) in [("eth0", "192.0.2.50/24"), ("eth1", "10.0.1.50/24")] {
            lab.raise(nic);
            lab.ip(&format!("address add {address} dev {nic}"));
        }
        lab.ip("route add default via 10.0.1.1");
    }
    lab.firewall("input", "iifname lan1 drop");
    let evidence = json!({"route": "via 10.0.1.1 dev eth1 src 10.0.1.50", "addresses": ["eth0 192.0.2.50/24", "eth1 10.0.1.50/24"]});
    let run = lab.boot_from(SERVER).once().run();
    (run.fails_with("TCP_TIMEOUT", evidence).last()).advises("wrong NIC");
}

/// Puts a second host on the link, which has `address` too, and which the router believes.
fn add_rival(lab: &Lab, address: &str) -> &'static str {
    const RIVAL: &str = "52:54:00:00:00:77";
    lab.ip("netns add rival");
    lab.router_ip(&format!(
        "link add lan7 up type veth peer name eth0 address {RIVAL} netns rival"
    ));
    lab.router_ip("address flush dev lan0 scope global");
    lab.router_ip("link add switch up type bridge");
    for port in ["lan0", "lan7"] {
        lab.router_ip(&format!("link set {port} master switch"));
    }
    lab.router_ip("address add 192.0.2.1/24 dev switch");
    lab.router_ip(&format!(
        "neighbour replace 192.0.2.50 lladdr {RIVAL} dev switch"
    ));
    in_namespace("rival", || {
        lab.raise("eth0");
        let flags = if address.contains(':') { "nodad" } else { "" };
        lab.ip(&format!("address add {address} dev eth0 {flags}"));
    });
    RIVAL
}

fn another_holder_of_our_address_is_named(backend: Backend) {
    let lab = Lab::online(backend);
    let rival = add_rival(&lab, "192.0.2.50/24");
    let run = lab.boot_from(SERVER).once().run();
    let evidence = json!({"duplicate": format!("192.0.2.50 at {rival}")});
    (run.fails_with("TCP_TIMEOUT", evidence).last())
        .advises("Another host has this machine's address");
}

#[test]
fn an_ipv6_address_that_the_kernel_gave_up_is_traced_to_its_holder() {
    let lab = Lab::new(Backend::Kernel);
    lab.raise("eth0");
    let rival = add_rival(&lab, "2001:db8:1::50/64");
    kit::wait_until("the bridge forwards", || {
        lab.router_ip("-d link show master switch")
            .matches("state forwarding")
            .count()
            == 2
    });
    lab.ip("address add 2001:db8:1::50/64 dev eth0");
    let boot = lab.boot_from("2001:db8:5::5").start();
    let evidence = json!({"duplicate": format!("2001:db8:1::50 at {rival}")});
    (boot.wait_for_evidence("duplicate")).expect("NET_NO_ADDRESS", "waiting", evidence);
}

fn a_timeout_beyond_the_gateway_says_that_no_proxy_was_used(backend: Backend) {
    let lab = Lab::online(backend);
    lab.firewall("input", "tcp dport 80 drop");
    let exempt = ["--proxy", "http://198.51.100.9:3128", "--no-proxy", SERVER];
    let runs =
        [&[][..], &exempt].map(|options| lab.get_by_name(SERVER).args(options).once().start());
    let [plain, exempt] = runs.map(|run| {
        run.finish()
            .fails_with("TCP_TIMEOUT", json!({"direct": true}))
    });
    plain.last().advises("if this network needs a proxy");
    exempt.last().advises("noProxy").does_not_advise("set one");
}

fn a_closed_dns_port_is_told_from_a_silent_one(backend: Backend) {
    let lab = Lab::online(backend);
    lab.install(
        "/etc/resolv.conf",
        format!("nameserver {SERVER}\noptions timeout:2\n"),
    );
    let evidence = json!({"route": ROUTE, "icmp": "port unreachable (3/3) from 198.51.100.5"});
    let run = lab.boot().once().run();
    (run.fails_with("DNS_TIMEOUT", evidence).last()).advises("No DNS server listens");
}

fn a_wildcard_under_a_search_domain_is_exposed(backend: Backend) {
    let lab = Lab::online(backend);
    let _dnsmasq =
        lab.plain_dnsmasq(&["--local=/demo.test/", "--address=/apps.demo.test/192.0.2.1"]);
    lab.install(
        "/etc/resolv.conf",
        "nameserver 192.0.2.1\nsearch apps.demo.test\n",
    );
    let answered = format!("{API_NAME}.apps.demo.test");
    let run = lab.get_by_name(API_NAME).once().run();
    (run.fails_with("TCP_REFUSED", json!({"resolved_as": answered}))
        .last())
    .advises("wildcard");

    // A short name is meant to be completed.
    let run = lab.get_by_name("web").once().run();
    (run.fails_with("TCP_REFUSED", json!({"resolved_as": "web.apps.demo.test"}))
        .last())
    .does_not_advise("wildcard");

    if backend == Backend::Kernel {
        let check = lab
            .ignfetch(&["check", &format!("http://{API_NAME}/")])
            .run();
        let (dns, _) = check.stdout.split_once("\ntcp").unwrap();
        assert!(
            dns.contains(&format!("resolved_as: {answered}")),
            "{}",
            check.output
        );
    }
}

fn ipv6_has_the_same_evidence(backend: Backend) {
    let lab = Lab::new(backend);
    lab.router_ip("address add 2001:db8:1::1/64 dev lan0");
    lab.set_cmdline("ip=[2001:db8:1::50]::[2001:db8:1::1]:64::eth0:none");
    if backend == Backend::Kernel {
        lab.raise("eth0");
        lab.ip("address add 2001:db8:1::50/64 dev eth0 nodad");
        lab.ip("route add default via 2001:db8:1::1");
    }
    lab.firewall(
        "input",
        "tcp dport 22623 reject with icmpv6 type admin-prohibited",
    );
    let evidence = json!({
        "route": "via 2001:db8:1::1 dev eth0 src 2001:db8:1::50",
        "next_hop": format!("2001:db8:1::1 at {}", lab.router_mac()),
        "icmp": "administratively prohibited (1/1) from 2001:db8:5::5",
    });
    let boot = lab.boot_from("2001:db8:5::5").start();
    (boot
        .wait_for_evidence("icmp")
        .expect("TCP_UNREACHABLE", "waiting", evidence))
    .advises("A firewall rejects");
}
