use std::fs;

use kit::{Sandbox, json};

use crate::config;

#[test]
fn verify_says_what_it_found_and_follows_writes_and_sends_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let pointer = json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": server.url("/a")}]}}});
    let path = sandbox.write("pointer.ign", pointer.to_string());
    sandbox.set_cmdline(&format!("ignfetch.report={}", server.url("/reports")));
    let launch = sandbox
        .ignfetch(&["verify", &path])
        .env("TMPDIR", sandbox.path(""));
    let run = launch.run().success();

    let evidence = json!({"spec": "3.2.0", "bytes": pointer.to_string().len(), "sha512": "*"});
    run.last().expect("", "ok", evidence);
    assert!(run.stderr.contains("ignfetch: verify done: ok\n"));
    assert_eq!(server.connections(), 0);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
    assert!(!fs::exists("/run/ignfetch").unwrap());
}

#[test]
fn verify_reads_standard_input_and_checks_a_hash() {
    let sandbox = Sandbox::new();
    let verify = |input: &str| sandbox.ignfetch(&["verify", "-"]).stdin(input);
    verify(&config("a")).run().success();
    verify("{\n\"ignition\",")
        .run()
        .fails_with("BODY_JSON_SYNTAX", json!({"line": 2}));
    let hash = format!("sha256-{}", "0".repeat(64));
    let run = verify(&config("a")).args(&["--hash", &hash]).run();
    run.fails_with("HASH_MISMATCH", json!({"expected": hash}));
}
