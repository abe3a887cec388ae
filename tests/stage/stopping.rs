//! A stage that is stopped from outside, or whose worker hangs.

use std::os::unix::process::ExitStatusExt;

use kit::{Behaviour, Process, Signal, json};

use crate::initramfs::*;

/// As systemd does it: the main process first, and then all the others.
fn stop_all(stage: &Process) {
    let mut all = vec![stage.id()];
    for at in 0..3 {
        all.extend(all.get(at).map(|id| children(*id)).unwrap_or_default());
    }
    signal("TERM", &all);
}

#[test]
fn sigterm_to_all_of_a_stages_processes_is_reported_as_no_bug() {
    for stage in ["fetch", "disks"].repeat(5) {
        std::thread::spawn(move || {
            let mut initramfs = Initramfs::with_pointer(merging("3.2.0", "http://127.0.0.1:1/"));
            initramfs.mock("Ignition 2.14.0", "echo working; exec sleep 600");
            let running = initramfs.stage(stage).start();
            running.wait_for_report(|report| report.event() == "start");
            running.wait_for_text(if stage == "fetch" {
                "TCP_REFUSED"
            } else {
                "working"
            });
            stop_all(&running);
            let run = running.finish();
            assert_eq!(run.status.unwrap().signal(), Some(Signal::TERM.as_raw()));
            assert_eq!(run.last().state(), "failed", "{}", run.output);
            run.last().advises("timeout").does_not_advise("bug");
        })
        .join()
        .unwrap();
    }
}

/// The worker has failed once, and is stopped before it can order Ignition's run.
fn with_hung_worker(settings: &str) -> (Initramfs, kit::Run) {
    let initramfs = Initramfs::new();
    let server = initramfs.http();
    let config = writing("/etc/a", "data:,a");
    initramfs.set_cmdline(&format!(
        "ignition.config.url={}",
        server.file("/config", &config)
    ));
    initramfs.configure(&settings.replace("HASH", &kit::encode::sha512(&config)));
    server.play(Behaviour::Status(500));
    let fetch = initramfs.stage("fetch").start();
    fetch.wait_for_code("HTTP_5XX");
    signal("STOP", &[worker_of(&fetch)]);
    server.play(Behaviour::Serve);
    (initramfs, fetch.finish())
}

#[test]
fn a_worker_that_hangs_is_replaced_by_stock_ignition() {
    let (_initramfs, run) = with_hung_worker("");
    let evidence = json!({"fault": "INTERNAL", "cause": "it hung*"});
    (run.success().report("DELEGATED")).expect("DELEGATED", "running", evidence);
    assert!(exists(CACHE));
}

#[test]
fn a_worker_that_hangs_in_a_pinned_boot_fails_it() {
    let (_initramfs, run) = with_hung_worker("hash=HASH");
    run.fails_with(
        "INTERNAL",
        json!({"cause": "it hung*", "delegation_refused": true}),
    );
    assert!(!exists(CACHE));
}

#[test]
fn the_emergency_shell_gets_the_explanation_again_and_nothing_before_a_failure() {
    let initramfs = Initramfs::with_pointer(writing("relative", "data:,"));
    let explain = || {
        initramfs
            .ignfetch(&["stage", "explain"])
            .run()
            .success()
            .stderr
            .clone()
    };
    assert_eq!(explain(), "");
    let failed = initramfs.fetch_stages().exits(1);
    let again = explain();
    assert!(
        again.contains("path not absolute") && again.contains("What to do"),
        "{again}"
    );
    assert!(failed.stderr.ends_with(&again), "{}", failed.stderr);
}
