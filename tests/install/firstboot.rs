//! The first-boot unit's files, and its reports on a systemd that is a mock.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use kit::{Behaviour, Response, Sandbox, Script, Signal, json};

use crate::real_root::{QUEUED, RealRoot, SKIPPED, files_stage, files_under};
use crate::{MAIN, PULL, STAMP, shell};

/// A root with ostree's link and a small SELinux policy.
fn ostree_root(sandbox: &Sandbox) -> String {
    sandbox.write(
        "root/etc/selinux/config",
        "SELINUX=enforcing\nSELINUXTYPE=targeted\n",
    );
    let contexts = "/.* system_u:object_r:default_t:s0\n\
        /etc/systemd/system(/.*)? system_u:object_r:systemd_unit_file_t:s0\n\
        /var/usrlocal/bin(/.*)? system_u:object_r:bin_t:s0\n";
    sandbox.write(
        "root/etc/selinux/targeted/contexts/files/file_contexts",
        contexts,
    );
    sandbox.write("root/usr/lib/os-release", "");
    symlink("/var/usrlocal", sandbox.path("root/usr/local")).unwrap();
    sandbox.path("root")
}

#[test]
fn the_files_stage_leaves_a_labelled_unit_with_only_the_settings_for_reports() {
    let sandbox = Sandbox::new();
    let root = ostree_root(&sandbox);
    let settings = "firstboot\nreport-token=CANARY-1\nproxy=http://u:CANARY-2@proxy.test\n";
    sandbox.install("/etc/ignfetch.conf", settings);
    for _ in 0..2 {
        assert!(
            files_stage(&sandbox, "true", &root, &[])
                .success()
                .codes()
                .is_empty()
        );
    }
    for (path, label) in [
        ("var/usrlocal/bin/ignfetch-firstboot", "bin_t"),
        ("var/usrlocal/bin", "bin_t"),
        ("etc/systemd/system/sysinit.target.d", "systemd_unit_file_t"),
        (
            "etc/systemd/system/ignfetch-firstboot.service",
            "systemd_unit_file_t",
        ),
        ("etc/ignfetch-firstboot/settings", "default_t"),
    ] {
        let found = shell(r#"getfattr -n security.selinux "$1/$2""#, &[&root, path]);
        assert!(found.stdout.contains(label), "{found}");
    }
    let kept = format!("{root}/etc/ignfetch-firstboot/settings");
    let lines = fs::read_to_string(&kept).unwrap();
    assert_eq!(lines, "report-token=CANARY-1\nheartbeat=30000ms\n");
    assert_eq!(fs::metadata(kept).unwrap().mode() & 0o777, 0o600);
    assert!(!fs::exists("/run/tmpfiles.d").unwrap());
}

#[test]
fn where_the_initramfs_cannot_label_tmpfiles_is_asked_to() {
    let sandbox = Sandbox::new();
    let root = ostree_root(&sandbox);
    fs::remove_dir_all(format!("{root}/etc/selinux/targeted")).unwrap();
    let run = files_stage(&sandbox, "true", &root, &["--firstboot"]).success();
    assert_eq!(run.last()["more"], true);
    let list = fs::read_to_string("/run/tmpfiles.d/ignfetch-firstboot.conf").unwrap();
    assert!(
        list.starts_with("Z /var\nZ /etc/ignfetch-firstboot\n"),
        "{list}"
    );
}

#[test]
fn nothing_is_installed_unasked_after_a_failure_or_in_a_live_boot() {
    let sandbox = Sandbox::new();
    let root = ostree_root(&sandbox);
    let run = files_stage(&sandbox, "true", &root, &[]).success();
    assert_eq!(run.last()["more"], false);
    files_stage(&sandbox, "false", &root, &["--firstboot"]).exits(1);
    let first_record = format!("{:>80}", "coreos.liveiso=rhcos ignfetch.fir");
    sandbox.set_cmdline(&format!("{first_record}\nstboot"));
    files_stage(&sandbox, "true", &root, &[]).success();
    assert_eq!(files_under(&[&root]), [""; 0]);
    let for_post_install = fs::read_to_string("/run/ignfetch/cmdline").unwrap();
    assert!(for_post_install.ends_with(" ignfetch.firstboot"));
}

#[test]
fn a_root_without_room_is_a_warning_and_keeps_none_of_the_files() {
    let sandbox = Sandbox::new();
    shell(
        "mkdir -p /run/root/etc; mount -t tmpfs -o size=4k none /run/root/etc",
        &[],
    );
    let run = files_stage(&sandbox, "true", "/run/root", &["--firstboot"]).success();
    let evidence = json!({ "path": "/etc/ignfetch-firstboot/*" });
    run.report("HOST_NO_SPACE")
        .expect("HOST_NO_SPACE", "running", evidence);
    assert_eq!((run.last().event(), run.last().state()), ("done", "ok"));
    assert_eq!(run.last()["more"], false);
    assert_eq!(files_under(&["/run/root"]), [""; 0]);
}

#[test]
fn the_daemon_is_followed_across_its_reboot_and_then_the_unit_is_gone() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    sandbox.install(STAMP, "{}");
    root.set_units(&[(PULL, "running"), (MAIN, QUEUED)]);
    let mut unit = root.start_unit();
    let first = root.wait_for("start", "running", PULL);
    root.set_units(&[(PULL, "done"), (MAIN, "running")]);
    root.wait_for("start", "running", MAIN);

    fs::rename(STAMP, format!("{STAMP}.bak")).unwrap();
    root.set_units(&[
        (PULL, "done"),
        (MAIN, "failed"),
        ("shutdown.target", QUEUED),
    ]);
    // A sink that takes longer than a process usually lingers.
    let busy = Response::status(503).header("Retry-After", "2");
    root.sink
        .play(Script::new().times(2, Behaviour::Reply(busy)));
    unit.signal(Signal::TERM);
    unit.finish().success();
    let farewell = root
        .sink
        .wait_for_report(|it| it["evidence"]["rebooting"] == true);
    assert_eq!(farewell["heartbeat_s"], 300);
    assert_eq!(root.files().len(), 8);

    // Nothing of the first boot's is left, and the machine would now go by another id.
    fs::remove_dir_all("/run/ignfetch").unwrap();
    sandbox.cover("/proc/sys/kernel/random/boot_id", "second-boot");
    sandbox.install("/etc/machine-id", "another");
    root.set_units(&[(PULL, SKIPPED), (MAIN, SKIPPED)]);
    root.start_unit().finish().success();
    let done = root.wait_for("done", "ok", MAIN);
    assert_eq!(done["machine"]["id"], first["machine"]["id"]);
    assert_eq!(done["more"], false);
    assert_ne!(done["boot_id"], first["boot_id"]);
    assert!(root.sink.reports().iter().all(|it| it.code().is_empty()));
    assert_eq!(root.files(), [""; 0]);
}

