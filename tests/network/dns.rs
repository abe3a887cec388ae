//! The one resolver, on both back ends.

use kit::{API_NAME, json};

use crate::lab::{Backend, Lab, SERVER};

on_both_back_ends!(
    resolv_conf_is_read_again_on_each_attempt,
    the_hosts_file_comes_before_dns,
    a_missing_record_is_nxdomain_until_it_is_added,
    a_name_without_an_address_is_nxdomain,
    a_failing_server_and_a_refusing_one_are_servfail,
    a_silent_server_is_a_timeout,
    a_server_without_a_route_is_no_route,
    dead_and_failing_servers_are_passed_over,
    a_server_whose_port_is_closed_is_not_waited_for,
    search_domains_are_tried_in_order,
    aliases_are_followed_across_servers,
    a_truncated_reply_is_asked_for_again_over_tcp,
    a_server_that_ignores_aaaa_is_good_enough,
    a_long_reply_needs_no_tcp,
);

fn lab_with(backend: Backend, resolv_conf: &str) -> Lab {
    let lab = Lab::online(backend);
    lab.install("/etc/resolv.conf", resolv_conf);
    lab
}

fn usual_lab(backend: Backend) -> Lab {
    lab_with(backend, "nameserver 192.0.2.1\n")
}

/// dnsmasq only passes SERVFAIL on, so this is where it comes from.
fn serve_failures(lab: &Lab, address: &str) {
    lab.udp_server(address, |query| {
        [&query[..2], &[0x81, 0x82], &query[4..]].concat()
    });
}

fn resolv_conf_is_read_again_on_each_attempt(backend: Backend) {
    let lab = Lab::online(backend);
    let _dnsmasq = lab.dnsmasq(&[]);
    let boot = lab.boot().start();
    boot.wait_for_code("DNS_NO_RESOLVER").expect(
        "DNS_NO_RESOLVER",
        "waiting",
        json!({"name": API_NAME}),
    );
    lab.install("/etc/resolv.conf", "nameserver 192.0.2.1\n");
    lab.expect_config(boot.finish());
}

fn the_hosts_file_comes_before_dns(backend: Backend) {
    let lab = usual_lab(backend);
    let _dnsmasq = lab.plain_dnsmasq(&["--address=/demo.test/203.0.113.5"]);
    let padding = "0.0.0.0 filler.demo.test\n".repeat(2000);
    lab.install(
        "/etc/hosts",
        format!("{padding}{SERVER}\tapi API-INT.demo.test"),
    );
    lab.expect_config(lab.boot().once().run());
}

fn a_missing_record_is_nxdomain_until_it_is_added(backend: Backend) {
    let lab = usual_lab(backend);
    let dnsmasq = lab.plain_dnsmasq(&["--local=/demo.test/"]);
    let boot = lab.boot().start();
    let evidence = json!({"name": API_NAME, "server": "192.0.2.1", "answer": "NXDOMAIN"});
    boot.wait_for_code("DNS_NXDOMAIN")
        .expect("DNS_NXDOMAIN", "waiting", evidence);
    drop(dnsmasq);
    let _dnsmasq = lab.dnsmasq(&[]);
    lab.expect_config(boot.finish());
}

fn a_name_without_an_address_is_nxdomain(backend: Backend) {
    let lab = usual_lab(backend);
    let _dnsmasq = lab.dnsmasq(&["--txt-record=text.demo.test,hello"]);
    lab.get_by_name("text.demo.test")
        .once()
        .run()
        .fails_with("DNS_NXDOMAIN", json!({"answer": "no A or AAAA record"}));
}

fn a_failing_server_and_a_refusing_one_are_servfail(backend: Backend) {
    let lab = usual_lab(backend);
    serve_failures(&lab, "127.0.0.1:5300");
    let _dnsmasq = lab.dnsmasq(&["--server=/broken.test/127.0.0.1#5300"]);
    for (name, answer) in [("a.broken.test", "SERVFAIL"), ("a.other.test", "REFUSED")] {
        let boot = lab.get_by_name(name).start();
        let evidence = json!({"name": name, "server": "192.0.2.1", "answer": answer});
        boot.wait_for_code("DNS_SERVFAIL")
            .expect("DNS_SERVFAIL", "waiting", evidence);
    }
}

fn a_silent_server_is_a_timeout(backend: Backend) {
    let lab = lab_with(backend, "nameserver 192.0.2.1\nnameserver 192.0.2.2\n");
    let boot = lab.boot().start();
    let evidence =
        json!({"name": API_NAME, "server": "192.0.2.1", "servers": ["192.0.2.1", "192.0.2.2"]});
    boot.wait_for_code("DNS_TIMEOUT")
        .expect("DNS_TIMEOUT", "waiting", evidence);
    let _dnsmasq = lab.dnsmasq(&[]);
    lab.expect_config(boot.finish());
}

