//! In early boot, even ignfetch's own death ends in a report.

use std::fs;
use std::process::Command;

use kit::{
    Behaviour, HttpSink, Launch, Process, Run, Running, Sandbox, Server, Signal, json, wait_until,
};
use rustix::process::{Pid, kill_process, kill_process_group};

use crate::{enter_initramfs, fetch_from, seqs};

struct Scene {
    sink: HttpSink,
    server: Server,
    sandbox: Sandbox,
}

/// A supervised fetch that meets a 500.
fn scene() -> (Scene, Launch) {
    let sandbox = Sandbox::new();
    enter_initramfs(&sandbox);
    let sink = sandbox.sink();
    let (server, launch) = fetch_from(&sandbox, Behaviour::Status(500), &[&sink.url()]);
    (
        Scene {
            sink,
            server,
            sandbox,
        },
        launch,
    )
}

impl Scene {
    fn assert_last_report(&self, run: Run, cause: &str) {
        let run = run.fails_with("INTERNAL", json!({"cause": cause, "last_code": "HTTP_5XX"}));
        assert_eq!(
            (run.last().event(), &run.last()["stage"]),
            ("done", &json!("fetch"))
        );
        assert_eq!(run.last()["url"], self.server.url("/config"));
        assert_eq!(self.sink.wait_for_code("INTERNAL"), *run.last());
        let delivered = seqs(&self.sink.reports_without_repeats());
        assert_eq!(delivered, [1, 2, 3], "the child's undelivered reports too");
        assert_eq!(self.sandbox.out(), None);
    }
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id as i32).unwrap()
}

fn child_of(running: &Process) -> u32 {
    let is_child = |id: &u32| stat(*id).get(1) == Some(&running.id().to_string());
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let mut ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.find(is_child).unwrap()
}

/// The state, the parent and so on; nothing once the process is gone.
fn stat(id: u32) -> Vec<String> {
    let text = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
    let fields = text.rsplit(')').next().unwrap();
    fields.split_whitespace().map(String::from).collect()
}

#[test]
fn a_panic_is_reported_by_its_place_and_without_its_message() {
    let (scene, launch) = scene();
    let run = launch.env("IGNFETCH_TEST_CRASH", "panic").run();
    scene.assert_last_report(run, "panic at src/*.rs:*");
}

#[test]
fn an_exhausted_arena_is_reported() {
    let (scene, launch) = scene();
    let run = launch.env("IGNFETCH_TEST_CRASH", "exhaust").run();
    scene.assert_last_report(
        run,
        "arena exhausted: 1024 bytes wanted, * of 655360 in use",
    );
}

#[test]
fn sigterm_is_reported_whether_it_goes_to_the_parent_the_child_or_the_whole_unit() {
    let senders: [fn(&Running); 3] = [
        |running| running.signal(Signal::TERM),
        |running| kill_process(pid(child_of(running)), Signal::TERM).unwrap(),
        |running| kill_process_group(pid(running.id()), Signal::TERM).unwrap(),
    ];
    for send in senders {
        let (scene, launch) = scene();
        let running = launch.start();
        running.wait_for_code("HTTP_5XX");
        send(&running);
        scene.assert_last_report(running.finish(), "stopped by SIGTERM");
    }
}

#[test]
fn a_child_that_is_killed_as_by_the_oom_killer_is_reported() {
    let (scene, launch) = scene();
    let running = launch.start();
    running.wait_for_code("HTTP_5XX");
    kill_process(pid(child_of(&running)), Signal::KILL).unwrap();
    scene.assert_last_report(running.finish(), "killed by SIGKILL");
}

#[test]
fn the_child_does_not_outlive_a_killed_parent() {
    let (_scene, launch) = scene();
    let running = launch.start();
    running.wait_for_code("HTTP_5XX");
    let child = child_of(&running);
    running.signal(Signal::KILL);
    wait_until("the child is dead", || {
        stat(child).first().is_none_or(|state| state == "Z")
    });
}

/// The kernel drops signals for PID 1 unless it asks for them.
#[test]
fn sigterm_is_reported_by_the_first_process_of_a_container_too() {
    let (scene, _) = scene();
    let mut command = Command::new("unshare");
    command
        .args(["--pid", "--kill-child"])
        .arg(kit::binary("ignfetch"));
    command.args([
        "fetch",
        &scene.server.url("/config"),
        "--report",
        &scene.sink.url(),
    ]);
    let container = Process::start(&mut command);
    scene.sink.wait_for_code("HTTP_5XX");
    kill_process(pid(child_of(&container)), Signal::TERM).unwrap();
    let report = scene.sink.wait_for_code("INTERNAL");
    report.expect("INTERNAL", "failed", json!({"cause": "stopped by SIGTERM"}));
}

#[test]
fn sigterm_after_success_is_no_failure() {
    let (scene, launch) = scene();
    scene.sink.play(Behaviour::Stall);
    scene.server.play(Behaviour::Serve);
    let running = launch.start();
    running.wait_for_report(|report| report.state() == "ok");
    running.signal(Signal::TERM);
    assert_eq!(running.finish().success().last().state(), "ok");
}
