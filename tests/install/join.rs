//! The stage `join`, on a systemd that is a mock. The kubelet's lines are those of 1.34.3, as
//! `real_kubelet` shows them on its console.

use std::fs;

use kit::{Process, Report, Sandbox, Signal, Value, json};

use crate::real_root::{AGE, QUEUED, RealRoot, SKIPPED, STARTED};
use crate::{MAIN, PULL};

const KUBELET: &str = "kubelet.service";
const BOOTKUBE: &str = "bootkube.service";
/// Only a bootstrap machine has this unit.
const RELEASE_IMAGE: &str = "release-image.service";
const NODE: &str = "worker-0.demo.test";
const CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const HOUR_MS: u64 = 3_600_000;

struct Node<'a> {
    root: RealRoot<'a>,
    unit: Process,
}

impl<'a> Node<'a> {
    /// Every fault is `stuck` after a second.
    fn start(sandbox: &'a Sandbox, units: &[(&str, &str)]) -> Self {
        let root = RealRoot::new(sandbox, "1s");
        sandbox.overlay("/var/lib");
        sandbox.overlay("/opt");
        if units.iter().any(|(unit, _)| *unit == RELEASE_IMAGE) {
            sandbox.install("/usr/local/bin/bootkube.sh", "");
        }
        root.set_units(units);
        Self {
            unit: root.start_unit(),
            root,
        }
    }

    fn kubelet_logs(&self, recording: &str) {
        self.root.log(KUBELET, &recorded(recording));
    }

    /// Asserts that this is what it reports once it has seen all that was set up.
    #[track_caller]
    fn expect(&self, code: &str, state: &str, evidence: Value, advice: &str) {
        let seq = self.root.after_a_look()["seq"].as_u64();
        let report = self.root.sink.wait_for_report(|it| {
            it["seq"].as_u64() >= seq && (it.code(), it.state()) == (code, state)
        });
        report.expect(code, state, evidence);
        assert_eq!(report["stage"], "join");
        assert!(report["hint"].to_string().contains(advice), "{report}");
    }

    /// The last report, which must be the only one that says so. Nothing of ours may be left.
    fn finish(mut self) -> Report {
        self.unit.finish().success();
        assert_eq!(self.root.files(), [""; 0]);
        let mut ends = self.root.sink.reports();
        ends.retain(|it| it.state() == "ok" && it["more"] != true);
        assert_eq!(ends.len(), 1, "{ends:#?}");
        assert_eq!(
            [&ends[0]["stage"], &ends[0]["more"]],
            [&json!("join"), &json!(false)]
        );
        ends.remove(0)
    }
}

fn recorded(name: &str) -> String {
    let path = format!("tests/install/data/kubelet/{name}.log");
    fs::read_to_string(kit::repository().join(path)).unwrap()
}

fn restarting(count: u32) -> String {
    let between_runs = "ActiveState=activating SubState=auto-restart";
    format!("{STARTED} {between_runs} Result=exit-code ExecMainStatus=1 NRestarts={count}")
}

#[test]
fn a_request_is_followed_from_an_api_that_is_down_until_the_node_has_joined() {
    let sandbox = Sandbox::new();
    let units = [(PULL, SKIPPED), (MAIN, SKIPPED), (KUBELET, "up")];
    let node = Node::start(&sandbox, &units);
    node.kubelet_logs("no-api");
    let refused = json!({ "error": "*10.0.2.2:6443: connect: connection refused" });
    node.expect("JOIN_KUBELET_ERROR", "stuck", refused, "balancer");

    node.kubelet_logs("pending");
    let pending = json!({ "node": NODE, "approved": null, "error": null });
    node.expect(
        "JOIN_CSR_PENDING",
        "stuck",
        pending,
        "Find it with 'oc get csr', and",
    );
    sandbox.install(AGE, (2 * HOUR_MS).to_string());
    node.expect("JOIN_CSR_PENDING", "stuck", json!({}), "two hours");

    node.kubelet_logs("approved");
    let approved = json!({ "csr": "csr-*", "approved": true });
    node.expect("JOIN_CSR_PENDING", "stuck", approved, "nothing has signed");

    sandbox.install(CERTIFICATE, "CANARY-key");
    node.kubelet_logs("registered");
    node.finish().expect("", "ok", json!({ "node": NODE }));
}

