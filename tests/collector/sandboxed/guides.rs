//! The commands of the manual's guides, as they are printed.

use std::fs;
use std::process::Command;

use kit::{Behaviour, Output, Process, Sandbox, json};

use super::sandboxed_site;
use crate::harness::*;
use crate::http::request;

/// Starts the `sh` blocks under this heading of a page, in the site's directory.
fn follow(site: &Site, page: &str, heading: &str) -> Process {
    follow_with(site, page, heading, &[])
}

pub fn follow_with(site: &Site, page: &str, heading: &str, variables: &[(&str, &str)]) -> Process {
    let script = kit::manual::commands(page, heading);
    let path = format!(
        "{}:{}",
        kit::binary("").display(),
        std::env::var("PATH").unwrap()
    );
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("{script}wait")]);
    bash.envs(variables.iter().copied());
    Process::start(bash.current_dir(site.path("")).env("PATH", path))
}

fn bastion() -> (Sandbox, Site) {
    let (sandbox, site) = sandboxed_site();
    sandbox.add_host("bastion.example.com", "127.0.0.1");
    (sandbox, site)
}

#[track_caller]
fn assert_prints(output: &Output, words: &[&str]) {
    for word in words {
        assert!(output.stdout.contains(word), "{word} is not in {output}");
    }
}

#[test]
fn a_machine_is_stuck_now() {
    let (sandbox, site) = bastion();
    let run = |heading| follow(&site, "stuck.md", heading).finish();
    site.write(
        "log-bundle-1.tar.gz",
        include_bytes!("../data/log-bundle-1.tar.gz"),
    );
    assert_prints(
        &run("An install has failed").success(),
        &["Root cause", "BOOTSTRAP_NO_IMAGE"],
    );

    let log = kit::repository().join("tests/data/ignition/TLS_CLOSED_EARLY.haproxy.log");
    site.write("worker-1.log", fs::read(log).unwrap());
    assert_prints(
        &run("Read its console log").success(),
        &["worker-1", "TLS_CLOSED_EARLY"],
    );

    let cluster = sandbox.cluster();
    cluster.server.play(Behaviour::Absent);
    site.write("worker.ign", cluster.pointer("worker"));
    assert_prints(&run("Try the fetch yourself"), &["FAILED: TCP_REFUSED"]);

    let _collector = site.serve(&["--public-url=http://bastion.example.com:9622"]);
    site.write("read.token", "secret");
    let pending = changed(
        fault("stuck", "JOIN_CSR_PENDING", "worker"),
        json!({"stage": "join"}),
    );
    site.send(&report("worker-2", 1, pending));
    assert_prints(
        &run("Ask the collector").success(),
        &["join", "JOIN_CSR_PENDING", "oc get csr"],
    );
}

#[test]
fn watch_a_fleet() {
    let (_sandbox, site) = bastion();
    let start = |heading| follow(&site, "fleet.md", heading);
    let collector = start("Start the collector");
    collector.wait_for_text("listening on ");
    assert_prints(
        &start("Have the machines report").finish().success(),
        &["no machines"],
    );

    let mut waiting = start("Wait for them in a script");
    let token = fs::read_to_string(site.path("write.token")).unwrap();
    let ready = report(
        "worker-1",
        1,
        changed(done("ready"), json!({"pool": "worker", "more": false})),
    );
    let header = format!("Authorization: Bearer {}\r\n", token.trim());
    request(
        &site.address,
        "POST /v1/reports",
        &header,
        ready.to_string().as_bytes(),
    )
    .unwrap();
    assert_prints(&waiting.finish().success(), &["joined"]);

    start("Be alerted").finish().success();
    let rules = fs::read_to_string(site.path("ignfetch.rules.yml")).unwrap();
    assert!(rules.contains("IgnfetchMachinesStuck"));

    start("Back it up").finish().success();
    assert!(
        fs::read(site.path("fleet-backup.db"))
            .unwrap()
            .starts_with(b"SQLite")
    );

    start("Say which machines should come").finish().success();
    let listed = site.run(&["decode", "--expect", "rack.txt", "/dev/null"]);
    assert_prints(&listed, &["worker-2", "2 silent"]);
}
