//! Fetches a tree one resource at a time, retrying each for as long as that can help.

mod adopt;

use core::pin::pin;

use super::download::Download;
use super::job::Job;
use super::retry::Retry;
use super::workspace::Workspace;
use crate::config::{FieldPath, Spec};
use crate::failure::{Clue, Code, Evidence, Fact, Failure, State};
use crate::host::Host;
use crate::progress::{FailedAttempt, Fetched, Observer, Target};
use crate::spool::{Spool, SpoolFile};
use crate::time::{Instant, sleep_until};
use crate::tls::{CaSetting, CertificateClock};
use crate::tree::{Origin, ROOT, Resource, Scheme, Step, Transport, Tree, flatten};
use crate::{mcs, net};

/// While a resource is stuck, the documents that led to it are looked at again this often.
const RECHECK_EVERY: u32 = 6;
/// For a host on the same link. No pause between attempts is shorter.
const ANSWER_WAIT: core::time::Duration = core::time::Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// With no reference followed, and no result.
    Source,
    Tree,
}

pub(super) struct Walk<'a, 'w> {
    scope: Scope,
    host: Host<'a>,
    job: &'a Job<'a>,
    observer: &'a dyn Observer,
    spool: &'a Spool<'a>,
    tree: &'w mut Tree<'a>,
    workspace: &'w mut Workspace,
    certificate_clock: CertificateClock<'a>,
    deadline: Instant,
    /// Describes the last document that came over the network, or else the last one.
    fetched: Fetched,
    has_fetched_remote: bool,
    source_is_empty: bool,
    /// The settings that a document's spec lacks, each with that document. They may explain a failure.
    ignored: heapless::Vec<(usize, FieldPath), 4>,
}

/// One attempt's circumstances.
struct Attempt<'a> {
    transport: Transport<'a>,
    target: Target,
    deadline: Instant,
}

impl<'a, 'w> Walk<'a, 'w> {
    pub(super) fn new(
        scope: Scope,
        host: Host<'a>,
        job: &'a Job<'a>,
        observer: &'a dyn Observer,
        spool: &'a Spool<'a>,
        tree: &'w mut Tree<'a>,
        workspace: &'w mut Workspace,
    ) -> Self {
        Self {
            scope,
            host,
            job,
            observer,
            spool,
            tree,
            workspace,
            certificate_clock: CertificateClock::new(job.ntp),
            deadline: job
                .deadline
                .map_or(Instant::NEVER, |deadline| host.clock.now() + deadline),
            fetched: Fetched {
                evidence: Evidence::new(),
                target: Target::default(),
                attempt: 1,
            },
            has_fetched_remote: false,
            source_is_empty: false,
            ignored: heapless::Vec::new(),
        }
    }

    pub(super) async fn run(&mut self) -> Result<(Fetched, SpoolFile<'a>), FailedAttempt> {
        self.start().map_err(FailedAttempt::at_start)?;
        // Kept across other steps, since a recheck may fetch some of them again in between.
        let mut failing: Option<Retry> = None;
        while let Some((step, transport)) = self.next_step() {
            let fresh = self.first_try(step);
            let resumed = failing.take_if(|it| (it.step, it.identity) == (step, fresh.identity));
            let mut retry = resumed.unwrap_or(fresh);
            let attempt = self.plan(&retry, transport);
            retry.begin_attempt();
            if self.job.offline && self.tree.resource(step).is_remote() {
                let failure = Failure::new(Code::NetNoAddress);
                return Err(FailedAttempt {
                    failure,
                    target: attempt.target,
                    attempt: 1,
                    needs_network: true,
                });
            }
            self.observer.attempting(&attempt.target, retry.attempt);
            let outcome = pin!(self.fetch(&attempt, &mut retry, false)).await;
            match outcome {
                Ok(()) if retry.attempt > 1 || retry.is_slow => self.observer.recovered(),
                Ok(()) => {}
                Err(failure) => {
                    self.wait_to_retry(failure, &attempt, &mut retry).await?;
                    failing = Some(retry);
                }
            }
        }
        let result = if self.source_is_empty || self.scope == Scope::Source {
            self.spool.create()
        } else {
            flatten(self.tree)
        };
        match result {
            Ok(file) => Ok((self.fetched.clone(), file)),
            Err(failure) => Err(self.fetched.but(failure)),
        }
    }

