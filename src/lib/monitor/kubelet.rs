//! What the kubelet's log says of its way into the cluster.

use core::time::Duration;
use std::prelude::v1::*;

use super::text::{ErrorText, Line};
use crate::time::Instant;

/// What keeps failing is logged again within a minute or so. What succeeds may go unlogged.
const REPEATS_WITHIN: Duration = Duration::from_secs(120);
const ANONYMOUS: &str = "system:anonymous";

#[derive(Clone, Copy)]
enum Event {
    Registering,
    Registered,
    CannotRegister,
    CannotRequest,
    /// Its next request has another name.
    RequestExpired,
    Approved,
    Issued,
    /// It watches the request that it has made.
    Watching,
    Ready,
    NotReady,
    LacksResolvConf,
    ApiError,
}

/// The first row whose words are in the line decides.
const EVENTS: &[(&str, Event)] = &[
    ("Attempting to register node", Event::Registering),
    ("Successfully registered node", Event::Registered),
    ("Unable to register node", Event::CannotRegister),
    (
        "Failed while requesting a signed certificate",
        Event::CannotRequest,
    ),
    ("was not signed", Event::RequestExpired),
    (" is approved", Event::Approved),
    (" is issued", Event::Issued),
    ("CertificateSigningRequest", Event::Watching),
    ("event=\"NodeReady\"", Event::Ready),
    ("Recording NodeReady event", Event::Ready),
    ("just became ready", Event::Ready),
    ("NetworkReady=false", Event::NotReady),
    ("Skipping pod synchronization", Event::NotReady),
    ("resolv-prepender failed", Event::LacksResolvConf),
    (ANONYMOUS, Event::ApiError),
    (":6443", Event::ApiError),
];

#[derive(Default)]
pub struct Kubelet {
    /// The name that it registers, which need not be the host's.
    pub node: Option<String>,
    pub registered_at: Option<Instant>,
    pub is_ready: bool,
    /// Why the node is not Ready, since when, and when that was last logged.
    pub not_ready: Option<(ErrorText, Instant, Instant)>,
    pub csr: Option<String>,
    pub is_approved: bool,
    pub certified_at: Option<Instant>,
    pub lacks_resolv_conf: bool,
    request_error: Option<(ErrorText, Instant)>,
    register_error: Option<ErrorText>,
    api_error: Option<(ErrorText, Instant)>,
}

/// Why a running kubelet has not registered its node.
pub enum Obstacle<'a> {
    AwaitsApproval,
    Error(&'a ErrorText),
}

impl Kubelet {
    pub fn on_line(&mut self, line: &Line<'_>, at: Instant) {
        self.lacks_resolv_conf &= line.level.is_none();
        let text = line.text;
        let Some(&(marker, event)) = EVENTS.iter().find(|(marker, _)| text.contains(marker)) else {
            return;
        };
        let name = || words(text.split_once(marker)?.1).last().map(String::from);
        let csr = || {
            words(text)
                .find(|it| it.starts_with("csr-") || it.starts_with("node-csr-"))
                .map(String::from)
        };
        match event {
            Event::Registering => (self.node, self.registered_at) = (name(), None),
            Event::Registered => (self.node, self.registered_at) = (name(), Some(at)),
            Event::CannotRegister => self.register_error = Some(ErrorText::of(line)),
            Event::CannotRequest => {
                (self.request_error, self.csr) = (Some((ErrorText::of(line), at)), None)
            }
            Event::RequestExpired => (self.csr, self.is_approved) = (None, false),
            Event::Approved => {
                (self.csr, self.is_approved, self.request_error) = (csr(), true, None)
            }
            Event::Issued => self.certified_at = self.certified_at.or(Some(at)),
            Event::Watching if text.contains("Caches populated") => {
                (self.request_error, self.is_approved) = (None, false)
            }
            Event::Ready => (self.is_ready, self.not_ready) = (true, None),
            // A node that has been Ready has reached its goal.
            Event::NotReady if !self.is_ready || self.registered_at.is_none() => {
                let since = self.not_ready.as_ref().map_or(at, |(_, since, _)| *since);
                (self.is_ready, self.not_ready) = (false, Some((ErrorText::of(line), since, at)));
            }
            Event::LacksResolvConf => self.lacks_resolv_conf = true,
            Event::ApiError if line.level == Some(b'E') || marker == ANONYMOUS => {
                self.api_error = Some((ErrorText::of(line), at));
            }
            _ => {}
        }
    }

    pub fn obstacle(&self, now: Instant) -> Option<Obstacle<'_>> {
        let is_certified = self.certified_at.is_some();
        if let Some(error) = recent(&self.request_error, now).filter(|_| !is_certified) {
            return Some(Obstacle::Error(error));
        }
        match self
            .register_error
            .as_ref()
            .or(recent(&self.api_error, now))
        {
            // Without a certificate it is nobody, so a refusal shows only that the API answers.
            Some(error) if !is_certified && (error.has(ANONYMOUS) || error.has("Unauthorized")) => {
                Some(Obstacle::AwaitsApproval)
            }
            Some(error) => (!error.has(ANONYMOUS)).then_some(Obstacle::Error(error)),
            None => (!is_certified && self.csr.is_some()).then_some(Obstacle::AwaitsApproval),
        }
    }

    /// Why the node is not Ready, and since when, if the kubelet still says so.
    pub fn not_ready(&self, now: Instant) -> Option<(&ErrorText, Instant)> {
        let (error, since, _) = self
            .not_ready
            .as_ref()
            .filter(|(.., at)| now - *at < REPEATS_WITHIN)?;
        Some((
            error,
            self.registered_at.map_or(*since, |at| at.max(*since)),
        ))
    }
}

fn recent(error: &Option<(ErrorText, Instant)>, now: Instant) -> Option<&ErrorText> {
    let (error, _) = error
        .as_ref()
        .filter(|(_, at)| now - *at < REPEATS_WITHIN)?;
    Some(error)
}

/// Names, whether bare as in old logs or as `key="name"`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    words.filter(|word| !word.is_empty())
}
