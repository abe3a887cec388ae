//! The ways of old releases. Scripts play them, as their source describes.

use kit::{Behaviour, Report, Response, Server, encode, ignition, json};

use crate::initramfs::*;

const SPEC_2_CONFIG: &str = r#"{"ignition":{"version":"2.2.0"}}"#;
const SHOWS_ITS_CONFIG: &str = r#"cat "$IGNITION_SYSTEM_CONFIG_DIR/user.ign""#;

/// Ignition 2.0, which has no fetch stage, with a server for its config. Debian's does the work.
fn without_fetch_stage(is_served: fn(&kit::Request) -> bool) -> (Initramfs, Server) {
    let mut initramfs = Initramfs::new();
    let real = ignition::BINARY;
    let body = format!(
        r#"[[ -e {CACHE} ]] || {{ {real} "${{@/=disks/=fetch}}" || exit; }}
        [[ ! -e /run/no-disk ]] || {{ echo 'CRITICAL : Ignition failed: no such disk'; exit 1; }}
        exec {real} "$@""#
    );
    initramfs.mock("Ignition 2.0.1", &body);
    let server = serving(move |request| match is_served(request) {
        true => Response::ok(config()),
        false => Response::status(403),
    });
    initramfs.set_cmdline(&format!("ignition.config.url={}", server.url("/config")));
    (initramfs, server)
}

fn config() -> String {
    writing("/etc/a", "data:,a").replace("3.2.0", "3.0.0")
}

fn story(reports: &[Report]) -> Vec<String> {
    let words =
        |report: &Report| format!("{} {}", report["stage"].as_str().unwrap(), report.state());
    let news = reports.iter().filter(|report| report.event() != "warning");
    news.map(words).collect()
}

#[test]
fn with_no_fetch_stage_the_fetch_comes_before_disks() {
    let (initramfs, server) = without_fetch_stage(|_| true);
    initramfs.configure(&format!("hash={}", encode::sha256(config())));
    server.play(kit::Script::new().times(1, Behaviour::Status(500)));
    let run = initramfs.stage("disks").run().success();
    assert_eq!(
        story(&run.reports),
        [
            "fetch running",
            "fetch waiting",
            "fetch ok",
            "disks running",
            "disks ok"
        ]
    );
    assert!(server.requests().iter().all(is_from_ignfetch));
    assert_eq!(read_json(CACHE)["storage"]["files"][0]["path"], "/etc/a");

    let again = initramfs.stage("disks").run().success();
    assert_eq!(story(&again.reports), ["disks running", "disks ok"]);
}

#[test]
fn there_a_wrong_hash_keeps_ignition_from_the_disks() {
    let (initramfs, _server) = without_fetch_stage(|_| true);
    initramfs.configure(&format!("attempts=1 hash={}", encode::sha256("other")));
    let run = initramfs
        .stage("disks")
        .run()
        .fails_with("HASH_MISMATCH", json!({}));
    assert!(run.stdout.is_empty() && !exists(CACHE));
}

#[test]
fn there_the_net_holds_too_and_a_fault_of_the_disks_is_theirs() {
    let (initramfs, _server) = without_fetch_stage(|request| !is_from_ignfetch(request));
    initramfs.configure("attempts=1");
    initramfs.install("/run/no-disk", "");
    let run = initramfs
        .stage("disks")
        .run()
        .fails_with("STAGE_FAILED", json!({"error": "no such disk"}));
    run.report("DELEGATED")
        .expect("DELEGATED", "running", json!({"fault": "HTTP_DENIED"}));
    assert_eq!(
        story(&run.reports),
        ["fetch running", "fetch ok", "disks running", "disks failed"]
    );
}

#[test]
fn the_spec_2_line_asks_in_its_own_words() {
    let mut initramfs = Initramfs::new();
    initramfs.mock("Ignition v0.35.0", SHOWS_ITS_CONFIG);
    let server = initramfs.http();
    let url = server.file("/config", r#"{"ignition":{"version":"2.4.0"}}"#);
    initramfs.set_cmdline(&format!("ignition.config.url={url}"));
    assert_eq!(initramfs.stage("fetch").run().success().codes(), [""; 0]);
    let accept = "application/vnd.coreos.ignition+json; version=2.2.0, application/vnd.coreos.ignition+json; version=1; q=0.5, */*; q=0.1";
    assert_eq!(server.requests()[0].header("accept"), Some(accept));
}

#[test]
fn it_lets_text_follow_a_ca() {
    let mut initramfs = Initramfs::new();
    initramfs.mock("Ignition v0.35.0", SHOWS_ITS_CONFIG);
    initramfs.configure("delegate=never attempts=1");
    let cluster = initramfs.cluster();
    let url = cluster.server.file("/config", SPEC_2_CONFIG);
    let ca = initramfs.http();
    let source = ca.file(
        "/ca",
        format!("{}Our root, made in May\n", cluster.authority.pem()),
    );
    let pointer = json!({"ignition": {"version": "2.2.0", "config": {"append": [{"source": url}]},
        "security": {"tls": {"certificateAuthorities": [{"source": source}]}}}});
    initramfs.install(USER_CONFIG, pointer.to_string());
    initramfs.stage("fetch").run().success();
    assert_eq!(ca.requests()[0].header("accept"), None);
}

#[test]
fn it_gets_a_spec_1_config_without_delay() {
    let mut initramfs = Initramfs::new();
    initramfs.mock("Ignition v0.35.0", &format!("touch {CACHE}"));
    let server = initramfs.http();
    let url = server.file("/config", r#"{"ignitionVersion":1}"#);
    initramfs.set_cmdline(&format!("ignition.config.url={url}"));
    let run = initramfs.stage("fetch").run().success();
    run.report("DELEGATED")
        .expect("DELEGATED", "running", json!({"fault": "SPEC_MISSING"}));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn up_to_2_14_upstream_sends_https_through_http_proxy() {
    let authority = kit::pki::Template::installer_authority().self_signed();
    let identity = authority.issue(kit::pki::Template::installer_server(&["192.0.2.5"]));
    for (version, peer) in [
        ("Ignition 2.14.0", "192.0.2.8"),
        ("Ignition Debian 2.14.0+ds1-1+b6", "192.0.2.5"),
        ("Ignition 2.15.0", "192.0.2.5"),
    ] {
        let mut initramfs = Initramfs::new();
        initramfs.mock(version, "true");
        let server = initramfs.server("192.0.2.5:443", Some(&identity));
        let _proxy = initramfs.tinyproxy("192.0.2.8:3128", "");
        let url = server.file("/config", config());
        let mut pointer: kit::Value =
            serde_json::from_str(&kit::pointer("3.2.0", &url, &authority)).unwrap();
        pointer["ignition"]["proxy"] = json!({"httpProxy": "http://192.0.2.8:3128"});
        initramfs.install(USER_CONFIG, pointer.to_string());
        initramfs.stage("fetch").run().success();
        assert_eq!(
            server.requests()[0].peer.ip().to_string(),
            peer,
            "{version}"
        );
    }
}
