//! A QEMU guest, and the sink that it reports to.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use kit::{HttpSink, Process, Report, Sandbox, repository};

use crate::shell;

/// The sandbox's port 9622, as a guest reaches it.
pub const SINK_URL: &str = "http://10.0.2.2:9622/v1/reports";
/// An emulated boot takes a minute on an idle machine.
const PATIENCE: Duration = Duration::from_secs(900);

pub fn sink(sandbox: &Sandbox) -> HttpSink {
    sandbox.sink_at("127.0.0.1:9622", None)
}

/// A file that `tests/install/prepare` has built.
pub fn prepared(arch: &str, name: &str) -> String {
    let path = repository()
        .join("target/test-images")
        .join(arch)
        .join(name);
    assert!(path.exists(), "run tests/install/prepare first");
    path.to_str().unwrap().to_owned()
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

/// Its serial log is kept as `target/artifacts/install/NAME.log`.
pub struct Guest<'a> {
    name: &'a str,
    qemu: Process,
    sink: &'a HttpSink,
}

impl<'a> Guest<'a> {
    pub fn boot(name: &'a str, sink: &'a HttpSink, arguments: &[&str]) -> Self {
        let mut boot = Command::new(repository().join("qemu/boot"));
        let qemu = Process::start(boot.arg("--isolated").args(arguments)).patient_for(PATIENCE);
        Self { name, qemu, sink }
    }

    #[track_caller]
    pub fn wait_for_report(&self, wanted: impl Fn(&Report) -> bool) -> Report {
        let began = Instant::now();
        loop {
            let is_over = self.qemu.has_exited() || began.elapsed() > PATIENCE;
            let reports = self.sink.reports();
            if let Some(report) = reports.iter().find(|report| wanted(report)) {
                return report.clone();
            }
            assert!(!is_over, "{} gave only {reports:#?}", self.name);
            thread::sleep(Duration::from_secs(1));
        }
    }

    /// Waits until it has powered off or rebooted by itself, and gives its console.
    #[track_caller]
    pub fn finish(mut self) -> String {
        self.qemu.finish().success().stdout
    }
}

impl Drop for Guest<'_> {
    fn drop(&mut self) {
        let directory = repository().join("target/artifacts/install");
        let (log, output) = (format!("{}.log", self.name), self.qemu.output());
        let kept = fs::create_dir_all(&directory)
            .and_then(|()| fs::write(directory.join(log), output.stdout + &output.stderr));
        assert!(kept.is_ok() || thread::panicking(), "the log: {kept:?}");
    }
}
