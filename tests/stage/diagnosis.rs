//! A fetch that is left to the real Ignition gets our codes, and the probe's evidence.

use std::fs;

use kit::pki::Template;
use kit::{API_NAME, Behaviour, Report, Running, json};

use crate::faults::{FATAL, MCS, Site, site_with};
use crate::initramfs::*;

const ALWAYS: &str = "delegate=always";
/// Delegates as a cloud does, without ruling TLS out.
const NO_SPOOL: &str = "out=/proc/nowhere/user.ign";

fn start(site: &Site, settings: &str) -> Running {
    site.initramfs.configure(settings);
    site.initramfs.stage("fetch").start()
}

/// As on a cloud, the pointer that ignfetch can see does not name the server.
fn hide_pointer(site: &Site) {
    let pointer = kit::encode::data_url(fs::read(USER_CONFIG).unwrap());
    (site.initramfs).install(USER_CONFIG, merging("3.2.0", &pointer));
}

fn hint(report: &Report) -> &str {
    report["hint"].as_str().unwrap()
}

#[test]
fn a_fetch_that_logs_only_to_the_journal_is_followed_from_its_fault_to_its_facts() {
    let mut site = site_with("TCP_REFUSED", "closed");
    hide_pointer(&site);
    site.start_journal();
    site.initramfs.configure(ALWAYS);
    let stage = site.initramfs.ignfetch(&["stage", "--"]);
    let fetch = (stage.with(|command| _ = command.args(site.unit("fetch")))).start();

    let refused = fetch.wait_for_code("TCP_REFUSED");
    let evidence = json!({"delegated": true, "peer": format!("{MCS}:22623"), "addresses": [MCS],
        "tried": ["*:22623 refused"], "route": "dev *", "error": "*connection refused"});
    refused.expect("TCP_REFUSED", "waiting", evidence);
    assert_eq!(refused["url"], site.cluster.url("worker"));
    assert_eq!(refused["pool"], "worker");

    site.cluster.server.play(Behaviour::Serve);
    let run = fetch.finish().success();
    assert_eq!(
        run.stdout, "",
        "Ignition prints its log when it finds no journal"
    );
    let facts = json!({"delegated": true, "spec": "3.3.0", "inner_spec": "3.5.0", "firstboot": ["encapsulated"],
        "rendered": "rendered-master-1d5b420c1fd24881d516a0128a388a63", "no_proxy_digest": "dd303590c2863c1d"});
    assert_eq!(run.last().expect("", "ok", facts)["pool"], "worker");
    assert_eq!(site.cluster.server.requests().len(), 1);
}

#[test]
fn a_balancer_with_no_server_gets_the_usual_hint_and_its_addresses() {
    let site = site_with("TLS_CLOSED_EARLY", "haproxy");
    let report = start(&site, ALWAYS).wait_for_code("TLS_CLOSED_EARLY");
    report.expect("TLS_CLOSED_EARLY", "waiting", json!({"addresses": [MCS]}));
    assert!(hint(&report).contains("no MCS behind it"), "{report}");
}

#[test]
fn the_probe_shows_the_certificate_and_sends_no_request() {
    let site = site_with("CERT_UNKNOWN_CA", "ingress");
    hide_pointer(&site);
    let sink = site.initramfs.sink();
    let settings = format!("{NO_SPOOL} heartbeat=200ms report={}", sink.url());
    let _fetch = start(&site, &settings);
    let report = sink.wait_for_report(|report| report["evidence"]["issuer"].is_string());
    let evidence =
        json!({"issuer": "CN=ingress-operator", "sans": [API_NAME], "not_after": "20*Z"});
    report.expect("CERT_UNKNOWN_CA", "stuck", evidence);
    assert!(hint(&report).contains("cluster's ingress"), "{report}");
    assert!(site.cluster.server.requests().is_empty());
}

#[test]
fn with_delegate_always_the_probe_speaks_no_tls() {
    let site = site_with("CERT_NOT_YET_VALID", "tomorrow");
    let report = start(&site, ALWAYS).wait_for_code("CERT_NOT_YET_VALID");
    let evidence = json!({"addresses": [MCS], "issuer": null, "clock": "20*Z", "gap_s": "*"});
    report.expect("CERT_NOT_YET_VALID", "stuck", evidence);
    assert!(!hint(&report).contains("ntp"), "{report}");
}

#[test]
fn the_probe_tells_an_absent_host_from_a_distant_one() {
    let site = site_with("TCP_UNREACHABLE", "no-neighbour");
    let report = start(&site, ALWAYS).wait_for_evidence("next_hop");
    report.expect("TCP_UNREACHABLE", "waiting", json!({"route": "dev ens3 *"}));
    report.advises("No host holds that address");
}

#[test]
fn a_dead_proxy_is_named() {
    let site = site_with("PROXY_UNREACHABLE", "closed");
    let evidence = json!({"cause": "TCP_REFUSED", "peer": "127.0.0.1:3128", "addresses": null});
    (start(&site, NO_SPOOL).wait_for_code("PROXY_UNREACHABLE")).expect(
        "PROXY_UNREACHABLE",
        "waiting",
        evidence,
    );
    assert_eq!(site.cluster.server.connections(), 0);
}

