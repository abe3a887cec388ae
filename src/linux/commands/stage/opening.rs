//! Holds a stage's first reports back until it has something to say.
//!
//! `fetch-offline` mostly finds that it needs the network and leaves the work to `fetch`, which
//! would then say everything a second time.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::Poll;

use ignfetch::failure::{Code, Failure};
use ignfetch::progress::{FailedAttempt, Observer, Target};

use crate::session::Session;

const MOST_HELD: usize = 8;

pub struct Opening<'a, 's> {
    session: &'a Session<'s>,
    stage: &'static str,
    /// The warnings so far, until the start has been reported.
    held: RefCell<Option<Vec<(Failure, Target)>>>,
    latest: Cell<Option<FailedAttempt>>,
}

impl<'a, 's> Opening<'a, 's> {
    pub fn held(session: &'a Session<'s>, stage: &'static str) -> Self {
        session.reporter.enter(stage);
        Self {
            session,
            stage,
            held: RefCell::new(Some(Vec::new())),
            latest: Cell::new(None),
        }
    }

    /// The next attempt that fails and will be retried. Poll it after the fetch.
    pub async fn failed_attempt(&self) -> FailedAttempt {
        poll_fn(|_| self.latest.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Reports the start and the warnings so far, unless that has been done.
    pub fn release(&self) {
        let Some(warnings) = self.held.take() else {
            return;
        };
        self.session.start(self.stage);
        for (warning, target) in warnings {
            self.session.reporter.warning(&warning, &target);
        }
    }
}

impl Observer for Opening<'_, '_> {
    fn attempting(&self, target: &Target, attempt: u32) {
        self.session.reporter.attempting(target, attempt);
    }

    fn retrying(&self, failed: &FailedAttempt) {
        self.release();
        if self.session.report_attempt(failed) {
            self.latest.set(Some(failed.clone()));
        }
    }

    fn lagging(&self, attempt: &FailedAttempt) {
        self.release();
        self.session.reporter.lagging(attempt);
    }

    fn recovered(&self) {
        self.session.reporter.recovered();
    }

    fn warning(&self, warning: &Failure, target: &Target) {
        if let Some(held) = self
            .held
            .borrow_mut()
            .as_mut()
            .filter(|held| held.len() < MOST_HELD)
        {
            return held.push((warning.clone(), target.clone()));
        }
        self.release();
        self.session.reporter.warning(warning, target);
    }

    fn last_code(&self) -> Option<Code> {
        self.session.reporter.last_code()
    }
}
