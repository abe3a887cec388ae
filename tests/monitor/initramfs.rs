//! The stages `initramfs` and `install`, and emergencies.

use fakes::systemd::{Machine, OPTIONS};
use ignfetch::monitor::{Options, Stage, Words};
use kit::json;

use crate::{assert_no_alarm, machine, report};

const ROOTFS: &str = "coreos-livepxe-rootfs.service";
const INSTALLER: &str = "coreos-installer.service";
const REFUSED: &str = "curl: (7) Failed to connect to 192.0.2.1 port 81: Connection refused";

#[test]
fn only_errors_that_repeat_are_a_stall() {
    let mut it = machine(Stage::Initramfs);
    it.start(ROOTFS).log(ROOTFS, REFUSED).wait(590);
    assert_no_alarm(&it);

    let mut it = machine(Stage::Initramfs);
    it.start(ROOTFS).repeat(ROOTFS, REFUSED, 5, 40);
    let evidence = json!({ "unit": ROOTFS, "error": REFUSED, "jobs": [ROOTFS] });
    report(&it)
        .expect("STAGE_STALLED", "waiting", evidence.clone())
        .advises("rootfs_url");
    report(it.repeat(ROOTFS, REFUSED, 5, 570)).expect("STAGE_STALLED", "stuck", evidence);
    report(it.wait(40)).expect("", "running", json!({ "unit": ROOTFS }));
}

#[test]
fn jobs_are_stuck_once_all_have_long_been_silent() {
    let (copy, device) = (
        "ignition-ostree-transposefs-restore.service",
        "dev-sdb.device",
    );
    let mut it = machine(Stage::Initramfs);
    it.start(device).start(copy);
    for percent in 0..100 {
        it.log(copy, &format!("Copied {percent}%")).wait(30);
    }
    assert_no_alarm(&it);
    report(it.finish(copy).wait(2))
        .expect("STAGE_STALLED", "stuck", json!({ "unit": device }))
        .advises("has not appeared");
}

#[test]
fn an_emergency_is_put_down_to_the_unit_that_the_others_followed_from() {
    let mut it = machine(Stage::Initramfs);
    it.fail("systemd-vconsole-setup.service")
        .wait(2)
        .start(ROOTFS);
    it.log(ROOTFS, "No rootfs image found.  Modify your PXE configuration to add the rootfs\nimage as a second initrd.");
    it.fail(ROOTFS)
        .wait(1)
        .fail("sysroot.mount")
        .emergency("sysroot.mount")
        .fail("nm-initrd.service");
    let evidence = json!({ "unit": ROOTFS, "error": "No rootfs image found.*second initrd.", "exit_status": 125 });
    report(it.wait(20)).expect("STAGE_FAILED", "failed", evidence);
    assert_eq!(
        (it.alarms().len(), &it.logs_sent[..]),
        (1, &[ROOTFS.to_owned()][..])
    );
}

#[test]
fn a_stages_own_failure_is_not_told_twice_but_a_second_emergency_is_told() {
    let (files, edit) = ("ignition-files.service", "coreos-boot-edit.service");
    let mut it = machine(Stage::Initramfs);
    it.signs.has_stage_failed = true;
    it.start(files)
        .log(files, "Error: CANARY-config")
        .fail(files)
        .emergency(files)
        .wait(60);
    assert_no_alarm(&it);
    it.stop("emergency.service")
        .start(edit)
        .wait(10)
        .log(edit, "Error: no entries")
        .fail(edit)
        .emergency(edit);
    report(it.wait(2)).expect(
        "STAGE_FAILED",
        "failed",
        json!({ "unit": edit, "error": "Error: no entries" }),
    );
}

#[test]
fn the_words_of_a_sites_unit_are_relayed_only_if_asked_for() {
    let unit = "coreos-unlock.service";
    for (words, error) in [
        (Words::Nobodys, json!(null)),
        (
            Words::Shipped,
            json!("coreos-unlock.service: Failed with result 'exit-code'."),
        ),
        (
            Words::Everybodys,
            json!("Failed to open /dev/sdb with passphrase X"),
        ),
    ] {
        let mut it = Machine::new(Stage::Install, Options { words, ..OPTIONS });
        it.start(unit)
            .log(unit, "Failed to open /dev/sdb with passphrase X")
            .fail(unit)
            .emergency(unit);
        let report = report(it.wait(2));
        report.expect(
            "STAGE_FAILED",
            "failed",
            json!({ "unit": unit, "error": error }),
        );
        assert_eq!(
            report["hint"].to_string().contains("journalctl -u"),
            words == Words::Shipped
        );
    }
}

#[test]
fn a_failure_on_the_way_out_is_told_after_the_success() {
    let teardown = "coreos-teardown-initramfs.service";
    let mut it = machine(Stage::Initramfs);
    report(
        it.finish(teardown)
            .queue("initrd-switch-root.target", &[])
            .wait(2),
    )
    .expect("", "ok", json!({}));
    it.say(teardown, "Stopping CoreOS Tear Down Initramfs...")
        .log(teardown, "Error: it broke");
    it.say(
        teardown,
        &format!("{teardown}: Failed with result 'exit-code'."),
    )
    .emergency(teardown);
    report(it.wait(2)).expect(
        "STAGE_FAILED",
        "failed",
        json!({ "unit": teardown, "error": "Error: it broke" }),
    );
}

#[test]
fn an_install_is_not_over_because_systemd_does_not_answer() {
    let mut it = machine(Stage::Install);
    it.start(INSTALLER).wait(10).does_systemd_answer = false;
    assert!(!it.wait(60).monitor.is_done());
    it.does_systemd_answer = true;
    let shell = "coreos-installer-noreboot.service";
    assert!(!it.queue(shell, &[INSTALLER]).wait(10).monitor.is_done());
    report(it.finish(INSTALLER).start(shell).wait(2)).expect("", "ok", json!({}));
}

#[test]
fn a_required_mount_that_fails_in_the_real_root_has_failed() {
    let mut it = machine(Stage::Firstboot);
    it.start("var-data.mount")
        .log("var-data.mount", "mount: /var/data: wrong fs type")
        .fail("var-data.mount");
    it.give_up("local-fs.target").emergency("local-fs.target");
    let evidence =
        json!({ "unit": "var-data.mount", "error": "*wrong fs type", "emergency": true });
    report(it.wait(2)).expect("STAGE_FAILED", "failed", evidence);
}
