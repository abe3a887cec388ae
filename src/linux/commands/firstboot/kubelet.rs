//! What the kubelet's log and files say of its way into the cluster. No key or token is read.

use std::path::Path;
use std::time::Duration;

use ignfetch::failure::{Clue, Code, Fact, Failure};
use ignfetch::time::Instant;

use super::age;
use super::error_line::ErrorLine;
use crate::host::read_fact;

const CLIENT_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
/// Left by the daemon's pod, which only a registered node runs.
const POD_HAS_RUN: &str = "/etc/machine-config-daemon/node-annotation.json.bak";
/// A request that fails is made again in about a minute at most. One that succeeds may go unlogged.
const REQUEST_REPEATS_WITHIN: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Kubelet {
    /// The name that it registers, which need not be the host's.
    pub node: Option<String>,
    is_registered: bool,
    /// An earlier boot's pod is no proof, since the node may have had another name.
    had_pod_before: bool,
    csr: Option<String>,
    is_approved: bool,
    request_error: Option<(ErrorLine, Instant)>,
    register_error: Option<ErrorLine>,
}

impl Kubelet {
    pub fn new() -> Self {
        Self {
            had_pod_before: Path::new(POD_HAS_RUN).exists(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, line: &str, now: Instant) {
        if let Some((_, name)) = line.split_once("Attempting to register node") {
            self.node = words(name).last().map(str::to_owned);
            self.is_registered = false;
        } else if let Some((_, name)) = line.split_once("Successfully registered node") {
            self.node = words(name).last().map(str::to_owned);
            self.is_registered = true;
        } else if line.contains("Unable to register node") {
            self.register_error = Some(ErrorLine::new(line));
        } else if line.contains("Failed while requesting a signed certificate") {
            self.request_error = Some((ErrorLine::new(line), now));
            self.csr = None;
        } else if line.contains("ertificate") {
            let name = words(line).find(|it| it.starts_with("csr-") || it.starts_with("node-csr-"));
            if line.contains("was not signed") {
                // Its next request has another name.
                (self.csr, self.is_approved) = (None, false);
            } else if let Some(name) = name {
                (self.csr, self.request_error) = (Some(name.into()), None);
                self.is_approved = line.contains("is approved") || line.contains("is issued");
            } else if line.contains("Caches populated") {
                // It watches the request that it has made.
                (self.request_error, self.is_approved) = (None, false);
            }
        }
    }

    pub fn has_joined(&self) -> bool {
        let has_pod = !self.had_pod_before && Path::new(POD_HAS_RUN).exists();
        (self.is_registered || has_pod) && self.bad_name().is_none()
    }

    pub fn has_certificate() -> bool {
        Path::new(CLIENT_CERTIFICATE).exists()
    }

    /// The fault of a machine that is, or is about to be, the node `localhost`.
    pub fn bad_name(&self) -> Option<Failure> {
        let name = (self.node.clone()).or_else(|| read_fact("/proc/sys/kernel/hostname"));
        let name = name.filter(|name| is_localhost(name))?;
        let mut failure = Failure::new(Code::JoinLocalhost).text("hostname", name);
        failure.note(Clue::Registered, self.is_registered);
        Some(failure)
    }

    /// Why a running kubelet has not joined, if its log tells.
    pub fn obstacle(&self, now: Instant) -> Option<Failure> {
        if let Some(failure) = self.bad_name() {
            return Some(failure);
        }
        let has_certificate = Self::has_certificate();
        let request_error = (self.request_error.as_ref())
            .filter(|(_, at)| !has_certificate && now - *at < REQUEST_REPEATS_WITHIN)
            .map(|(error, _)| error);
        // Without a certificate it is nobody, so a refusal shows only that the API answers.
        let is_waiting = match &self.register_error {
            Some(error) => error.has("system:anonymous") || error.has("Unauthorized"),
            None => self.csr.is_some(),
        };
        if !has_certificate && request_error.is_none() && is_waiting {
            return Some(self.pending());
        }
        let is_outdated = |error: &&ErrorLine| has_certificate && error.has("system:anonymous");
        let error = request_error.or(self.register_error.as_ref().filter(|it| !is_outdated(it)))?;
        let mut failure = Failure::new(Code::JoinKubeletError);
        error.add_to(&mut failure);
        Some(failure)
    }

    fn pending(&self) -> Failure {
        let mut failure = Failure::new(Code::JoinCsrPending);
        for (key, name) in [("csr", &self.csr), ("node", &self.node)] {
            name.as_ref()
                .inspect(|it| failure.evidence_mut().text(key, it));
        }
        if self.is_approved {
            failure.evidence_mut().flag(Fact::Approved.key(), true);
        }
        failure.note(Clue::PastApproval, age::read() >= age::APPROVER_LIMIT);
        failure
    }
}

/// Names, whether bare as in old logs or as `key="name"`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    words.filter(|word| !word.is_empty())
}

fn is_localhost(name: &str) -> bool {
    matches!(
        name.split('.').next(),
        Some("localhost" | "localhost4" | "localhost6" | "(none)")
    )
}
