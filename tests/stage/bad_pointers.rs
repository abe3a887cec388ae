//! A fault found before there is a network still reaches the sink.

use std::fs;

use kit::{Behaviour, HttpSink, json};

use crate::initramfs::*;

fn with_sink(pointer: &str) -> (Initramfs, HttpSink) {
    let initramfs = Initramfs::with_pointer(pointer);
    let sink = initramfs.sink();
    initramfs.configure(&format!("report={}", sink.url()));
    (initramfs, sink)
}

#[test]
fn a_pointer_too_new_for_ignition_fails_only_once_the_sink_has_heard() {
    let (initramfs, sink) = with_sink(&merging("3.5.0", "https://127.0.0.1:1/config/worker"));
    sink.play(Behaviour::Absent);
    initramfs.stage("fetch-offline").run().success();
    assert!(initramfs.fetch_is_due());

    let fetch = initramfs.stage("fetch").start();
    fetch.wait_for_code("SPEC_UNSUPPORTED");
    sink.play(Behaviour::Serve);
    fetch.finish().exits(1);
    sink.wait_for_code("SPEC_UNSUPPORTED").expect(
        "SPEC_UNSUPPORTED",
        "failed",
        json!({"found": "3.5.0"}),
    );
    assert!(!exists(CACHE));
}

#[test]
fn with_no_sink_to_wait_for_it_fails_at_once() {
    let initramfs = Initramfs::with_pointer("variant: fcos\nversion: 1.4.0\n");
    initramfs
        .stage("fetch-offline")
        .run()
        .fails_with("BODY_YAML", json!({}));
    assert!(!exists(NEEDNET) && !exists(CACHE));
}

#[test]
fn what_only_ignition_finds_wrong_is_reported_too() {
    let (initramfs, sink) = with_sink(&writing("relative", "data:,CANARY-secret"));
    initramfs.fetch_stages().exits(1);
    let evidence = json!({"error": "config is not valid", "detail": "error at $.storage.files.0.path*: path not absolute", "exit_status": 1});
    sink.wait_for_code("STAGE_FAILED")
        .expect("STAGE_FAILED", "failed", evidence);
    initramfs.assert_no_copy();
}

#[test]
fn a_platform_is_not_read_again_after_a_failure() {
    let (mut initramfs, sink) = with_sink("");
    fs::remove_file(USER_CONFIG).unwrap();
    initramfs.platform = "zvm";
    let consumes_its_reader = format!(
        "mkdir /run/read || exit 0; touch {CACHE}; echo 'CRITICAL : Ignition failed: bad card'; exit 3"
    );
    initramfs.mock("Ignition 2.14.0", &consumes_its_reader);
    initramfs.fetch_stages().exits(3);
    sink.wait_for_code("STAGE_FAILED").expect(
        "STAGE_FAILED",
        "failed",
        json!({"error": "bad card", "exit_status": 3}),
    );
}

#[test]
fn check_in_the_emergency_shell_sees_what_the_stage_saw() {
    let initramfs = Initramfs::with_pointer(merging("3.5.0", "data:,"));
    let evidence = json!({"found": "3.5.0"});
    initramfs
        .fetch_stages()
        .fails_with("SPEC_UNSUPPORTED", evidence.clone());
    // Ignition 2.14 does not look here.
    initramfs.install("/etc/ignition/user.ign", writing("/etc/a", "data:,a"));
    initramfs
        .ignfetch(&["check"])
        .run()
        .fails_with("SPEC_UNSUPPORTED", evidence);
}
