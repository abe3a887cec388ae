//! The rule itself, on generated installs: `ok` only on proof, and no problem without a fault.

use std::sync::Arc;

use fastrand::Rng;

use super::super::cluster::{Cluster, Member, Node};
use super::*;

const SEEDS: u64 = 200;
/// When the install under test begins. An earlier one of the same machine may lie before it.
const START: Millis = 24 * HOUR;

/// A worker's stages. The OS update and its reboot come within `firstboot`.
const STEPS: [&str; 9] = [
    "fetch",
    "kargs",
    "disks",
    "mount",
    "files",
    "initramfs",
    "firstboot",
    "join",
    "ready",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Ready,
    Fails(usize),
    Dies(usize),
}

/// Gives the time of its last report.
fn install(scenario: &mut Scenario, rng: &mut Rng, at: Millis, ending: Ending) -> Millis {
    let mut boot = scenario.boot("m", at);
    for (step, stage) in STEPS.into_iter().enumerate() {
        boot.with(
            "machine",
            json!({"id": "m", "hostname": "m", "ignition": "2.21.0"}),
        );
        for _ in 0..if stage == "firstboot" {
            rng.u8(1..=2)
        } else {
            0
        } {
            let farewell = json!({"evidence": {"rebooting": true}});
            let down = boot
                .start(stage)
                .with("heartbeat_s", json!(300))
                .say(stage, "start", "running", farewell)
                .now;
            boot = scenario.boot("m", down + rng.i64(10..600) * SECOND);
            boot.with(
                "machine",
                json!({"id": "m", "hostname": "m", "ignition": "2.21.0"}),
            );
        }
        if stage != "initramfs" {
            boot.start(stage);
        }
        for _ in 0..rng.u8(..3) {
            boot.now += 25 * SECOND;
            boot.say(stage, "heartbeat", "running", json!({}));
        }
        let done = match stage {
            _ if ending == Ending::Dies(step) => return boot.now,
            _ if ending == Ending::Fails(step) => {
                return boot
                    .say(stage, "done", "failed", json!({"code": "STAGE_FAILED"}))
                    .now;
            }
            "fetch" => json!({"more": true, "pool": "worker"}),
            "initramfs" => json!({"more": true, "evidence": {"switch_root": true, "goal": "node"}}),
            _ => json!({"more": stage != "ready"}),
        };
        boot.say(stage, "done", "ok", done);
    }
    boot.now - SECOND
}

/// The cluster's view at `saved`, of a node that became Ready at `ready`.
fn view(saved: Millis, ready: Option<Millis>) -> Cluster {
    let member = |since| Member {
        node: Some(Node {
            name: "m".into(),
            created: since,
            is_ready: true,
            since,
            message: None,
            degraded: None,
            is_master: false,
        }),
        names: vec!["m".into()],
        ..Member::default()
    };
    let mut cluster = Cluster::new(Vec::from_iter(ready.map(member)));
    (cluster.saved, cluster.join_within) = (Some(saved), HOUR);
    cluster
}

/// Shows `check` the machine's row before and after each arrival of the install under test, and
/// long afterwards. Also tells it whether the node is Ready by then.
fn play(
    seed: u64,
    ending: Ending,
    loses_reports: bool,
    check: &mut dyn FnMut(&Row, bool),
) -> Option<Row> {
    let (rng, mut scenario) = (&mut Rng::with_seed(seed), Scenario::default());
    let earlier = rng
        .bool()
        .then(|| install(&mut scenario, rng, HOUR, Ending::Ready));
    let first = scenario.arrivals.len();
    let end = install(&mut scenario, rng, START, ending);
    let ready = (ending == Ending::Ready).then_some(end);
    for (at, json) in scenario.arrivals.split_off(first) {
        for _ in 0..rng.u8(u8::from(!loses_reports)..3) {
            let longest = if loses_reports { 900 } else { 20 };
            (scenario.arrivals).push((at + rng.i64(0..longest) * SECOND, json.clone()));
        }
    }
    scenario.arrivals.sort_by_key(|(at, _)| *at);

    let (has_cluster, mut fleet) = (rng.bool(), scenario.fleet_at(START - 1));
    let mut times: Vec<_> = scenario.arrivals[first..]
        .iter()
        .map(|(at, _)| *at)
        .collect();
    times.push(START + 5 * HOUR);
    for (arrived, now) in (first..).zip(times) {
        let is_ready = ready.is_some_and(|ready| ready <= now);
        if arrived > first {
            check(&scenario.rows(&fleet, now)[0], is_ready);
        }
        if let Some((at, json)) = scenario.arrivals.get(arrived) {
            fleet.record(&Report::parse(json).unwrap(), *at);
        }
        // The collector restarts.
        if rng.u8(..8) == 0 {
            fleet = scenario.fleet_at(now);
        }
        if has_cluster && rng.bool() {
            let saved = now - *rng.choice(&[0, MINUTE, HOUR]).unwrap();
            let ready = ready.filter(|ready| *ready <= saved).or(earlier);
            fleet.set_view(0, view(saved, ready), &RULES);
        }
        if scenario.arrivals.len() > first {
            check(&scenario.rows(&fleet, now)[0], is_ready);
        }
    }
    scenario.rows(&fleet, START + 5 * HOUR).pop()
}

