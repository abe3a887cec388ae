//! Reports a fetch by stock Ignition as we would our own.

use std::path::Path;
use std::time::Duration;

use ignfetch::codec::gzip;
use ignfetch::config::Spec;
use ignfetch::failure::{Code, Evidence, Failure};
use ignfetch::host::Network;
use ignfetch::progress::{FailedAttempt, Observer, Target};
use ignfetch::stock::{self, Log, RetryClock};
use ignfetch::time::{Clock, Instant};
use ignfetch::url::Url;
use ignfetch::{net, tls};
use static_cell::ConstStaticCell;

use super::direct::Direct;
use crate::session::Session;

/// From one probe to the next, if the fault has changed and if it has not.
const GAPS: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(60)];

static MEMORY: ConstStaticCell<(tls::Buffers, gzip::Window)> =
    ConstStaticCell::new((tls::Buffers::new(), [0; _]));

pub struct Diagnosis<'a, 's> {
    session: &'a Session<'s>,
    memory: &'static mut (tls::Buffers, gzip::Window),
    retries: RetryClock,
    probed: Option<Probed>,
}

struct Probed {
    at: Instant,
    target: Target,
    seen: Failure,
}

impl Probed {
    fn is_about(&self, fault: &FailedAttempt) -> bool {
        self.seen.code() == fault.failure.code() && self.target == fault.target
    }
}

impl<'a, 's> Diagnosis<'a, 's> {
    /// `None` the second time: a process has one fetch, and memory for one diagnosis.
    pub fn new(session: &'a Session<'s>) -> Option<Self> {
        Some(Self {
            session,
            memory: MEMORY.try_take()?,
            retries: RetryClock::default(),
            probed: None,
        })
    }

    /// Probes the server, if that is due and allowed.
    pub async fn probe_if_due(&mut self, fault: &FailedAttempt) {
        let Some((url, direct)) = self.way_to_probe(fault) else {
            return;
        };
        let Session { host, setup, .. } = *self.session;
        let may_use_tls = setup.settings.why_no_tls().is_none();
        let buffers = may_use_tls.then_some(&mut self.memory.0);
        let dialled = &|address| direct.includes(address);
        let seen = stock::probe(host, &fault.failure, &url, dialled, buffers).await;
        self.probed = Some(Probed {
            at: host.clock.now(),
            target: fault.target.clone(),
            seen,
        });
    }

    fn way_to_probe<'f>(&self, fault: &'f FailedAttempt) -> Option<(Url<'f>, Direct)> {
        let is_too_soon = self.probed.as_ref().is_some_and(|last| {
            self.session.poller.now() < last.at + GAPS[usize::from(last.is_about(fault))]
        });
        let is_elsewhere = fault.failure.evidence().get("redirected_to").is_some();
        if is_too_soon || is_elsewhere || stock::is_platform_service(&fault.target.url) {
            return None;
        }
        let url = Url::parse(&fault.target.url).ok()?;
        Some((url, Direct::shown_for(&fault.failure, &url)?))
    }

    /// `warning` says why the fetch is Ignition's, which an error with no code of ours repeats.
    pub fn report(&mut self, mut fault: FailedAttempt, warning: &Failure) {
        let network = self.session.host.net;
        if let Some(probed) = self.probed.as_ref().filter(|last| last.is_about(&fault)) {
            fault.failure.absorb(&probed.seen);
            net::investigate(network, &mut fault.failure);
        }
        if fault.failure.code() == Code::Delegated {
            fault.failure.evidence_mut().append(warning.evidence());
        }
        fault.failure = with_local_cause(network, fault.failure);
        let (limit, now) = (
            self.session.setup.settings.stuck_after,
            self.session.poller.now(),
        );
        self.retries.escalate(&mut fault, limit, now);
        self.session.report_attempt(&fault);
    }

    /// Adds the facts of the MCS's reply, once Ignition has its config.
    pub fn describe(&mut self, log: &Log, cache: &Path, asked: Spec, evidence: &mut Evidence) {
        let (files, reporter) = (self.session.host.files, self.session.reporter);
        let target = log.served.as_ref().unwrap_or(&log.target);
        let attempt = if *target == log.target {
            log.attempt
        } else {
            0
        };
        reporter.attempting(target, attempt);
        let (cache, window) = (cache.to_str().unwrap_or(""), &mut self.memory.1);
        let warn = &|warning: &Failure| reporter.warning(warning, target);
        stock::cached_facts(files, cache, asked, window, evidence, warn);
    }
}

/// Go sees only that it cannot send. This gives the fault of the links or addresses in its place.
pub fn with_local_cause(network: &dyn Network, failure: Failure) -> Failure {
    let cannot_send = matches!(failure.code(), Code::NetNoRoute | Code::DnsNoResolver);
    match cannot_send.then(|| network.status()?.fault()).flatten() {
        Some(mut lower) => {
            lower.absorb(&failure);
            net::investigate(network, &mut lower);
            lower
        }
        None => failure,
    }
}
