//! Runs the collector, and makes reports for it.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use kit::{Output, Process, Value, json};
use tempfile::TempDir;

use crate::http::{Answer, request};

pub const DB: &str = "ignfetch-collector.db";

/// A directory and a loopback address for one test's collector. It needs no root.
pub struct Site {
    directory: TempDir,
    pub address: String,
    pub url: String,
}

impl Site {
    /// All of 127.0.0.0/8 is loopback, so each test has an address to itself, and can start its
    /// collector again on the same port.
    pub fn new() -> Self {
        let host = Ipv4Addr::from_bits(fastrand::u32(0x7f01_0000..0x7fff_0000));
        Self::at(&format!("{host}:19622"))
    }

    pub fn at(address: &str) -> Self {
        Self {
            directory: TempDir::with_prefix("ignfetch-test-").unwrap(),
            address: address.into(),
            url: format!("http://{address}"),
        }
    }

    pub fn path(&self, name: &str) -> String {
        self.directory.path().join(name).to_str().unwrap().into()
    }

    /// Replaces the file in one step, so that a collector never reads half of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(".draft"), content).unwrap();
        fs::rename(self.path(".draft"), self.path(name)).unwrap();
        self.path(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ignfetch-collector"));
        command.args(arguments).current_dir(self.path(""));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Process::start(&mut self.command(arguments)).finish()
    }

    pub fn status(&self, options: &[&str]) -> Output {
        self.run(&[&["status", &self.url], options].concat())
    }

    /// Serves from [`DB`], which is the default.
    pub fn serve(&self, options: &[&str]) -> Process {
        let mut command = self.command(&["serve", "--listen", &self.address]);
        let collector = Process::start(command.args(options));
        collector.wait_for_text("listening on ");
        collector
    }

    pub fn get(&self, path: &str) -> Answer {
        request(&self.address, &format!("GET {path}"), "", b"").unwrap()
    }

    pub fn post(&self, body: impl AsRef<[u8]>) -> Answer {
        request(&self.address, "POST /v1/reports", "", body.as_ref()).unwrap()
    }

    /// With the admin token `secret`.
    pub fn delete(&self, name: &str) -> Answer {
        let line = format!("DELETE /v1/machines/{name}");
        request(
            &self.address,
            &line,
            "Authorization: Bearer secret\r\n",
            b"",
        )
        .unwrap()
    }

    #[track_caller]
    pub fn send(&self, report: &Value) {
        let answer = self.post(report.to_string());
        assert_eq!(answer.status, 202, "{answer:?}");
    }

    pub fn machine(&self, id: &str) -> Value {
        self.get(&format!("/v1/machines/{id}")).json()
    }

    /// The ids that `GET /v1/machines` gives for this query, in order.
    pub fn ids(&self, query: &str) -> Vec<String> {
        let rows = self.get(&format!("/v1/machines?{query}")).json();
        let id = |row: &Value| row["id"].as_str().unwrap().into();
        rows.as_array().unwrap().iter().map(id).collect()
    }
}

/// One that `tests/collector/prepare` has unpacked.
pub fn tool(name: &str) -> String {
    format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"))
}

#[track_caller]
pub fn assert_fails(output: &Output, code: i32, why: &str) {
    assert!(
        output.code() == Some(code) && output.stderr.contains(why),
        "{output}"
    );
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

/// The end of the initramfs, on a machine that has no further goal.
pub fn reached_real_root() -> Value {
    let proof = json!({"more": false, "evidence": {"switch_root": true, "goal": "boot"}});
    changed(done("initramfs"), proof)
}

pub fn done(stage: &str) -> Value {
    json!({"event": "done", "state": "ok", "stage": stage})
}
