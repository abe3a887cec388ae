//! What a fetch is asked to do, and what it tells its caller.

use core::time::Duration;

use crate::config::{Digest, Spec};
use crate::failure::{Code, Evidence, Failure};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Url(&'a str),
    /// A local file; `-` is standard input.
    Path(&'a str),
    /// A local device whose content is padded with NULs, which need no warning.
    Padded(&'a str),
}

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
        }
    }
}

/// What is being fetched, in printable ASCII and free of secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// A redacted URL or a path, cut to fit.
    pub url: heapless::String<512>,
    /// The machine config pool, if the URL looks like an MCS's.
    pub pool: Option<heapless::String<64>>,
}

/// A failed attempt. `failure.state` is the state that the machine is in now.
#[derive(Clone, Debug)]
pub struct Setback {
    pub failure: Failure,
    pub target: Target,
    /// Counts from 1 for each document.
    pub attempt: u32,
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
