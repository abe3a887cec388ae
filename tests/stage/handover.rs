//! Real Ignition makes of what it is handed the same as it makes of the pointer.

use std::fs;
use std::process::Command;

use kit::{Behaviour, Process, Signal, encode, json, wait_until};

use crate::initramfs::*;

#[test]
fn the_mcs_is_asked_once_and_ignition_renders_what_it_would_have() {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.install(USER_CONFIG, cluster.pointer("master"));
    let stock = initramfs.stock_result();
    let asked_before = cluster.server.requests().len();

    let offline = initramfs.stage("fetch-offline").run().success();
    assert!(offline.reports.is_empty() && initramfs.fetch_is_due());
    assert_eq!(cluster.server.requests().len(), asked_before);
    let fetch = initramfs.stage("fetch").run().success();

    assert_eq!(result(), stock);
    let requests = cluster.server.requests();
    assert_eq!(requests.len(), asked_before + 1);
    assert!(
        requests[asked_before]
            .header("accept")
            .unwrap()
            .contains("version=3.3.0")
    );
    assert_eq!(events(&fetch.reports), ["start", "done"]);
    let done = fetch
        .last()
        .expect("", "ok", json!({"rendered": "rendered-master-*"}));
    assert_eq!(done["pool"], "master");
    assert!(
        done["machine"]["ignition"]
            .as_str()
            .unwrap()
            .starts_with("2.")
    );
    assert!(!fetch.stdout.contains("WARNING"), "{}", fetch.output);
    initramfs.assert_no_copy();
    assert_eq!(
        fs::read_to_string(USER_CONFIG).unwrap(),
        cluster.pointer("master")
    );
}

#[test]
fn servers_get_the_headers_that_ignition_would_send() {
    let initramfs = Initramfs::new();
    let server = initramfs.http();
    let ca = server.file("/ca", initramfs.cluster().authority.pem());
    let url = server.file("/config", writing("/etc/a", "data:,a"));
    let pointer = json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": url}]},
        "security": {"tls": {"certificateAuthorities": [{"source": ca}]}}}});
    initramfs.install(USER_CONFIG, pointer.to_string());
    initramfs.stock_result();
    let stock = server.take_requests();
    server.play(kit::Script::new().times(1, Behaviour::Status(500)));
    initramfs.fetch_stages().success();

    let ours = server.requests();
    assert_eq!((stock.len(), ours.len()), (2, 3));
    for (stock, ours) in stock.iter().zip(&ours[1..]) {
        assert_eq!(
            (ours.path(), ours.header("accept")),
            (stock.path(), stock.header("accept"))
        );
        let agent = ours.header("user-agent").unwrap();
        let own = concat!(" ignfetch/", env!("CARGO_PKG_VERSION"), " (last=HTTP_5XX)");
        assert!(
            agent.starts_with("Ignition/2.") && agent.ends_with(own),
            "{agent}"
        );
    }
}

#[test]
fn the_kernel_argument_is_hidden_from_ignition_and_from_nobody_else() {
    let initramfs = Initramfs::with_pointer(writing("/outranked", "data:,"));
    let server = initramfs.http();
    let url = server.file("/config", writing("/wanted", "data:,"));
    let cmdline =
        format!("quiet ignition.config.url=http://127.0.0.1:1/old ignition.config.url={url} ro");
    initramfs.set_cmdline(&cmdline);
    // As systemd has them.
    Process::start(Command::new("mount").args(["--make-rshared", "/"]))
        .finish()
        .success();

    initramfs.fetch_stages().success();

    assert_eq!(result()["cache"]["storage"]["files"][0]["path"], "/wanted");
    assert_eq!(server.requests().len(), 1);
    assert_eq!(fs::read_to_string("/proc/cmdline").unwrap().trim(), cmdline);
}

#[test]
fn a_self_contained_config_needs_no_network_and_no_second_stage() {
    let initramfs = Initramfs::with_pointer(writing("/etc/a", "data:,a"));
    let stock = initramfs.stock_result();
    let run = initramfs.stage("fetch-offline").run().success();
    assert_eq!((result(), exists(NEEDNET)), (stock, false));
    assert_eq!(events(&run.reports), ["start", "done"]);
    assert_eq!(run.last()["stage"], "fetch");
}

#[test]
fn remote_files_in_the_config_or_a_base_config_ask_for_the_network() {
    let remote = writing("/etc/a", "http://127.0.0.1:1/a");
    for path in [
        USER_CONFIG,
        "/usr/lib/ignition/base.d/a.ign",
        "/usr/lib/ignition/base.platform.d/metal/a.ign",
    ] {
        let initramfs = Initramfs::with_pointer(writing("/etc/b", "data:,b"));
        initramfs.install(path, &remote);
        let stock = initramfs.stock_result();
        initramfs.stage("fetch-offline").run().success();
        assert_eq!((result(), exists(NEEDNET)), (stock, true), "{path}");
    }
}

#[test]
fn a_sink_asks_for_the_network_but_only_in_fetch_offline() {
    let initramfs = Initramfs::with_pointer(writing("/etc/a", "data:,a"));
    let sink = initramfs.sink();
    initramfs.configure(&format!("report={}", sink.url()));
    initramfs.stage("fetch").run().success();
    assert!(!exists(NEEDNET));
    initramfs.stage("fetch-offline").run().success();
    assert!(exists(NEEDNET) && exists(CACHE));
}

