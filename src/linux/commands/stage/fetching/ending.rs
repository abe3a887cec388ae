//! How a stage that fetches ends, when it has not ended with Ignition's success.

use std::fs;
use std::path::PathBuf;

use ignfetch::failure::Failure;
use ignfetch::progress::FailedAttempt;

use super::{Fetching, Outcome, Stop};
use crate::host::file_error;
use crate::sys::exit::{DONE, FAILED};

impl Fetching<'_, '_> {
    /// Gives the stage's exit status, unless it is to be that of Ignition's run.
    pub(super) fn end_stage(&self, stop: Stop) -> Option<u8> {
        let (failed, status) = match stop {
            Stop::NeedsNetwork => match self.task.ask_for_network() {
                Ok(()) => return Some(DONE),
                Err(error) => {
                    let failure = Failure::from(file_error(error));
                    (
                        FailedAttempt::at_start(
                            failure.text("path", self.task.ignition.neednet().display()),
                        ),
                        Some(FAILED),
                    )
                }
            },
            // The next stage meets the same fault.
            Stop::Fault(failed) if self.put_off(&failed.failure, None) => return Some(DONE),
            Stop::Fault(failed) => (failed, Some(FAILED)),
            Stop::IgnitionFailed(outcome) if self.put_off(&outcome.failure(), Some(&outcome)) => {
                return Some(DONE);
            }
            Stop::IgnitionFailed(outcome) => {
                outcome.report_failure(self.session, self.task.stage.name());
                return outcome.status.code().map(|_| outcome.code());
            }
        };
        self.opening.release();
        self.session.setup.tell_journal(&failed.failure);
        self.session.reporter.finished(&Err(failed));
        status
    }

    /// Leaves a failure of `fetch-offline` to `fetch`, which has a network to report it on. Says
    /// whether that is arranged. Ignition's own failure is passed on rather than met again, since
    /// some platforms give their config only once.
    fn put_off(&self, failure: &Failure, outcome: Option<&Outcome>) -> bool {
        let ignition = self.task.ignition;
        // `fetch` runs only if the flag is there and the cache is not.
        let arranged = self.task.reports_after_offline()
            && ignition.neednet().exists()
            && (fs::remove_file(ignition.cache()).is_ok() || !ignition.cache().exists())
            && outcome.is_none_or(|outcome| {
                outcome.status.code().is_some() && outcome.save(&self.offline_failure()).is_ok()
            });
        if arranged {
            self.session.reporter.say(&format_args!(
                "{failure}. The fetch stage will fail once the network is up to report it."
            ));
        }
        arranged
    }

    pub(super) fn offline_failure(&self) -> PathBuf {
        self.task.directory().join("fetch-offline-failure")
    }
}
