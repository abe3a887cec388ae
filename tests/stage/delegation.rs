//! What ignfetch cannot fetch, stock Ignition does.

use kit::{Behaviour, Cluster, Response, json};

use crate::initramfs::*;

/// Acts as Ignition on a platform or scheme that no test may reach, and shows what it was given.
const FETCHES_ITSELF: &str = r#"
    echo "directory: ${IGNITION_SYSTEM_CONFIG_DIR-unset}"
    [[ $* == *--stage=fetch-offline* ]] && mkdir -p /run/ignition && exec touch /run/ignition/neednet
    touch /run/ignition.json"#;

fn with_cluster() -> (Initramfs, Cluster) {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.install(USER_CONFIG, cluster.pointer("worker"));
    (initramfs, cluster)
}

#[test]
fn where_ignfetch_must_not_use_tls_only_ignition_asks_the_mcs() {
    for (cmdline, reason) in [
        ("ignfetch.delegate=always", "delegate=always"),
        ("fips=1", "fips=1"),
    ] {
        let (initramfs, cluster) = with_cluster();
        initramfs.set_cmdline(cmdline);
        let run = initramfs.fetch_stages().success();
        run.report("DELEGATED")
            .expect("DELEGATED", "running", json!({"reason": reason}));
        run.last().expect("", "ok", json!({"delegated": true}));
        assert_eq!(
            events(&run.reports)
                .iter()
                .filter(|event| **event == "done")
                .count(),
            1
        );
        assert_eq!(cluster.server.connections(), 1);
        assert!(!is_from_ignfetch(&cluster.server.requests()[0]));
        assert!(exists(CACHE));
    }
}

#[test]
fn in_fips_mode_no_report_goes_over_our_tls() {
    let (initramfs, cluster) = with_cluster();
    let (plain, secure) = (
        initramfs.sink(),
        initramfs.sink_at("127.0.0.1:0", Some(cluster.identity)),
    );
    let ca = cluster.authority.data_url();
    initramfs.configure(&format!(
        "report={} report={} report-ca={ca}",
        secure.url(),
        plain.url()
    ));
    initramfs.set_cmdline("fips=1 ignfetch.delegate=auto");
    initramfs.fetch_stages().success();
    let evidence = json!({"setting": "report", "rule": "fips=1 leaves all TLS*"});
    plain
        .wait_for_code("ARGS_INVALID")
        .expect("ARGS_INVALID", "running", evidence);
    plain.wait_for_report(|report| report.state() == "ok");
    assert_eq!(secure.connections(), 0);
}

#[test]
fn ignitions_last_error_is_relayed_without_secrets_until_it_gets_through() {
    let initramfs = Initramfs::new();
    let (server, sink) = (initramfs.http(), initramfs.sink());
    let url = server.file("/config", writing("/etc/a", "data:,a"));
    server.play(Behaviour::Absent);
    initramfs.install(
        USER_CONFIG,
        merging(
            "3.2.0",
            &format!(
                "{}?CANARY-token",
                url.replace("//", "//CANARY-me:CANARY-pw@")
            ),
        ),
    );
    initramfs.configure(&format!(
        "delegate=always heartbeat=200ms stuck-after=1 report={}",
        sink.url()
    ));
    let mut fetch = initramfs.unchecked("fetch");

    let beat = sink.wait_for_report(|report| {
        report.event() == "heartbeat"
            && report.state() == "stuck"
            && report["evidence"]["error"].is_string()
    });
    let evidence = json!({"delegated": true, "error": "dial tcp *connection refused"});
    assert_eq!(beat.expect("TCP_REFUSED", "stuck", evidence)["url"], url);
    server.play(Behaviour::Serve);
    fetch.finish().success();
    sink.wait_for_report(|report| report.state() == "ok");
}

