//! Runs the collector, and makes reports for it.

use std::process::Command;

use kit::{Output, Process, Sandbox, Value, json};

use crate::http::{Answer, request};

pub const ADDRESS: &str = "127.0.0.1:9622";
pub const URL: &str = "http://127.0.0.1:9622";
pub const DB: &str = "ignfetch-collector.db";

pub fn command(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ignfetch-collector"));
    command.args(arguments).current_dir(sandbox.path(""));
    command
}

pub fn run(sandbox: &Sandbox, arguments: &[&str]) -> Output {
    Process::start(&mut command(sandbox, arguments)).finish()
}

/// Serves at [`ADDRESS`] from [`DB`], which are the defaults.
pub fn serve(sandbox: &Sandbox, options: &[&str]) -> Process {
    let collector = Process::start(command(sandbox, &["serve"]).args(options));
    collector.wait_for_text("listening on ");
    collector
}

#[track_caller]
pub fn assert_fails(output: &Output, code: i32, why: &str) {
    assert!(
        output.code() == Some(code) && output.stderr.contains(why),
        "{output}"
    );
}

pub fn get(path: &str) -> Answer {
    request(ADDRESS, &format!("GET {path}"), "", b"").unwrap()
}

pub fn post(body: impl AsRef<[u8]>) -> Answer {
    request(ADDRESS, "POST /v1/reports", "", body.as_ref()).unwrap()
}

#[track_caller]
pub fn send(report: &Value) {
    let answer = post(report.to_string());
    assert_eq!(answer.status, 202, "{answer:?}");
}

pub fn machine(id: &str) -> Value {
    get(&format!("/v1/machines/{id}")).json()
}

/// The ids that `GET /v1/machines` gives for this query, in order.
pub fn ids(query: &str) -> Vec<String> {
    let rows = get(&format!("/v1/machines?{query}")).json();
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row["id"].as_str().unwrap().into())
        .collect()
}

/// The start of a fetch, with `changes`. Its heartbeat outlasts any test.
pub fn report(id: &str, seq: u64, changes: Value) -> Value {
    let start = json!({
        "v": 1, "boot_id": format!("boot-of-{id}"), "seq": seq, "uptime_ms": 1000 * seq, "heartbeat_s": 3600,
        "machine": {"id": id, "arch": "x86_64"}, "event": "start", "state": "running", "stage": "fetch",
    });
    changed(start, changes)
}

pub fn changed(mut object: Value, changes: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    object
}

pub fn fault(state: &str, code: &str, pool: &str) -> Value {
    let url = format!("https://api-int.demo.test:22623/config/{pool}");
    json!({"event": "failure", "state": state, "code": code, "pool": pool, "url": url})
}

pub fn done(stage: &str) -> Value {
    json!({"event": "done", "state": "ok", "stage": stage})
}
