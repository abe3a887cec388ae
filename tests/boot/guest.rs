//! A running machine, seen through its serial console.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use kit::{Process, Report, encode, json, repository};

use crate::rig::master_config;

/// An emulated boot takes seconds on an idle machine.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Guest(Process);

impl Guest {
    pub fn start(boot: &mut Command) -> Self {
        Self(Process::start(boot).patient_for(PATIENCE))
    }

    pub fn console(&self) -> String {
        self.0.output().stdout
    }

    pub fn reports(&self) -> Vec<Report> {
        Report::all_in(&self.console())
    }

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        self.0.wait_for_text(text);
    }

    /// Waits for `count` reports that are `wanted`, and returns the last of them.
    #[track_caller]
    pub fn wait_for_reports(&self, count: usize, wanted: impl Fn(&Report) -> bool) -> Report {
        self.0.wait_for("the report wanted", |output| {
            let reports = Report::all_in(&output.stdout);
            reports.into_iter().filter(&wanted).nth(count - 1)
        })
    }

    /// A final report ends the wait too, so that the caller's check of the code fails at once.
    #[track_caller]
    pub fn wait_for_code(&self, code: &str) -> Report {
        self.wait_for_reports(1, |report| {
            report.code() == code || report.event() == "done"
        })
    }

    /// The machine must have fetched the `master` config.
    #[track_caller]
    pub fn expect_success(&self) -> Report {
        let done = self.wait_for_reports(1, |report| report.event() == "done");
        let config = master_config();
        let digest = encode::sha512(&config).replace("sha512-", "*");
        done.expect("", "ok", json!({ "bytes": config.len(), "sha512": digest }));
        done
    }

    /// QEMU also ends after a kernel panic, so the kernel's last words count too.
    #[track_caller]
    pub fn expect_power_off(&mut self) {
        let output = self.0.finish().success();
        assert!(output.stdout.contains("reboot: Power down"), "{output}");
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let directory = repository().join("target/artifacts/boot");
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
