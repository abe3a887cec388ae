//! An MCS and a sink, and a guest that boots against them.

use kit::guest::{Guest, HOST};
use kit::{Cluster, HttpSink, Report, Sandbox, Value};

/// One of the files in the MCS's reply.
pub const KUBECONFIG: &str = "/etc/kubernetes/kubeconfig";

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
        Guest::boot_in_suite("dropin", arguments)
    }

    #[track_caller]
    pub fn assert_ignfetch_asked_once(&self) {
        let requests = self.cluster.server.requests();
        assert_eq!(requests.len(), 1);
        assert!(
            requests[0]
                .header("user-agent")
                .unwrap()
                .contains(" ignfetch/")
        );
    }

    /// The sink's reports in their order, each once.
    pub fn reports(&self) -> Vec<Report> {
        let mut reports = self.sink.reports();
        reports.sort_by_key(|report| report["seq"].as_u64());
        reports.dedup();
        reports
    }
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

/// `STAGE STATE` for each stage that ended. The watcher has a success to report only in a slow boot.
pub fn results(reports: &[Report]) -> Vec<String> {
    let done = reports.iter().filter(|report| {
        report.event() == "done" && !(report.is_watchers() && report.state() == "ok")
    });
    done.map(|report| format!("{} {}", report["stage"].as_str().unwrap(), report.state()))
        .collect()
}
