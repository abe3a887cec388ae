//! Reports reach their sinks, whatever becomes of the fetch, the sinks or ignfetch itself.

mod boot;
mod crashes;
mod http;
mod misbehaving;
mod syslog;

use kit::{Behaviour, Launch, Report, Sandbox, Server};

const CONFIG: &str = r#"{"ignition":{"version":"3.3.0"}}"#;

/// A server that behaves so, and a fetch from it that reports to `sinks`.
fn fetch_from(sandbox: &Sandbox, behaviour: Behaviour, sinks: &[&str]) -> (Server, Launch) {
    let server = sandbox.http();
    let url = server.file("/config", CONFIG);
    server.play(behaviour);
    let launch = (sinks.iter()).fold(sandbox.fetch(&url), |launch, sink| {
        launch.args(&["--report", sink])
    });
    (server, launch)
}

fn seqs(reports: &[Report]) -> Vec<u64> {
    reports
        .iter()
        .map(|report| report["seq"].as_u64().unwrap())
        .collect()
}

/// Reports stay on standard error, where the test reads them.
fn enter_initramfs(sandbox: &Sandbox) {
    sandbox.install("/etc/initrd-release", "");
    sandbox.install("/etc/ignfetch.conf", "console=stderr\n");
}
