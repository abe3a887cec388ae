//! Metrics and alert rules, as Prometheus's own promtool sees them.

use std::iter;
use std::process::Command;

use kit::{Process, Value, json};

use crate::harness::*;

fn promtool(site: &Site, arguments: &[&str], input: &str) {
    let mut command = Command::new(tool("promtool"));
    command.args(arguments).current_dir(site.path(""));
    Process::start_with_input(&mut command, input.into())
        .finish()
        .success();
}

fn samples(site: &Site) -> Vec<String> {
    site.get("/metrics")
        .body
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(String::from)
        .collect()
}

/// Runs the rules over an hour of the collector's real metrics, which begin in its second minute.
/// Gives promtool the alerts that should fire at each minute named; no others may.
fn assert_alerts(site: &Site, is_up: bool, expected: &[(u32, &[&str])]) {
    site.write("rules.yml", site.run(&["alert-rules"]).success().stdout);
    let series = samples(site).into_iter().chain([format!("up {}", u8::from(is_up))]).map(|sample| {
        let (series, value) = sample.rsplit_once(' ').unwrap();
        let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
        let labels = labels.replace(",pool=\"\"", "").replace(",code=\"\"", "");
        let first = if name.ends_with("_total") { "0" } else { "_" };
        json!({"series": format!("{name}{{job=\"ignfetch\",instance=\"c\",{labels}"), "values": format!("{first} {value}+0x60")})
    });
    let checks = expected.iter().map(|(minute, alerts)| {
        let firing = alerts
            .iter()
            .map(|labels| json!({"labels": format!("{{{labels}}}"), "value": 1}));
        json!({
            "expr": "count by (alertname, severity) (ALERTS{alertstate=\"firing\"})",
            "eval_time": format!("{minute}m"),
            "exp_samples": Value::from_iter(firing),
        })
    });
    let test = json!({"interval": "1m", "input_series": Value::from_iter(series), "promql_expr_test": Value::from_iter(checks)});
    site.write(
        "test.yml",
        json!({"rule_files": ["rules.yml"], "tests": [test]}).to_string(),
    );
    promtool(site, &["test", "rules", "test.yml"], "");
}

#[test]
fn a_healthy_fleet_fires_no_alert_and_a_dead_collector_does() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("master", 1, done("files")));
    site.send(&report("worker", 1, fault("waiting", "HTTP_5XX", "worker")));
    assert_alerts(&site, true, &[(5, &[]), (55, &[])]);
    assert_alerts(
        &site,
        false,
        &[(
            7,
            &[r#"alertname="IgnfetchCollectorDown",severity="critical""#],
        )],
    );
    promtool(&site, &["check", "rules", "rules.yml"], "");
}

#[test]
fn stuck_and_silent_machines_fire_critical_alerts_and_missing_ones_get_half_an_hour() {
    let stuck = r#"alertname="IgnfetchMachinesStuck",severity="critical""#;
    let silent = r#"alertname="IgnfetchMachinesSilent",severity="critical""#;
    let missing = r#"alertname="IgnfetchMachinesMissing",severity="critical""#;
    let flagged = r#"alertname="IgnfetchMachinesFlagged",severity="warning""#;
    let rejected = r#"alertname="IgnfetchReportsRejected",severity="warning""#;
    let site = Site::new();
    let _collector = site.serve(&["--expect", &site.write("expect", "off")]);
    assert_alerts(&site, true, &[(25, &[]), (35, &[missing])]);

    site.send(&report("typo", 1, fault("stuck", "HTTP_5XX", "wroker")));
    site.send(&report("quiet", 1, json!({"heartbeat_s": 1})));
    site.post("{").refuses(400, "JSON");
    kit::wait_until("one is silent", || {
        site.machine("quiet")["state"] == "silent"
    });
    assert_alerts(
        &site,
        true,
        &[
            (2, &[stuck]),
            (4, &[stuck, silent, flagged, rejected]),
            (35, &[stuck, silent, flagged, missing]),
        ],
    );
}

#[test]
fn no_report_can_add_series_without_bound_or_break_the_format() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let pools = iter::once("a\"} 1\n".into()).chain((0..99).map(|n| format!("pool-{n}")));
    for (n, pool) in pools.enumerate() {
        site.send(&report(
            &n.to_string(),
            1,
            fault("stuck", &format!("CODE_{n}"), &pool),
        ));
    }
    promtool(&site, &["check", "metrics"], &site.get("/metrics").body);
    let samples = samples(&site);
    assert!(samples.len() < 420, "{}", samples.len());
    for sample in [
        r#"ignfetch_machines{state="stuck",pool="_other",cluster="demo.test"} 68"#,
        r#"ignfetch_faulty_machines{state="stuck",code="OTHER",cluster="demo.test"} 100"#,
        "ignfetch_reports_stored_total 100",
    ] {
        assert!(
            samples.contains(&sample.into()),
            "{sample} is not in {samples:#?}"
        );
    }
}

#[test]
fn the_number_of_alerts_is_bounded_and_leaves_no_machine_out() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    for n in 0..90 {
        let code = ["TCP_REFUSED", "CERT_EXPIRED", "DNS_TIMEOUT"][n % 3];
        let fault = changed(
            fault("stuck", code, &format!("pool-{}", n / 3)),
            json!({"hint": "a \"b\"\n\\"}),
        );
        site.send(&report(&n.to_string(), 1, fault));
    }
    promtool(&site, &["check", "metrics"], &site.get("/metrics").body);
    let samples = samples(&site);
    let problems = samples
        .iter()
        .filter(|sample| sample.starts_with("ignfetch_problem_machines"));
    let counts: Vec<u32> = problems
        .map(|sample| sample.rsplit(' ').next().unwrap().parse().unwrap())
        .collect();
    assert_eq!((counts.len(), counts.iter().sum()), (51, 90));
}
