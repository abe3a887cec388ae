//! Boots that go wrong outside Ignition's stages, as the watcher reports them.

use std::fs;

use kit::guest::{Guest, shell};
use kit::{Report, json};

use crate::guest::wait_for_report;
use crate::site::{STAGES, Site, stages_done};

const ROOTFS: &str = "coreos-livepxe-rootfs.service";
const LIVE: &str =
    "ignition.firstboot coreos.live.rootfs_url=http://bastion/rhcos-live-rootfs.x86_64.img";
const DRIVEN: &str = "coreos.inst.ignition_url=http://bastion/worker.ign coreos.inst.install_dev";

/// Boots the stock live initramfs and the overlay, with no boot loader. `stand_in` is shell text that
/// replaces the work of CoreOS's units.
fn boot_live(site: &Site, log: &str, arguments: &str, stand_in: &str) -> Guest {
    site.follow_manual(&["Write the settings", "PXE"], "");
    fs::copy(site.sandbox.path("worker.ign"), site.served("worker.ign")).unwrap();
    let script = r#"cd "$1"
        mkdir -p more/usr/libexec
        awk -v text="$2" '/^if declare/ { print text } 1' \
            "$OLDPWD/qemu/coreos/initramfs/usr/libexec/coreos-stand-in" >more/usr/libexec/coreos-stand-in
        chmod +x more/usr/libexec/coreos-stand-in
        { cat rhcos-live-initramfs.x86_64.img www/overlay.img
          (cd more && echo usr/libexec/coreos-stand-in | cpio --quiet -o -H newc | gzip); } >initrd"#;
    shell(script, &[&site.sandbox.path(""), stand_in]);
    site.boot_kernel(log, &format!("ignition.platform.id=metal {arguments}"))
}

fn in_state(state: &str) -> impl Fn(&Report) -> bool {
    move |report| report.state() == state && report.event() != "warning"
}

