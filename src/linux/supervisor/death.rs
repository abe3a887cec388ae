//! An end that the child could not report itself.

use ignfetch::failure::{Clue, Code, Failure, State};
use ignfetch::progress::Observer;

use crate::session::Session;
use crate::sys::exit::{DONE, FAILED};
use crate::sys::notes::{LastReport, Notes};
use crate::sys::signals::{CHILD_HANGS, STOP_SIGNALS, signal_name};

pub struct Death {
    pub failure: Failure,
    /// Whether it was asked to stop, rather than crashed.
    pub was_stopped: bool,
    last_report: Option<LastReport>,
}

impl Death {
    pub(super) fn new(notes: &Notes, signal: libc::c_int) -> Self {
        let (last_report, last_words) = (notes.last_report(), notes.last_words());
        let was_stopped = STOP_SIGNALS.contains(&signal);
        let has_hung = signal == CHILD_HANGS.as_raw();
        let signal = signal_name(signal);
        let failure = Failure::new(Code::Internal);
        let mut failure = if was_stopped {
            failure
                .text("cause", format_args!("stopped by {signal}"))
                .noting(Clue::Stopped)
        } else if has_hung {
            failure.text("cause", "it hung, and was killed")
        } else if last_words.is_empty() {
            failure.text("cause", format_args!("killed by {signal}"))
        } else {
            failure.text("cause", last_words)
        };
        if let Some(code) = last_report.as_ref().and_then(|last| last.code) {
            failure = failure.text("last_code", code);
        }
        Self {
            failure,
            was_stopped,
            last_report,
        }
    }

    /// Ends the stage that the child was in, or `stage` if it had reported none.
    pub fn report(&self, session: &Session<'_>, stage: &str) {
        if self.had_finished() {
            return;
        }
        let last = self.last_report.as_ref();
        session
            .reporter
            .enter(last.map_or(stage, |last| &last.stage));
        if let Some(last) = last {
            session.reporter.attempting(&last.target, last.attempt);
        }
        session.reporter.failed(&self.failure);
    }

    pub(super) fn status(&self) -> u8 {
        if self.was_stopped && self.has_reported_success() {
            DONE
        } else {
            FAILED
        }
    }

    pub fn has_reported_success(&self) -> bool {
        (self.last_report.as_ref()).is_some_and(|last| last.state == State::Ok)
    }

    /// A child that is stopped while it delivers its result has not failed for that.
    fn had_finished(&self) -> bool {
        self.was_stopped && self.has_reported_result()
    }

    /// The stage of its last report.
    pub fn stage(&self) -> Option<&str> {
        Some(&self.last_report.as_ref()?.stage)
    }

    pub fn has_reported_result(&self) -> bool {
        self.last_report.as_ref().is_some_and(LastReport::is_result)
    }
}
