//! What ignfetch waits for on its own machine holds up neither its reports nor its deadline.

use std::net::UdpSocket;
use std::process::Command;

use kit::{Process, Report, Sandbox, json};

use crate::{config, seccomp};

/// Runs `ignfetch fetch SOURCE FLAGS...` after `script`, which may redirect its input.
fn fetch_after(sandbox: &Sandbox, script: &str, arguments: &str) -> Process {
    let (program, out) = (kit::binary("ignfetch"), sandbox.out_path());
    let script = format!(
        "mkfifo pipe; {script}; exec {} fetch --json --out {out} {arguments}",
        program.display()
    );
    Process::start(
        Command::new("bash")
            .args(["-c", &script])
            .current_dir(sandbox.path("")),
    )
}

#[test]
fn a_silent_pipe_has_heartbeats_and_is_read_once_it_speaks() {
    let sandbox = Sandbox::new();
    let mut fetch = fetch_after(&sandbox, "true", "pipe --heartbeat 100ms");
    fetch.wait_for_text(r#""event":"heartbeat""#);
    sandbox.write("pipe", config("late"));
    fetch.finish().success();
    assert_eq!(sandbox.out(), Some(config("late").into()));
}

#[test]
fn the_deadline_ends_the_wait_for_standard_input() {
    let sandbox = Sandbox::new();
    let output = fetch_after(
        &sandbox,
        "exec <>pipe; printf '{' >pipe",
        "- --deadline 200ms",
    )
    .finish();
    assert_eq!((output.code(), sandbox.out()), (Some(1), None));
    let evidence = json!({"path": "-", "bytes": 1, "gave_up": "deadline"});
    Report::all_in(&output.stderr)
        .last()
        .unwrap()
        .expect("HOST_IO", "failed", evidence);
}

#[test]
fn a_silent_time_server_leaves_time_for_the_fetch() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    // Asking each of its addresses in turn would take all the time that there is.
    let _silent = UdpSocket::bind("0.0.0.0:123").unwrap();
    (1..=8).for_each(|n| sandbox.add_host("ntp.demo.test", &format!("127.0.0.{n}")));
    let fetch = sandbox.fetch_pointer(cluster.pointer("worker"));
    let run = fetch
        .args(&["--ntp", "ntp.demo.test", "--deadline", "7.9s"])
        .run();
    assert_eq!(run.success().codes(), [""; 0]);
}

#[test]
fn any_command_that_lacks_entropy_has_a_child_wait_for_it() {
    let sandbox = Sandbox::new();
    let fetch = sandbox
        .fetch("https://127.0.0.1:1/")
        .with(seccomp::refuse_entropy)
        .start();
    fetch
        .wait_for_code("HOST_NO_ENTROPY")
        .expect("HOST_NO_ENTROPY", "waiting", json!({}));
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", fetch.id()));
    assert_eq!(children.unwrap().split_whitespace().count(), 1);
}
