//! How a run of Ignition ended.

use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use ignfetch::failure::{Code, Failure};

use super::CANNOT_RUN;
use crate::host::journal::Tail;
use crate::host::read_fact;
use crate::session::Session;
use crate::sys::exit::FAILED;
use crate::sys::signals::signal_name;

pub struct Outcome {
    pub status: ExitStatus,
    /// Ignition's one error line, or empty.
    pub error: String,
    pub detail: String,
    pub log: Tail,
}

impl Outcome {
    pub fn not_started(program: &str, error: &str) -> Self {
        Self {
            status: ExitStatus::from_raw(i32::from(CANNOT_RUN) << 8),
            error: format!("cannot run {program}: {error}"),
            detail: String::new(),
            log: Tail::default(),
        }
    }

    pub fn failure(&self) -> Failure {
        let mut failure = Failure::new(Code::StageFailed);
        for (key, text) in [("error", &self.error), ("detail", &self.detail)] {
            if !text.is_empty() {
                failure = failure.text(key, text);
            }
        }
        match self.status.signal() {
            Some(signal) => failure.text("signal", signal_name(signal)),
            None => failure.number("exit_status", self.code()),
        }
    }

    pub fn report_failure(&self, session: &Session<'_>, stage: &str) {
        session.send_log(&format!("ignition-{stage}.service"), &self.log);
        session.reporter.failed(&session.in_context(self.failure()));
    }

    pub fn code(&self) -> u8 {
        self.status.code().map_or(FAILED, |code| code as u8)
    }

    /// Keeps it for a later process to [take](Self::take).
    pub fn save(&self, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(
            path,
            format!(
                "{}\n{}\n{}\n",
                self.status.into_raw(),
                self.error,
                self.detail
            ),
        )
    }

    pub fn take(path: &Path) -> Option<Self> {
        let saved = read_fact(path)?;
        let _ = fs::remove_file(path);
        let mut lines = saved.lines();
        Some(Self {
            status: ExitStatus::from_raw(lines.next()?.parse().ok()?),
            error: lines.next().unwrap_or("").into(),
            detail: lines.next().unwrap_or("").into(),
            log: Tail::default(),
        })
    }
}
