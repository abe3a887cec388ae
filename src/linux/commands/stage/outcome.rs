//! How a run of Ignition ended.

use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use ignfetch::failure::{Clue, Code, Failure};
use ignfetch::monitor::Tail;
use ignfetch::progress::{FailedAttempt, Observer};
use ignfetch::stock::Log;

use super::CANNOT_RUN;
use crate::host::read_fact;
use crate::session::Session;
use crate::sys::exit::FAILED;
use crate::sys::signals::{STOP_SIGNALS, signal_name};

pub struct Outcome {
    pub status: ExitStatus,
    /// Ignition's one error line, or empty.
    pub error: String,
    pub detail: String,
    pub log: Tail,
    /// The error under one of our codes, if it ended a fetch that was left to Ignition.
    pub diagnosed: Option<FailedAttempt>,
}

impl Outcome {
    pub fn not_started(program: &str, error: &str) -> Self {
        Self {
            status: ExitStatus::from_raw(i32::from(CANNOT_RUN) << 8),
            error: format!("cannot run {program}: {error}"),
            detail: String::new(),
            log: Tail::default(),
            diagnosed: None,
        }
    }

    pub fn failure(&self) -> Failure {
        let diagnosed = self.diagnosed.as_ref().map(|failed| failed.failure.clone());
        let mut failure = diagnosed.unwrap_or_else(|| Failure::new(Code::StageFailed));
        for (key, text) in [("error", &self.error), ("detail", &self.detail)] {
            if !text.is_empty() {
                failure = failure.text(key, text);
            }
        }
        match self.status.signal() {
            Some(signal) => {
                failure.note(Clue::Stopped, STOP_SIGNALS.contains(&signal));
                failure.text("signal", signal_name(signal))
            }
            None => failure.number("exit_status", self.code()),
        }
    }

    pub fn report_failure(&self, session: &Session<'_>, stage: &str) {
        session.send_log(&format!("ignition-{stage}.service"), &self.log);
        if let Some(failed) = &self.diagnosed {
            session.reporter.attempting(&failed.target, failed.attempt);
        }
        let failure = session.in_context(self.failure());
        session.setup.tell_journal(&failure);
        session.reporter.failed(&failure);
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
                "{}\n{}\n{}\n{}\n",
                self.status.into_raw(),
                self.error,
                self.detail,
                self.diagnosed.is_some()
            ),
        )
    }

    pub fn take(path: &Path) -> Option<Self> {
        let saved = read_fact(path)?;
        let _ = fs::remove_file(path);
        let mut lines = saved.lines();
        let [status, error, detail, was_diagnosed] = [(); 4].map(|()| lines.next().unwrap_or(""));
        Some(Self {
            log: Tail::default(),
            status: ExitStatus::from_raw(status.parse().ok()?),
            error: error.into(),
            detail: detail.into(),
            diagnosed: (Log::of_failure(error, detail).ending())
                .filter(|_| was_diagnosed == "true"),
        })
    }
}
