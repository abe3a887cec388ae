//! The stages `join` and `ready` of a node. The kubelet's lines are those of 1.34.3, as the test
//! `real_kubelet` shows them on its console.

use std::fs;

use fakes::install::klog;
use fakes::systemd::Machine;
use ignfetch::monitor::Stage;
use ignfetch::unit::{BOOTKUBE, KUBELET};
use kit::json;

use crate::{assert_no_alarm, machine, report};

const NODE: &str = "worker-0.demo.test";
const OVS: &str = "ovs-configuration.service";

fn recorded(name: &str) -> String {
    fs::read_to_string(kit::repository().join(format!("tests/data/kubelet/{name}.log"))).unwrap()
}

fn node() -> Machine {
    let mut it = machine(Stage::Firstboot);
    it.queue(KUBELET, &[]).wait(2);
    it
}

#[track_caller]
fn assert_joins(it: &mut Machine) {
    it.log(KUBELET, &recorded("registered")).wait(2);
    let joined = it
        .told
        .iter()
        .find(|told| (told.stage, told.has_more) == (Stage::Join, Some(true)));
    assert!(joined.unwrap().evidence.to_string().contains(NODE));
    assert_eq!(
        report(it).expect("", "running", json!({ "node": NODE }))["stage"],
        "ready"
    );
}

#[test]
fn a_request_is_followed_from_an_api_that_is_down_until_the_node_is_ready() {
    let mut it = node();
    it.up(KUBELET).repeat(KUBELET, &recorded("no-api"), 20, 620);
    let refused = json!({ "error": "*10.0.2.2:6443: connect: connection refused" });
    report(&it)
        .expect("JOIN_KUBELET_ERROR", "stuck", refused)
        .advises("balancer");

    let pending = json!({ "node": NODE, "approved": null, "error": null });
    report(it.log(KUBELET, &recorded("pending")).wait(2))
        .expect("JOIN_CSR_PENDING", "stuck", pending)
        .advises("Find it with 'oc get csr', and");
    it.signs.is_past_approval = true;
    report(it.wait(2)).advises("two hours");
    assert!(!it.monitor.may_run_pods());

    let approved = json!({ "csr": "csr-*", "approved": true });
    report(it.log(KUBELET, &recorded("approved")).wait(2))
        .expect("JOIN_CSR_PENDING", "stuck", approved)
        .advises("nothing has signed");
    assert!(it.monitor.may_run_pods());
    assert_joins(&mut it);

    let not_ready = json!({ "node": NODE, "error": "*NetworkPluginNotReady*" });
    report(it.repeat(KUBELET, &recorded("not-ready"), 5, 590)).expect("", "running", json!({}));
    report(it.repeat(KUBELET, &recorded("not-ready"), 5, 20))
        .expect("NODE_NOT_READY", "waiting", not_ready.clone())
        .advises("network plugin");
    report(it.repeat(KUBELET, &recorded("not-ready"), 5, 1200)).expect(
        "NODE_NOT_READY",
        "stuck",
        not_ready,
    );
    let ready = report(it.log(KUBELET, &recorded("ready")).wait(2));
    assert_eq!(
        ready.expect("", "ok", json!({ "node": NODE }))["more"],
        false
    );
}

#[test]
fn a_kubelet_that_never_says_whether_it_is_ready_is_neither_ok_nor_a_fault() {
    let mut it = node();
    assert_joins(it.up(KUBELET));
    report(it.wait(1800)).expect("", "running", json!({ "unfollowed": "*Ready" }));
    assert!(it.monitor.is_done());
    assert_no_alarm(&it);
}

#[test]
fn a_kubelet_that_keeps_restarting_is_reported_with_the_error_that_ends_it() {
    let mut it = node();
    it.up(KUBELET);
    for _ in 0..7 {
        it.log(KUBELET, &recorded("bad-config")).crash(KUBELET);
    }
    it.log(KUBELET, &klog('E', "\"Harmless\" err=\"at each start\""))
        .wait(2);
    let evidence = json!({ "restarts": 7, "exit_status": 1, "error": "*maxPods*" });
    report(&it)
        .expect("JOIN_KUBELET_RESTARTS", "waiting", evidence)
        .advises("KubeletConfig");
    assert_eq!(it.logs_sent, [KUBELET]);
    report(it.wait(60)).expect("", "running", json!({}));
}