#[test]
fn a_machine_that_has_not_reached_its_goal_is_never_ok_whatever_becomes_of_its_reports() {
    for seed in 0..SEEDS {
        let step = seed as usize % STEPS.len();
        for ending in [Ending::Ready, Ending::Fails(step), Ending::Dies(step)] {
            play(seed, ending, true, &mut |row, is_ready| {
                assert!(
                    is_ready || row.state != State::Ok,
                    "seed {seed}, {ending:?}: {}",
                    json!(row)
                );
            });
        }
    }
}

#[test]
fn a_healthy_machine_whose_reports_arrive_is_never_a_problem_and_ends_ok() {
    for seed in 0..SEEDS {
        let last = play(seed, Ending::Ready, false, &mut |row, _| {
            let is_well = matches!(row.state, State::Running | State::Ok) && row.flags.is_empty();
            assert!(is_well, "seed {seed}: {}", json!(row));
        });
        assert_eq!(last.unwrap().state, State::Ok, "seed {seed}");
    }
}

#[test]
fn a_fault_that_a_ready_node_ended_does_not_return_when_that_node_reboots() {
    let mut scenario = Scenario::default();
    let mut boot = scenario.boot("m", 0);
    boot.pass(&["files"]).say(
        "join",
        "failure",
        "stuck",
        json!({"code": "JOIN_CSR_PENDING"}),
    );
    let mut fleet = scenario.fleet_at(HOUR);
    fleet.set_view(0, view(HOUR, Some(50 * MINUTE)), &RULES);
    let mut rebooting = view(2 * HOUR, Some(2 * HOUR));
    let member = &mut Arc::get_mut(&mut rebooting.members).unwrap()[0];
    member.node.as_mut().unwrap().is_ready = false;
    fleet.set_view(0, rebooting, &RULES);
    assert_eq!(scenario.rows(&fleet, 2 * HOUR)[0].state, State::Ok);
}

#[test]
fn a_clock_that_is_set_back_does_not_keep_a_dead_machine_running() {
    let mut scenario = Scenario::default();
    scenario.boot("m", 5 * HOUR).start("fetch");
    let mut fleet = scenario.fleet_at(6 * HOUR);
    fleet.follow_clock(-2 * HOUR, 3 * HOUR + 10 * SECOND);
    assert_eq!(
        scenario.rows(&fleet, 3 * HOUR + 5 * MINUTE)[0].state,
        State::Silent
    );
}

/// Any stored report is folded at every start, so none may panic.
#[test]
fn no_sequence_of_valid_reports_upsets_the_fold() {
    let stages = [&STEPS[..], &["install", "boot", "check", "raid"]].concat();
    let codes = [
        None,
        Some("INTERNAL"),
        Some("STAGE_FAILED"),
        Some("CONFIG_ABSENT"),
        Some("HTTP_5XX"),
        Some("NEW"),
    ];
    let facts = [
        ("cause", json!("stopped by SIGTERM")),
        ("signal", json!("SIGTERM")),
        ("unit", json!("ignition-fetch.service")),
        ("unit", json!(7)),
        ("switch_root", json!(true)),
        ("goal", json!("boot")),
        ("goal", json!([])),
        ("unfollowed", json!("fips")),
        ("rebooting", json!(true)),
        ("bootstrap", json!(true)),
        ("no_config", json!(true)),
    ];
    for seed in 0..4 * SEEDS {
        let (rng, mut scenario) = (&mut Rng::with_seed(seed), Scenario::default());
        for at in 0..rng.i64(1..12) {
            let number = |rng: &mut Rng| *rng.choice(&[0, 1, 2, 90_000, i64::MAX as u64]).unwrap();
            let evidence = Value::from_iter(facts.iter().filter(|_| rng.u8(..4) == 0).cloned());
            let report = json!({
                "boot_id": rng.choice(["a", "a", "b"]), "machine": {"id": rng.choice(["m", "m", "n"])},
                "seq": number(rng), "uptime_ms": number(rng), "for_ms": number(rng), "heartbeat_s": number(rng),
                "stage": rng.choice(&stages), "event": rng.choice(["start", "failure", "warning", "done", "done", "new"]),
                "state": rng.choice(["ok", "running", "stuck", "failed", "failed", "silent", "new"]), "code": rng.choice(codes),
                "more": rng.choice([None, Some(true), Some(false)]), "live": rng.bool(), "from_log": rng.bool(), "evidence": evidence,
            });
            scenario.arrivals.push((at * MINUTE, report.to_string()));
            assert!(!scenario.at(HOUR).is_empty());
        }
    }
}