#[test]
fn no_config_and_an_empty_one_end_as_they_do_without_ignfetch() {
    for (pointer, codes) in [
        (None, vec!["CONFIG_ABSENT"]),
        (Some(""), vec!["CONFIG_EMPTY"]),
    ] {
        let initramfs = pointer.map_or_else(Initramfs::new, Initramfs::with_pointer);
        let stock = initramfs.stock_result();
        let run = initramfs.fetch_stages().success();
        assert_eq!((result(), &stock["user"]), (stock.clone(), &json!(false)));
        assert_eq!((run.codes(), run.last().state()), (codes, "ok"));
    }
}

#[test]
fn a_pinned_config_must_be_there() {
    let initramfs = Initramfs::new();
    initramfs.configure(&format!("hash=sha256-{}", "0".repeat(64)));
    initramfs
        .fetch_stages()
        .fails_with("CONFIG_NOT_FOUND", json!({"platform": "metal"}));
    assert!(!exists(CACHE));
}

#[test]
fn ignitions_own_flags_and_variables_are_followed() {
    let mut initramfs = Initramfs::new();
    initramfs.platform = "file";
    let server = initramfs.http();
    let url = server.file("/child", writing("/etc/a", "data:,a"));
    let pointer = initramfs.write("elsewhere.ign", merging("3.4.0-experimental", &url));
    let (cache, flag) = (initramfs.path("cache"), initramfs.path("deep/flag"));
    let run = |stage| {
        let words = [
            "stage",
            "--",
            &initramfs.program,
            "-platform",
            "file",
            "-stage",
            stage,
        ];
        let launch = initramfs
            .ignfetch(&words)
            .args(&["-config-cache", &cache, "-neednet", &flag]);
        launch.env("IGNITION_CONFIG_FILE", &pointer).run().success()
    };
    run("fetch-offline");
    assert!(exists(&flag) && !exists(NEEDNET) && !exists(&cache));
    run("fetch");
    assert_eq!(read_json(&cache)["storage"]["files"][0]["path"], "/etc/a");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_pointer_that_ignition_would_refuse_is_repaired_with_one_warning() {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.install(USER_CONFIG, encode::gzip(cluster.pointer("worker")));
    let run = initramfs.fetch_stages().success();
    assert_eq!(events(&run.reports), ["start", "warning", "done"]);
    run.reports[1].expect("BODY_REPAIRED", "running", json!({}));
}

#[test]
fn a_failing_mcs_is_reported_until_it_answers() {
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    initramfs.install(USER_CONFIG, cluster.pointer("worker"));
    cluster.server.play(Behaviour::Status(500));
    let fetch = initramfs.stage("fetch").start();
    fetch
        .wait_for_code("HTTP_5XX")
        .expect("HTTP_5XX", "waiting", json!({"status": 500}));
    cluster.server.play(Behaviour::Serve);
    assert_eq!(fetch.finish().success().last().state(), "ok");
    assert!(exists(CACHE));
}

#[test]
fn no_copy_of_the_config_outlives_a_kill_and_nor_does_ignition() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut initramfs = Initramfs::with_pointer(writing("/etc/a", "data:,CANARY-secret"));
        let reads_it = r#"grep -q CANARY- "$IGNITION_SYSTEM_CONFIG_DIR/user.ign" && echo "read by $$." && exec sleep 600"#;
        initramfs.mock("Ignition 2.14.0", reads_it);
        let fetch = initramfs.stage("fetch").start();
        let id = fetch.wait_for("a reader", |output| {
            Some(
                output
                    .stdout
                    .split_once("read by ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        });
        initramfs.assert_no_copy();
        fetch.signal(signal);
        wait_until("Ignition is gone", || !exists(&format!("/proc/{id}/fd/0")));
        assert_eq!(fetch.finish().code(), None);
        initramfs.assert_no_copy();
    }
}

#[test]
fn a_live_boot_says_so() {
    let initramfs = Initramfs::with_pointer(writing("/etc/a", "data:,a"));
    assert!(initramfs.fetch_stages().success().last()["live"].is_null());
    initramfs.install("/etc/coreos-live-initramfs", "");
    assert_eq!(
        initramfs.stage("kargs").run().success().last()["live"],
        true
    );
}

#[test]
fn a_remote_ca_is_asked_for_with_ignitions_accept() {
    let initramfs = Initramfs::new();
    let server = initramfs.http();
    let url = server.file("/ca.pem", initramfs.cluster().authority.pem());
    let security = json!({"tls": {"certificateAuthorities": [{"source": url}]}});
    let pointer = json!({"ignition": {"version": "3.2.0", "security": security}});
    initramfs.install(USER_CONFIG, pointer.to_string());
    initramfs.stock_result();
    let stock = server.take_requests().remove(0);
    initramfs.fetch_stages().success();
    let ours = server.requests().remove(0);
    assert!(is_from_ignfetch(&ours) && stock.header("accept").is_some());
    assert_eq!(ours.header("accept"), stock.header("accept"));
}
