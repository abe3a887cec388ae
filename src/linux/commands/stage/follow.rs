//! Follows a run of Ignition from the worker, and says when it is not getting on.

use std::future::poll_fn;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::task::Poll;
use std::time::Duration;

use ignfetch::failure::{Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::progress::Observer;
use ignfetch::time::{Clock, Instant, before};

use super::channel::{Channel, Incoming, Message};
use super::outcome::Outcome;
use crate::host::{is_confidential, tool};
use crate::ignition::log::Errors;
use crate::session::Session;

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Gives the parent an `order` and waits for Ignition's end. While a download of Ignition's keeps
/// failing, or the run is overlong, that is reported as `stalled`. The error is why it did not start.
pub async fn follow(
    session: &Session<'_>,
    channel: &Channel,
    order: &Message,
    stalled: &Failure,
) -> Result<Outcome, String> {
    let clock: &dyn Clock = session.poller;
    let stuck_after = session.setup.settings.stuck_after.unwrap_or(STUCK_AFTER);
    let mut run = Run {
        session,
        stalled,
        stuck_at: clock.now() + stuck_after,
        id: None,
        errors: Errors::default(),
    };
    channel.send(order);
    let mut look_at = clock.now() + LOOK_EVERY.min(stuck_after);
    loop {
        match before(clock, look_at, next_message(session, channel)).await {
            Some(Message::Started(id)) => run.id = Some(id),
            Some(Message::NotStarted(error)) => return Err(error),
            Some(Message::Printed(line)) => run.errors.note(&line),
            Some(Message::Ended(status)) => return Ok(run.end(ExitStatus::from_raw(status)).await),
            Some(_) => {}
            None => {
                run.read_journal().await;
                look_at = clock.now() + LOOK_EVERY;
            }
        }
        run.judge();
    }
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

struct Run<'a, 's> {
    session: &'a Session<'s>,
    stalled: &'a Failure,
    stuck_at: Instant,
    id: Option<i32>,
    errors: Errors,
}

impl Run<'_, '_> {
    fn judge(&self) {
        let is_overlong = self.session.poller.now() >= self.stuck_at;
        let stalled = self.stalled.clone().starting_as(if is_overlong {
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
            Some(error) => reporter.failing(&stalled.text("error", error)),
            None if is_overlong => reporter.failing(&stalled),
            None => reporter.recovered(),
        }
    }

    async fn end(mut self, status: ExitStatus) -> Outcome {
        if !status.success() {
            self.journalctl(&["--sync"]).await;
            self.read_journal().await;
        }
        let shown = |text: Option<&str>| text.filter(|_| !is_confidential()).unwrap_or("").into();
        Outcome {
            status,
            error: shown(self.errors.cause()),
            detail: shown(self.errors.detail()),
        }
    }

    /// Most stages log to the journal only. To make them print instead would lose the priorities
    /// by which CoreOS picks the warnings for its login banner.
    async fn read_journal(&mut self) {
        let Some(id) = self.id else { return };
        let process = format!("_PID={id}");
        self.journalctl(&[
            "--quiet",
            "--no-pager",
            "--output=cat",
            "--lines=40",
            "SYSLOG_IDENTIFIER=ignition",
            &process,
        ])
        .await;
    }

    async fn journalctl(&mut self, arguments: &[&str]) {
        if Path::new("/run/systemd/journal").exists() {
            let mut command = Command::new("journalctl");
            tool::run(self.session.poller, command.args(arguments), &mut |line| {
                self.errors.note(line)
            })
            .await;
        }
    }
}
