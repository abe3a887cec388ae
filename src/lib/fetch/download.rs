//! All that one attempt at one resource needs to know.

use super::job::Job;
use crate::config::Spec;
use crate::failure::Code;
use crate::host::Host;
use crate::progress::{Observer, Target};
use crate::spool::Spool;
use crate::time::Instant;
use crate::tls::CertificateClock;
use crate::tree::{Resource, Transport, Tree};

pub(super) struct Download<'a, 't> {
    pub host: Host<'a>,
    pub job: &'a Job<'a>,
    pub observer: &'a dyn Observer,
    pub target: &'t Target,
    pub spool: &'a Spool<'a>,
    pub tree: &'t Tree<'a>,
    pub certificate_clock: &'t CertificateClock<'a>,
    pub resource: &'t Resource<'a>,
    pub transport: Transport<'a>,
    /// The newest spec to ask for.
    pub spec: Spec,
    pub is_authority: bool,
    pub last_code: Option<Code>,
    pub deadline: Instant,
}