#[test]
fn a_kubelet_that_keeps_restarting_is_reported_with_its_last_error() {
    let sandbox = Sandbox::new();
    sandbox.install("/etc/ignfetch.conf", "logs=on\n");
    sandbox.install(&format!("/run/mock/{KUBELET}.log"), recorded("bad-config"));
    let node = Node::start(&sandbox, &[(KUBELET, &restarting(7))]);
    let log = node.root.sink.wait_for_code("UNIT_LOG");
    assert!(log.to_string().contains("maxPods"), "{log}");
    let evidence = json!({ "restarts": 7, "exit_status": 1, "error": "*maxPods*" });
    node.expect("JOIN_KUBELET_RESTARTS", "stuck", evidence, "KubeletConfig");
}

#[test]
fn the_unit_that_holds_up_the_kubelet_is_found_among_others_that_hang_or_have_failed() {
    const OVS: &str = "ovs-configuration.service";
    const TARGET: &str = "kubelet-dependencies.target";
    let sandbox = Sandbox::new();
    let jobs = format!("8 other.service start running\n9 {OVS} start running\n");
    sandbox.install("/run/mock/jobs", jobs);
    let units = [
        (KUBELET, &*format!("{QUEUED} After=-.mount,{TARGET}")),
        (TARGET, &format!("{QUEUED} After=basic.target,{OVS}")),
        (OVS, "running"),
        ("other.service", "running"),
    ];
    let node = Node::start(&sandbox, &units);
    node.root
        .log(OVS, "ERROR: Cannot bring up br-ex\n+ sleep 5\n");
    let hangs = json!({ "unit": OVS, "error": "*br-ex", "jobs": ["other.service", OVS] });
    node.expect("JOIN_BLOCKED", "stuck", hangs, "holds up");

    let idle = "LoadState=loaded ActiveState=inactive UnitFileState=enabled";
    node.root.set_units(&[
        (KUBELET, &format!("{idle} Requires={TARGET}")),
        (TARGET, &format!("{idle} Requires=basic.target,{OVS}")),
        (OVS, "failed"),
        ("other.service", "failed"),
    ]);
    let failed = json!({ "unit": OVS, "error": "*br-ex", "exit_status": 125 });
    node.expect("JOIN_BLOCKED", "failed", failed, "reboot");

    node.root.set_units(&[(KUBELET, idle)]);
    let stopped = json!({ "unit": KUBELET });
    node.expect(
        "JOIN_BLOCKED",
        "stuck",
        stopped,
        "Nothing is about to start",
    );

    node.root.set_units(&[(KUBELET, "up")]);
    node.kubelet_logs("registered");
    node.finish();
}

#[test]
fn what_the_kubelet_logged_while_it_seemed_stopped_still_counts() {
    let sandbox = Sandbox::new();
    let node = Node::start(&sandbox, &[(KUBELET, QUEUED)]);
    node.kubelet_logs("registered");
    node.root.after_a_look();
    node.root.set_units(&[(KUBELET, "up")]);
    node.finish();
}

#[test]
fn a_machine_called_localhost_is_never_ok() {
    const WAIT: &str = "node-valid-hostname.service";
    let sandbox = Sandbox::new();
    let queued = format!("{QUEUED} After={WAIT}");
    let node = Node::start(&sandbox, &[(KUBELET, &queued), (WAIT, "running")]);
    sandbox.cover("/proc/sys/kernel/hostname", "localhost.localdomain\n");
    let evidence = json!({ "unit": WAIT, "hostname": "localhost.localdomain" });
    node.expect("JOIN_LOCALHOST", "stuck", evidence, "DHCP");

    node.root.set_units(&[(KUBELET, "up")]);
    (node.root).log(KUBELET, &recorded("registered").replace(NODE, "localhost"));
    let evidence = json!({ "hostname": "localhost" });
    node.expect("JOIN_LOCALHOST", "stuck", evidence, "oc delete node");

    // On clouds the kubelet is given a name of its own.
    node.kubelet_logs("registered");
    node.finish().expect("", "ok", json!({ "node": NODE }));
}

