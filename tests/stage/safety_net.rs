//! Whatever ignfetch cannot get past, stock Ignition has a try at.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use kit::{Behaviour, Response, Script, Server, Signal, encode, ignition, json};

use crate::initramfs::*;

const TRY_FAILED: &str = "stock Ignition had a try, and failed";

/// A fault that no rule names: the server has something against ignfetch.
fn with_picky_server() -> (Initramfs, Server) {
    let initramfs = Initramfs::new();
    let server = serving(|request| match is_from_ignfetch(request) {
        true => Response::status(418),
        false => Response::ok(writing("/etc/a", "data:,a")),
    });
    initramfs.install(USER_CONFIG, merging("3.2.0", &server.url("/config")));
    (initramfs, server)
}

fn requests_of_ignition(server: &Server) -> usize {
    server
        .requests()
        .iter()
        .filter(|request| !is_from_ignfetch(request))
        .count()
}

/// Ignition 2.14, but `script` runs in place of each try.
fn with_try(initramfs: &mut Initramfs, script: &str) {
    let real = ignition::BINARY;
    let body = format!("[[ $1 == --log-to-stdout ]] || exec {real} \"$@\"\n{script}");
    initramfs.mock("Ignition 2.14.0", &body);
}

#[test]
fn a_fault_that_lasts_is_left_to_ignition_if_that_gets_through() {
    let (initramfs, server) = with_picky_server();
    let stock = initramfs.stock_result();
    server.take_requests();
    let run = initramfs.fetch_stages().success();

    assert_eq!(result(), stock);
    assert_eq!(run.codes(), ["HTTP_4XX", "DELEGATED"]);
    let evidence = json!({"fault": "HTTP_4XX", "status": 418});
    let warning = run
        .report("DELEGATED")
        .expect("DELEGATED", "running", evidence);
    assert_eq!(warning["url"], server.url("/config"));
    run.last().expect("", "ok", json!({"delegated": true}));
    let requests = server.requests();
    let waited = requests.last().unwrap().received - requests[0].received;
    assert!(waited >= Duration::from_secs(29), "{waited:?}");
    assert_eq!(requests_of_ignition(&server), 1);
}

#[test]
fn so_is_one_that_is_about_to_fail_the_stage() {
    for (limit, gave_up) in [("attempts=1", Some("attempts")), ("deadline=22s", None)] {
        let (initramfs, _server) = with_picky_server();
        initramfs.configure(limit);
        let run = initramfs.fetch_stages().success();
        run.report("DELEGATED")
            .expect("DELEGATED", "running", json!({"gave_up": gave_up}));
        assert!(run.reports.iter().all(|report| report.state() != "failed"));
        assert_eq!(result()["cache"]["storage"]["files"][0]["path"], "/etc/a");
    }
}

#[test]
fn so_is_a_config_of_our_making_that_ignition_refuses() {
    let mut initramfs = Initramfs::new();
    let server = initramfs.http();
    let url = server.file("/config", writing("/etc/a", "data:,a"));
    initramfs.install(USER_CONFIG, merging("3.2.0", &url));
    let body = format!(
        r#"[[ $IGNITION_SYSTEM_CONFIG_DIR ]] && exit 7; exec {} "$@""#,
        ignition::BINARY
    );
    initramfs.mock("Ignition 2.14.0", &body);
    let run = initramfs.fetch_stages().success();
    let evidence = json!({"fault": "STAGE_FAILED", "exit_status": 7});
    run.report("DELEGATED")
        .expect("DELEGATED", "running", evidence);

    fs::remove_file(CACHE).unwrap();
    server.file("/config", writing("relative", "data:,a"));
    initramfs.fetch_stages().exits(7);
}

