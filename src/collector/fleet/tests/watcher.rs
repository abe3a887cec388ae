//! The watcher's reports, among those of the stages.

use super::*;

const ALL: [&str; 5] = ["fetch", "kargs", "disks", "mount", "files"];

fn failure_of(unit: &str) -> Value {
    json!({"code": "STAGE_FAILED", "evidence": {"unit": unit, "error": "no"}})
}

fn state_and_progress(scenario: &Scenario, now: Millis) -> (State, String) {
    let row = scenario.row("m", now);
    (row.state, row.progress)
}

#[test]
fn a_slow_boot_ends_as_a_quick_one_does_even_if_the_watcher_dies() {
    for is_closed in [true, false] {
        let mut scenario = Scenario::default();
        let mut boot = scenario.boot("m", 0);
        boot.start("initramfs").pass(&ALL[..3]).start("initramfs");
        let copying = boot.now;
        boot.now += MINUTE;
        boot.pass(&ALL[3..]);
        if is_closed {
            boot.say("initramfs", "done", "ok", json!({}));
        }
        assert_eq!(
            state_and_progress(&scenario, copying),
            (State::Running, "in the initramfs".into())
        );
        assert_eq!(
            state_and_progress(&scenario, HOUR),
            (State::Unconfirmed, "config applied".into())
        );
    }
}

#[test]
fn the_watchers_success_alone_is_not_ok() {
    let mut scenario = Scenario::default();
    scenario.boot("m", 0).pass(&["initramfs"]);
    assert_eq!(state_and_progress(&scenario, MINUTE).0, State::Running);
}

#[test]
fn a_unit_that_fails_after_files_fails_the_machine() {
    let mut scenario = Scenario::default();
    let failure = failure_of("coreos-boot-edit.service");
    scenario
        .boot("m", 0)
        .pass(&ALL)
        .say("initramfs", "done", "failed", failure);
    assert_eq!(state_and_progress(&scenario, HOUR).0, State::Failed);
}

#[test]
fn a_stage_that_the_emergency_stopped_is_not_the_cause() {
    for (unit, code) in [
        ("coreos-unique-boot.service", "STAGE_FAILED"),
        ("ignition-fetch.service", "INTERNAL"),
    ] {
        let mut scenario = Scenario::default();
        let stopped = json!({"code": "INTERNAL", "evidence": {"cause": "stopped by SIGTERM"}});
        (scenario.boot("m", 0).start("fetch"))
            .say("fetch", "done", "failed", stopped)
            .say("initramfs", "done", "failed", failure_of(unit));
        assert_eq!(scenario.row("m", HOUR).code.as_deref(), Some(code));
    }
}

#[test]
fn no_config_is_flagged_unless_the_boot_is_an_installers() {
    for (live, progress, flags) in [(false, "booted with no config", 1), (true, "installing", 0)] {
        let mut scenario = Scenario::default();
        (scenario.boot("m", 0).with("live", json!(live)))
            .served(json!({"no_config": true}))
            .pass(&ALL[1..]);
        let row = scenario.row("m", MINUTE);
        assert_eq!((&*row.progress, row.flags.len()), (progress, flags));
    }
}
