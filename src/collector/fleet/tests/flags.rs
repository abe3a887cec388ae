use super::*;

#[test]
fn two_reboots_that_get_no_further_are_a_loop_until_one_does() {
    let mut scenario = Scenario::default();
    for minute in [0, 5, 10, 15] {
        scenario
            .boot("m", minute * MINUTE)
            .pass(&["fetch", "kargs"])
            .start("disks");
    }
    scenario
        .boot("m", 20 * MINUTE)
        .pass(&["fetch", "kargs", "disks"])
        .start("mount");
    assert!(scenario.flags("m", 6 * MINUTE).is_empty());
    assert_eq!(scenario.flags("m", 11 * MINUTE), ["reboot-loop"]);
    assert_eq!(
        scenario.flags("m", 15 * MINUTE + 5 * SECOND),
        ["reboot-loop"],
        "early in a boot"
    );
    assert!(scenario.flags("m", 21 * MINUTE).is_empty());
}

#[test]
fn an_installer_that_runs_again_and_again_is_a_loop() {
    let mut scenario = Scenario::default();
    for minute in [0, 10, 20] {
        scenario
            .boot("m", minute * MINUTE)
            .with("live", json!(true))
            .pass(&["fetch", "files"]);
    }
    let row = scenario.row("m", 21 * MINUTE);
    assert_eq!(
        row.findings["reboot-loop"],
        "The live installer has booted 3 times in a row."
    );
}

#[test]
fn boots_that_succeed_or_lie_days_apart_are_no_loop() {
    let mut scenario = Scenario::default();
    for n in 0..40 {
        scenario.boot("diskless", n * MINUTE).pass(&["fetch"]);
        scenario.boot("tried-daily", n * 24 * HOUR).start("fetch");
    }
    assert!(
        scenario
            .at(1000 * HOUR)
            .iter()
            .all(|row| row.flags.is_empty())
    );
}

#[test]
fn one_pool_given_two_configs_at_once_has_drifted() {
    for (digest, verdict) in [
        ("aa", "NO_PROXY is the same in both."),
        ("bb", "NO_PROXY differs between the two."),
    ] {
        let mut scenario = Scenario::default();
        let other = json!({"rendered": "rendered-master-b", "no_proxy_digest": digest});
        scenario
            .boot("long-before", 0)
            .pool("master")
            .served(config("rendered-master-a"));
        scenario
            .boot("a", HOUR)
            .pool("master")
            .served(config("rendered-master-a"));
        scenario
            .boot("b", HOUR + 9 * MINUTE)
            .pool("master")
            .served(other);
        assert_eq!(
            scenario.row("a", 2 * HOUR).findings["config-drift"],
            format!("It was served rendered-master-a while b got rendered-master-b. {verdict}")
        );
        assert_eq!(scenario.flags("b", 2 * HOUR), ["config-drift"]);
        assert!(scenario.flags("long-before", 2 * HOUR).is_empty());
        assert!(
            scenario.flags("a", 26 * HOUR).is_empty(),
            "a finished machine's flag lapses"
        );
    }
}

#[test]
fn two_clusters_may_differ() {
    let mut scenario = Scenario::default();
    scenario
        .boot("a", 0)
        .pool("master")
        .served(config("rendered-master-a"));
    let elsewhere = json!("https://api-int.other.test:22623/config/master");
    scenario
        .boot("b", 0)
        .pool("master")
        .with("url", elsewhere)
        .served(config("rendered-master-b"));
    assert!(scenario.at(MINUTE).iter().all(|row| row.flags.is_empty()));
}

#[test]
fn a_config_that_the_cluster_lacks_has_drifted_even_after_the_next_reboot() {
    let mut scenario = Scenario::default();
    scenario
        .boot("m", 0)
        .pool("master")
        .served(config("rendered-master-a"))
        .start("firstboot");
    scenario.boot("m", 10 * MINUTE).pass(&["firstboot"]);
    scenario.machine_configs = Some(&["rendered-master-b"]);
    let finding = &scenario.row("m", HOUR).findings["config-drift"];
    assert_eq!(
        finding,
        "rendered-master-a is not among the cluster's MachineConfigs."
    );

    scenario.machine_configs = Some(&["rendered-master-a"]);
    assert!(scenario.flags("m", HOUR).is_empty());
}