#[test]
fn a_tree_past_a_fixed_limit_still_boots() {
    let initramfs = Initramfs::new();
    let server = initramfs.http();
    let leaf = server.file("/leaf", writing("/etc/a", "data:,a"));
    let deep = (0..12).fold(leaf.clone(), |url, level| {
        server.file(&format!("/deep{level}"), merging("3.2.0", &url))
    });
    let far = (0..12).fold(leaf, |url, hop| {
        server.route(&format!("/hop{hop}"), Response::redirect(302, &url))
    });
    for (url, fault) in [(deep, "CONFIG_LIMIT"), (far, "HTTP_REDIRECT_REFUSED")] {
        initramfs.install(USER_CONFIG, merging("3.2.0", &url));
        let stock = initramfs.stock_result();
        let run = initramfs.fetch_stages().success();
        run.report("DELEGATED").expect(
            "DELEGATED",
            "running",
            json!({"fault": fault, "limit": "*"}),
        );
        assert_eq!(result(), stock);
    }
}

#[test]
fn a_cloud_platform_is_left_to_ignition() {
    let mut initramfs = Initramfs::new();
    initramfs.platform = "openstack";
    initramfs.mock("Ignition 2.21.0", FETCHES_ITSELF);
    let run = initramfs.fetch_stages().success();
    run.report("DELEGATED")
        .expect("DELEGATED", "running", json!({"reason": "*'openstack'"}));
    assert!(run.stdout.contains("directory: unset") && exists(CACHE));
}

#[test]
fn cloud_schemes_are_left_to_ignition() {
    for url in [
        "s3://bucket/key",
        "gs://bucket/key",
        "arn:aws:s3:::bucket/key",
    ] {
        let mut initramfs = Initramfs::with_pointer(merging("3.4.0", url));
        initramfs.mock("Ignition 2.21.0", FETCHES_ITSELF);
        let run = initramfs.fetch_stages().success();
        run.report("DELEGATED").expect(
            "DELEGATED",
            "running",
            json!({"fault": "SCHEME_UNSUPPORTED"}),
        );
        assert!(run.stdout.contains("directory: unset") && exists(CACHE));
    }
}

#[test]
fn nothing_is_delegated_that_hash_or_ca_was_meant_to_guard() {
    let mut initramfs = Initramfs::new();
    initramfs.mock("Ignition 2.21.0", "touch /run/ignition-ran");
    let ca = format!(
        "ca={}",
        initramfs.write("ca.pem", initramfs.cluster().authority.pem())
    );
    for guard in [format!("hash=sha256-{}", "0".repeat(64)), ca] {
        for (cmdline, code) in [
            ("ignition.config.url=s3://bucket/key", "SCHEME_UNSUPPORTED"),
            ("fips=1", "DELEGATED"),
        ] {
            initramfs.configure(&guard);
            initramfs.set_cmdline(cmdline);
            initramfs
                .fetch_stages()
                .fails_with(code, json!({"delegation_refused": true}));
        }
    }
    initramfs.configure("hash=mistyped");
    initramfs
        .fetch_stages()
        .fails_with("ARGS_INVALID", json!({}));
    assert!(!exists("/run/ignition-ran"));
}

#[test]
fn with_ca_set_a_fault_that_would_be_delegated_is_retried() {
    const INTERNAL_ERROR_ALERT: &[u8] = b"\x15\x03\x03\x00\x02\x02\x50";
    let (initramfs, cluster) = with_cluster();
    initramfs.configure(&format!("ca={}", cluster.authority.data_url()));
    cluster
        .server
        .play(Behaviour::RawEarly(INTERNAL_ERROR_ALERT.into()));
    let fetch = initramfs.stage("fetch").start();
    fetch
        .wait_for_code("TLS_ALERT")
        .expect("TLS_ALERT", "stuck", json!({}));
    cluster.server.play(Behaviour::Serve);
    fetch.finish().success();
    assert!(exists(CACHE));
}