#[test]
fn a_pull_that_keeps_failing_is_stuck_with_its_error_and_without_its_secrets() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1s");
    let log =
        "token CANARY-1\nError: Get \"https://u:CANARY-2@quay.test/v2/?t=CANARY-3\": no route\n";
    sandbox.install(&format!("/run/mock/{PULL}.log"), log);
    root.set_units(&[(PULL, "running"), (MAIN, QUEUED)]);
    let _unit = root.start_unit();
    let evidence = json!({ "error": "Error: Get \"https://quay.test/v2/*\": no route" });
    root.wait_for("failure", "stuck", PULL)
        .expect("STAGE_STALLED", "stuck", evidence.clone());
    root.wait_for("heartbeat", "stuck", PULL)
        .expect("STAGE_STALLED", "stuck", evidence);
}

#[test]
fn the_daemons_warning_stays_the_cause_until_the_unit_gets_further() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1s");
    let failed = "W1225 10:00:00.000000 7 update.go:2933] Failed to update OS to public.test/x \
        (will retry): (Mirrors also failed: [mirror.test/x: unauthorized]): public.test/x: refused\n";
    let chatter = "I1225 10:00:01.000000 7 update.go:46] Running: rpm-ostree rebase\n".repeat(40);
    root.log(MAIN, &format!("{failed}{chatter}"));
    root.set_units(&[(MAIN, "running")]);
    let _unit = root.start_unit();
    let evidence = json!({
        "error": "Failed to update OS to public.test/x (will retry): public.test/x: refused",
        "mirror_error": "mirror.test/x: unauthorized",
    });
    root.wait_for("failure", "stuck", MAIN)
        .expect("STAGE_STALLED", "stuck", evidence.clone());
    root.log(MAIN, &chatter);
    let later = root.after_a_look();
    later.expect("STAGE_STALLED", "stuck", evidence);
    assert!(later["hint"].to_string().contains("mirror_error"));
    root.log(MAIN, "Staging deployment...done\n");
    let no_error = json!({ "error": null, "mirror_error": null });
    (root.after_a_look()).expect("STAGE_STALLED", "stuck", no_error);
}

