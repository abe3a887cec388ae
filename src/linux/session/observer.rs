//! Passes a fetch's progress on to the reporter, without the faults of a network that is still starting.

use ignfetch::failure::{Code, Failure, State};
use ignfetch::progress::{FailedAttempt, Observer, Target};

use super::Session;

impl Session<'_> {
    /// Reports an attempt that will be retried, unless the network may still be coming up. Says
    /// whether it has.
    pub fn report_attempt(&self, failed: &FailedAttempt) -> bool {
        let failure = &failed.failure;
        let is_fault = failure.state() > State::Waiting || !self.network_is_starting(failure);
        if is_fault {
            self.reporter.retrying(failed);
        }
        is_fault
    }
}

impl Observer for Session<'_> {
    fn attempting(&self, target: &Target, attempt: u32) {
        self.reporter.attempting(target, attempt);
    }

    fn retrying(&self, failed: &FailedAttempt) {
        self.report_attempt(failed);
    }

    fn lagging(&self, attempt: &FailedAttempt) {
        self.reporter.lagging(attempt);
    }

    fn recovered(&self) {
        self.reporter.recovered();
    }

    fn warning(&self, warning: &Failure, target: &Target) {
        self.reporter.warning(warning, target);
    }

    fn last_code(&self) -> Option<Code> {
        self.reporter.last_code()
    }
}