#[test]
fn a_rootfs_that_is_not_found_fails_with_its_unit_and_its_log() {
    let site = Site::new();
    // The machine is switched off as soon as the emergency target lets it.
    let arguments =
        format!("{LIVE}.missing?CANARY-token ignfetch.logs rd.shell=0 rd.emergency=poweroff");
    boot_live(&site, "rootfs-404", &arguments, "").finish();
    let reports = site.sink.reports();
    let failed = reports.iter().find(|it| it.state() == "failed").unwrap();
    failed.expect(
        "STAGE_FAILED",
        "failed",
        json!({"unit": ROOTFS, "error": "*404*"}),
    );
    assert_eq!(failed["stage"], "initramfs");
    assert!(
        failed["evidence"]["addresses"][0]
            .as_str()
            .unwrap()
            .contains("192.0.2.")
    );
    assert!(
        stages_done(&reports).starts_with(&STAGES[..3]),
        "{reports:#?}"
    );
    let mut logs = reports.iter().filter(|it| it.code() == "UNIT_LOG");
    assert!(logs.any(|it| it.to_string().contains("Could not download")));
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_rootfs_server_that_is_down_is_waiting_and_then_stuck() {
    let site = Site::new();
    let arguments = LIVE.replace("bastion", "bastion:81") + " ignfetch.stuck-after=40";
    let guest = boot_live(&site, "rootfs-down", &arguments, "");
    for state in ["waiting", "stuck"] {
        let is_wanted = |it: &Report| it.state() == state && it["evidence"]["unit"] == ROOTFS;
        let evidence = json!({"error": "curl: (7) *port 81*"});
        wait_for_report(&guest, &site.sink, is_wanted).expect("STAGE_STALLED", state, evidence);
    }
}

#[test]
#[ignore = "tests/run long runs it"]
fn an_installer_whose_disk_is_missing_fails_with_its_error() {
    let site = Site::new();
    let guest = boot_live(&site, "no-disk", &format!("{LIVE} {DRIVEN}=/dev/sdz"), "");
    let failed = wait_for_report(&guest, &site.sink, in_state("failed"));
    let evidence =
        json!({"unit": "coreos-installer.service", "error": "Error: */dev/sdz*No such file*"});
    failed.expect("STAGE_FAILED", "failed", evidence);
    assert_eq!(
        (&failed["stage"], &failed["live"]),
        (&json!("install"), &json!(true))
    );
    assert!(site.sink.reports().iter().all(|it| it.event() != "warning"));
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_slow_unit_is_running_and_one_that_fails_after_files_is_failed() {
    let site = Site::new();
    let stand_in = "afterburn-hostname() { sleep 40; }
        rhcos-fips-finish() { echo 'pull secret {CANARY-log}'; fail 'Error: no FIPS module'; }";
    let arguments = format!("{LIVE} ignfetch.heartbeat=5 ignfetch.logs");
    let guest = boot_live(
        &site,
        "after-files",
        &arguments,
        &stand_in.replace('\n', ";"),
    );
    let evidence = json!({"unit": "rhcos-fips-finish.service", "error": "Error: no FIPS module"});
    wait_for_report(&guest, &site.sink, in_state("failed")).expect(
        "STAGE_FAILED",
        "failed",
        evidence,
    );
    let reports = site.sink.reports();
    assert_eq!(stages_done(&reports), STAGES);
    let of_slow_unit = |it: &&Report| it["evidence"]["unit"] == "afterburn-hostname.service";
    let heartbeats: Vec<_> = reports.iter().filter(of_slow_unit).collect();
    assert!(heartbeats.len() >= 2 && heartbeats.iter().all(|it| it.state() == "running"));
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_unit_that_fails_before_there_is_a_network_is_reported_through_the_rescue() {
    let site = Site::new();
    let stand_in = "coreos-ignition-setup-user() {
        until compgen -G '/sys/class/net/en*'; do sleep 1; done; fail 'Error: no boot device'; }";
    let guest = boot_live(&site, "before-network", LIVE, &stand_in.replace('\n', ""));
    let evidence =
        json!({"unit": "coreos-ignition-setup-user.service", "error": "Error: no boot device"});
    wait_for_report(&guest, &site.sink, in_state("failed")).expect(
        "STAGE_FAILED",
        "failed",
        evidence,
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_live_boot_without_ignition_firstboot_gets_a_warning() {
    let site = Site::new();
    let arguments = LIVE.replace(
        "ignition.firstboot",
        "ignition.config.url=http://bastion/worker.ign",
    );
    let guest = boot_live(&site, "no-firstboot", &arguments, "");
    wait_for_report(&guest, &site.sink, |it| it.code() == "IGNITION_SKIPPED");
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_watcher_that_is_killed_leaves_the_install_unharmed() {
    let site = Site::new();
    let stand_in = "rhcos-fips() { systemctl is-active ignfetch-watch && systemctl kill -s SEGV ignfetch-watch; }";
    let arguments = format!("{LIVE} {DRIVEN}=/dev/sda");
    let console = boot_live(&site, "watcher-killed", &arguments, stand_in).finish();
    assert!(console.contains("Install complete."), "{console}");
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_failure_on_the_way_out_of_the_initramfs_is_reported() {
    let site = Site::new();
    let stand_in = "coreos-teardown-initramfs() { fail 'Error: the teardown broke'; }";
    let guest = boot_live(&site, "teardown", LIVE, stand_in);
    let evidence = json!({"unit": "coreos-teardown-initramfs.service", "error": "*teardown broke"});
    wait_for_report(&guest, &site.sink, in_state("failed")).expect(
        "STAGE_FAILED",
        "failed",
        evidence,
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_rootfs_that_does_not_fit_is_put_down_to_memory() {
    let site = Site::new();
    let stand_in = "rhcos-fips() { mount -o remount,size=$(awk '/^Shmem:/ { print $2 + 9000 }' /proc/meminfo)k /; }";
    let guest = boot_live(&site, "rootfs-no-room", LIVE, stand_in);
    let failed = wait_for_report(&guest, &site.sink, in_state("failed"));
    assert!(
        failed["hint"]
            .as_str()
            .unwrap()
            .contains("too little memory"),
        "{failed}"
    );
}
