use super::*;

#[test]
fn three_missed_heartbeats_make_a_machine_silent_and_keep_its_last_code() {
    let mut scenario = Scenario::default();
    scenario
        .boot("m", 0)
        .fail("TCP_TIMEOUT", "stuck", 6 * SECOND);
    assert_eq!(scenario.row("m", 95 * SECOND).state, State::Stuck);
    let row = scenario.row("m", 96 * SECOND);
    assert_eq!(
        (row.state, row.code.as_deref()),
        (State::Silent, Some("TCP_TIMEOUT"))
    );
}

#[test]
fn a_last_word_never_turns_silent() {
    let mut scenario = Scenario::default();
    scenario.boot("standalone", 0).pass(&["fetch"]);
    scenario.boot("drop-in", 0).pass(&["fetch", "files"]);
    scenario
        .boot("broken", 0)
        .say("disks", "done", "failed", json!({"code": "STAGE_FAILED"}));
    let states: Vec<_> = scenario
        .at(100 * HOUR)
        .iter()
        .map(|row| row.state)
        .collect();
    assert_eq!(states, [State::Failed, State::Unconfirmed, State::Ok]);
}

#[test]
fn a_machine_that_does_not_come_back_from_a_reboot_turns_silent_after_the_grace() {
    let mut scenario = Scenario::default();
    scenario
        .boot("installer", 0)
        .with("live", json!(true))
        .pass(&["fetch", "files"])
        .say(
            "initramfs",
            "done",
            "ok",
            json!({"evidence": {"switch_root": true, "goal": "install"}}),
        );
    scenario.boot("kargs", 0).pass(&["fetch"]).start("kargs");
    scenario
        .boot("firstboot", 0)
        .pass(&["files"])
        .start("firstboot");
    assert!(
        scenario
            .at(29 * MINUTE)
            .iter()
            .all(|row| row.state == State::Running)
    );
    assert!(
        scenario
            .at(31 * MINUTE)
            .iter()
            .all(|row| row.state == State::Silent)
    );
}

#[test]
fn the_collector_does_not_blame_machines_for_its_own_absence() {
    let mut scenario = Scenario::default();
    scenario.boot("gone-before", 0).start("fetch");
    scenario
        .boot("m", 0)
        .fail("TCP_TIMEOUT", "waiting", 10 * MINUTE);
    scenario.away = 10 * MINUTE..HOUR;
    assert_eq!(scenario.row("gone-before", HOUR).state, State::Silent);
    assert_eq!(scenario.row("m", HOUR + MINUTE).state, State::Waiting);
    assert_eq!(scenario.row("m", HOUR + 2 * MINUTE).state, State::Silent);
}

#[test]
fn an_expected_machine_is_known_by_any_of_its_names() {
    let mut scenario = Scenario {
        expected: vec![
            (vec!["52-54-00-AA-00-02"], None),
            (vec!["worker-1"], None),
            (vec!["SN123"], None),
            (vec!["52:54:00:AA:00:09", "worker-9"], Some("worker")),
            (vec!["worker-2.demo.test"], None),
        ],
        ..Scenario::default()
    };
    for machine in [
        json!({"id": "a", "macs": ["52:54:00:aa:00:01", "52:54:00:aa:00:02"]}),
        json!({"id": "b", "hostname": "Worker-1.demo.test"}),
        json!({"id": "c", "serial": "SN123", "hostname": "localhost"}),
        json!({"id": "d", "hostname": "worker-2"}),
    ] {
        scenario
            .boot("", 0)
            .with("machine", machine)
            .pass(&["fetch"]);
    }
    let rows = scenario.at(MINUTE);
    let ids: Vec<_> = rows.iter().map(|row| row.id.as_str()).collect();
    assert_eq!(ids, ["52:54:00:aa:00:09", "a", "b", "c", "d"]);
    assert_eq!(
        (rows[0].state, rows[0].pool.as_deref()),
        (State::Silent, Some("worker"))
    );
    assert_eq!(rows[3].hostname.as_deref(), Some("SN123"));
}