#[test]
fn a_failed_unit_is_reported_and_may_still_be_mended() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    let log = "F1225 10:00:00.000000 7 main.go:1] cannot parse {\"secret\":\"CANARY-1\"}\n";
    sandbox.install(&format!("/run/mock/{MAIN}.log"), log);
    root.set_units(&[(MAIN, "failed")]);
    let mut unit = root.start_unit();
    let evidence = json!({ "error": "cannot parse", "result": "exit-code", "exit_status": 125 });
    root.wait_for("done", "failed", MAIN)
        .expect("STAGE_FAILED", "failed", evidence);
    root.set_units(&[(MAIN, "done")]);
    unit.finish().success();
    root.wait_for("done", "ok", MAIN);
    assert_eq!(root.files(), [""; 0]);
}

#[test]
fn a_failed_unit_comes_with_the_network_and_if_asked_with_its_last_lines() {
    for logs in ["off", "on"] {
        let sandbox = Sandbox::new();
        sandbox.install("/etc/ignfetch.conf", format!("logs={logs}\n"));
        sandbox.ip("link add eth0 up type veth peer name far");
        sandbox.ip("link set far up");
        sandbox.ip("address add 192.0.2.31/24 dev eth0");
        let root = RealRoot::new(&sandbox, "1h");
        let log = "Trying https://u:CANARY-1@quay.test/a\nconfig: {\"a\":\"CANARY-2\"}\n\
            Error: lookup quay.test on [::1]:53: connection refused\n";
        root.log(PULL, log);
        root.set_units(&[(PULL, "failed")]);
        let _unit = root.start_unit();
        let network = json!({ "addresses": ["eth0 192.0.2.31/24"], "dns_servers": [] });
        let failed = root.wait_for("done", "failed", PULL);
        failed.expect("STAGE_FAILED", "failed", network);
        assert!(
            failed["hint"].to_string().contains("no DNS server"),
            "{failed}"
        );
        let reports = root.sink.reports();
        let lines = reports.iter().find(|it| it.code() == "UNIT_LOG");
        let first = lines.and_then(|it| it["evidence"]["line_01"].as_str());
        assert_eq!(
            first,
            (logs == "on").then_some("Trying https://quay.test/a")
        );
    }
}

#[test]
fn without_the_daemon_the_default_target_ends_it_and_what_holds_that_up_is_named() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1s");
    let jobs = "1 multi-user.target start waiting\n9 slow.service start running\n";
    sandbox.install("/run/mock/jobs", jobs);
    // At first systemd does not answer at all.
    let mut unit = root.start_unit();
    let evidence = json!({ "jobs": ["slow.service"], "boot_image": "none" });
    root.wait_for("failure", "stuck", "default.target")
        .expect("STAGE_STALLED", "stuck", evidence);
    root.set_units(&[("default.target", "done")]);
    unit.finish().success();
    root.wait_for("done", "ok", "default.target");
}

#[test]
fn the_unit_stays_until_its_result_has_been_delivered() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    root.sink.play(Behaviour::Absent);
    root.set_units(&[("default.target", "done")]);
    let mut unit = root.start_unit();
    unit.wait_for_text("cannot report to");
    unit.wait_for_text("firstboot done: ok");
    assert_eq!(root.files().len(), 8);
    root.sink.play(Behaviour::Serve);
    unit.finish().success();
    root.wait_for("done", "ok", "default.target");
    assert_eq!(root.files(), [""; 0]);
}

#[test]
fn run_by_hand_where_nothing_is_installed_it_refuses() {
    let sandbox = Sandbox::new();
    sandbox.ignfetch(&["firstboot"]).run().exits(2);
}
