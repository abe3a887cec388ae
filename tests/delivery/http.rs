//! HTTP and HTTPS sinks that behave.

use kit::pki::Authority;
use kit::{Behaviour, PATIENCE, Sandbox, json};

use crate::{fetch_from, seqs};

#[test]
fn a_sink_hears_the_start_each_change_and_the_end_while_they_happen() {
    let sandbox = Sandbox::new();
    let sink = sandbox.sink();
    let (server, launch) = fetch_from(&sandbox, Behaviour::Absent, &[&sink.url()]);
    let running = launch.args(&["--heartbeat", "1h"]).start();
    sink.wait_for_code("TCP_REFUSED");
    server.play(Behaviour::Status(500));
    sink.wait_for_code("HTTP_5XX")
        .expect("HTTP_5XX", "waiting", json!({"status": 500}));
    server.play(Behaviour::Serve);
    let run = running.finish().success();

    sink.wait_for_report(|report| report.event() == "done");
    assert_eq!(sink.reports(), run.reports);
    let events: Vec<_> = run.reports.iter().map(|report| report.event()).collect();
    assert_eq!(events, ["start", "failure", "failure", "done"]);
    assert_eq!(seqs(&run.reports), [1, 2, 3, 4]);
    let request = &sink.requests()[0];
    assert_eq!(
        (request.method.as_str(), request.path()),
        ("POST", "/v1/reports")
    );
    assert_eq!(request.header("Content-Type"), Some("application/json"));
}

#[test]
fn heartbeats_go_on_while_a_connection_hangs() {
    let sandbox = Sandbox::new();
    let sink = sandbox.sink();
    let (server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[&sink.url()]);
    let running = launch.args(&["--heartbeat", "100ms"]).start();
    let heartbeat = sink.wait_for_report(|report| report["seq"].as_u64() >= Some(4));
    assert_eq!(
        (heartbeat.event(), heartbeat.state()),
        ("heartbeat", "running")
    );
    assert_eq!(heartbeat["url"], server.url("/config"));
    running.wait_for_text("ignfetch: fetch running for ");
    assert_eq!(running.reports().len(), 1, "a heartbeat is one short line");
}

#[test]
fn the_server_is_told_the_last_code() {
    let sandbox = Sandbox::new();
    let (server, launch) = fetch_from(&sandbox, Behaviour::Status(503), &[]);
    let _running = launch.start();
    let second = server
        .wait_for(PATIENCE, |requests| requests.get(1).cloned())
        .unwrap();
    assert!(
        second
            .header("User-Agent")
            .unwrap()
            .ends_with("(last=HTTP_5XX)")
    );
}

#[test]
fn an_https_sink_has_its_own_trust_and_token() {
    let sandbox = Sandbox::new();
    let (ours, theirs) = (Authority::new("sinks"), Authority::new("configs"));
    let trusted = sandbox.sink_at("127.0.0.1:0", Some(&ours.server(&["127.0.0.1"])));
    let untrusted = sandbox.sink_at("127.0.0.1:0", Some(&theirs.server(&["127.0.0.1"])));
    let sinks = [&*trusted.url(), &untrusted.url()];
    let (server, launch) = fetch_from(&sandbox, Behaviour::Status(500), &sinks);
    let running = launch
        .args(&["--report-ca", &sandbox.write("ca.pem", ours.pem())])
        .args(&["--ca", &theirs.data_url(), "--report-token", "CANARY-token"])
        .start();

    trusted.wait_for_code("HTTP_5XX");
    assert_eq!(
        trusted.requests()[0].header("Authorization"),
        Some("Bearer CANARY-token")
    );
    assert_eq!(server.requests()[0].header("Authorization"), None);
    running.wait_for_text("CERT_UNKNOWN_CA");
    assert!(untrusted.requests().is_empty());
}

#[test]
fn a_plain_sink_gets_the_token_only_where_there_is_no_https_sink() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("sinks");
    let secure = sandbox.sink_at("127.0.0.1:0", Some(&authority.server(&["127.0.0.1"])));
    let token_at_plain_sink = |others: &[&str]| {
        let plain = sandbox.sink();
        let (_server, launch) = fetch_from(
            &sandbox,
            Behaviour::Stall,
            &[&[&*plain.url()], others].concat(),
        );
        let options = [
            "--report-ca",
            &authority.data_url(),
            "--report-token",
            "CANARY-token",
        ];
        let _running = launch.args(&options).start();
        plain.wait_for_report(|report| report.event() == "start");
        if !others.is_empty() {
            secure.wait_for_report(|report| report.event() == "start");
        }
        plain.requests()[0]
            .header("Authorization")
            .map(String::from)
    };
    let bearer = Some("Bearer CANARY-token");
    assert_eq!(token_at_plain_sink(&[]).as_deref(), bearer);
    assert_eq!(token_at_plain_sink(&[&secure.url()]), None);
    assert_eq!(secure.requests()[0].header("Authorization"), bearer);
}

#[test]
fn the_systems_roots_are_found_where_go_finds_them() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("sinks");
    let file = sandbox.write("roots/ca.pem", authority.pem());
    let hears = |variable: &str, value: &str| {
        let sink = sandbox.sink_at("127.0.0.1:0", Some(&authority.server(&["127.0.0.1"])));
        let (_server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[&sink.url()]);
        let _running = launch.env(variable, value).start();
        sink.wait_for_report(|report| report.event() == "start");
    };
    hears("SSL_CERT_FILE", &file);
    hears(
        "SSL_CERT_DIR",
        &format!("/missing:{}", sandbox.path("roots")),
    );
    sandbox.install("/etc/pki/tls/certs/ours.pem", authority.pem());
    hears("SSL_CERT_DIR", "");
}

#[test]
fn the_report_proxy_carries_reports_and_nothing_else() {
    let sandbox = Sandbox::new();
    let _proxy = sandbox.tinyproxy("192.0.2.8:3128", "BasicAuth me CANARY-password");
    let authority = Authority::new("sinks");
    let plain = sandbox.sink_at("192.0.2.9:80", None);
    let secure = sandbox.sink_at("192.0.2.9:443", Some(&authority.server(&["192.0.2.9"])));
    let (server, launch) = fetch_from(
        &sandbox,
        Behaviour::Status(500),
        &[&plain.url(), &secure.url()],
    );
    let _running = launch
        .args(&["--report-proxy", "http://me:CANARY-password@192.0.2.8:3128"])
        .args(&["--report-ca", &authority.data_url()])
        .start();
    for sink in [&plain, &secure] {
        sink.wait_for_code("HTTP_5XX");
        assert_eq!(sink.requests()[0].peer.ip().to_string(), "192.0.2.8");
    }
    assert!(server.requests()[0].peer.ip().is_loopback());
}

#[test]
fn with_delegate_always_an_https_sink_is_never_contacted_and_the_others_hear_why() {
    let sandbox = Sandbox::new();
    let secure = sandbox.sink_at(
        "127.0.0.1:0",
        Some(&Authority::new("a").server(&["127.0.0.1"])),
    );
    let plain = sandbox.sink();
    let settings = format!("report={}\nreport={}\n", secure.url(), plain.url());
    sandbox.install("/etc/ignfetch.conf", settings);
    sandbox.set_cmdline("ignfetch.delegate=always");
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[]);
    let _running = launch.start();
    let evidence = json!({"setting": "report", "line": 1, "rule": "delegate=always*"});
    plain
        .wait_for_code("ARGS_INVALID")
        .expect("ARGS_INVALID", "running", evidence);
    assert_eq!(secure.connections(), 0);
}
