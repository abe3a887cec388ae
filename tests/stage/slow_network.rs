//! A healthy boot whose NIC, link and lease take their time.

use std::thread::sleep;
use std::time::Duration;

use kit::{Running, json};

use crate::initramfs::*;

const SERVER: &str = "198.51.100.7";
const STEP: Duration = Duration::from_secs(6);

/// The server has the address that the machine has yet to get, so it is out of reach until then.
fn meets_a_slow_network(initramfs: &Initramfs, stage: Running) {
    stage.wait_for_report(|report| report.event() == "start");
    for words in [
        "link add eth0 up type veth peer name switch0",
        "link set switch0 up",
        &format!("address add {SERVER}/24 dev eth0"),
    ] {
        sleep(STEP);
        initramfs.ip(words);
    }
    let run = stage.finish().success();
    let is_fine = |report: &kit::Report| ["running", "ok"].contains(&report.state());
    assert!(run.reports.iter().all(is_fine), "{}", run.output);
}

fn fetch_with(settings: &str) {
    let initramfs = Initramfs::with_pointer(merging("3.2.0", &format!("http://{SERVER}/config")));
    let server = initramfs.server("0.0.0.0:80", None);
    server.file("/config", writing("/etc/a", "data:,a"));
    initramfs.configure(settings);
    meets_a_slow_network(&initramfs, initramfs.stage("fetch").start());
}

#[test]
fn our_own_fetch_reports_no_failure() {
    fetch_with("heartbeat=2");
}

#[test]
fn a_delegated_fetch_reports_no_failure() {
    fetch_with("heartbeat=2 delegate=always");
}

#[test]
fn a_later_stage_that_is_the_first_to_download_reports_no_failure() {
    let mut initramfs = Initramfs::new();
    let error = format!(
        "GET error: Get \"http://{SERVER}/a\": dial tcp {SERVER}:80: connect: network is unreachable"
    );
    let script = format!("until ip address | grep -q {SERVER}; do echo '{error}'; sleep 1; done");
    initramfs.mock("Ignition 2.14.0", &script);
    meets_a_slow_network(&initramfs, initramfs.stage("disks").start());
}

#[test]
fn a_stage_that_fails_before_the_network_is_started_does_not_blame_it() {
    let mut initramfs = Initramfs::new();
    initramfs.ip("link add eth0 type veth peer name switch0");
    initramfs.mock("Ignition 2.14.0", "exit 1");
    let evidence = json!({"network": "not started", "arguments": null});
    initramfs
        .stage("disks")
        .run()
        .fails_with("STAGE_FAILED", evidence);
}

/// Makes `/sys/class/net` show a NIC with a permanent MAC, as a driver does.
fn load_driver(initramfs: &Initramfs, name: &str, mac: &str) {
    for (file, text) in [("address", mac), ("addr_assign_type", "0"), ("device", "")] {
        initramfs.write(&format!("nics/{name}/{file}"), text);
    }
}

#[test]
fn the_id_is_the_mac_of_a_nic_that_comes_late_and_the_collector_shows_one_row() {
    const MAC: &str = "52:54:00:12:34:56";
    const KEPT: &str = "/run/ignfetch/machine-id";
    let initramfs = Initramfs::with_pointer(writing("/etc/a", "data:,a"));
    std::fs::create_dir(initramfs.path("nics")).unwrap();
    let mut mount = std::process::Command::new("mount");
    mount.args(["--bind", &initramfs.path("nics"), "/sys/class/net"]);
    kit::Process::start(&mut mount).finish().success();

    let early = initramfs.fetch_stages().success();
    assert_eq!(
        std::fs::read_to_string(KEPT).unwrap(),
        "",
        "no stand-in may reach the disk"
    );
    load_driver(&initramfs, "eth0", MAC);
    let next = initramfs.stage("disks").run().success();
    load_driver(&initramfs, "eth1", "52:54:00:00:00:01");
    let last = initramfs.stage("mount").run().success();
    for report in next.reports.iter().chain(&last.reports) {
        assert_eq!(report["machine"]["id"], MAC);
    }
    assert_eq!(std::fs::read_to_string(KEPT).unwrap().trim(), MAC);

    let log = [&early, &next, &last]
        .map(|run| run.stderr.clone())
        .concat();
    let mut decode = std::process::Command::new(kit::binary("ignfetch-collector"));
    decode.args(["decode", &initramfs.write("console.log", log)]);
    let shown = kit::Process::start(&mut decode).finish().stdout;
    assert!(
        shown.contains(&format!("\n{MAC} ")) && shown.contains("\n1 machine: 1 "),
        "{shown}"
    );
}
