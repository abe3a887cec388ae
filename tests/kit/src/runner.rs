//! Runs the ignfetch binary. Every run's output is searched for secrets and control characters.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use crate::{Output, PATIENCE, Process, Report, Sandbox, assert_clean};

/// A program of the ignfetch package, as built for the running test.
pub fn binary(name: &str) -> PathBuf {
    let test = env::current_exe().expect("/proc is mounted");
    test.ancestors()
        .nth(2)
        .expect("tests are built in PROFILE/deps")
        .join(name)
}

impl Sandbox {
    /// ignfetch with these arguments, in the temporary directory, with only `PATH` set.
    pub fn ignfetch(&self, arguments: &[&str]) -> Launch {
        let mut command = Command::new(binary("ignfetch"));
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env_clear();
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        Launch {
            command,
            input: Vec::new(),
            limit: PATIENCE,
        }
    }

    /// `ignfetch fetch SOURCE`, with a result that [`Self::out`] reads.
    pub fn fetch(&self, source: &str) -> Launch {
        self.ignfetch(&["fetch", source, "--out", &self.out_path()])
    }

    /// The same for a pointer given as text, which is saved to a file first.
    pub fn fetch_pointer(&self, pointer: impl AsRef<[u8]>) -> Launch {
        self.fetch(&self.write("pointer.ign", pointer))
    }

    pub fn out_path(&self) -> String {
        self.path("out/user.ign")
    }

    pub fn out(&self) -> Option<Vec<u8>> {
        fs::read(self.out_path()).ok()
    }
}

#[must_use]
pub struct Launch {
    command: Command,
    input: Vec<u8>,
    limit: Duration,
}

impl Launch {
    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    /// Makes the first failure final.
    pub fn once(self) -> Self {
        self.args(&["--attempts", "1"])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.input = input.as_ref().to_owned();
        self
    }

    /// See [`Process::patient_for`].
    pub fn patient_for(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// For what the methods above cannot arrange, such as resource limits.
    pub fn with(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(&mut self.command);
        self
    }

    #[track_caller]
    pub fn start(mut self) -> Running {
        Running(Process::start_with_input(&mut self.command, self.input).patient_for(self.limit))
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.start().finish()
    }
}

/// Also a [`Process`], for signals and text.
pub struct Running(Process);

impl Running {
    pub fn reports(&self) -> Vec<Report> {
        reports_in(&self.0.output())
    }

    /// The first report, past or future, that is wanted.
    #[track_caller]
    pub fn wait_for_report(&self, wanted: impl Fn(&Report) -> bool) -> Report {
        self.0.wait_for("the report wanted", |output| {
            reports_in(output).into_iter().find(&wanted)
        })
    }

    #[track_caller]
    pub fn wait_for_code(&self, code: &str) -> Report {
        let first = |output: &Output| reports_in(output).into_iter().find(|r| r.code() == code);
        self.0.wait_for(code, first)
    }

    /// The first report whose evidence has this key.
    #[track_caller]
    pub fn wait_for_evidence(&self, key: &str) -> Report {
        self.wait_for_report(|report| !report["evidence"][key].is_null())
    }

    /// Waits for it to exit by itself.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        Run::checked(self.0.finish())
    }

    #[track_caller]
    pub fn kill(mut self) -> Run {
        Run::checked(self.0.kill())
    }
}

impl Deref for Running {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !thread::panicking() {
            Run::checked(self.0.kill());
        }
    }
}

/// A run that has ended. Also an [`Output`], for `code()`, `stdout` and `stderr`.
pub struct Run {
    pub output: Output,
    pub reports: Vec<Report>,
}

impl Run {
    #[track_caller]
    fn checked(output: Output) -> Self {
        assert_clean(&output.stdout);
        assert_clean(&output.stderr);
        Self {
            reports: reports_in(&output),
            output,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code(), Some(code), "\n{}", self.output);
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts exit status 1, and the last report as [`Report::expect`] does.
    #[track_caller]
    pub fn fails_with(self, code: &str, evidence: serde_json::Value) -> Self {
        let run = self.exits(1);
        run.last().expect(code, "failed", evidence);
        run
    }

    /// The first report with this code.
    #[track_caller]
    pub fn report(&self, code: &str) -> &Report {
        match self.reports.iter().find(|report| report.code() == code) {
            Some(report) => report,
            None => panic!("no report has the code {code}\n{}", self.output),
        }
    }

    #[track_caller]
    pub fn last(&self) -> &Report {
        self.reports
            .last()
            .unwrap_or_else(|| panic!("there is no report\n{}", self.output))
    }

    /// The codes reported, in order, without immediate repeats.
    pub fn codes(&self) -> Vec<&str> {
        let codes = self.reports.iter().map(Report::code);
        let mut codes: Vec<_> = codes.filter(|code| !code.is_empty()).collect();
        codes.dedup();
        codes
    }
}

impl Deref for Run {
    type Target = Output;

    fn deref(&self) -> &Output {
        &self.output
    }
}

/// With `--json`, standard output also has the reports that the console shortens.
fn reports_in(output: &Output) -> Vec<Report> {
    let mut on_console = Report::all_in(&output.stderr);
    on_console.extend(Report::all_in(&output.stdout));
    let lines = output.stdout.split_inclusive('\n');
    let bare = lines.filter(|line| line.starts_with(r#"{"v":"#) && line.ends_with('\n'));
    let bare: Vec<_> = bare.map(|line| Report::parse(line.trim_end())).collect();
    if bare.is_empty() { on_console } else { bare }
}