#[test]
fn restarts_far_apart_are_no_loop() {
    let mut it = node();
    it.up(KUBELET);
    for _ in 0..5 {
        it.wait(200).crash(KUBELET);
    }
    assert_no_alarm(&it);
}

#[test]
fn a_kubelet_that_waits_for_the_resolv_prepender_is_not_blamed() {
    let prepender = "on-prem-resolv-prepender.service";
    let mut it = node();
    it.start(prepender).up(KUBELET);
    for _ in 0..6 {
        it.log(KUBELET, "NM resolv-prepender failed").crash(KUBELET);
    }
    assert_no_alarm(&it);
    for _ in 0..6 {
        it.log(
            prepender,
            "Error: initializing source docker://registry.demo.test/a: unauthorized",
        );
        it.log(KUBELET, "NM resolv-prepender failed").crash(KUBELET);
    }
    let evidence = json!({ "unit": prepender, "error": "*unauthorized" });
    report(&it)
        .expect("JOIN_BLOCKED", "waiting", evidence)
        .advises("pull secret");
}

#[test]
fn the_unit_that_holds_up_the_kubelet_is_found_among_others_that_hang_or_have_failed() {
    let (target, sites) = ("kubelet-dependencies.target", "mount-shares.service");
    let mut it = node();
    it.start("other.service")
        .start(sites)
        .queue(KUBELET, &[target])
        .queue(target, &[sites]);
    let hangs = json!({ "unit": sites, "jobs": ["other.service", sites] });
    report(it.wait(602)).expect("JOIN_BLOCKED", "stuck", hangs);

    it.finish(sites).start(OVS).queue(target, &[OVS]).repeat(
        OVS,
        "ERROR: Cannot bring up br-ex\n+ sleep 5",
        5,
        610,
    );
    report(&it)
        .expect(
            "JOIN_BLOCKED",
            "stuck",
            json!({ "unit": OVS, "error": "*br-ex" }),
        )
        .advises("holds up");

    it.fail(OVS)
        .give_up(KUBELET)
        .give_up(target)
        .fail("other.service");
    let failed = json!({ "unit": OVS, "error": "*br-ex", "exit_status": 125 });
    report(it.wait(2))
        .expect("JOIN_BLOCKED", "failed", failed)
        .advises("reboot");

    it.start(OVS).finish(OVS).wait(602);
    report(&it)
        .expect("JOIN_BLOCKED", "stuck", json!({ "unit": KUBELET }))
        .advises("Nothing is about to start");
    assert_joins(it.up(KUBELET));
}

#[test]
fn a_machine_called_localhost_is_never_ok() {
    let wait = "node-valid-hostname.service";
    let mut it = node();
    it.signs.hostname = "localhost.localdomain".into();
    let evidence = json!({ "unit": wait, "hostname": "localhost.localdomain" });
    report(it.queue(KUBELET, &[wait]).start(wait).wait(32))
        .expect("JOIN_LOCALHOST", "waiting", evidence)
        .advises("DHCP");

    it.finish(wait)
        .up(KUBELET)
        .log(KUBELET, &recorded("registered").replace(NODE, "localhost"));
    report(it.wait(602))
        .expect(
            "JOIN_LOCALHOST",
            "stuck",
            json!({ "hostname": "localhost" }),
        )
        .advises("oc delete node");
    // On clouds the kubelet is given a name of its own.
    assert_joins(&mut it);
}

#[test]
fn a_single_node_joins_by_its_kubelet_though_it_has_a_bootkube_unit() {
    assert_joins(node().finish(BOOTKUBE).up(KUBELET));
}

#[test]
fn the_daemons_pod_proves_a_join_only_if_it_first_ran_in_this_boot() {
    let mut it = node();
    it.up(KUBELET).signs.has_run_a_pod = true;
    assert_eq!(report(it.wait(2))["stage"], "ready");
    assert_eq!(report(it.reboot().up(KUBELET).wait(20))["stage"], "join");
}
