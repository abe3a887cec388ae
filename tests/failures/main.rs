//! Real faults above the network layer: each gets the right code, state and evidence.

mod answers;
mod body;
mod certificates;
mod check;
mod config;
mod history;
mod host;
mod http;
mod limits;
mod proxy;
mod redaction;
mod secrets;
mod tls;

use kit::{Behaviour, Report, Sandbox, Value, json};

const PLAIN: &str =
    r#"{"ignition":{"version":"3.3.0"},"passwd":{"users":[{"name":"CANARY-user"}]}}"#;

/// A spec 3.3.0 config with these fields in its `ignition` section.
fn config(mut ignition: Value) -> String {
    ignition["version"] = json!("3.3.0");
    json!({ "ignition": ignition }).to_string()
}

fn merging(entry: Value) -> String {
    config(json!({"config": {"merge": [entry]}}))
}

fn pointing_at(url: &str) -> String {
    merging(json!({ "source": url }))
}

/// The first failure of a fetch that is still retrying, and has published nothing.
#[track_caller]
fn first_failure(sandbox: &Sandbox, pointer: &str) -> Report {
    let running = sandbox.fetch_pointer(pointer).start();
    let report = running.wait_for_report(|report| matches!(report.event(), "failure" | "done"));
    assert_eq!(sandbox.out(), None);
    report
}

/// The first failure against an MCS that behaves so. The machine must finish once it is mended.
#[track_caller]
fn healed_failure(behaviour: Behaviour) -> Report {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    cluster.server.play(behaviour);
    let running = sandbox.fetch_pointer(cluster.pointer("worker")).start();
    let report = running.wait_for_report(|report| matches!(report.event(), "failure" | "done"));
    assert_eq!(sandbox.out(), None);
    cluster.server.play(Behaviour::Serve);
    running.finish().success();
    assert!(sandbox.out().is_some());
    report
}

/// The first failure when a pointer's child has these bytes.
#[track_caller]
fn serving(body: impl AsRef<[u8]>) -> Report {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    first_failure(&sandbox, &pointing_at(&server.file("/child.ign", body)))
}
