//! The processes of one boot number their reports together, and deliver each other's.

use std::collections::BTreeSet;
use std::fs;

use kit::{Behaviour, Launch, Sandbox, json};

use crate::{enter_initramfs, fetch_from, seqs};

fn report(sandbox: &Sandbox, stage: &str, result: &str) -> Launch {
    sandbox.ignfetch(&["report", "--stage", stage, "--result", result])
}

#[test]
fn report_continues_the_sequence_of_a_fetch_in_early_boot() {
    let sandbox = Sandbox::new();
    enter_initramfs(&sandbox);
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Serve, &[]);
    let mut reports = launch.run().success().reports;
    reports.extend(report(&sandbox, "mine", "started").run().success().reports);
    reports.extend(report(&sandbox, "mine", "ok").run().success().reports);
    let failed = report(&sandbox, "mine", "failed").args(&["--message", "no\x1b disk"]);
    reports.extend(failed.run().success().reports);

    assert_eq!(seqs(&reports), [1, 2, 3, 4, 5]);
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    assert!(
        reports
            .iter()
            .all(|report| report["boot_id"] == boot_id.trim())
    );
    assert_eq!(
        (reports[2].event(), reports[2].state()),
        ("start", "running")
    );
    assert_eq!((reports[3].event(), reports[3].state()), ("done", "ok"));
    assert_eq!(reports[4]["stage"], "mine");
    reports[4].expect("STAGE_FAILED", "failed", json!({"message": r"no\x1b disk"}));
}

#[test]
fn the_sequence_goes_on_while_run_is_full_and_after() {
    let sandbox = Sandbox::new();
    let mount = ["-t", "tmpfs", "-o", "size=16k", "tmpfs", "/run/ignfetch"];
    fs::create_dir("/run/ignfetch").unwrap();
    kit::Process::start(std::process::Command::new("mount").args(mount))
        .finish()
        .success();
    fs::write("/run/ignfetch/filler", [1; 20_000]).unwrap_err();
    let next = || seqs(&report(&sandbox, "mine", "ok").run().success().reports);
    assert_eq!([next(), next()], [[1], [2]]);
    fs::remove_file("/run/ignfetch/filler").unwrap();
    assert_eq!([next(), next()], [[3], [4]]);
}

#[test]
fn each_run_as_a_command_has_its_own_boot_id_and_leaves_nothing_in_run() {
    let sandbox = Sandbox::new();
    let [first, second] = [(); 2].map(|()| {
        let (_server, launch) = fetch_from(&sandbox, Behaviour::Serve, &[]);
        launch.run().success().reports
    });
    assert_ne!(first[0]["boot_id"], second[0]["boot_id"]);
    assert_eq!(seqs(&second), [1, 2]);
    assert!(!fs::exists("/run/ignfetch").unwrap());
}

#[test]
fn processes_that_report_at_once_never_share_a_number() {
    let sandbox = Sandbox::new();
    let all: Vec<_> = (0..24)
        .map(|_| report(&sandbox, "unit", "ok").start())
        .collect();
    let reports: Vec<_> = all
        .into_iter()
        .flat_map(|one| one.finish().success().reports)
        .collect();
    let mut numbers = seqs(&reports);
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=24));
}

#[test]
fn the_machine_keeps_its_id_once_it_has_an_address() {
    let sandbox = Sandbox::new();
    sandbox.ip("link add first address 02:00:00:00:00:02 up type veth peer name far");
    sandbox.ip("link set far up");
    sandbox.ip("address add 192.0.2.7/24 dev first");
    let first = report(&sandbox, "early", "ok").run().success();
    sandbox.ip("link add late address 02:00:00:00:00:01 type veth peer name other");
    let second = report(&sandbox, "late", "ok").run().success();
    let machine = &second.last()["machine"];
    assert_eq!(machine["id"], first.last()["machine"]["id"]);
    assert_eq!(machine["macs"][0], "02:00:00:00:00:01");
    assert_eq!(machine["addresses"], json!(["192.0.2.7"]));
}

#[test]
fn reports_from_before_the_network_are_delivered_once_by_a_later_process() {
    let sandbox = Sandbox::new();
    let reachable = sandbox.sink();
    let arguments = format!(
        "ignfetch.report=http://192.0.2.9/r?CANARY-query ignfetch.report={}",
        reachable.url()
    );
    sandbox.set_cmdline(&arguments);
    for result in ["started", "ok"] {
        report(&sandbox, "offline", result).run().success();
    }
    for file in fs::read_dir("/run/ignfetch/undelivered").unwrap() {
        kit::assert_clean(&fs::read_to_string(file.unwrap().path()).unwrap());
    }

    let late = sandbox.sink_at("192.0.2.9:80", None);
    enter_initramfs(&sandbox);
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[]);
    let _running = launch.args(&["--heartbeat", "1h"]).start();
    for sink in [&late, &reachable] {
        sink.wait_for_report(|report| report["seq"] == 3);
    }
    assert_eq!(seqs(&late.reports()), [1, 2, 3]);
    // On a busy machine, a process may have ended before this sink's answer came.
    let distinct = BTreeSet::from_iter(seqs(&reachable.reports()));
    assert_eq!(distinct, [1, 2, 3].into());
}

#[test]
fn a_later_process_sends_a_report_again_only_if_it_was_never_acknowledged() {
    let sandbox = Sandbox::new();
    let sink = sandbox.sink();
    sandbox.set_cmdline(&format!("ignfetch.report={}", sink.url()));
    let patiently = |stage| report(&sandbox, stage, "ok").args(&["--wait", "600"]);
    patiently("acknowledged").run().success();
    sink.play(Behaviour::Stall);
    let unanswered = patiently("unanswered").start();
    kit::wait_until("the sink has it", || sink.requests().len() == 2);
    drop(unanswered);
    sink.play(Behaviour::Serve);
    patiently("last").run().success();
    assert_eq!(seqs(&sink.reports()), [1, 2, 3]);
    let requests = sink.requests();
    assert_eq!(requests[1].body, requests[2].body);
}

#[test]
fn what_a_living_process_has_not_delivered_is_left_to_it() {
    let sandbox = Sandbox::new();
    enter_initramfs(&sandbox);
    let sink = sandbox.sink();
    sink.play(kit::Script::new().times(1, Behaviour::Stall));
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[&sink.url()]);
    let _running = launch.start();
    kit::wait_until("the first report hangs", || !sink.requests().is_empty());
    report(&sandbox, "other", "ok")
        .args(&["--report", &sink.url()])
        .run()
        .success();
    sink.wait_for_report(|report| report["stage"] == "other");
    assert_eq!(seqs(&sink.reports())[0], 2);
}

#[test]
fn a_bad_setting_is_reported_once_in_a_boot() {
    let sandbox = Sandbox::new();
    sandbox.set_cmdline("ignfetch.heartbeat=often");
    assert_eq!(
        report(&sandbox, "one", "ok").run().codes(),
        ["ARGS_INVALID"]
    );
    assert_eq!(report(&sandbox, "two", "ok").run().codes(), [""; 0]);
}
