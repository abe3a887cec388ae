//! Connections that fail, and names with several addresses.

use kit::{API_NAME, Behaviour, json};

use crate::lab::{Backend, Lab, SERVER, SMALLEST_CONFIG, in_router};

on_both_back_ends!(
    a_closed_port_is_refused_until_the_server_is_back,
    a_firewall_that_rejects_is_a_refusal,
    a_firewall_that_drops_is_a_timeout,
    an_address_that_nobody_holds_is_unreachable,
    a_router_without_a_route_makes_it_unreachable,
    our_own_address_is_pointed_out,
    every_address_is_tried,
    every_address_tried_is_listed,
    an_address_that_accepts_and_serves_nothing_loses_its_turn,
    sinks_behind_a_firewall_leave_the_fetch_a_socket,
    a_hung_sink_leaves_the_fetch_its_segment_size,
);

fn a_closed_port_is_refused_until_the_server_is_back(backend: Backend) {
    let lab = Lab::online(backend);
    let boot = lab.get_by_name(SERVER).start();
    let evidence = json!({"peer": "198.51.100.5:80", "tried": ["198.51.100.5:80 refused"], "own_address": false});
    boot.wait_for_code("TCP_REFUSED")
        .expect("TCP_REFUSED", "waiting", evidence);
    let _web = lab.web_server();
    boot.finish().success();
}

fn a_firewall_that_rejects_is_a_refusal(backend: Backend) {
    let lab = Lab::online(backend);
    lab.firewall("input", "tcp dport 22623 reject");
    lab.boot_from(SERVER)
        .once()
        .run()
        .fails_with("TCP_REFUSED", json!({"peer": "198.51.100.5:22623"}));
}

fn a_firewall_that_drops_is_a_timeout(backend: Backend) {
    let lab = Lab::online(backend);
    lab.firewall("input", "tcp dport 22623 drop");
    let boot = lab.boot_from(SERVER).start();
    boot.wait_for_code("TCP_TIMEOUT").expect(
        "TCP_TIMEOUT",
        "waiting",
        json!({"tried": ["198.51.100.5:22623 timed out"]}),
    );
    lab.nft("flush ruleset");
    lab.expect_config(boot.finish());
}

fn an_address_that_nobody_holds_is_unreachable(backend: Backend) {
    let lab = Lab::online(backend);
    let boot = lab.boot_from("192.0.2.5").start();
    boot.wait_for_code("TCP_UNREACHABLE").expect(
        "TCP_UNREACHABLE",
        "waiting",
        json!({"tried": ["192.0.2.5:22623 unreachable"]}),
    );
    lab.router_ip("address add 192.0.2.5/24 dev lan0");
    lab.expect_config(boot.finish());
}

fn a_router_without_a_route_makes_it_unreachable(backend: Backend) {
    let lab = Lab::online(backend);
    lab.boot_from("203.0.113.5")
        .once()
        .run()
        .fails_with("TCP_UNREACHABLE", json!({"peer": "203.0.113.5:22623"}));
}

fn our_own_address_is_pointed_out(backend: Backend) {
    let lab = Lab::online(backend);
    let run = lab.boot_from("192.0.2.50").once().run();
    let run = run.fails_with("TCP_REFUSED", json!({"own_address": true}));
    assert!(
        run.last()["hint"]
            .as_str()
            .unwrap()
            .contains("machine's own")
    );
}

/// Dropped, refused, absent and without a route.
fn with_bad_addresses(backend: Backend) -> Lab {
    let lab = Lab::online(backend);
    lab.firewall(
        "input",
        "ip daddr 198.51.100.1 drop; ip daddr 198.51.100.2 reject with tcp reset",
    );
    for address in ["198.51.100.1", "198.51.100.2", "192.0.2.5", "2001:db8:5::5"] {
        lab.add_host(API_NAME, address);
    }
    lab
}

fn every_address_is_tried(backend: Backend) {
    let lab = with_bad_addresses(backend);
    lab.add_host(API_NAME, SERVER);
    lab.expect_config(lab.boot().once().run());
}

fn every_address_tried_is_listed(backend: Backend) {
    let lab = with_bad_addresses(backend);
    let tried = [
        "198.51.100.1:22623 timed out",
        "198.51.100.2:22623 refused",
        "192.0.2.5:22623 *",
    ];
    lab.boot().once().run().fails_with(
        "TCP_REFUSED",
        json!({"peer": "198.51.100.2:22623", "tried": tried}),
    );
}

fn an_address_that_accepts_and_serves_nothing_loses_its_turn(backend: Backend) {
    let lab = Lab::online(backend);
    let [empty, healthy] = ["198.51.100.1", SERVER].map(|address| {
        lab.add_host(API_NAME, address);
        in_router(|| lab.server(&format!("{address}:80"), None))
    });
    empty.play(Behaviour::CloseEarly);
    healthy.file("/config.ign", SMALLEST_CONFIG);
    lab.get_by_name(API_NAME)
        .args(&["--attempts", "2"])
        .run()
        .success();
    assert_eq!(empty.connections(), 1);
}

fn sinks_behind_a_firewall_leave_the_fetch_a_socket(backend: Backend) {
    let lab = Lab::online(backend);
    lab.firewall("input", "tcp dport 9000-9003 drop");
    (11..19).for_each(|host| lab.add_host("sinks.test", &format!("198.51.100.{host}")));
    let mut fetch = lab
        .get_by_name(SERVER)
        .args(&["--json", "--heartbeat", "1"]);
    for port in 9000..9004 {
        fetch = fetch.args(&["--report", &format!("http://sinks.test:{port}/")]);
    }
    let fetch = fetch.start();
    fetch.wait_for_report(|report| report["for_ms"].as_u64() > Some(4000));
    let _web = lab.web_server();
    let run = fetch.finish().success();
    let is_true = |report: &kit::Report| matches!(report.code(), "" | "TCP_REFUSED");
    assert!(run.reports.iter().all(is_true), "{}", run.output);
}

fn a_hung_sink_leaves_the_fetch_its_segment_size(backend: Backend) {
    let lab = Lab::online(backend);
    let sink = in_router(|| lab.server(&format!("{SERVER}:8080"), None));
    sink.play(Behaviour::Stall);
    let fetch = lab.get_by_name(SERVER).args(&["--report", &sink.url("/")]);
    let fetch = fetch.start();
    kit::wait_until("the sink has been given up once", || sink.connections() > 1);
    lab.firewall(
        "input",
        "tcp dport 80 tcp flags syn tcp option maxseg size < 1460 counter",
    );
    let _web = lab.web_server();
    fetch.finish().success();
    assert!(lab.nft("list ruleset").contains("packets 0 "));
}

#[test]
fn a_link_local_source_address_is_used_where_its_route_works() {
    let lab = Lab::unplugged(Backend::Kernel);
    lab.plug(0, "169.254.0.1/16");
    lab.raise("eth0");
    lab.ip("address add 169.254.0.50/16 dev eth0");
    lab.ip("route add default via 169.254.0.1");
    lab.expect_config(lab.boot_from(SERVER).once().run());

    // Where it leads nowhere, it is what a machine without a lease has given itself.
    lab.firewall("input", "tcp dport 22623 drop");
    let run = lab.boot_from(SERVER).once().run();
    run.fails_with("NET_NO_ADDRESS", json!({"lost_address": null}));
}
