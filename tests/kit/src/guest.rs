//! A machine under QEMU, and the scripts that prepare one.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use crate::{Output, Process, Report, repository, untangled};

/// The sandbox's loopback, as a guest sees it.
pub const HOST: &str = "10.0.2.2";
/// An emulated boot takes up to a minute on an idle machine, and an install three.
pub const PATIENCE: Duration = Duration::from_secs(1200);

/// Seen through its serial console, [`untangled`]. The bytes as they came are kept as `target/artifacts/NAME.log`.
pub struct Guest {
    name: String,
    qemu: Process,
}

impl Guest {
    /// Takes the arguments of `qemu/boot`.
    #[track_caller]
    pub fn boot(name: &str, arguments: &[impl AsRef<OsStr>]) -> Self {
        let mut boot = Command::new(repository().join("qemu/boot"));
        Self::start(name, boot.arg("--isolated").args(arguments))
    }

    /// Takes a command that becomes QEMU.
    #[track_caller]
    pub fn start(name: &str, command: &mut Command) -> Self {
        Self {
            name: name.into(),
            qemu: Process::start(command).patient_for(PATIENCE),
        }
    }

    /// Names the log after the running test.
    #[track_caller]
    pub fn boot_in_suite(suite: &str, arguments: &[impl AsRef<OsStr>]) -> Self {
        let test = thread::current()
            .name()
            .unwrap_or("boot")
            .replace("::", ".");
        Self::boot(&format!("{suite}/{test}"), arguments)
    }

    pub fn console(&self) -> String {
        untangled(&self.qemu.output().stdout)
    }

    pub fn reports(&self) -> Vec<Report> {
        Report::all_in(&self.console())
    }

    pub fn has_ended(&self) -> bool {
        self.qemu.has_exited()
    }

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        self.wait_for_any(&[text]);
    }

    #[track_caller]
    pub fn wait_for_any(&self, texts: &[&str]) {
        self.qemu.wait_for(&texts.join(" or "), |output| {
            let console = untangled(&output.stdout);
            (texts.iter().any(|text| console.contains(text))).then_some(())
        });
    }

    /// Waits for `count` reports that are `wanted`, and returns the last of them.
    #[track_caller]
    pub fn wait_for_reports(&self, count: usize, wanted: impl Fn(&Report) -> bool) -> Report {
        self.qemu.wait_for("the report wanted", |output| {
            let reports = Report::all_in(&untangled(&output.stdout));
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

    /// Waits until it has powered off or rebooted by itself, and gives its console.
    #[track_caller]
    pub fn finish(&mut self) -> String {
        untangled(&self.qemu.finish().success().stdout)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let log = repository().join(format!("target/artifacts/{}.log", self.name));
        let output = self.qemu.output();
        let kept = fs::create_dir_all(log.parent().expect("it has a directory"))
            .and_then(|()| fs::write(&log, output.stdout + &output.stderr));
        assert!(kept.is_ok() || thread::panicking(), "the log: {kept:?}");
    }
}

/// A file that the suite's `prepare` script has built.
#[track_caller]
pub fn prepared(arch: &str, name: &str) -> String {
    let path = format!(
        "{}/target/test-images/{arch}/{name}",
        repository().display()
    );
    assert!(
        fs::exists(&path).unwrap(),
        "{path} is missing: 'tests/run prepare' builds it"
    );
    path
}

/// The directory of `qemu/coreos/build`, which the suite's `prepare` script has filled.
#[track_caller]
pub fn coreos_system(arch: &str) -> String {
    let printed = shell(r#"qemu/coreos/build "$1""#, &[arch]).stdout;
    printed.trim_end().to_owned()
}

/// Runs shell text in the repository, with `$1` and so on. It must succeed.
#[track_caller]
pub fn shell(text: &str, arguments: &[&str]) -> Output {
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", text, "-"]);
    Process::start(bash.args(arguments).current_dir(repository()))
        .patient_for(PATIENCE)
        .finish()
        .success()
}
