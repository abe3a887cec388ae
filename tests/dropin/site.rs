//! An MCS and a sink, and a guest that boots against them.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use kit::{Cluster, HttpSink, Process, Report, Sandbox, Value, repository};

/// The sandbox's loopback, as a guest sees it.
pub const HOST: &str = "10.0.2.2";
/// One of the files in the MCS's reply.
pub const KUBECONFIG: &str = "/etc/kubernetes/kubeconfig";
/// An emulated boot takes under a minute on an idle machine.
const PATIENCE: Duration = Duration::from_secs(900);

pub struct Site {
    pub cluster: Cluster,
    pub sink: HttpSink,
    pub sandbox: Sandbox,
}

impl Site {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        Self {
            cluster: sandbox.cluster(),
            sink: sandbox.sink(),
            sandbox,
        }
    }

    pub fn pointer(&self, spec: &str) -> String {
        let url = self.cluster.server.url_at(HOST, "/config/worker");
        kit::pointer(spec, &url, self.cluster.authority)
    }

    pub fn sink_url(&self) -> String {
        self.sink.url_at(HOST, "/v1/reports")
    }

    /// Takes the arguments of `qemu/boot`.
    pub fn boot(&self, arguments: &[&str]) -> Guest {
        let mut boot = Command::new(repository().join("qemu/boot"));
        Guest(Process::start(boot.arg("--isolated").args(arguments)).patient_for(PATIENCE))
    }

    /// The sink's reports in their order, each once.
    pub fn reports(&self) -> Vec<Report> {
        let mut reports = self.sink.reports();
        reports.sort_by_key(|report| report["seq"].as_u64());
        reports.dedup();
        reports
    }
}

/// Its serial log is kept under `target/artifacts/dropin`, named after the test.
pub struct Guest(pub Process);

impl Guest {
    /// Waits until it has powered off, and gives its console.
    #[track_caller]
    pub fn finish(mut self) -> String {
        self.0.finish().success().stdout
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let directory = repository().join("target/artifacts/dropin");
        let test = thread::current()
            .name()
            .unwrap_or("boot")
            .replace("::", ".");
        let output = self.0.output();
        let kept = fs::create_dir_all(&directory).and_then(|()| {
            fs::write(
                directory.join(test + ".log"),
                output.stdout + &output.stderr,
            )
        });
        assert!(kept.is_ok() || thread::panicking(), "the log: {kept:?}");
    }
}

/// A file that `prepare` has built.
pub fn prepared(arch: &str, name: &str) -> String {
    let path = repository()
        .join("target/test-images")
        .join(arch)
        .join(name);
    assert!(path.exists(), "run tests/dropin/prepare first");
    path.to_str().unwrap().to_owned()
}

/// Runs shell text that must succeed, with `$1` and so on, and gives what it printed.
#[track_caller]
pub fn shell(text: &str, arguments: &[&str]) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-euc", text, "-"])
        .args(arguments)
        .current_dir(repository());
    Process::start(&mut bash)
        .patient_for(PATIENCE)
        .finish()
        .success()
        .stdout
}

/// Each file of the MCS's reply, with its content.
pub fn served_files() -> Vec<(String, String)> {
    let reply: Value = serde_json::from_slice(&kit::mcs_reply("small-3.3.0.ign")).unwrap();
    let file = |file: &Value| {
        let (_, encoded) = file["contents"]["source"].as_str()?.split_once(',')?;
        let content =
            String::from_utf8(percent_encoding::percent_decode_str(encoded).collect()).ok()?;
        Some((file["path"].as_str()?.into(), content))
    };
    let files = reply["storage"]["files"].as_array().unwrap();
    files.iter().map(|entry| file(entry).unwrap()).collect()
}

/// `STAGE STATE` for each stage that ended.
pub fn results(reports: &[Report]) -> Vec<String> {
    let done = reports.iter().filter(|report| report.event() == "done");
    done.map(|report| format!("{} {}", report["stage"].as_str().unwrap(), report.state()))
        .collect()
}