#[test]
fn after_a_failed_try_ignfetch_is_still_in_charge() {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.install(USER_CONFIG, cluster.pointer("worker"));
    cluster.server.play(Behaviour::Status(500));
    let fetch = initramfs.stage("fetch").start();
    fetch.wait_for_text(&format!("{TRY_FAILED}: GET result: Internal"));
    cluster.server.play(Behaviour::Serve);
    let run = fetch.finish().success();

    assert_eq!(run.codes(), ["HTTP_5XX"]);
    run.last()
        .expect("", "ok", json!({"rendered": "rendered-*"}));
    // The try took the place of a request of ours, so two of Ignition's pauses lie between two of ours.
    let mut ours = cluster.server.requests();
    ours.retain(is_from_ignfetch);
    let gaps = ours.windows(2).map(|two| two[1].received - two[0].received);
    assert!(gaps.max() >= Some(Duration::from_millis(9900)));
}

#[test]
fn when_both_fail_the_diagnosis_is_ours() {
    let initramfs = Initramfs::with_pointer(merging("3.2.0", "http://127.0.0.1:1/"));
    initramfs.configure("attempts=2");
    let run = initramfs
        .fetch_stages()
        .fails_with("TCP_REFUSED", json!({"gave_up": "attempts"}));
    assert_eq!(run.codes(), ["TCP_REFUSED"]);
    assert!(run.stderr.contains(TRY_FAILED) && !exists(CACHE));
}

#[test]
fn a_try_that_hangs_is_ended() {
    let (mut initramfs, _server) = with_picky_server();
    with_try(&mut initramfs, "echo $$ >/run/try; exec sleep 600");
    initramfs.configure("attempts=1");
    initramfs.fetch_stages().fails_with("HTTP_4XX", json!({}));
    let id = fs::read_to_string("/run/try").unwrap();
    assert!(!exists(&format!("/proc/{}", id.trim())));
}

#[test]
fn no_try_outlasts_the_deadline() {
    let (mut initramfs, _server) = with_picky_server();
    // It gets through only if it is left to run for longer than that.
    with_try(&mut initramfs, "sleep 15; touch /run/ignition.json");
    initramfs.configure("deadline=3s");
    let run = initramfs.fetch_stages();
    run.fails_with("HTTP_4XX", json!({"gave_up": "deadline"}));
}

#[test]
fn a_stage_can_be_stopped_during_a_try() {
    let (mut initramfs, _server) = with_picky_server();
    with_try(&mut initramfs, "echo trying; exec sleep 600");
    let fetch = initramfs.stage("fetch").start();
    fetch.wait_for_text("trying");
    fetch.signal(Signal::TERM);
    let run = fetch.finish();
    assert_eq!(run.status.unwrap().signal(), Some(Signal::TERM.as_raw()));
    run.last()
        .expect("INTERNAL", "failed", json!({"last_code": "HTTP_4XX"}));
}