/// A script says what the real Ignition said, while the site is in another state.
fn replaying(site: &mut Site, url: &str, error: &str) -> Running {
    let lines = format!("GET {url}: attempt #7\nGET error: Get \"{url}\": {error}\n");
    let lines = site.initramfs.write("lines", lines);
    let script = format!("cat {lines}; exec sleep 600");
    site.initramfs.mock("Ignition 2.14.0", &script);
    start(site, NO_SPOOL)
}

#[test]
fn a_probe_that_meets_something_else_keeps_quiet() {
    let mut site = Site::new();
    site.present(Template::server(&[API_NAME]));
    let url = site.cluster.url("worker");
    for (error, code, state) in [
        (
            format!("dial tcp: lookup {API_NAME} on 127.0.0.1:53: no such host"),
            "DNS_NXDOMAIN",
            "waiting",
        ),
        (
            format!("dial tcp {MCS}:22623: connect: connection refused"),
            "TCP_REFUSED",
            "waiting",
        ),
        (
            format!("x509: certificate is valid for api.demo.test, not {API_NAME}"),
            "CERT_NAME_MISMATCH",
            "stuck",
        ),
    ] {
        let report = replaying(&mut site, &url, &error).wait_for_code(code);
        let addresses = (code != "DNS_NXDOMAIN").then_some([MCS]);
        let evidence = json!({"error": error, "addresses": addresses, "tried": null, "sans": null});
        report.expect(code, state, evidence);
    }
}

/// Through a proxy that works, Go's error is the same as without one.
#[test]
fn there_is_no_probe_unless_something_shows_that_no_proxy_is_used() {
    for is_hidden in [false, true] {
        let mut site = Site::new();
        site.use_proxy(None);
        if is_hidden {
            hide_pointer(&site);
        }
        let (url, error) = (
            site.cluster.url("worker"),
            "x509: certificate signed by unknown authority",
        );
        let report = replaying(&mut site, &url, error).wait_for_code("CERT_UNKNOWN_CA");
        report.expect("CERT_UNKNOWN_CA", "stuck", json!({"addresses": null}));
        assert_eq!(site.cluster.server.connections(), 0);
    }
}

#[test]
fn there_is_no_probe_where_an_earlier_document_could_have_set_a_proxy() {
    let mut site = Site::new();
    site.initramfs.set_cmdline(&format!(
        "ignition.config.url={}",
        site.cluster.url("first")
    ));
    let (url, error) = (
        site.cluster.url("worker"),
        "x509: certificate signed by unknown authority",
    );
    let report = replaying(&mut site, &url, error).wait_for_code("CERT_UNKNOWN_CA");
    report.expect("CERT_UNKNOWN_CA", "stuck", json!({"addresses": null}));
    assert_eq!(site.cluster.server.connections(), 0);
}

#[test]
fn the_platforms_own_service_is_not_probed() {
    let mut site = Site::new();
    site.initramfs.add_host("metadata.demo.test", MCS);
    let error = format!("dial tcp {MCS}:22623: connect: connection refused");
    let report = replaying(&mut site, "http://metadata.demo.test:22623/", &error)
        .wait_for_code("TCP_REFUSED");
    report.expect("TCP_REFUSED", "waiting", json!({"addresses": null}));
    assert!(hint(&report).contains("metadata service"), "{report}");
    assert_eq!(site.cluster.server.connections(), 0);
}

#[test]
fn where_go_cannot_send_the_links_say_why() {
    let site = site_with("NET_NO_ROUTE", "unrouted");
    let evidence = json!({"delegated": true, "error": "*network is unreachable"});
    let report = start(&site, ALWAYS).wait_for_code("NET_NO_DEVICE");
    report.expect("NET_NO_DEVICE", "waiting", evidence);
}

#[test]
fn a_workers_500_is_waited_for_as_usual() {
    let site = site_with("HTTP_5XX", "unknown-pool");
    let report = start(&site, ALWAYS).wait_for_code("HTTP_5XX");
    report.expect("HTTP_5XX", "waiting", json!({"status": 500}));
    assert!(report["pool"] == "infra" && hint(&report).contains("oc get mcp"));
}

#[test]
fn an_unknown_error_is_shown_under_delegated() {
    let site = site_with("DELEGATED", "unknown-status");
    let report = start(&site, ALWAYS).wait_for_report(|report| report.state() == "waiting");
    let evidence = json!({"error": "GET result:", "reason": ALWAYS});
    assert_eq!(
        report.expect("DELEGATED", "waiting", evidence)["pool"],
        "worker"
    );
}

#[test]
fn what_ends_the_fetch_is_named_even_from_the_offline_stage() {
    for (code, kind, _) in FATAL {
        let site = site_with(code, kind);
        let sink = site.initramfs.sink();
        (site.initramfs).configure(&format!("{ALWAYS} report={}", sink.url()));
        for stage in ["fetch-offline", "fetch"] {
            site.initramfs.unchecked(stage).finish();
        }
        let report = sink.wait_for_report(|report| report.state() == "failed");
        report.expect(code, "failed", json!({"exit_status": 1}));
        let has_pool = !matches!(*kind, "pointer" | "invalid");
        assert!(!has_pool || report["pool"] == "worker", "{report}");
    }
}
