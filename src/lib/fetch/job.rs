//! What a fetch is asked to do, and what it tells its caller.

use core::time::Duration;

use crate::config::{Digest, Spec};
use crate::failure::{Code, Evidence, Failure, State};
use crate::source::{Source, Target};
use crate::trace::Trace;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub source: Source<'a>,
    /// The newest spec to ask for and accept. `None` takes the newest known of the source's line.
    pub spec: Option<Spec>,
    pub hash: Option<Digest>,
    /// A path or `data:` URL, trusted for the source.
    pub ca: Option<&'a str>,
    pub proxy: Option<&'a str>,
    pub no_proxy: &'a str,
    pub ntp: Option<&'a str>,
    pub deadline: Option<Duration>,
    pub attempts: Option<u32>,
    pub stuck_after: Option<Duration>,
    pub max_size: u32,
    /// Lets the caller end the retries on a fault that it has another answer to.
    pub gives_up_on: &'a dyn Fn(&Failure) -> bool,
    /// Ends the fetch at the first thing that needs the network; see [`Setback::needs_network`].
    pub offline: bool,
    pub trace: Trace<'a>,
}

impl<'a> Job<'a> {
    pub const DEFAULT_MAX_SIZE: u32 = 256 << 20;

    pub fn new(source: Source<'a>) -> Self {
        Self {
            source,
            spec: None,
            hash: None,
            ca: None,
            proxy: None,
            no_proxy: "",
            ntp: None,
            deadline: None,
            attempts: None,
            stuck_after: None,
            max_size: Self::DEFAULT_MAX_SIZE,
            gives_up_on: &|_| false,
            offline: false,
            trace: Trace::default(),
        }
    }
}

/// A failed attempt. `failure.state` is the state that the machine is in now.
#[derive(Clone, Debug)]
pub struct Setback {
    pub failure: Failure,
    pub target: Target,
    /// Counts from 1 for each document.
    pub attempt: u32,
    /// Nothing is wrong: an offline job has come to something remote.
    pub needs_network: bool,
}

impl Setback {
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
    pub(super) fn given_up(mut self, limit: Option<&str>) -> Self {
        self.failure.state = State::Failed;
        if let Some(limit) = limit {
            self.failure.evidence.text("gave_up", &limit);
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

/// Hears how a fetch is going. It is told of every attempt, and picks what is worth a report.
pub trait Observer {
    fn attempting(&self, target: &Target, attempt: u32);

    /// An attempt failed and another will follow. The final failure is returned instead.
    fn retrying(&self, setback: &Setback);

    /// The document that had been failing has arrived.
    fn recovered(&self);

    fn warning(&self, warning: &Failure, target: &Target);

    /// The code of the latest failure, which servers get in `User-Agent`.
    fn last_code(&self) -> Option<Code>;
}
