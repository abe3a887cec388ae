//! A guest's image, and the sink that it reports to.

use std::thread;
use std::time::{Duration, Instant};

use kit::guest::{Guest, PATIENCE, prepared, shell};
use kit::{HttpSink, Report, Sandbox};

/// The sandbox's port 9622, as a guest reaches it.
pub const SINK_URL: &str = "http://10.0.2.2:9622/v1/reports";

pub fn sink(sandbox: &Sandbox) -> HttpSink {
    sandbox.sink_at("127.0.0.1:9622", None)
}

/// Runs `initramfs/build` with these settings and `--append-to`, into the sandbox's `dist`.
pub fn build(sandbox: &Sandbox, arch: &str, settings: &str, initrd: &str) {
    let script = r#"initramfs/build "$1" --no-standalone --allow-large \
        --binary "$2" --settings "$3" --append-to "$4" --out "$5""#;
    let (binary, settings) = (
        prepared(arch, "ignfetch"),
        sandbox.write("settings", settings),
    );
    shell(
        script,
        &[arch, &binary, &settings, initrd, &sandbox.path("dist")],
    );
}

#[track_caller]
pub fn wait_for_report(guest: &Guest, sink: &HttpSink, wanted: impl Fn(&Report) -> bool) -> Report {
    let began = Instant::now();
    loop {
        let is_over = guest.has_ended() || began.elapsed() > PATIENCE;
        let reports = sink.reports();
        if let Some(report) = reports.iter().find(|report| wanted(report)) {
            return report.clone();
        }
        assert!(!is_over, "the guest gave only {reports:#?}");
        thread::sleep(Duration::from_millis(200));
    }
}
