//! The other architectures: the hand-over to their real Ignition, and whole boots.

use kit::guest::prepared;
use kit::{Report, encode};

use crate::site::{KUBECONFIG, Site, results, served_files};
use crate::system::{ALL_STAGES_OK, System, assert_provisioned_by_one_request};

/// The pointer is in `fw_cfg`, or on s390x on a virtio disk.
fn hands_over_on(arch: &str) {
    let site = Site::new();
    let pointer = site.sandbox.write("pointer.ign", site.pointer("3.2.0"));
    let (kernel, initrd) = (prepared(arch, "vmlinuz"), prepared(arch, "ignition.img"));
    let append = format!(
        "quiet rdinit=/run-stages ignfetch.report={}",
        site.sink_url()
    );
    let console = site
        .boot(&[
            arch,
            "--kernel",
            &kernel,
            "--initrd",
            &initrd,
            "--pointer",
            &pointer,
            "--append",
            &append,
        ])
        .finish();

    let (_, content) = served_files()
        .into_iter()
        .find(|(path, _)| path == KUBECONFIG)
        .unwrap();
    let line = format!(
        "{}  /sysroot{KUBECONFIG}",
        encode::sha256(content).replace("sha256-", "")
    );
    assert!(console.contains(&line), "{console}");
    site.assert_ignfetch_asked_once();
    let reports = site.reports();
    assert_eq!(results(&reports)[0], "fetch ok");
    assert_eq!(reports[0]["machine"]["arch"], arch);
}

#[test]
fn on_aarch64_ignition_writes_the_files_that_ignfetch_fetched() {
    hands_over_on("aarch64");
}

#[test]
fn on_s390x_ignition_writes_the_files_that_ignfetch_fetched() {
    hands_over_on("s390x");
}

/// With systemd, dracut and NetworkManager, to the real root.
fn provisions(arch: &'static str) {
    let system = System::of(arch);
    let site = Site::new();
    let arguments = format!("ip=dhcp ignfetch.report={}", site.sink_url());
    let pointer = site.pointer("3.2.0");
    let console = system
        .boot_with_overlay(&site, &pointer, &arguments)
        .finish();

    assert_provisioned_by_one_request(&site);
    assert_eq!(results(&Report::all_in(&console)), ALL_STAGES_OK);
    let reports = site.reports();
    assert_eq!(results(&reports)[0], "fetch ok");
    assert_eq!(reports[0]["machine"]["arch"], arch);
}

#[test]
#[ignore = "tests/run long runs it"]
fn on_aarch64_a_whole_first_boot_is_provisioned_and_reported() {
    provisions("aarch64");
}

#[test]
#[ignore = "tests/run long runs it"]
fn on_s390x_a_whole_first_boot_is_provisioned_and_reported() {
    provisions("s390x");
}