#[test]
fn an_old_boot_image_shows_as_spec_skew() {
    let mut scenario = Scenario::default();
    scenario
        .boot("new", 0)
        .pool("worker")
        .served(json!({"spec": "3.5.0"}));
    scenario
        .boot("older", 0)
        .pool("worker")
        .served(json!({"spec": "3.2.0"}));
    scenario
        .boot("refused", 0)
        .pool("worker")
        .fail("SPEC_ACCEPT_REJECTED", "stuck", MINUTE);
    scenario
        .boot("alone", 0)
        .pool("infra")
        .served(json!({"spec": "2.2.0", "inner_spec": "3.5.0"}));
    scenario
        .boot("minor", 0)
        .pool("gpu")
        .served(json!({"spec": "3.2.0", "inner_spec": "3.5.0"}));
    let rows = scenario
        .at(MINUTE)
        .into_iter()
        .filter(|row| row.flags == ["spec-skew"]);
    assert_eq!(
        rows.map(|row| row.id).collect::<Vec<_>>(),
        ["refused", "alone", "older"]
    );
}

#[test]
fn a_mistyped_pool_is_flagged_once_the_cluster_serves_its_workers() {
    let mut scenario = Scenario::default();
    scenario
        .boot("master", 0)
        .pool("master")
        .served(config("rendered-master-a"));
    scenario
        .boot("typo", 0)
        .pool("wroker")
        .fail("HTTP_5XX", "waiting", HOUR);
    scenario
        .boot("worker", 0)
        .pool("worker")
        .fail("HTTP_5XX", "waiting", 40 * MINUTE)
        .served(config("rendered-worker-a"));
    assert!(scenario.flags("typo", 39 * MINUTE).is_empty());
    let row = scenario.row("typo", 42 * MINUTE);
    assert_eq!(row.cause, "pool-never-served for pool wroker");
    assert_eq!(row.code.as_deref(), Some("HTTP_5XX"));
}

#[test]
fn a_stuck_machine_is_flagged_only_if_nobody_ever_got_its_pool() {
    let mut scenario = Scenario::default();
    scenario
        .boot("served", 0)
        .pool("worker")
        .served(config("rendered-worker-a"));
    scenario
        .boot("worker", 0)
        .pool("worker")
        .fail("HTTP_5XX", "stuck", MINUTE);
    scenario
        .boot("typo", 0)
        .pool("wroker")
        .fail("HTTP_5XX", "stuck", MINUTE);
    assert!(scenario.flags("worker", MINUTE).is_empty());
    assert_eq!(scenario.flags("typo", MINUTE), ["pool-never-served"]);
}

#[test]
fn power_cycling_keeps_each_fault_as_the_cause() {
    let mut scenario = Scenario::default();
    for (id, code) in [("a", "TCP_REFUSED"), ("b", "CERT_EXPIRED")] {
        for at in [0, 5 * MINUTE, 10 * MINUTE] {
            let mut boot = scenario.boot(id, at);
            boot.start("fetch").now += 10 * SECOND;
            boot.fail(code, "stuck", at + 4 * MINUTE);
        }
    }
    // Before the third boot has failed, and after.
    for now in [10 * MINUTE + 9 * SECOND, 12 * MINUTE] {
        let rows = scenario.at(now);
        assert_eq!(
            [&rows[0].cause, &rows[1].cause],
            ["TCP_REFUSED", "CERT_EXPIRED"]
        );
        assert!(rows.iter().all(|row| row.flags == ["reboot-loop"]));
    }
}

#[test]
fn different_errors_and_files_are_different_causes_and_numbers_are_not() {
    let mut scenario = Scenario::default();
    let failed = |error| json!({"code": "STAGE_FAILED", "evidence": {"error": error}});
    let missing = |path| json!({"code": "HTTP_NOT_FOUND", "url": format!("http://h/{path}")});
    for (id, more) in [
        ("a", failed("/dev/sdb not found")),
        ("b", failed("tang server 10.0.0.1 unreachable")),
        ("c", failed("tang server 10.0.0.22 unreachable")),
        ("d", missing("base.ign")),
        ("e", missing("52-54-00-ab-00-01.ign")),
        ("f", missing("52-54-00-1a-ff-02.ign")),
    ] {
        scenario.boot(id, 0).say("disks", "done", "failed", more);
    }
    let mut causes: Vec<_> = scenario
        .at(MINUTE)
        .into_iter()
        .map(|row| row.cause)
        .collect();
    causes.dedup();
    assert_eq!(
        causes,
        [
            "STAGE_FAILED in stage disks: /dev/sdb not found",
            "STAGE_FAILED in stage disks: tang server *.*.*.* unreachable",
            "HTTP_NOT_FOUND at h for /base.ign",
            "HTTP_NOT_FOUND at h for /*-*-*-*-*-*.ign",
        ]
    );
}
