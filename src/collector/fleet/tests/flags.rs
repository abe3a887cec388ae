use super::*;

#[test]
fn two_reboots_that_get_no_further_are_a_loop_until_one_does() {
    let mut story = Story::default();
    for minute in [0, 5, 10, 15] {
        story
            .boot("m", minute * MINUTE)
            .pass(&["fetch", "kargs"])
            .start("disks");
    }
    story
        .boot("m", 20 * MINUTE)
        .pass(&["fetch", "kargs", "disks"])
        .start("mount");
    assert!(story.flags("m", 6 * MINUTE).is_empty());
    assert_eq!(story.flags("m", 11 * MINUTE), ["reboot-loop"]);
    assert_eq!(
        story.flags("m", 15 * MINUTE + 5 * SECOND),
        ["reboot-loop"],
        "early in a boot"
    );
    assert!(story.flags("m", 21 * MINUTE).is_empty());
}

#[test]
fn an_installer_that_runs_again_and_again_is_a_loop() {
    let mut story = Story::default();
    for minute in [0, 10, 20] {
        story
            .boot("m", minute * MINUTE)
            .with("live", json!(true))
            .pass(&["fetch", "files"]);
    }
    let row = story.row("m", 21 * MINUTE);
    assert_eq!(
        row.findings["reboot-loop"],
        "The live installer has booted 3 times in a row."
    );
}

#[test]
fn boots_that_succeed_or_lie_days_apart_are_no_loop() {
    let mut story = Story::default();
    for n in 0..40 {
        story.boot("diskless", n * MINUTE).pass(&["fetch"]);
        story.boot("tried-daily", n * 24 * HOUR).start("fetch");
    }
    assert!(story.at(1000 * HOUR).iter().all(|row| row.flags.is_empty()));
}

#[test]
fn one_pool_given_two_configs_at_once_has_drifted() {
    for (digest, verdict) in [
        ("aa", "NO_PROXY is the same in both."),
        ("bb", "NO_PROXY differs between the two."),
    ] {
        let mut story = Story::default();
        let other = json!({"rendered": "rendered-master-b", "no_proxy_digest": digest});
        story
            .boot("long-before", 0)
            .pool("master")
            .served(config("rendered-master-a"));
        story
            .boot("a", HOUR)
            .pool("master")
            .served(config("rendered-master-a"));
        story
            .boot("b", HOUR + 9 * MINUTE)
            .pool("master")
            .served(other);
        assert_eq!(
            story.row("a", 2 * HOUR).findings["config-drift"],
            format!("It was served rendered-master-a while b got rendered-master-b. {verdict}")
        );
        assert_eq!(story.flags("b", 2 * HOUR), ["config-drift"]);
        assert!(story.flags("long-before", 2 * HOUR).is_empty());
        assert!(
            story.flags("a", 26 * HOUR).is_empty(),
            "a finished machine's flag lapses"
        );
    }
}

#[test]
fn two_clusters_may_differ() {
    let mut story = Story::default();
    story
        .boot("a", 0)
        .pool("master")
        .served(config("rendered-master-a"));
    let elsewhere = json!("https://api-int.other.test:22623/config/master");
    story
        .boot("b", 0)
        .pool("master")
        .with("url", elsewhere)
        .served(config("rendered-master-b"));
    assert!(story.at(MINUTE).iter().all(|row| row.flags.is_empty()));
}

#[test]
fn a_config_that_the_cluster_lacks_has_drifted_even_after_the_next_reboot() {
    let mut story = Story::default();
    story
        .boot("m", 0)
        .pool("master")
        .served(config("rendered-master-a"))
        .start("firstboot");
    story.boot("m", 10 * MINUTE).pass(&["firstboot"]);
    let named = "machineconfig.machineconfiguration.openshift.io/rendered-master-b\n";
    story.lists.set_machine_configs(named).unwrap();
    let finding = &story.row("m", HOUR).findings["config-drift"];
    assert_eq!(
        finding,
        "rendered-master-a is not among the cluster's MachineConfigs."
    );

    story
        .lists
        .set_machine_configs("NAME AGE\nrendered-master-a   5m\n")
        .unwrap();
    assert!(story.flags("m", HOUR).is_empty());
}

#[test]
fn an_old_boot_image_shows_as_spec_skew() {
    let mut story = Story::default();
    story
        .boot("new", 0)
        .pool("worker")
        .served(json!({"spec": "3.5.0"}));
    story
        .boot("older", 0)
        .pool("worker")
        .served(json!({"spec": "3.2.0"}));
    story
        .boot("refused", 0)
        .pool("worker")
        .fail("SPEC_ACCEPT_REJECTED", "stuck", MINUTE);
    story
        .boot("alone", 0)
        .pool("infra")
        .served(json!({"spec": "2.2.0", "inner_spec": "3.5.0"}));
    story
        .boot("minor", 0)
        .pool("gpu")
        .served(json!({"spec": "3.2.0", "inner_spec": "3.5.0"}));
    let rows = story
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
    let mut story = Story::default();
    story
        .boot("master", 0)
        .pool("master")
        .served(config("rendered-master-a"));
    story
        .boot("typo", 0)
        .pool("wroker")
        .fail("HTTP_5XX", "waiting", HOUR);
    story
        .boot("worker", 0)
        .pool("worker")
        .fail("HTTP_5XX", "waiting", 40 * MINUTE)
        .served(config("rendered-worker-a"));
    assert!(story.flags("typo", 39 * MINUTE).is_empty());
    let row = story.row("typo", 42 * MINUTE);
    assert_eq!(row.cause, "pool-never-served for pool wroker");
    assert_eq!(row.code.as_deref(), Some("HTTP_5XX"));
}

#[test]
fn a_stuck_machine_is_flagged_only_if_nobody_ever_got_its_pool() {
    let mut story = Story::default();
    story
        .boot("served", 0)
        .pool("worker")
        .served(config("rendered-worker-a"));
    story
        .boot("worker", 0)
        .pool("worker")
        .fail("HTTP_5XX", "stuck", MINUTE);
    story
        .boot("typo", 0)
        .pool("wroker")
        .fail("HTTP_5XX", "stuck", MINUTE);
    assert!(story.flags("worker", MINUTE).is_empty());
    assert_eq!(story.flags("typo", MINUTE), ["pool-never-served"]);
}