#[test]
fn a_single_node_joins_by_its_kubelet_though_it_has_a_bootkube_unit() {
    let sandbox = Sandbox::new();
    let node = Node::start(&sandbox, &[(BOOTKUBE, "done"), (KUBELET, "up")]);
    sandbox.install(CERTIFICATE, "CANARY-key");
    node.kubelet_logs("registered");
    node.finish().expect("", "ok", json!({ "node": NODE }));
}

#[test]
fn a_bootstrap_machine_is_done_only_when_bootkube_is() {
    const PULL: &str = RELEASE_IMAGE;
    let sandbox = Sandbox::new();
    let queued = format!("{QUEUED} After={PULL}");
    let node = Node::start(&sandbox, &[(BOOTKUBE, &queued), (PULL, "running")]);
    node.root.log(
        PULL,
        "Error: (Mirrors also failed: [a.test/x: unauthorized]\n[b.test/x: manifest unknown]): \
        public.test/x: connection refused\nPull failed. Retrying public.test/x...\n",
    );
    let evidence = json!({
        "unit": PULL,
        "mirror_error": "a.test/x: unauthorized; b.test/x: manifest unknown",
        "error": "Error: public.test/x: connection refused",
    });
    node.expect("BOOTSTRAP_NO_IMAGE", "stuck", evidence, "mirror_error");

    node.root.set_units(&[(BOOTKUBE, "up"), (KUBELET, "up")]);
    node.root.after_a_look().expect("", "running", json!({}));

    node.root
        .log(BOOTKUBE, "Error: x509: certificate has expired\n");
    (node.root).set_units(&[(BOOTKUBE, &restarting(3)), (KUBELET, "up")]);
    let evidence = json!({ "unit": BOOTKUBE, "restarts": 3, "error": "*expired" });
    node.expect("BOOTSTRAP_RESTARTS", "stuck", evidence, "24 hours");

    sandbox.install("/opt/openshift/.bootkube.done", "");
    node.finish().expect("", "ok", json!({ "bootstrap": true }));
}

#[test]
fn a_reboot_during_the_join_is_announced_and_the_next_boot_goes_on() {
    let sandbox = Sandbox::new();
    let mut node = Node::start(&sandbox, &[(KUBELET, "up")]);
    node.root.after_a_look();
    (node.root).set_units(&[(KUBELET, "up"), ("shutdown.target", QUEUED)]);
    node.unit.signal(Signal::TERM);
    node.unit.finish().success();
    let is_farewell = |it: &Report| it["evidence"]["rebooting"] == true;
    assert_eq!(node.root.sink.wait_for_report(is_farewell)["stage"], "join");

    node.root.set_units(&[(KUBELET, "up")]);
    node.kubelet_logs("registered");
    node.unit = node.root.start_unit();
    node.finish();
}

#[test]
fn after_a_week_it_gives_up_with_the_last_fault_and_removes_itself() {
    let sandbox = Sandbox::new();
    let mut node = Node::start(&sandbox, &[(KUBELET, "up")]);
    node.kubelet_logs("pending");
    node.expect("JOIN_CSR_PENDING", "stuck", json!({}), "oc get csr");
    sandbox.install(AGE, (7 * 24 * HOUR_MS).to_string());
    node.unit.finish().success();
    let last = node.root.sink.wait_for_report(|it| it.state() == "failed");
    last.expect("JOIN_CSR_PENDING", "failed", json!({ "gave_up": "7 days" }));
    assert_eq!(node.root.files(), [""; 0]);
}

#[test]
fn a_kubelet_that_is_only_installed_brings_no_join() {
    let sandbox = Sandbox::new();
    let disabled = "LoadState=loaded ActiveState=inactive UnitFileState=disabled";
    let units = [(KUBELET, disabled), ("default.target", "done")];
    let mut node = Node::start(&sandbox, &units);
    node.unit.finish().success();
    let done = node.root.wait_for("done", "ok", "default.target");
    assert_eq!(done["more"], false);
}
