//! The hand-over to the real Ignition of the other architectures.

use kit::encode;
use kit::guest::prepared;

use crate::site::{KUBECONFIG, Site, results, served_files};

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
