use super::*;

const AFTER_FETCH: [&str; 4] = ["kargs", "disks", "mount", "files"];

/// The live boot, a boot that ends in a reboot for kernel arguments, the boot that applies the
/// config, and the one after the first boot's own reboot.
fn install(
    scenario: &mut Scenario,
    id: &str,
    pool: &str,
    at: Millis,
    served_at: Millis,
    config: &Value,
) {
    scenario
        .boot(id, at)
        .with("live", json!(true))
        .pass(&["fetch"])
        .pass(&AFTER_FETCH);

    let mut boot = scenario.boot(id, at + 12 * MINUTE);
    boot.pool(pool)
        .start("fetch")
        .fail("TLS_CLOSED_EARLY", "waiting", at + 14 * MINUTE);
    let now = boot
        .fail("HTTP_5XX", "waiting", served_at)
        .served(config.clone())
        .start("kargs")
        .now;

    let mut boot = scenario.boot(id, now + 8 * MINUTE);
    boot.pool(pool)
        .start("fetch")
        .served(config.clone())
        .pass(&AFTER_FETCH);
    let now = boot.start("firstboot").now;

    let mut boot = scenario.boot(id, now + 15 * MINUTE);
    for stage in ["firstboot", "join", "ready"] {
        boot.start(stage)
            .say(stage, "done", "ok", json!({ "more": stage != "ready" }));
    }
}

fn cluster() -> Scenario {
    let mut scenario = Scenario {
        machine_configs: Some(&[
            "rendered-master-a",
            "rendered-worker-b",
            "rendered-infra-c",
            "rendered-worker-d",
        ]),
        ..Scenario::default()
    };
    for (n, late) in [0, 20 * SECOND, 3 * MINUTE].into_iter().enumerate() {
        let workers_served = 54 * MINUTE + n as Millis * 2 * SECOND;
        install(
            &mut scenario,
            &format!("master-{n}"),
            "master",
            late,
            0,
            &config("rendered-master-a"),
        );
        install(
            &mut scenario,
            &format!("worker-{n}"),
            "worker",
            late,
            workers_served,
            &config("rendered-worker-b"),
        );
    }
    install(
        &mut scenario,
        "infra-0",
        "infra",
        0,
        54 * MINUTE + 9 * SECOND,
        &config("rendered-infra-c"),
    );
    // After an upgrade, with a newer config and boot image.
    let newer = json!({"rendered": "rendered-worker-d", "spec": "3.6.0", "no_proxy_digest": "bb"});
    install(&mut scenario, "worker-3", "worker", 5 * HOUR, 0, &newer);
    scenario
}

#[test]
fn nothing_goes_off_at_any_moment_of_a_healthy_install() {
    let mut scenario = cluster();
    scenario.arrivals.sort_by_key(|(at, _)| *at);
    let mut fleet = scenario.empty_fleet();
    for (at, json) in &scenario.arrivals {
        // Just before a report, a machine has been quiet for longest.
        let before = scenario.rows(&fleet, *at);
        fleet.record(&Report::parse(json).unwrap(), *at);
        for row in before.iter().chain(&scenario.rows(&fleet, *at)) {
            let is_well = row.state > State::Silent && row.flags.is_empty();
            assert!(is_well, "at {at}: {}", serde_json::to_string(row).unwrap());
        }
    }
    let a_week_later = scenario.rows(&fleet, 168 * HOUR);
    assert_eq!(a_week_later.len(), 8);
    assert!(
        a_week_later
            .iter()
            .all(|row| row.state == State::Ok && row.flags.is_empty())
    );
}

#[test]
fn a_machine_never_reads_further_than_it_is() {
    let scenario = cluster();
    for (minute, state, progress) in [
        (5, State::Running, "installing"),
        (40, State::Waiting, "fetching config"),
        (58, State::Running, "config delivered"),
        (70, State::Running, "in first boot"),
        (90, State::Ok, "joined"),
    ] {
        let row = scenario.row("worker-0", minute * MINUTE);
        assert_eq!((row.state, row.progress.as_str()), (state, progress));
    }
}

#[test]
fn a_machine_that_says_more_follows_is_ok_only_at_its_last_stage() {
    let mut scenario = Scenario::default();
    let steps = [
        ("fetch", true, "config delivered"),
        ("files", true, "config applied"),
        ("firstboot", true, "first boot done"),
        ("join", true, "joined"),
        ("ready", false, "joined"),
    ];
    let mut boot = scenario.boot("node", 0);
    for (minute, (stage, more, _)) in (1..).zip(steps) {
        boot.now = minute * MINUTE;
        boot.say(stage, "done", "ok", json!({ "more": more }));
    }
    let evidence = json!({"more": false, "evidence": {"bootstrap": true}});
    (scenario.boot("bootstrap", 0)).say("join", "done", "ok", evidence);
    for (minute, (_, more, progress)) in (1..).zip(steps) {
        let row = scenario.row("node", minute * MINUTE);
        let state = if more { State::Running } else { State::Ok };
        assert_eq!((row.state, row.progress.as_str()), (state, progress));
    }
    assert_eq!(scenario.row("bootstrap", HOUR).progress, "bootstrap done");
}

#[test]
fn a_reinstall_with_the_same_names_is_as_quiet() {
    let mut scenario = cluster();
    let at = 24 * HOUR;
    install(
        &mut scenario,
        "worker-0",
        "worker",
        at,
        at + 54 * MINUTE,
        &config("rendered-worker-b"),
    );
    install(
        &mut scenario,
        "infra-0",
        "infra",
        at,
        at + 54 * MINUTE,
        &config("rendered-infra-c"),
    );
    install(
        &mut scenario,
        "gpu-0",
        "gpu",
        at,
        at + 54 * MINUTE,
        &config("rendered-infra-c"),
    );
    for minute in [1, 13, 30, 53, 60, 90] {
        assert!(
            scenario
                .at(at + minute * MINUTE)
                .iter()
                .all(|row| row.flags.is_empty()),
            "{minute}"
        );
    }
}

#[test]
fn the_rollout_counts_each_step_over_all_the_boots_of_an_install() {
    let mut scenario = Scenario::default();
    let config = config("rendered-worker-b");
    // Only a machine's latest install counts.
    for (id, at) in [("done", 0), ("done", 2 * HOUR), ("late", 3 * HOUR)] {
        install(&mut scenario, id, "worker", at, at + 20 * MINUTE, &config);
    }
    let fleet = scenario.fleet_at(3 * HOUR + 15 * MINUTE);
    let passages: Vec<_> = fleet
        .slots
        .iter()
        .flatten()
        .map(|entry| entry.summary.passages)
        .collect();
    let steps = rollout::tally(&Vec::from_iter(passages.into_iter().map(|it| (it, 0)))).into_iter();
    let steps: Vec<_> = steps
        .take(4)
        .map(|step| (step.reached, step.within, step.times.unwrap().1 / MINUTE))
        .collect();
    assert_eq!(steps, [(2, 0, 12), (2, 1, 7), (1, 0, 8), (1, 0, 15)]);
}
