//! The ostree system's initramfs, on machines that are slow or lack something.

use std::fs;
use std::process::Command;

use kit::{Process, Report, json};

use crate::guest::wait_for_report;
use crate::ostree::{self, Machine, assert_no_alarm, boot_initrd};
use crate::shell;
use crate::site::Site;

const MAC: &str = "52:54:00:12:34:56";
const LIVE: &str = "live-initrd.img";

fn files_are_done(report: &Report) -> bool {
    report["stage"] == "files" && report.event() == "done"
}

/// Reports from before the NIC was there have a stand-in for the id, and their boot ties them to it.
#[track_caller]
fn assert_one_machine_known_by_its_mac(site: &Site) {
    let reports = site.sink.reports();
    let mut with_nic = reports.iter().filter(|it| !it["machine"]["macs"].is_null());
    assert!(
        with_nic.all(|it| it["machine"]["id"] == MAC),
        "{reports:#?}"
    );
    let address = "127.0.0.1:9623";
    let mut serve = Command::new(kit::binary("ignfetch-collector"));
    let database = site.sandbox.path("reports.db");
    let collector = Process::start(serve.args(["serve", "--listen", address, "--db", &database]));
    collector.wait_for_text("listening on");
    for report in &reports {
        let post = r#"curl -fsS --data-binary "$2" "$1/v1/reports""#;
        shell(post, &[address, &report.to_string()]);
    }
    let ids = shell(r#"curl -fsS "$1/v1/machines" | jq -r '.[].id'"#, &[address]);
    assert_eq!(ids.stdout.trim_end(), MAC);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_nic_whose_driver_is_late_still_names_the_machine() {
    let machine = Machine::worker("late-nic", &ostree::config("worker"));
    let guest = machine.boot("first", "modprobe.blacklist=virtio_net");
    machine.wait_for(&guest, |it| it["stage"] == "firstboot");
    assert_one_machine_known_by_its_mac(&machine.site);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_live_boot_with_a_late_nic_and_one_error_before_a_silent_download_raises_no_alarm() {
    let site = Site::new();
    let live = shell("qemu/coreos/build-live", &[]).stdout;
    let rootfs = format!("{}/rhcos-live-rootfs.x86_64.img", live.trim_end());
    std::os::unix::fs::symlink(&rootfs, site.served("rootfs")).unwrap();
    // The download takes a minute and a half.
    let rate = fs::metadata(rootfs).unwrap().len() / 90;
    let arguments = format!("coreos.live.rootfs_url=http://bastion/rootfs?rate={rate}");
    let guest = boot_initrd("slow-rootfs", &site, LIVE, &arguments);
    wait_for_report(&guest, &site.sink, files_are_done);
    let mut reports = site.sink.reports();
    assert_one_machine_known_by_its_mac(&site);
    // This live boot has no config.
    reports.retain(|it| it.code() != "CONFIG_ABSENT");
    assert_no_alarm(&reports);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_live_boot_without_a_rootfs_fails_with_the_whole_message() {
    let site = Site::new();
    let guest = boot_initrd("no-rootfs", &site, LIVE, "");
    let failed = wait_for_report(&guest, &site.sink, |it| it.state() == "failed");
    let error = "This live boot was given no rootfs.*as one more initrd*a web server that has it.";
    let evidence = json!({ "unit": "coreos-livepxe-rootfs.service", "error": error });
    failed.expect("STAGE_FAILED", "failed", evidence);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_blank_disk_is_not_put_down_to_the_network() {
    let site = Site::new();
    let guest = boot_initrd("blank-disk", &site, "initrd.img", "root=LABEL=root");
    let failed = wait_for_report(&guest, &site.sink, |it| it.state() == "failed");
    assert!(failed.to_string().contains("2dlabel-"), "{failed}");
    for report in site.sink.reports() {
        let hint = report["hint"].as_str().unwrap_or("");
        let is_fault =
            report.code().starts_with("NET_") && report["evidence"]["network"] != "not started";
        assert!(!is_fault && !hint.contains("ip="), "{report}");
    }
}
