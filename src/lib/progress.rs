//! How a fetch is going. The fetch tells it, and the reporter listens.

use core::fmt::{Display, Write};

use crate::failure::{Code, Evidence, Fact, Failure, Printable, State};
use crate::url::Url;

/// What is being fetched, in printable ASCII and free of secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// A redacted URL or a path, cut to fit.
    pub url: heapless::String<512>,
    /// The machine config pool, if the URL looks like an MCS's.
    pub pool: Option<heapless::String<64>>,
}

impl Target {
    pub fn named(name: impl Display) -> Self {
        let mut target = Self::default();
        let _ = write!(Printable(&mut target.url), "{name}");
        target
    }

    pub fn of_url(url: &Url<'_>) -> Self {
        Self {
            pool: crate::mcs::pool_of(url).and_then(|pool| pool.try_into().ok()),
            ..Self::named(url.redacted())
        }
    }
}

/// A failed attempt. `failure.state` is the state that the machine is in now.
#[derive(Clone, Debug)]
pub struct FailedAttempt {
    pub failure: Failure,
    pub target: Target,
    /// Counts from 1 for each document.
    pub attempt: u32,
    /// Nothing is wrong: an offline job has come to something remote.
    pub needs_network: bool,
}

impl FailedAttempt {
    /// A final failure that came before any attempt.
    pub fn at_start(failure: Failure) -> Self {
        Self {
            failure: failure.starting_as(State::Failed),
            target: Target::default(),
            attempt: 1,
            needs_network: false,
        }
    }

    /// Makes this the final failure; `limit` is the setting that ended the retries, if one did.
    pub(crate) fn given_up(mut self, limit: Option<&str>) -> Self {
        self.failure.set_state(State::Failed);
        if let Some(limit) = limit {
            self.failure.evidence_mut().text(Fact::GaveUp.key(), &limit);
        }
        self
    }
}

/// A finished fetch, described by the last document fetched.
#[derive(Clone, Debug)]
pub struct Fetched {
    pub evidence: Evidence,
    pub target: Target,
    pub attempt: u32,
}

impl Fetched {
    /// A final failure that came after the last document.
    pub fn but(&self, failure: Failure) -> FailedAttempt {
        FailedAttempt {
            target: self.target.clone(),
            attempt: self.attempt,
            ..FailedAttempt::at_start(failure)
        }
    }
}

/// Hears how a fetch is going. It is told of every attempt, and picks what is worth a report.
pub trait Observer {
    fn attempting(&self, target: &Target, attempt: u32);

    /// An attempt failed and another will follow. The final failure is returned instead.
    fn retrying(&self, failed: &FailedAttempt);

    /// The attempt goes on, but something is wrong with it.
    fn lagging(&self, _attempt: &FailedAttempt) {}

    /// The document that had been failing has arrived.
    fn recovered(&self);

    fn warning(&self, warning: &Failure, target: &Target);

    /// The code of the latest failure, which servers get in `User-Agent`.
    fn last_code(&self) -> Option<Code>;
}
