//! Machines that only wait for another, in `status`, on the page and in the metrics.

use kit::{Value, json};

use crate::harness::*;
use crate::objects::assert_in_order;

fn bootstrap(news: Value) -> Value {
    let mut report = report("bootstrap", 1, changed(news, json!({"stage": "join"})));
    report["evidence"]["bootstrap"] = true.into();
    report
}

fn bootstrap_fault(code: &str, evidence: Value) -> Value {
    bootstrap(json!({"event": "failure", "state": "waiting", "code": code, "evidence": evidence}))
}

fn stuck(id: &str, code: &str) -> Value {
    report(id, 1, fault("stuck", code, id.split('-').next().unwrap()))
}

/// Each machine in order, with the one that it waits for.
fn story(reports: &[Value]) -> String {
    let site = Site::new();
    let _collector = site.serve(&[]);
    reports.iter().for_each(|report| site.send(report));
    let rows = site.get("/v1/machines").json();
    let tell = |row: &Value| {
        let id = row["id"].as_str().unwrap();
        assert_eq!(site.machine(id)["summary"], row["summary"]);
        let is_lost = row["summary"].as_str().unwrap().contains("MCS went before");
        let awaited = row["waits_for"].as_str().or(is_lost.then_some("gone"));
        awaited.map_or(id.into(), |it| format!("{id}>{it}"))
    };
    rows.as_array()
        .unwrap()
        .iter()
        .map(tell)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_machine_stands_under_the_one_that_holds_it_up_and_no_other() {
    let no_image = bootstrap_fault("BOOTSTRAP_NO_IMAGE", json!({}));
    let awaits_masters = bootstrap_fault(
        "BOOTSTRAP_STALLED",
        json!({"pod": "kube-system/kube-apiserver"}),
    );
    let (master, worker) = (
        stuck("master-0", "TLS_CLOSED_EARLY"),
        stuck("worker-0", "HTTP_5XX"),
    );
    let served = |id: &str| {
        report(
            id,
            1,
            changed(
                fault("ok", "", id.split('-').next().unwrap()),
                json!({"event": "done", "code": null, "more": true}),
            ),
        )
    };
    let mut elsewhere = stuck("master-9", "TLS_CLOSED_EARLY");
    elsewhere["url"] = "https://api-int.other.test:22623/config/master".into();
    let mut named = no_image.clone();
    named["machine"]["hostname"] = "bootstrap.demo.test".into();
    for (reports, expected) in [
        (
            vec![master.clone(), worker.clone(), no_image.clone()],
            "bootstrap master-0>bootstrap worker-0>bootstrap",
        ),
        // Its name would not resolve afterwards either.
        (
            vec![stuck("master-0", "DNS_NXDOMAIN"), no_image.clone()],
            "master-0 bootstrap",
        ),
        // The MCS runs, so the balancer is at fault, and bootkube waits for the masters.
        (
            vec![master.clone(), worker.clone(), awaits_masters],
            "master-0 worker-0>master-0 bootstrap>master-0",
        ),
        (
            vec![no_image.clone(), master.clone(), served("master-1")],
            "master-0 bootstrap master-1",
        ),
        (
            vec![stuck("master-0", "CERT_EXPIRED"), worker.clone()],
            "master-0 worker-0>master-0",
        ),
        (
            vec![
                stuck("master-0", "CERT_EXPIRED"),
                worker,
                served("worker-1"),
            ],
            "master-0 worker-0 worker-1",
        ),
        (
            vec![
                master.clone(),
                bootstrap(changed(done("join"), json!({"more": false}))),
            ],
            "master-0>gone bootstrap",
        ),
        (
            vec![master.clone(), elsewhere.clone(), no_image],
            "master-0 master-9 bootstrap",
        ),
        (
            vec![master, elsewhere, named],
            "bootstrap master-0>bootstrap master-9",
        ),
    ] {
        assert_eq!(story(&reports), expected);
    }
}

#[test]
fn the_root_cause_takes_over_the_page_the_alert_and_the_wait() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    (0..3).for_each(|n| site.send(&stuck(&format!("master-{n}"), "TLS_CLOSED_EARLY")));
    site.send(&bootstrap_fault("BOOTSTRAP_NO_IMAGE", json!({})));
    let page = site.get("/").body;
    assert_in_order(
        &page,
        &[
            "1 problem on 4 of 4",
            "root cause",
            "BOOTSTRAP_NO_IMAGE",
            "behind",
            "Waiting for bootstrap",
            "master-2",
        ],
    );
    assert!(!page.contains("balancer"), "{page}");
    let metrics = site.get("/metrics").body;
    let alerts: Vec<_> = metrics
        .lines()
        .filter(|it| it.starts_with("ignfetch_problem_machines"))
        .collect();
    assert_eq!(
        alerts,
        [
            r#"ignfetch_problem_machines{state="stuck",code="BOOTSTRAP_NO_IMAGE",pool="",cluster="demo.test"} 1"#
        ]
    );
    assert!(
        metrics.contains("the root cause for 3 more machines"),
        "{metrics}"
    );
    assert_fails(&site.status(&["--wait=3"]), 3, "bootstrap is stuck");
}
