//! The first-boot unit's files and deliveries, on a systemd that is a mock. The suite `monitor` has
//! what it makes of the units.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use ignfetch::unit::KUBELET;
use kit::{Behaviour, Response, Sandbox, Script, Signal, json};

use crate::real_root::{AGE, RealRoot, files_stage, files_under};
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
        ("var/lib/ignfetch-firstboot/settings", "default_t"),
    ] {
        let found = shell(r#"getfattr -n security.selinux "$1/$2""#, &[&root, path]);
        assert!(found.stdout.contains(label), "{found}");
    }
    let kept = format!("{root}/var/lib/ignfetch-firstboot/settings");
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
        list.starts_with("Z /var\n") && list.contains("Z /etc/systemd\n"),
        "{list}"
    );
}

#[test]
fn nothing_is_installed_without_a_sink_when_declined_after_a_failure_or_in_a_live_boot() {
    let sandbox = Sandbox::new();
    let root = ostree_root(&sandbox);
    let run = files_stage(&sandbox, "true", &root, &[]).success();
    assert_eq!(run.last()["more"], false);
    let sink = sandbox.sink_at("127.0.0.1:0", None);
    files_stage(
        &sandbox,
        "true",
        &root,
        &["--firstboot=off", "--report", &sink.url()],
    )
    .success();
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
        "mkdir -p /run/root/var; mount -t tmpfs -o size=4k none /run/root/var",
        &[],
    );
    let run = files_stage(&sandbox, "true", "/run/root", &["--firstboot"]).success();
    let evidence = json!({ "path": "/var/lib/ignfetch-firstboot/*" });
    run.report("HOST_NO_SPACE")
        .expect("HOST_NO_SPACE", "running", evidence);
    assert_eq!((run.last().event(), run.last().state()), ("done", "ok"));
    assert_eq!(run.last()["more"], false);
    assert_eq!(files_under(&["/run/root"]), [""; 0]);
}

#[test]
fn the_daemon_is_followed_across_its_reboot_and_then_the_unit_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.ip("link add eth0 up type veth peer name far");
    sandbox.ip("link set far up");
    sandbox.ip("address add 192.0.2.31/24 dev eth0");
    let root = RealRoot::new(&sandbox, "1h");
    sandbox.install(STAMP, "{}");
    root.set_units(&[(PULL, "activating"), (MAIN, "queued")]);
    let mut unit = root.start_unit();
    let first = root.wait_for("start", "running", PULL);
    root.set_units(&[(PULL, "active"), (MAIN, "activating")]);
    root.wait_for("start", "running", MAIN);

    fs::rename(STAMP, format!("{STAMP}.bak")).unwrap();
    root.set_units(&[
        (PULL, "active"),
        (MAIN, "failed"),
        ("shutdown.target", "queued"),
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
    sandbox.ip("link set eth0 address 02:00:00:00:00:01");
    root.set_units(&[(PULL, "skipped"), (MAIN, "skipped")]);
    root.start_unit().finish().success();
    let done = root.wait_for("done", "ok", MAIN);
    assert_eq!(done["machine"]["id"], first["machine"]["id"]);
    assert_eq!(done["more"], false);
    assert_ne!(done["boot_id"], first["boot_id"]);
    assert!(root.sink.reports().iter().all(|it| it.code().is_empty()));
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

fn recorded(name: &str) -> String {
    fs::read_to_string(kit::repository().join(format!("tests/data/kubelet/{name}.log"))).unwrap()
}

#[test]
fn a_node_is_rid_of_every_file_before_it_can_run_pods_and_is_followed_on_until_ready() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    root.set_units(&[(KUBELET, "active")]);
    let mut unit = root.start_unit();
    root.wait_for("start", "running", KUBELET);
    assert_eq!(root.files().len(), 8);
    root.log(KUBELET, &recorded("approved"));
    kit::wait_until("the files are gone", || root.files().is_empty());
    root.log(KUBELET, &(recorded("registered") + &recorded("ready")));
    unit.finish().success();
    let mut ends = root.sink.reports();
    ends.retain(|it| it.state() == "ok");
    let ends: Vec<_> = ends
        .iter()
        .map(|it| format!("{} {}", it["stage"], it["more"]))
        .collect();
    assert_eq!(
        ends[1..],
        [r#""firstboot" true"#, r#""join" true"#, r#""ready" false"#]
    );
}

#[test]
fn a_reboot_during_the_join_is_announced_and_says_whether_the_next_boot_goes_on() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    for (log, stage, unfollowed) in [
        ("pending", "join", json!(null)),
        ("registered", "ready", json!("reboot")),
    ] {
        root.set_units(&[(KUBELET, "active")]);
        root.log(KUBELET, &recorded(log));
        let mut unit = root.start_unit();
        unit.wait_for_text(&format!("{stage} start"));
        root.set_units(&[(KUBELET, "active"), ("shutdown.target", "queued")]);
        unit.signal(Signal::TERM);
        unit.finish().success();
        let farewell = root
            .sink
            .wait_for_report(|it| it["evidence"]["rebooting"] == true && it["stage"] == stage);
        assert_eq!(farewell["evidence"]["unfollowed"], unfollowed);
    }
}

#[test]
fn after_a_week_it_gives_up_with_the_last_fault_and_removes_itself() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1s");
    root.set_units(&[(KUBELET, "active")]);
    root.log(KUBELET, &recorded("pending"));
    let unit = root.start_unit();
    root.sink.wait_for_code("JOIN_CSR_PENDING");
    kit::wait_until("it has given up", || {
        let _ = fs::write(AGE, (7 * 24 * 3_600_000).to_string());
        unit.has_exited()
    });
    let last = root.sink.wait_for_report(|it| it.state() == "failed");
    last.expect("JOIN_CSR_PENDING", "failed", json!({ "gave_up": "7 days" }));
    assert_eq!(root.files(), [""; 0]);
}

#[test]
fn what_the_initramfs_could_not_deliver_is_delivered_from_the_real_root() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    root.sink.play(Behaviour::Absent);
    let late = [
        "stage",
        "--report",
        &root.sink.url(),
        "--",
        "true",
        "--stage=mount",
    ];
    sandbox.ignfetch(&late).run().success();
    root.sink.play(Behaviour::Serve);
    let _unit = root.start_unit();
    root.sink
        .wait_for_report(|it| it["stage"] == "mount" && it.state() == "ok");
}

#[test]
fn the_unit_stays_until_its_result_has_been_delivered() {
    let sandbox = Sandbox::new();
    let root = RealRoot::new(&sandbox, "1h");
    root.sink.play(Behaviour::Absent);
    root.set_units(&[("default.target", "active")]);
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
