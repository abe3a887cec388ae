use super::*;

#[test]
fn a_late_report_does_not_undo_a_newer_one() {
    let mut scenario = Scenario::default();
    let mut boot = scenario.boot("m", 0);
    boot.delayed(MINUTE)
        .fail("DNS_TIMEOUT", "waiting", 10 * SECOND);
    boot.pool("worker")
        .served(config("rendered-worker-a"))
        .delayed(0)
        .pass(&["files"]);
    let row = scenario.row("m", HOUR);
    assert_eq!(
        (row.state, row.code, row.progress.as_str()),
        (State::Unconfirmed, None, "config applied")
    );
}

#[test]
fn a_straggler_does_not_bring_an_old_boot_back() {
    let mut scenario = Scenario::default();
    scenario
        .boot("m", 0)
        .start("fetch")
        .delayed(HOUR)
        .fail("HASH_MISMATCH", "stuck", MINUTE);
    scenario.boot("m", 5 * MINUTE).pass(&["fetch"]);
    assert_eq!(scenario.row("m", 2 * HOUR).state, State::Ok);
}

#[test]
fn a_boot_that_still_speaks_outranks_an_old_one_first_heard_after_it() {
    let mut scenario = Scenario::default();
    scenario.boot("m", 0).delayed(20 * MINUTE).pass(&["fetch"]);
    scenario
        .boot("m", 10 * MINUTE)
        .fail("HASH_MISMATCH", "stuck", HOUR);
    assert_eq!(scenario.row("m", 22 * MINUTE).state, State::Stuck);
}

#[test]
fn a_fault_is_dated_from_when_it_began_and_not_from_when_its_report_got_through() {
    let mut scenario = Scenario::default();
    let mut boot = scenario.boot("m", HOUR);
    boot.delayed(9 * MINUTE)
        .fail("NET_NO_CARRIER", "waiting", HOUR + 10 * SECOND);
    boot.now += 9 * MINUTE;
    boot.delayed(0).say(
        "fetch",
        "heartbeat",
        "waiting",
        json!({"code": "NET_NO_CARRIER", "for_ms": 9 * MINUTE + 5 * SECOND}),
    );
    assert_eq!(
        scenario.row("m", HOUR + 10 * MINUTE).since.unwrap(),
        "1970-01-01T01:00:05Z"
    );
}

#[test]
fn a_warning_leaves_the_state_and_the_code_alone() {
    let mut scenario = Scenario::default();
    let mut boot = scenario.boot("m", 0);
    boot.fail("TCP_REFUSED", "waiting", 6 * SECOND);
    boot.say(
        "fetch",
        "warning",
        "running",
        json!({"code": "NEW_WARNING"}),
    );
    let row = scenario.row("m", MINUTE);
    assert_eq!(
        (row.state, row.code.as_deref()),
        (State::Waiting, Some("TCP_REFUSED"))
    );
    assert_eq!(row.warnings, ["NEW_WARNING"]);
}

#[test]
fn absurd_times_do_not_overflow() {
    let mut scenario = Scenario::default();
    let most = json!({"code": "X", "for_ms": u64::MAX});
    scenario
        .boot("m", 0)
        .with("heartbeat_s", json!(u64::MAX))
        .say("fetch", "failure", "stuck", most);
    assert_eq!(scenario.row("m", HOUR).state, State::Stuck);
}

#[test]
fn machines_behind_one_balancer_share_a_cause_until_http_tells_their_pools_apart() {
    let mut scenario = Scenario::default();
    for (id, pool, code) in [
        ("a", "infra", "TLS_CLOSED_EARLY"),
        ("b", "worker", "TLS_CLOSED_EARLY"),
        ("c", "worker", "HTTP_5XX"),
    ] {
        scenario
            .boot(id, 0)
            .pool(pool)
            .fail(code, "waiting", MINUTE);
    }
    let causes: Vec<_> = scenario
        .at(MINUTE)
        .into_iter()
        .map(|row| row.cause)
        .collect();
    let balancer = format!("TLS_CLOSED_EARLY at {SERVER}");
    assert_eq!(
        causes,
        [
            balancer.clone(),
            balancer,
            format!("HTTP_5XX at {SERVER} for pool worker")
        ]
    );
}

#[test]
fn another_unit_hides_neither_a_failure_nor_how_far_the_machine_came() {
    let mut scenario = Scenario::default();
    let failed = json!({"code": "STAGE_FAILED"});
    scenario
        .boot("broken", 0)
        .say("disks", "done", "failed", failed.clone())
        .pass(&["inventory"]);
    scenario
        .boot("mended", 0)
        .say("disks", "done", "failed", failed)
        .pass(&["disks", "files", "inventory"]);
    scenario
        .boot("midway", 0)
        .pass(&["fetch", "disks", "inventory"]);
    assert_eq!(scenario.row("midway", MINUTE).state, State::Running);
    assert_eq!(scenario.row("broken", MINUTE).state, State::Failed);
    let mended = scenario.row("mended", MINUTE);
    assert_eq!(
        (mended.state, mended.passed.as_deref()),
        (State::Unconfirmed, Some("files"))
    );
}

#[test]
fn no_other_stage_or_command_clears_a_fault() {
    // Whether it has the boot's id, its stage, and whether the clocks show that it ran in that boot.
    for (in_boot, stage, started) in [
        (true, "raid", 0),
        (true, "check", 0),
        (false, "raid", 0),
        (false, "raid", 55),
        (false, "check", 55),
        (false, "verify", 55),
    ] {
        let mut scenario = Scenario::default();
        scenario
            .boot("m", 0)
            .fail("TCP_REFUSED", "stuck", 50 * SECOND);
        let mut run = scenario.boot("m", started * SECOND);
        if in_boot {
            run.with("boot_id", json!("boot-1"));
        }
        run.now = MINUTE;
        run.pass(&[stage]);
        let row = scenario.row("m", 70 * SECOND);
        assert_eq!(
            (row.state, row.code.as_deref()),
            (State::Stuck, Some("TCP_REFUSED")),
            "{stage}"
        );
    }
}

#[test]
fn a_fetch_by_hand_in_the_emergency_shell_does_not_mend_the_boot_and_a_new_boot_does() {
    let mut scenario = Scenario::default();
    scenario.boot("m", 0).pass(&["fetch"]).say(
        "disks",
        "done",
        "failed",
        json!({"code": "STAGE_FAILED"}),
    );
    let mut by_hand = scenario.boot("m", 0);
    by_hand.now = 5 * MINUTE;
    by_hand.pass(&["fetch"]);
    scenario.boot("m", 10 * MINUTE).pass(&["fetch"]);
    assert_eq!(scenario.row("m", 9 * MINUTE).state, State::Failed);
    assert_eq!(scenario.row("m", HOUR).state, State::Ok);
}

#[test]
fn a_later_stage_of_ignition_shows_that_it_got_past_a_lost_end_or_a_crash() {
    for (state, code) in [("waiting", "TCP_REFUSED"), ("failed", "INTERNAL")] {
        let mut scenario = Scenario::default();
        scenario
            .boot("m", 0)
            .say("fetch", "failure", state, json!({ "code": code }))
            .pass(&["disks", "files"]);
        assert_eq!(scenario.row("m", HOUR).state, State::Unconfirmed);
    }
}
