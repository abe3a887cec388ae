//! The stage `join` of a bootstrap machine.

use fakes::systemd::Machine;
use ignfetch::monitor::{Record, Stage};
use ignfetch::unit::BOOTKUBE;
use kit::json;

use crate::{assert_no_alarm, machine, report};

const RELEASE: &str = "release-image.service";

fn bootstrap() -> Machine {
    let mut it = machine(Stage::Firstboot);
    it.signs.is_bootstrap = true;
    it
}

#[test]
fn a_bootstrap_machine_is_done_only_when_bootkube_is() {
    let mut it = bootstrap();
    let lines = "Error: (Mirrors also failed: [a.test/x: unauthorized]\n[b.test/x: manifest unknown]): \
        public.test/x: connection refused\nPull failed. Retrying public.test/x...";
    it.queue(BOOTKUBE, &[RELEASE])
        .start(RELEASE)
        .repeat(RELEASE, lines, 5, 610);
    let evidence = json!({
        "unit": RELEASE,
        "bootstrap": true,
        "mirror_error": "a.test/x: unauthorized; b.test/x: manifest unknown",
        "error": "Error: public.test/x: connection refused",
    });
    report(&it)
        .expect("BOOTSTRAP_NO_IMAGE", "stuck", evidence)
        .advises("mirror_error");
    report(it.finish(RELEASE).up(BOOTKUBE).wait(2)).expect(
        "",
        "running",
        json!({ "bootstrap": true }),
    );

    for _ in 0..2 {
        it.wait(25)
            .log(BOOTKUBE, "Error: x509: certificate has expired")
            .crash(BOOTKUBE);
    }
    let evidence = json!({ "unit": BOOTKUBE, "restarts": 2, "error": "*expired" });
    report(it.wait(2))
        .expect("BOOTSTRAP_RESTARTS", "waiting", evidence)
        .advises("24 hours");

    it.signs.is_bootkube_done = true;
    assert_eq!(
        report(it.wait(2)).expect("", "ok", json!({ "bootstrap": true }))["more"],
        false
    );
}

#[test]
fn a_failed_step_of_the_node_image_is_named_though_bootkube_was_never_queued() {
    let pull = "node-image-pull.service";
    let mut it = bootstrap();
    it.start(pull)
        .log(pull, "Expected single docker ref, found:\nimage/a image/b")
        .fail(pull);
    let evidence =
        json!({ "unit": pull, "error": "Expected single docker ref, found: image/a image/b" });
    report(it.wait(2))
        .expect("BOOTSTRAP_NO_IMAGE", "failed", evidence)
        .advises("boot image");
}

#[test]
fn a_bootkube_that_runs_on_with_one_error_is_stalled_after_a_while() {
    let lines = "https://localhost:2379 is unhealthy: context deadline exceeded\nError: unhealthy cluster\netcdctl failed. Retrying in 5 seconds...";
    let mut it = bootstrap();
    assert_no_alarm(it.up(BOOTKUBE).repeat(BOOTKUBE, lines, 10, 590));
    let evidence = json!({ "error": "*2379 is unhealthy*" });
    report(it.repeat(BOOTKUBE, lines, 10, 30)).expect(
        "BOOTSTRAP_STALLED",
        "waiting",
        evidence.clone(),
    );
    report(it.repeat(BOOTKUBE, lines, 10, 1200)).expect("BOOTSTRAP_STALLED", "stuck", evidence);
}

#[test]
fn the_pod_that_bootkube_waits_for_is_named_and_its_record_outranks_its_journal() {
    let mut it = bootstrap();
    it.up(BOOTKUBE).log(BOOTKUBE, "\tPod Status:openshift-kube-scheduler/scheduler\tPending\n\tPod Status:openshift-kube-apiserver/kube-apiserver\tRunningNotReady");
    assert_no_alarm(it.wait(1190));
    let evidence =
        json!({ "pod": "openshift-kube-apiserver/kube-apiserver", "pod_state": "RunningNotReady" });
    report(it.wait(20))
        .expect("BOOTSTRAP_STALLED", "waiting", evidence)
        .advises("masters");

    it.log(BOOTKUBE, "Error: in the journal").crash(BOOTKUBE);
    assert_eq!(it.monitor.recording_unit(), Some(BOOTKUBE));
    let json = r#"[{"timestamp":"t","stage":"cb-bootstrap","result":"failure","errorMessage":"Error: in the record"}]"#;
    it.monitor
        .set_record(BOOTKUBE.into(), Record::of_json(json));
    let evidence = json!({ "failed_step": "cb-bootstrap", "error": "Error: in the record" });
    report(it.wait(2)).expect("BOOTSTRAP_RESTARTS", "waiting", evidence);
}

#[test]
fn a_single_node_is_followed_until_it_has_written_its_disk_and_is_never_ok_for_that() {
    let installer = "install-to-disk.service";
    let mut it = bootstrap();
    it.signs.bootstraps_in_place = true;
    report(it.up(BOOTKUBE).start(installer).wait(2)).expect(
        "",
        "running",
        json!({ "bootstrap": null }),
    );
    it.signs.is_bootkube_done = true;
    report(it.wait(2)).expect("", "running", json!({ "unit": installer }));
    report(it.finish(installer).wait(2)).expect(
        "",
        "running",
        json!({ "unfollowed": "*own disk" }),
    );
}