fn a_server_without_a_route_is_no_route(backend: Backend) {
    let lab = lab_with(backend, "nameserver 2001:db8:5::5\n");
    lab.boot()
        .once()
        .run()
        .fails_with("NET_NO_ROUTE", json!({"target": "2001:db8:5::5"}));
}

fn dead_and_failing_servers_are_passed_over(backend: Backend) {
    let lab = lab_with(
        backend,
        "nameserver 192.0.2.2\nnameserver 198.51.100.53\nnameserver 192.0.2.1\n",
    );
    serve_failures(&lab, "198.51.100.53:53");
    let _dnsmasq = lab.dnsmasq(&["--bind-interfaces", "--listen-address=192.0.2.1"]);
    lab.expect_config(lab.boot().once().run());
}

fn search_domains_are_tried_in_order(backend: Backend) {
    let lab = lab_with(
        backend,
        "nameserver 192.0.2.1\nsearch lab.demo.test demo.test wrong.test\n",
    );
    let _web = lab.web_server();
    let _dnsmasq = lab.dnsmasq(&["--host-record=api-int.wrong.test,203.0.113.5"]);
    lab.get_by_name("api-int").once().run().success();
    let evidence =
        json!({"name": "nothing", "search": ["lab.demo.test", "demo.test", "wrong.test"]});
    lab.get_by_name("nothing")
        .once()
        .run()
        .fails_with("DNS_NXDOMAIN", evidence);
}

fn aliases_are_followed_across_servers(backend: Backend) {
    let lab = usual_lab(backend);
    let _web = lab.web_server();
    let _upstream = lab.plain_dnsmasq(&["--port=5300", &format!("--address=/other.test/{SERVER}")]);
    let _dnsmasq = lab.dnsmasq(&[
        "--server=/other.test/127.0.0.1#5300",
        "--cname=near.demo.test,middle.demo.test",
        &format!("--cname=middle.demo.test,{API_NAME}"),
        "--cname=far.demo.test,lb.other.test",
    ]);
    for name in ["near.demo.test", "far.demo.test"] {
        lab.get_by_name(name).once().run().success();
    }
}

fn a_truncated_reply_is_asked_for_again_over_tcp(backend: Backend) {
    let lab = usual_lab(backend);
    let _web = lab.web_server();
    let hosts: String = (1..200)
        .map(|host| format!("198.51.100.{host} many.demo.test\n"))
        .collect();
    let _dnsmasq = lab.dnsmasq(&[&format!("--addn-hosts={}", lab.write("many", hosts))]);
    lab.get_by_name("many.demo.test").once().run().success();

    lab.firewall("input", "tcp dport 53 reject");
    lab.get_by_name("many.demo.test")
        .once()
        .run()
        .fails_with("DNS_SERVFAIL", json!({"answer": "truncated*"}));
}

fn a_long_reply_needs_no_tcp(backend: Backend) {
    let lab = usual_lab(backend);
    let _web = lab.web_server();
    let hosts: String = (1..60)
        .map(|host| format!("198.51.100.{host} many.demo.test\n"))
        .collect();
    let _dnsmasq = lab.dnsmasq(&[&format!("--addn-hosts={}", lab.write("many", hosts))]);
    lab.firewall(
        "input",
        "tcp dport 53 reject; ip daddr != 198.51.100.59 tcp dport 80 reject with tcp reset",
    );
    lab.get_by_name("many.demo.test").once().run().success();
}

fn a_server_that_ignores_aaaa_is_good_enough(backend: Backend) {
    let lab = usual_lab(backend);
    // The type follows the UDP header, the DNS header and the name.
    let type_at = 8 * (8 + 12 + API_NAME.len() + 2);
    lab.firewall(
        "input",
        &format!("udp dport 53 @th,{type_at},16 28 counter drop"),
    );
    let _dnsmasq = lab.dnsmasq(&[]);
    lab.expect_config(lab.boot().once().run());
    assert!(!lab.nft("list ruleset").contains("packets 0 "));
}

fn a_server_whose_port_is_closed_is_not_waited_for(backend: Backend) {
    let resolv_conf = format!("nameserver {SERVER}\nnameserver 192.0.2.1\noptions timeout:30\n");
    let lab = lab_with(backend, &resolv_conf);
    let _dnsmasq = lab.dnsmasq(&["--bind-interfaces", "--listen-address=192.0.2.1"]);
    lab.expect_config(lab.boot().args(&["--deadline", "28"]).run());
}
