//! Properties that hold for any reports in any order.

use fastrand::Rng;

use super::*;

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// One boot's reports in the order they were made. Now and then `seq` starts again.
fn draw_boot(rng: &mut Rng) -> Vec<Value> {
    let mut seq = 0;
    let draw = |uptime: u64| {
        seq = if rng.u8(..8) == 0 { 1 } else { seq + 1 };
        let (event, state, code) = pick(
            rng,
            &[
                ("start", "running", None),
                ("done", "ok", None),
                ("done", "ok", None),
                ("done", "failed", Some("STAGE_FAILED")),
                ("failure", "stuck", Some("CERT_EXPIRED")),
                ("heartbeat", "waiting", Some("TCP_REFUSED")),
                ("warning", "running", Some("ARGS_INVALID")),
                ("warning", "running", Some("BODY_REPAIRED")),
            ],
        );
        json!({
            "boot_id": "b", "seq": seq, "uptime_ms": uptime * 1000, "machine": {"id": "m"},
            "stage": pick(rng, &["fetch", "fetch", "disks", "files", "raid", "ntp"]),
            "event": event, "state": state, "code": code, "pool": pick(rng, &[None, Some("a"), Some("b")]),
        })
    };
    (1..=8).map(draw).collect()
}

fn row_after(reports: &[Value]) -> Value {
    let scenario = Scenario {
        arrivals: reports
            .iter()
            .map(|report| (MINUTE, report.to_string()))
            .collect(),
        ..Scenario::default()
    };
    json!(scenario.row("m", MINUTE))
}

#[test]
fn order_and_repeats_change_nothing_and_ok_means_that_no_fault_is_open() {
    let mut oks = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let made = &draw_boot(rng)[..rng.usize(1..=8)];
        let row = row_after(made);
        for _ in 0..4 {
            let mut arrived = made.to_vec();
            arrived.extend(made.iter().filter(|_| rng.bool()).cloned());
            rng.shuffle(&mut arrived);
            assert_eq!(row_after(&arrived), row, "seed {seed}");
        }
        if row["state"] != "ok" {
            continue;
        }
        oks += 1;
        for stage in ["fetch", "disks", "files", "raid", "ntp"] {
            let last = made
                .iter()
                .rfind(|report| report["stage"] == stage && report["event"] != "warning");
            let state = last.map_or("ok", |report| report["state"].as_str().unwrap());
            let may_be_overtaken = ["fetch", "disks"].contains(&stage) && state != "failed";
            assert!(state == "ok" || may_be_overtaken, "seed {seed}");
        }
    }
    assert!(oks > 20, "{oks}");
}

/// A panic would end the collector, and again at each start as it replays the same reports.
#[test]
fn no_mix_of_names_and_numbers_upsets_the_fleet_and_forgetting_leaves_nothing() {
    let names = [
        "52:54:00:00:00:01",
        "52:54:00:00:00:02",
        "5é:54:00:00:00:1",
        "b0:3a:f2:b6:05:9f",
        "w-1",
        "W-1.x",
        "ü.",
        ".",
    ];
    let numbers = [0, 1, 60_000, 600_000, u64::MAX];
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let scenario = Scenario {
            expected: vec![(vec!["w-1.x", names[0]], None), (vec![names[1]], None)],
            ..Scenario::default()
        };
        let mut fleet = scenario.empty_fleet();
        for minute in 0..60 {
            let mut report = draw_boot(rng).remove(0);
            let mut name = || rng.bool().then(|| pick(rng, &names));
            report["machine"] = json!({"id": name().unwrap_or("m"), "hostname": name(), "serial": name(), "macs": Value::from_iter(name())});
            report["boot_id"] = json!(rng.u8(..24).to_string());
            report["evidence"] = json!({"rendered": pick(rng, &names), "error": pick(rng, &names)});
            for field in ["uptime_ms", "for_ms", "heartbeat_s"] {
                report[field] = json!(pick(rng, &numbers));
            }
            fleet.record(
                &Report::parse(&report.to_string()).unwrap(),
                minute * MINUTE,
            );
        }
        let rows = scenario.rows(&fleet, HOUR);
        for row in rows.iter().filter(|row| row.last_heard.is_some()) {
            let namesakes = rows
                .iter()
                .filter(|other| other.id == row.id && other.last_heard.is_some());
            assert_eq!(row.key != row.id, namesakes.count() > 1, "seed {seed}");
        }
        (0..24).for_each(|boot| fleet.forget(&boot.to_string()));
        assert_eq!(
            (fleet.len(), fleet.shared_ids.len(), &fleet.heard_as[..]),
            (0, 0, &[0, 0][..]),
            "seed {seed}"
        );
    }
}
