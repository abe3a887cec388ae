//! Whole installs on the ostree system, from Ignition to a Ready node or a finished bootstrap.

use kit::{Behaviour, Report, json};

use crate::ostree::{
    self, Machine, assert_no_alarm, assert_nothing_of_ours_was_denied, inspection,
};
use crate::site::{STAGES, stages_done};
use crate::{MAIN, PULL};

const NODE: &str = "worker-0.demo.test";
/// The stand-in would add a line for each file of ours in a deployment or in `/var`, each file with a
/// token, each failed unit, and each change to `/etc` since the node registered.
const UPDATED_AND_CLEAN: [&str; 4] = [
    "the goal is reached",
    "enforcing 1, 2 deployments",
    "booted update",
    "done",
];

fn worker(name: &'static str) -> Machine {
    Machine::worker(name, &ostree::config("worker"))
}

fn ended(stage: &str) -> impl Fn(&Report) -> bool {
    move |it| it["stage"] == stage && (it.event(), it.state()) == ("done", "ok")
}

fn has_failed(report: &Report) -> bool {
    report.state() == "failed"
}

/// Boots it until it powers off, which it does once it has reached its goal and ignfetch has gone.
#[track_caller]
fn install_without_alarm(machine: &Machine, boots: &[&str], arguments: &str) -> Vec<Report> {
    let mut console = String::new();
    for log in boots {
        console = machine.boot(log, arguments).finish();
        assert_nothing_of_ours_was_denied(&console);
    }
    let reports = machine.site.sink.reports();
    assert_no_alarm(&reports);
    let ready = reports.iter().find(|it| ended("ready")(it)).unwrap();
    ready.expect("", "ok", json!({ "node": NODE }));
    assert_eq!(ready["more"], false);
    assert_eq!(inspection(&console), UPDATED_AND_CLEAN);
    let id = &ready["machine"]["id"];
    for report in reports.iter().filter(|it| !it.is_from_before_the_nic()) {
        assert_eq!(report["machine"]["id"], *id);
    }
    reports
}

#[test]
fn a_healthy_worker_is_followed_through_a_staged_update_to_ready_and_nothing_is_left() {
    let machine = worker("healthy");
    let reports = install_without_alarm(&machine, &["first", "updated"], "");
    let first_boot = |it: &&Report| it["boot_id"] == reports[0]["boot_id"];
    let first: Vec<_> = reports.iter().filter(first_boot).cloned().collect();
    assert_eq!(stages_done(&first), STAGES);
    assert!(first.iter().any(|it| it["evidence"]["unit"] == MAIN));
    assert!(first.iter().any(|it| it["evidence"]["rebooting"] == true));
    let updated = reports.iter().find(|it| ended("firstboot")(it)).unwrap();
    updated.expect("", "ok", json!({ "boot_image": "9.6.20251212-1" }));
    assert!(reports.iter().any(ended("join")));
    assert_eq!(machine.site.cluster.server.requests().len(), 1);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_daemon_that_reboots_twice_raises_no_alarm() {
    let boots = ["first", "second", "updated"];
    install_without_alarm(&worker("two-reboots"), &boots, "stand-in.two-reboots");
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_required_mount_that_fails_is_reported_through_the_rescue() {
    let mut config = ostree::config("worker");
    // The partition is there, but holds no such file system.
    let contents = "[Unit]\nBefore=local-fs.target\n\
        [Mount]\nWhat=/dev/sda1\nWhere=/var/data\nType=squashfs\n\
        [Install]\nRequiredBy=local-fs.target\n";
    let units = config["systemd"]["units"].as_array_mut().unwrap();
    units.push(json!({ "name": "var-data.mount", "enabled": true, "contents": contents }));
    let machine = Machine::worker("mount-fails", &config);
    let failed = machine.wait_for(&machine.boot("first", ""), has_failed);
    let evidence = json!({ "unit": "var-data.mount", "error": "*/var/data*" });
    failed.expect("STAGE_FAILED", "failed", evidence);
}

#[test]
#[ignore = "tests/run long runs it"]
fn an_update_that_cannot_be_finalised_has_failed() {
    let machine = worker("finalize-fails");
    machine.boot("first", "stand-in.finalize-fails").finish();
    let guest = machine.boot("not-updated", "");
    let result = machine.wait_for(&guest, |it| {
        it["stage"] == "firstboot" && it.event() == "done"
    });
    let evidence = json!({ "unit": "ostree-boot-complete.service", "error": "*SELinux policy*" });
    result.expect("STAGE_FAILED", "failed", evidence);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_sink_that_is_down_when_the_node_joins_changes_nothing_in_etc_and_still_gets_the_result() {
    let machine = worker("sink-down");
    machine.boot("first", "").finish();
    machine.site.sink.play(Behaviour::Absent);
    let mut guest = machine.boot("updated", "");
    guest.wait_for_text("inspect: the goal is reached");
    machine.site.sink.play(Behaviour::Serve);
    assert_eq!(inspection(&guest.finish()), UPDATED_AND_CLEAN);
    assert!(machine.site.sink.reports().iter().any(ended("ready")));
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_worker_whose_pull_is_refused_names_the_image_and_the_refusal() {
    let machine = worker("pull-refused");
    let guest = machine.boot("first", "stand-in.pull-refused");
    let stalled = machine.wait_for(&guest, |it| it.code() == "STAGE_STALLED");
    let evidence =
        json!({ "unit": PULL, "error": "*registry.demo.test/ocp/operator*not authorized" });
    stalled.expect("STAGE_STALLED", "waiting", evidence);
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_healthy_bootstrap_machine_is_followed_until_bootkube_has_finished() {
    let machine = Machine::bootstrap("bootstrap");
    let console = machine.boot("first", "").finish();
    assert_nothing_of_ours_was_denied(&console);
    let reports = machine.site.sink.reports();
    assert_no_alarm(&reports);
    let joined = reports.iter().find(|it| ended("join")(it)).unwrap();
    joined.expect("", "ok", json!({ "bootstrap": true }));
    assert_eq!(joined["more"], false);
    assert_eq!(
        inspection(&console)[1..],
        ["enforcing 1, 1 deployments", "booted image", "done"]
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_bootstrap_machine_whose_pull_is_refused_has_no_image() {
    let machine = Machine::bootstrap("bootstrap-refused");
    let guest = machine.boot("first", "stand-in.pull-refused");
    let fault = machine.wait_for(&guest, |it| !it.code().is_empty());
    let evidence = json!({ "unit": "node-image-pull.service", "error": "*not authorized" });
    fault.expect("BOOTSTRAP_NO_IMAGE", "waiting", evidence);
}
