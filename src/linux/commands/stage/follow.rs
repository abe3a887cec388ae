//! Follows a run of Ignition from the worker, and says when it is not getting on.

use std::future::poll_fn;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::task::Poll;
use std::time::Duration;

use embassy_futures::select::select;
use ignfetch::config::Spec;
use ignfetch::failure::{Evidence, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::monitor::{Entry, Tail};
use ignfetch::progress::Observer;
use ignfetch::stock::{Line, Log, Omission};
use ignfetch::time::{Clock, Instant, before};

use super::channel::{Channel, Incoming, Message};
use super::diagnosis::{Diagnosis, with_local_cause};
use super::outcome::Outcome;
use crate::host::systemd::{self, Cursor};
use crate::host::{is_confidential, tool};
use crate::session::Session;

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Ends the current run, or forgets one that has ended, so that Ignition can be run again.
pub async fn withdraw(session: &Session<'_>, channel: &Channel) {
    channel.send(&Message::Withdraw);
    while !matches!(next_message(session, channel).await, Message::NotStarted(_)) {}
}

/// If the parent is gone, this process is about to be killed.
async fn next_message(session: &Session<'_>, channel: &Channel) -> Message {
    poll_fn(|_| match channel.receive() {
        Incoming::Message(message) => Poll::Ready(message),
        Incoming::Nothing => {
            session.poller.wake_on_readable(channel);
            Poll::Pending
        }
        Incoming::Closed => Poll::Pending,
    })
    .await
}

/// One run of Ignition, which is the parent's child.
pub struct Run<'a, 's> {
    session: &'a Session<'s>,
    channel: &'a Channel,
    stuck_at: Instant,
    /// Ignition's process id, once it has started.
    id: Option<i32>,
    printed: Tail,
    pub errors: Log,
    omission: Option<Omission>,
    /// Present while Ignition does a fetch that was delegated.
    diagnosis: Option<Diagnosis<'a, 's>>,
    /// The error says why Ignition did not start.
    pub ended: Option<Result<ExitStatus, String>>,
}

impl<'a, 's> Run<'a, 's> {
    pub fn order(session: &'a Session<'s>, channel: &'a Channel, order: &Message) -> Self {
        channel.send(order);
        let stuck_after = session.setup.settings.stuck_after.unwrap_or(STUCK_AFTER);
        Self {
            session,
            channel,
            stuck_at: session.poller.now() + stuck_after,
            id: None,
            printed: Tail::default(),
            errors: Log::default(),
            omission: None,
            diagnosis: None,
            ended: None,
        }
    }

    /// From now on Ignition's failing requests are reported as our own would be.
    pub fn diagnose(&mut self) {
        self.diagnosis = Diagnosis::new(self.session).filter(|_| !is_confidential());
    }

    /// Ends the diagnosis once Ignition has its config. Adds that config's facts, and gives what
    /// Ignition has dropped.
    pub async fn describe_fetch(
        &mut self,
        cache: &Path,
        asked: Spec,
        evidence: &mut Evidence,
    ) -> Option<Omission> {
        let mut diagnosis = self.diagnosis.take()?;
        self.read_whole_journal().await;
        self.session.reporter.recovered();
        diagnosis.describe(&self.errors, cache, asked, evidence);
        self.omission
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.ended, Some(Ok(status)) if status.success())
    }

    /// Takes in the parent's next message. Says whether one came before `at`.
    pub async fn listen(&mut self, at: Instant) -> bool {
        let message = next_message(self.session, self.channel);
        match before(self.session.poller, at, message).await {
            Some(Message::Started(id)) => self.id = Some(id),
            Some(Message::NotStarted(error)) => self.ended = Some(Err(error)),
            Some(Message::Printed(line)) => {
                let text = String::from_utf8_lossy(&line);
                self.take_line(&text, line.len() >= tool::LONGEST_LINE);
                if Line::is_above_debug(&line) && !is_confidential() {
                    self.printed.add(&text, false);
                }
            }
            Some(Message::Ended(status)) => self.ended = Some(Ok(ExitStatus::from_raw(status))),
            Some(_) => {}
            None => return false,
        }
        true
    }

    /// The error says why Ignition did not start.
    pub async fn started(&mut self) -> Result<(), String> {
        while self.id.is_none() && self.ended.is_none() {
            self.listen(Instant::NEVER).await;
        }
        self.ended.clone().transpose().map(drop)
    }

    /// Waits for Ignition's end, or until `is_far_enough`. While a download of Ignition's keeps failing,
    /// or the run is overlong, that is reported as `stalled`.
    pub async fn follow_until(&mut self, stalled: &Failure, is_far_enough: &dyn Fn() -> bool) {
        let clock = self.session.poller;
        let mut look_at = self.stuck_at.min(clock.now() + LOOK_EVERY);
        while self.ended.is_none() && !is_far_enough() {
            if !self.listen(look_at).await {
                self.read_journal().await;
                look_at = clock.now() + LOOK_EVERY;
            }
            self.probe_fault().await;
            if self.ended.is_none() {
                self.report_progress(stalled);
            }
        }
    }

    /// Ignition's end does not wait for a probe.
    async fn probe_fault(&mut self) {
        if let Some(fault) = self.errors.fault().filter(|_| self.ended.is_none())
            && let Some(mut diagnosis) = self.diagnosis.take()
        {
            let listening = async {
                while self.ended.is_none() {
                    self.listen(Instant::NEVER).await;
                }
            };
            select(diagnosis.probe_if_due(&fault), listening).await;
            self.diagnosis = Some(diagnosis);
        }
    }

    /// Follows Ignition to its end. The error says why it did not start.
    pub async fn finish(mut self, stalled: &Failure) -> Result<Outcome, String> {
        loop {
            match self.ended.take() {
                Some(ended) => return Ok(self.end(ended?).await),
                None => self.follow_until(stalled, &|| false).await,
            }
        }
    }

    fn report_progress(&mut self, stalled: &Failure) {
        if let Some(diagnosis) = &mut self.diagnosis {
            match self.errors.fault() {
                Some(fault) => return diagnosis.report(fault, stalled),
                None => {
                    (self.session.reporter).attempting(&self.errors.target, self.errors.attempt)
                }
            }
        }
        let is_overlong = self.session.poller.now() >= self.stuck_at;
        let stalled = stalled.clone().starting_as(if is_overlong {
            State::Stuck
        } else {
            State::Waiting
        });
        let reporter = self.session.reporter;
        match self
            .errors
            .failing_download()
            .filter(|_| !is_confidential())
        {
            Some(_) if !is_overlong && self.waits_for_network() => {}
            Some(error) => reporter.failing(&self.session.in_context(stalled.text("error", error))),
            None if is_overlong => reporter.failing(&stalled),
            None => reporter.recovered(),
        }
    }

    fn waits_for_network(&self) -> bool {
        self.errors.fault().is_some_and(|fault| {
            let fault = with_local_cause(self.session.host.net, fault.failure);
            self.session.network_is_starting(&fault)
        })
    }

    async fn end(mut self, status: ExitStatus) -> Outcome {
        if !status.success() {
            self.read_whole_journal().await;
            if let (Some(id), true) = (self.id, self.wants_journal_lines()) {
                // Debug lines hold the arguments of commands, and in old releases whole configs.
                let filters = ["--priority=info", &format!("_PID={id}")];
                self.printed = systemd::tail(self.session.poller, &filters)
                    .await
                    .unwrap_or_default();
            }
        }
        let shown = |text: Option<&str>| text.filter(|_| !is_confidential()).unwrap_or("").into();
        Outcome {
            status,
            error: shown(self.errors.cause()),
            detail: shown(self.errors.detail()),
            log: self.printed,
            diagnosed: self.diagnosis.and_then(|_| self.errors.ending()),
        }
    }

    fn wants_journal_lines(&self) -> bool {
        self.session.setup.settings.logs && self.printed.lines().is_empty()
    }

    async fn read_whole_journal(&mut self) {
        if has_journal() {
            let _ = systemd::sync_journal(self.session.poller).await;
        }
        self.read_journal().await;
    }

    /// Most stages log to the journal only. To make them print instead would lose the priorities
    /// by which CoreOS picks the warnings for its login banner.
    async fn read_journal(&mut self) {
        let Some(id) = self.id.filter(|_| has_journal()) else {
            return;
        };
        let filters = [
            "--lines=40",
            "SYSLOG_IDENTIFIER=ignition",
            &format!("_PID={id}"),
        ];
        let poller = self.session.poller;
        let take = &mut |entry: &Entry<'_>| {
            entry
                .message
                .lines()
                .for_each(|line| self.take_line(line, entry.is_cut))
        };
        // Without the journal, Ignition's exit status still tells how it has ended.
        let _ = systemd::read_journal(poller, &mut Cursor::default(), &filters, take).await;
    }

    fn take_line(&mut self, line: &str, is_cut: bool) {
        self.omission = Omission::in_line(line).or(self.omission);
        self.errors.feed(line, is_cut);
    }
}

fn has_journal() -> bool {
    Path::new("/run/systemd/journal").exists()
}
