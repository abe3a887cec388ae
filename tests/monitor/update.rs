//! The stage `firstboot`.

use fakes::install::klog;
use fakes::systemd::Machine;
use ignfetch::monitor::Stage;
use ignfetch::unit::{KUBELET, UPDATE_DAEMON as MAIN};
use kit::json;

use crate::{assert_no_alarm, machine, report};

const PULL: &str = "machine-config-daemon-pull.service";

fn with_update_pending() -> Machine {
    let mut it = machine(Stage::Firstboot);
    it.signs.is_update_pending = true;
    it.queue(PULL, &[]).queue(MAIN, &[PULL]);
    it
}

fn apply(it: &mut Machine) -> &mut Machine {
    (it.signs.is_update_pending, it.signs.is_update_applied) = (false, true);
    it
}

#[test]
fn an_update_is_finished_only_after_its_reboots() {
    let mut it = with_update_pending();
    report(it.start(PULL).wait(2)).expect("", "running", json!({ "unit": PULL }));
    it.finish(PULL)
        .start(MAIN)
        .wait(20)
        .reboot()
        .queue(MAIN, &[])
        .wait(10)
        .start(MAIN)
        .wait(20);
    report(apply(&mut it).finish(MAIN).wait(50)).expect("", "running", json!({ "unit": MAIN }));
    report(it.reboot().queue(MAIN, &[]).wait(10)).expect("", "running", json!({}));
    let done = report(it.skip(PULL).skip(MAIN).wait(2));
    assert_eq!(
        done.expect("", "ok", json!({ "unit": MAIN }))["more"],
        false
    );
    assert_no_alarm(&it);
}

#[test]
fn with_nothing_to_update_no_reboot_is_awaited() {
    let mut it = with_update_pending();
    it.finish(PULL).start(MAIN).wait(10).signs.is_update_pending = false;
    report(it.finish(MAIN).wait(8)).expect("", "ok", json!({ "unit": MAIN }));
}

#[test]
fn an_old_image_pivots_and_leaves_the_stamp() {
    let old = "machine-config-daemon-firstboot-v42.service";
    let mut it = machine(Stage::Firstboot);
    it.signs.is_update_pending = true;
    report(it.skip(MAIN).start(old).wait(2)).expect("", "running", json!({ "unit": old }));
    it.reboot().skip(MAIN).systemd.has_reached_default_target = true;
    report(it.wait(2)).expect("", "ok", json!({ "unit": "default.target" }));
}

#[test]
fn a_pull_that_keeps_failing_is_stuck_with_its_error_and_without_its_secrets() {
    let mut it = with_update_pending();
    let lines =
        "token CANARY-1\nError: Get \"https://u:CANARY-2@quay.test/v2/?t=CANARY-3\": no route";
    let evidence =
        json!({ "unit": PULL, "error": "Error: Get \"https://quay.test/v2/*\": no route" });
    report(it.start(PULL).repeat(PULL, lines, 5, 40)).expect(
        "STAGE_STALLED",
        "waiting",
        evidence.clone(),
    );
    report(it.repeat(PULL, lines, 5, 570)).expect("STAGE_STALLED", "stuck", evidence);
}

#[test]
fn the_daemons_warning_stays_the_cause_until_the_unit_gets_further() {
    let failed = "Failed to update OS to public.test/x (will retry): (Mirrors also failed: [mirror.test/x: unauthorized]): public.test/x: refused";
    let lines = [
        klog('W', failed),
        klog('E', "Merged secret file does not exist"),
        klog('I', "Running: rpm-ostree rebase"),
    ];
    let mut it = with_update_pending();
    it.finish(PULL)
        .start(MAIN)
        .repeat(MAIN, &lines.join("\n"), 60, 660);
    let evidence = json!({
        "error": "Failed to update OS to public.test/x (will retry): public.test/x: refused",
        "mirror_error": "mirror.test/x: unauthorized",
    });
    report(&it)
        .expect("STAGE_STALLED", "stuck", evidence)
        .advises("mirror_error");
    report(it.log(MAIN, "Staging deployment...done").wait(2)).expect("", "running", json!({}));
    let no_error = json!({ "error": null, "mirror_error": null });
    report(it.wait(600))
        .expect("STAGE_STALLED", "stuck", no_error)
        .does_not_advise("pull secret");
}

#[test]
fn a_pull_that_logs_each_layer_is_not_stuck_and_one_that_repeats_itself_is() {
    let mut it = with_update_pending();
    it.finish(PULL)
        .start(MAIN)
        .log(MAIN, &klog('E', "Merged secret file does not exist"));
    for layer in 0..60 {
        it.log(MAIN, &format!("Fetching ostree chunk {layer}"))
            .wait(120);
    }
    assert_no_alarm(&it);
    report(it.repeat(MAIN, "Waiting for a lock", 10, 620)).expect(
        "STAGE_STALLED",
        "stuck",
        json!({ "last_line": "Waiting for a lock" }),
    );
}

#[test]
fn a_failed_unit_is_reported_and_may_still_be_mended() {
    let mut it = with_update_pending();
    it.finish(PULL)
        .start(MAIN)
        .log(MAIN, &klog('F', "cannot parse {\"secret\":\"CANARY-1\"}"))
        .fail(MAIN);
    let evidence =
        json!({ "unit": MAIN, "error": "cannot parse", "result": "exit-code", "exit_status": 125 });
    report(it.wait(60))
        .expect("STAGE_FAILED", "failed", evidence)
        .advises("restart the unit");
    report(apply(it.start(MAIN).wait(2)).finish(MAIN).wait(62)).expect(
        "",
        "ok",
        json!({ "unit": MAIN }),
    );
    assert_eq!(it.alarms().len(), 1);
}

#[test]
fn a_daemon_whose_turn_never_comes_is_no_success() {
    let mut it = with_update_pending();
    it.finish(PULL)
        .give_up(MAIN)
        .systemd
        .has_reached_default_target = true;
    let evidence = json!({ "unit": MAIN, "result": "not started" });
    report(it.wait(10))
        .expect("STAGE_FAILED", "failed", evidence)
        .advises("Nothing is about to start");
}

#[test]
fn without_the_daemon_the_default_target_ends_it_and_what_holds_that_up_is_named() {
    let mut it = machine(Stage::Firstboot);
    it.state_of(KUBELET);
    let evidence = json!({ "unit": "default.target", "jobs": ["slow.service"] });
    report(it.start("slow.service").wait(602)).expect("STAGE_STALLED", "stuck", evidence);
    it.finish("slow.service").systemd.has_reached_default_target = true;
    // A kubelet that is only installed brings no join.
    assert_eq!(
        report(it.wait(2)).expect("", "ok", json!({ "unit": "default.target" }))["more"],
        false
    );
}