#[test]
fn where_only_ignition_takes_the_pointer_it_may_wait_for_the_server() {
    let mut initramfs = Initramfs::with_pointer("a pointer that only this Ignition can read");
    let server = initramfs.http();
    let url = server.file("/config", writing("/etc/a", "data:,a"));
    server.play(Behaviour::Absent);
    initramfs.write("understood/user.ign", merging("3.2.0", &url));
    let (directory, real) = (initramfs.path("understood"), ignition::BINARY);
    with_try(
        &mut initramfs,
        &format!(r#"IGNITION_SYSTEM_CONFIG_DIR={directory} exec {real} "$@""#),
    );

    let offline = initramfs.stage("fetch-offline").run().success();
    assert!(offline.reports.is_empty() && initramfs.fetch_is_due());
    let fetch = initramfs.stage("fetch").start();
    let evidence = json!({"delegated": true, "error": "*connection refused"});
    fetch
        .wait_for_report(|report| report.state() == "waiting")
        .expect("TCP_REFUSED", "waiting", evidence);
    server.play(Behaviour::Serve);
    fetch.finish().success();
    assert!(exists(CACHE));
}

#[test]
fn a_passing_tls_alert_does_not_give_the_fetch_away() {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.install(USER_CONFIG, cluster.pointer("worker"));
    let internal_error = Behaviour::RawEarly(b"\x15\x03\x03\x00\x02\x02\x50".into());
    cluster.server.play(Script::new().times(2, internal_error));
    let run = initramfs.fetch_stages().success();
    assert_eq!(run.codes(), ["TLS_ALERT"]);
    run.last()
        .expect("", "ok", json!({"rendered": "rendered-*"}));
}

#[test]
fn a_server_with_only_cbc_suites_is_left_to_ignition() {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.write("www/config", writing("/etc/a", "data:,a"));
    let cbc = "ssl_protocols TLSv1.2; ssl_ciphers ECDHE-RSA-AES128-SHA;";
    let _nginx = initramfs.nginx("127.0.0.1:8443", Some(cluster.identity), cbc);
    let url = "https://127.0.0.1:8443/config";
    initramfs.install(USER_CONFIG, kit::pointer("3.2.0", url, cluster.authority));
    initramfs.configure("attempts=1");
    let run = initramfs.fetch_stages().success();
    run.report("DELEGATED")
        .expect("DELEGATED", "running", json!({"fault": "TLS_ALERT"}));
}

#[test]
fn there_is_no_try_with_hash_ca_or_delegate_never() {
    let (mut initramfs, server) = with_picky_server();
    let hash = format!("hash={}", encode::sha256(fs::read(USER_CONFIG).unwrap()));
    let ca = format!("ca={}", initramfs.cluster().authority.data_url());
    for setting in [&hash, &ca, "delegate=never"] {
        initramfs.configure(&format!("attempts=1 {setting}"));
        initramfs.fetch_stages().fails_with("HTTP_4XX", json!({}));
    }
    assert_eq!(requests_of_ignition(&server), 0);

    initramfs.set_cmdline("ignition.config.url=s3://bucket/key");
    initramfs.mock("Ignition 2.14.0", "touch /run/ignition-ran");
    let run = initramfs
        .fetch_stages()
        .fails_with("SCHEME_UNSUPPORTED", json!({"delegation_refused": true}));
    assert!(
        run.last()["hint"]
            .as_str()
            .unwrap()
            .contains("delegate=never")
    );
    assert!(!exists("/run/ignition-ran"));
}

#[test]
fn nor_where_the_refusal_is_deliberate() {
    let initramfs = Initramfs::new();
    let (server, cluster) = (initramfs.http(), initramfs.cluster());
    let good = server.file("/good", writing("/etc/a", "data:,a"));
    let large = server.file(
        "/large",
        writing("/etc/a", &format!("data:,{}", "a".repeat(9000))),
    );
    let downgrade = cluster
        .server
        .route("/away", Response::redirect(302, &good));
    let circle = server.file("/circle", merging("3.2.0", &server.url("/circle")));
    let wrong_hash = json!({"ignition": {"version": "3.2.0", "config": {"merge": [
        {"source": good, "verification": {"hash": encode::sha256("other")}}
    ]}}});
    for (pointer, setting, code) in [
        (
            merging("3.2.0", &server.file("/empty", "")),
            "",
            "BODY_EMPTY",
        ),
        (
            kit::pointer("3.2.0", &downgrade, cluster.authority),
            "",
            "HTTP_REDIRECT_REFUSED",
        ),
        (merging("3.2.0", &circle), "", "CONFIG_CYCLE"),
        (wrong_hash.to_string(), "", "HASH_MISMATCH"),
        (merging("3.2.0", &large), "max-size=8K", "BODY_TOO_LARGE"),
        (merging("3.1.0", &good), "spec=3.1.0", "SPEC_UNSUPPORTED"),
    ] {
        initramfs.install(USER_CONFIG, pointer);
        initramfs.configure(&format!("attempts=1 {setting}"));
        initramfs.fetch_stages().fails_with(code, json!({}));
    }
    assert_eq!(requests_of_ignition(&server), 0);
}

#[test]
fn retry_after_holds_up_no_boot() {
    let initramfs = Initramfs::new();
    let server = serving(|_| Response::ok(writing("/etc/a", "data:,a")));
    let busy = Response::status(503).header("Retry-After", "3600");
    server.play(Script::new().times(1, Behaviour::Reply(busy)));
    initramfs.install(USER_CONFIG, merging("3.2.0", &server.url("/config")));
    assert_eq!(initramfs.fetch_stages().success().codes(), ["HTTP_5XX"]);
}
