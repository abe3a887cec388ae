//! What the watcher does without systemd. The suite `install` has it in whole boots.

use kit::json;

use crate::initramfs::*;

#[test]
fn reports_that_a_stage_left_behind_are_delivered_once_the_sink_answers() {
    let initramfs = Initramfs::with_pointer(writing("/etc/a", "data:,hello"));
    initramfs.configure("report=http://127.0.0.1:9622/");
    let _watcher = initramfs.ignfetch(&["watch"]).start();
    initramfs.fetch_stages().success();
    initramfs.stage("disks").run().success();

    let sink = initramfs.sink_at("127.0.0.1:9622", None);
    for stage in ["fetch", "disks"] {
        sink.wait_for_report(|it| it["stage"] == stage && it.state() == "ok");
    }
}

#[test]
fn a_config_without_ignition_firstboot_gets_a_warning() {
    let initramfs = Initramfs::new();
    initramfs.set_cmdline("ignition.config.url=http://192.0.2.2/a?CANARY-token");
    let watcher = initramfs.ignfetch(&["watch"]).start();
    let warning = watcher.wait_for_code("IGNITION_SKIPPED");
    warning.expect("IGNITION_SKIPPED", "running", json!({}));
}

#[test]
fn without_a_watcher_the_network_is_not_held_up() {
    let initramfs = Initramfs::new();
    initramfs.install("/run/ignfetch/watcher", "");
    let hold = initramfs.ignfetch(&["watch", "hold"]).run().success();
    assert_eq!(hold.stderr, "");
}

#[test]
fn no_config_gets_a_warning_unless_arguments_drive_an_installer() {
    for (cmdline, is_warned) in [("quiet", true), ("coreos.inst.install_dev=/dev/sda", false)] {
        std::thread::spawn(move || {
            let initramfs = Initramfs::new();
            initramfs.set_cmdline(cmdline);
            let run = initramfs.stage("fetch-offline").run().success();
            let warning = run.reports.iter().find(|it| it.event() == "warning");
            assert_eq!(warning.is_some(), is_warned, "{cmdline}");
            warning.inspect(|it| {
                it.expect("CONFIG_ABSENT", "running", json!({"platform": "metal"}));
            });
        })
        .join()
        .unwrap();
    }
}