#[test]
fn a_single_use_url_is_spent_before_a_delegation_unless_that_is_asked_for() {
    for (settings, requests) in [("", 2), ("delegate=always", 1)] {
        let initramfs = Initramfs::new();
        let (once, other) = (initramfs.http(), initramfs.http());
        let leaf = other.file("/leaf", writing("/etc/a", "data:,a"));
        let deep = (0..12).fold(leaf, |url, level| {
            other.file(&format!("/deep{level}"), merging("3.2.0", &url))
        });
        let url = once.file("/once", merging("3.2.0", &deep));
        initramfs.install(USER_CONFIG, merging("3.2.0", &url));
        initramfs.configure(settings);
        initramfs.fetch_stages().success();
        assert_eq!(once.requests().len(), requests);
    }
}

#[test]
fn a_crash_after_the_hand_over_leaves_a_pinned_boot_alone() {
    let (mut initramfs, cluster) = with_cluster();
    let slow =
        "echo rendering; until [[ -e /run/go-on ]]; do sleep 0.1; done; touch /run/ignition.json";
    initramfs.mock("Ignition 2.14.0", slow);
    initramfs.configure(&format!("ca={}", cluster.authority.data_url()));
    let fetch = initramfs.stage("fetch").start();
    fetch.wait_for_text("rendering");
    kill_worker(&fetch);
    initramfs.install("/run/go-on", "");
    let run = fetch.finish().success();
    assert_eq!(run.report("INTERNAL").event(), "warning");
    run.last().expect("", "ok", json!({"delegated": null}));
}

#[test]
fn a_crash_of_ignfetch_does_not_stop_the_boot() {
    let (initramfs, cluster) = with_cluster();
    cluster.server.play(Behaviour::Status(500));
    let fetch = initramfs.stage("fetch").start();
    fetch.wait_for_code("HTTP_5XX");
    kill_worker(&fetch);
    fetch.wait_for_code("DELEGATED").expect(
        "DELEGATED",
        "running",
        json!({"fault": "INTERNAL", "cause": "killed by SIGKILL"}),
    );
    cluster.server.play(Behaviour::Serve);
    fetch.finish().success();
    assert!(exists(CACHE));
}

#[test]
fn nor_do_two_crashes() {
    let (initramfs, cluster) = with_cluster();
    cluster.server.play(Behaviour::Status(500));
    // It strikes at each `failure` report: first ignfetch's own, then the one for Ignition's.
    let fetch = initramfs
        .stage("fetch")
        .env("IGNFETCH_TEST_CRASH", "panic")
        .start();
    fetch.wait_for_text("attempt #3");
    cluster.server.play(Behaviour::Serve);
    fetch.finish().success();
    assert!(exists(CACHE));
}

#[test]
fn nor_does_a_spool_that_cannot_be_written() {
    let (initramfs, _cluster) = with_cluster();
    initramfs.configure("out=/proc/nowhere/user.ign");
    let run = initramfs.fetch_stages().success();
    run.report("DELEGATED")
        .expect("DELEGATED", "running", json!({"fault": "HOST_IO"}));
    assert!(exists(CACHE));
}

#[test]
fn a_kernel_argument_that_ignition_passes_over_is_passed_over_with_a_warning() {
    let initramfs = Initramfs::new();
    initramfs.set_cmdline("ignition.config.url=/bare/path");
    let stock = initramfs.stock_result();
    let run = initramfs.fetch_stages().success();
    run.report("DELEGATED")
        .expect("DELEGATED", "running", json!({"reason": "*no URL*"}));
    assert_eq!(result(), stock);
}

#[test]
fn under_secure_execution_nothing_of_the_config_is_told() {
    let initramfs = Initramfs::with_pointer(writing("relative", "data:,"));
    initramfs.install("/run/coreos/secure-execution", "");
    let run = initramfs.fetch_stages().fails_with(
        "STAGE_FAILED",
        json!({"error": null, "detail": null, "exit_status": 1}),
    );
    assert!(run.reports.iter().all(|report| report["url"].is_null()));
}
