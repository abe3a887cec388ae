//! The manual's other ways to install. `boots` has the one with iPXE.

use std::fs;

use kit::json;

use crate::guest::wait_for_report;
use crate::site::{BOOT, STAGES, Site, stages_done};

const SETTINGS: &str = "Write the settings";

/// The boot from disk gets as far as the end of Ignition, with ignfetch as the MCS's one client.
fn assert_provisions(site: &Site, log: &str) {
    let guest = site.boot_disk(log, &[]);
    wait_for_report(&guest, &site.sink, |it| {
        it["stage"] == "files" && it.state() == "ok" && it["live"].is_null()
    });
    let [request] = &site.cluster.server.requests()[..] else {
        panic!("one request")
    };
    assert!(request.header("user-agent").unwrap().contains("ignfetch/"));
}

#[test]
#[ignore = "tests/run long runs it"]
fn grub_over_uefi_pxe() {
    let site = Site::new();
    site.follow_manual(&[SETTINGS, "PXE", "With GRUB"], "");
    site.install("grub-live", "firmware-pxe");
    let stages = [&STAGES[..], &["post-install"]].concat();
    assert_eq!(stages_done(&site.sink.reports()), stages);
    assert_provisions(&site, "grub-disk");
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_rootfs_that_is_one_more_initrd_makes_a_live_boot_too() {
    let site = Site::new();
    site.follow_manual(&[SETTINGS, "PXE", "With GRUB"], "ignfetch.heartbeat=17");
    let script = site.served("grub/grub.cfg");
    let rootfs = "rhcos-live-rootfs.x86_64.img";
    let text = (fs::read_to_string(&script).unwrap())
        .replace(
            &format!("coreos.live.rootfs_url=http://bastion/{rootfs}"),
            "",
        )
        .replace(
            "/overlay.img",
            &format!("/overlay.img (http,bastion)/{rootfs}"),
        );
    assert!(!text.contains("coreos."));
    fs::write(script, text).unwrap();
    site.install("two-initrds-live", "firmware-pxe");

    // Nothing in this initramfs needs the network, so all of these have waited for post-install.
    let reports = site.sink.reports();
    assert_eq!(
        stages_done(&reports),
        [&STAGES[..], &["post-install"]].concat()
    );
    assert!(reports.iter().all(|it| it["live"] == true), "{reports:#?}");
    assert_provisions(&site, "two-initrds-disk");
    assert!(site.sink.reports().iter().all(|it| it["heartbeat_s"] == 17));
}

#[test]
#[ignore = "tests/run long runs it"]
fn an_iso() {
    let site = Site::new();
    site.follow_manual(&[SETTINGS, "ISO"], "");
    site.install("iso-live", &site.sandbox.path("worker.iso"));
    assert_eq!(stages_done(&site.sink.reports()), ["post-install"]);
    assert_provisions(&site, "iso-disk");
}

#[test]
#[ignore = "tests/run long runs it"]
fn an_iso_whose_script_cannot_be_downloaded_still_installs() {
    let site = Site::new();
    site.follow_manual(&[SETTINGS, "ISO"], "");
    fs::remove_file(site.served("post-install")).unwrap();
    let console = site.install("iso-no-script", &site.sandbox.path("worker.iso"));
    assert!(console.contains("the install goes on"), "{console}");
    let report = site.sink.wait_for_code("STAGE_FAILED");
    report.expect("STAGE_FAILED", "failed", json!({"message": "*404*"}));
    assert_eq!(report["machine"]["id"], "52:54:00:12:34:56");
    let pointer = site.debugfs(BOOT, "cat /ignition/config.ign");
    assert!(pointer.contains("/config/worker"));
}
