//! Ordinary situations in which a machine must not be `ok`, or a wait must not succeed.

use kit::{Value, json};

use crate::cluster::{Cluster, minutes_ago};
use crate::harness::*;

fn ended(stage: &str, more: bool, evidence: Value) -> Value {
    changed(done(stage), json!({ "more": more, "evidence": evidence }))
}

fn ready() -> Value {
    ended("ready", false, json!({}))
}

fn stuck() -> Value {
    fault("stuck", "TCP_REFUSED", "master")
}

#[test]
fn a_boot_without_its_config_has_failed_even_if_the_warning_is_lost() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let append = json!(["$.ignition.config.append"]);
    let warned = |code, evidence| json!({"event": "warning", "code": code, "evidence": evidence});
    for (id, news, code) in [
        ("none", warned("CONFIG_ABSENT", json!({})), "CONFIG_ABSENT"),
        ("empty", warned("CONFIG_EMPTY", json!({})), "CONFIG_EMPTY"),
        (
            "append",
            warned("SPEC_FIELD_IGNORED", json!({ "fields": append })),
            "SPEC_FIELD_IGNORED",
        ),
        (
            "delegated",
            ended("files", true, json!({"no_config": true})),
            "CONFIG_ABSENT",
        ),
        (
            "unwarned",
            ended("files", true, json!({ "ignored": append })),
            "SPEC_FIELD_IGNORED",
        ),
    ] {
        site.send(&report(id, 1, news));
        site.send(&report(id, 2, reached_real_root()));
        let row = site.machine(id);
        assert_eq!([&row["state"], &row["code"]], ["failed", code], "{id}");
    }
}

#[test]
fn a_wait_goes_on_until_the_initramfs_is_over_and_says_why_an_old_image_never_counts() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("m", 1, ended("files", true, json!({}))));
    assert_fails(
        &site.status(&["--wait=1", "--timeout=1s"]),
        4,
        "the time ran out",
    );
    site.send(&report("m", 2, reached_real_root()));
    site.status(&["--wait=1"]).success();

    site.send(&report("old", 1, ended("files", false, json!({}))));
    assert_fails(&site.status(&["--wait=2"]), 5, "old is unconfirmed");
    site.status(&["--wait=2", "--through=files"]).success();
    assert!(
        !site
            .get("/metrics")
            .body
            .contains("ignfetch_problem_machines{")
    );
}

#[test]
fn a_wait_never_succeeds_beside_a_stuck_machine_or_counts_the_bootstrap_machine() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("master-0", 1, ready()));
    site.send(&report("master-1", 1, ready()));
    site.send(&report(
        "bootstrap",
        1,
        ended("join", false, json!({"bootstrap": true})),
    ));
    assert_fails(
        &site.status(&["--wait=3", "--timeout=1s"]),
        4,
        "the time ran out",
    );
    site.status(&["--wait=1", "--bootstrap"]).success();
    site.send(&report("master-2", 1, stuck()));
    for count in ["--wait=1", "--wait=3"] {
        assert_fails(&site.status(&[count]), 3, "master-2 is stuck");
    }
}

#[test]
fn a_fips_reboot_that_cuts_off_the_sink_is_unconfirmed() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report(
        "m",
        1,
        ended("fetch", true, json!({"unfollowed": "fips"})),
    ));
    let row = site.machine("m");
    assert_eq!(row["state"], "unconfirmed");
    assert!(row["hint"].to_string().contains("FIPS"), "{row}");
}

#[test]
fn an_old_log_clears_no_reported_fault() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report(
        "node-0",
        1,
        changed(stuck(), json!({"state": "failed"})),
    ));
    let kubelet = "Mar 03 10:00:00 node-0 kubenswrapper[6000]: I0303 10:00:00.000000 6000 kubelet_node_status.go:1]";
    let log = format!(
        "{kubelet} \"Successfully registered node\" node=\"node-0\"\n{kubelet} \"Recording event\" event=\"NodeReady\"\n"
    );
    let sent = site
        .run(&["decode", "--send", &site.url, &site.write("old.log", log)])
        .success();
    assert!(sent.stdout.contains("1 ok"), "{sent}");
    assert_eq!((site.ids("state=failed").len(), site.ids("").len()), (1, 1));
}

#[test]
fn the_cluster_outranks_a_ready_node_that_is_degraded_and_a_machine_that_has_failed() {
    let site = Site::new();
    let mut cluster = Cluster::aged(10);
    let reason =
        "machineconfig.machineconfiguration.openshift.io \"rendered-master-5d41\" not found";
    cluster.item("gcp-a.c.demo.internal")["metadata"]["annotations"] = json!({
        "machineconfiguration.openshift.io/state": "Degraded",
        "machineconfiguration.openshift.io/reason": reason,
    });
    cluster.save(&site);
    let _collector = site.serve(&["--cluster=cluster"]);
    let row = site.machine("gcp-a");
    assert_eq!(
        (&row["state"], &row["flags"]),
        (&json!("stuck"), &json!(["config-drift"]))
    );
    assert_eq!(row["cluster"]["error"], reason);

    let node = cluster.item("gcp-a.c.demo.internal");
    node["metadata"]["annotations"] = json!({});
    node["status"]["conditions"][0] =
        json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": minutes_ago(5)});
    cluster.item("gcp-a")["status"]["phase"] = "Failed".into();
    cluster.save(&site);
    kit::wait_until("it has failed", || {
        site.machine("gcp-a")["state"] == "failed"
    });
}

#[test]
fn a_backlog_that_is_posted_in_a_loop_is_stored_whole() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    (1..330).for_each(|seq| site.send(&report("m", seq, done("fetch"))));
    site.send(&report(
        "m",
        330,
        changed(stuck(), json!({"state": "failed"})),
    ));
    assert_eq!(site.machine("m")["state"], "failed");
}

#[test]
fn an_old_boot_images_report_gets_todays_hint_and_is_stored_as_it_was_sent() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let old = json!({
        "stage": "firstboot", "event": "failure", "state": "stuck", "code": "STAGE_STALLED",
        "evidence": {"unit": "machine-config-daemon-firstboot.service", "error": "rebase: skopeo proxy unexpectedly exited"},
        "hint": "Check the registry, proxy and pull secret.",
    });
    site.send(&report("m", 1, old.clone()));
    let row = site.machine("m");
    assert!(
        row["hint"].to_string().contains("on the machine itself"),
        "{row}"
    );
    assert_eq!(row["reports"][0]["report"]["hint"], old["hint"]);
}