    fn start(&mut self) -> Result<(), Failure> {
        CaSetting(self.job.ca)
            .check(self.host.files)
            .map_err(|failure| failure.text("setting", "ca"))?;
        self.tree
            .add_node(Resource::of_source(self.job.source)?, None)
    }

    fn next_step(&self) -> Option<(Step, Transport<'a>)> {
        let is_wanted = |step| match step {
            _ if self.source_is_empty => false,
            _ if self.scope == Scope::Tree => true,
            Step::Document(index) => index == ROOT,
            Step::Authority(_) => self.tree.resource(step).scheme == Scheme::Data,
        };
        self.tree
            .next_step(None)
            .filter(|&(step, _)| is_wanted(step))
    }

    fn first_try(&self, step: Step) -> Retry {
        let identity = self.tree.resource(step).identity;
        Retry::new(step, identity, self.host.clock.now())
    }

    fn plan(&self, retry: &Retry, transport: Transport<'a>) -> Attempt<'a> {
        let resource = self.tree.resource(retry.step);
        let total = transport
            .settings
            .total_wait()
            .filter(|_| resource.scheme == Scheme::Web);
        let deadline = total.map_or(self.deadline, |total| {
            self.deadline.min(retry.stuck_timer.started + total)
        });
        // A `data:` URL has no name of its own, so it goes by the document that holds it.
        let holders = self
            .tree
            .ancestors(retry.step)
            .map(|index| &self.tree.nodes[index].resource);
        let named = core::iter::once(resource)
            .chain(holders)
            .find(|named| !matches!(named.scheme, Scheme::Data | Scheme::Blank));
        Attempt {
            transport,
            target: named.unwrap_or(resource).target(),
            deadline,
        }
    }

    /// With `only_if_changed`, what is the same as the copy held is left alone.
    async fn fetch(
        &mut self,
        attempt: &Attempt<'a>,
        retry: &mut Retry,
        only_if_changed: bool,
    ) -> Result<(), Failure> {
        let step = retry.step;
        if let Step::Authority(index) = step
            && !only_if_changed
            && self.tree.reuse_authority(index)?
        {
            return Ok(());
        }
        let resource = *self.tree.resource(step);
        if resource.is_remote() && self.host.clock.now() >= attempt.deadline {
            return Err(Failure::new(Code::TcpTimeout).noting(Clue::NoTimeLeft));
        }
        self.certificate_clock.answer_before(attempt.deadline);
        let download = Download {
            host: self.host,
            job: self.job,
            observer: self.observer,
            target: &attempt.target,
            spool: self.spool,
            tree: self.tree,
            certificate_clock: &self.certificate_clock,
            resource: &resource,
            transport: attempt.transport,
            spec: (self.job.stock.and_then(|stock| stock.asks_for))
                .or(self.newest_spec(step))
                .unwrap_or(Spec::NEWEST),
            is_authority: matches!(step, Step::Authority(_)),
            last_code: self.observer.last_code(),
            deadline: attempt.deadline,
        };
        let Workspace { window, web, .. } = self.workspace;
        let body = pin!(download.run(retry, window, web)).await;
        let adopted = body.and_then(|body| match step {
            Step::Document(index) if only_if_changed && self.holds(index, &body) => Ok(()),
            Step::Document(index) => self.adopt_document(index, body, &attempt.target, retry),
            Step::Authority(index) => self.adopt_authority(index, body, &attempt.target),
        });
        adopted.map_err(|failure| match (step, resource.scheme, resource.origin) {
            (Step::Authority(_), ..) => failure.text("within", "a certificate authority"),
            (_, Scheme::Data, Origin::Document(_)) => {
                failure.text("within", "an embedded data: config")
            }
            _ => failure,
        })
    }

    /// Reports a failure and pauses, or ends the fetch with it.
    async fn wait_to_retry(
        &mut self,
        failure: Failure,
        attempt: &Attempt<'a>,
        retry: &mut Retry,
    ) -> Result<(), FailedAttempt> {
        let clock = self.host.clock;
        // An attempt that the deadline cut short says less than the one before it.
        let mut failure = retry
            .previous
            .take()
            .filter(|_| clock.now() >= attempt.deadline)
            .unwrap_or(failure);
        self.add_ignored(retry.step, &mut failure);
        let failed_at = clock.now();
        // There may be no second attempt to bring the answer to what this asks.
        if net::investigate(self.host.net, &mut failure) && retry.attempt == 1 {
            sleep_until(clock, attempt.deadline.min(failed_at + ANSWER_WAIT)).await;
            net::investigate(self.host.net, &mut failure);
        }
        let pause = retry.pause_after(
            &mut failure,
            attempt.transport.settings.header_wait(),
            self.host.entropy.random(),
        );
        let pool = attempt.target.pool.as_deref();
        retry
            .stuck_timer
            .escalate(&mut failure, pool, self.job.stuck_after, clock.now());
        if let Some(pool) = pool {
            mcs::note_pool(&mut failure, pool);
        }
        let failed = FailedAttempt {
            failure,
            target: attempt.target.clone(),
            attempt: retry.attempt,
            needs_network: false,
        };

        let is_remote = self.tree.resource(retry.step).is_remote();
        let can_change = is_remote || self.remote_ancestors(retry.step).next().is_some();
        if !can_change
            || failed.failure.state() == State::Failed
            || (self.job.gives_up_on)(&failed.failure)
        {
            return Err(failed.given_up(None));
        }
        if self
            .job
            .attempts
            .is_some_and(|attempts| retry.attempt >= attempts)
        {
            return Err(failed.given_up(Some("attempts")));
        }
        if clock.now() < attempt.deadline {
            self.observer.retrying(&failed);
            sleep_until(clock, attempt.deadline.min(failed_at + pause)).await;
        }
        if clock.now() >= attempt.deadline {
            return Err(failed.given_up(Some(if attempt.deadline == self.deadline {
                "deadline"
            } else {
                "httpTotal"
            })));
        }
        if !is_remote
            || (failed.failure.state() == State::Stuck
                && retry.attempt.is_multiple_of(RECHECK_EVERY))
        {
            self.recheck(retry.step, attempt, failed.failure.code())
                .await;
        }
        retry.previous = Some(failed.failure);
        Ok(())
    }

    fn add_ignored(&self, step: Step, failure: &mut Failure) {
        let leads_here = |holder| self.tree.ancestors(step).any(|index| index == holder);
        let mut fields = (self.ignored.iter())
            .filter_map(|(holder, path)| leads_here(*holder).then_some(path))
            .peekable();
        if fields.peek().is_some() {
            failure.evidence_mut().list(Fact::Ignored.key(), fields);
        }
    }

    fn remote_ancestors(&self, step: Step) -> impl Iterator<Item = usize> {
        self.tree
            .ancestors(step)
            .filter(|&index| self.tree.nodes[index].resource.is_remote())
    }

    /// The fault may be a wrong URL, hash or CA that has since been mended on its server. What
    /// cannot be had again, like a single-use URL, stays as it is.
    async fn recheck(&mut self, step: Step, failed: &Attempt<'a>, code: Code) {
        let ancestors: heapless::Vec<usize, 16> = self.remote_ancestors(step).collect();
        let mut documents = ancestors.into_iter().map(Step::Document);
        let mut authorities =
            (0..self.tree.authorities.len()).filter(|_| code.is_about_certificate());
        let trusted = failed.transport.trusted;
        while let Some(again) = (authorities
            .find(|&it| self.tree.authority_may_change(it, trusted)))
        .map(Step::Authority)
        .or_else(|| documents.next())
        {
            let next = self.tree.next_step(Some(again));
            let Some((step, transport)) = next.filter(|&(step, _)| step == again) else {
                continue;
            };
            let mut retry = self.first_try(step);
            retry.begin_attempt();
            let attempt = self.plan(&retry, transport);
            let _ = self.fetch(&attempt, &mut retry, true).await;
        }
    }
}
