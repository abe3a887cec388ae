//! What a fetch is asked to do.

use core::time::Duration;

use crate::config::{Digest, Spec};
use crate::failure::Failure;
use crate::trace::Trace;
use crate::tree::Source;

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
    /// Ends the fetch at the first thing that needs the network.
    pub offline: bool,
    /// Takes a local source out of a Secret or base64, which no machine would.
    pub unwraps: bool,
    /// Fails on a config that cannot install a machine, where a boot warns and goes on.
    pub is_strict: bool,
    pub trace: Trace<'a>,
    pub stock: Option<Stock<'a>>,
}

/// The image's Ignition, which a server or proxy should not be able to tell from us.
#[derive(Clone, Copy)]
pub struct Stock<'a> {
    pub version: &'a str,
    /// The spec in its `Accept`, where that is not the newest that it takes.
    pub asks_for: Option<Spec>,
    /// Whether `httpProxy` serves `https` URLs too, when there is no `httpsProxy`.
    pub falls_back_to_http_proxy: bool,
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
            unwraps: false,
            is_strict: false,
            trace: Trace::default(),
            stock: None,
        }
    }
}
