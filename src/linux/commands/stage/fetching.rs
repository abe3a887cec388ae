//! The worker's part in the two fetch stages: it fetches, and Ignition renders the result.

use std::fs;
use std::path::PathBuf;

use ignfetch::failure::{Code, Evidence, Failure};
use ignfetch::fetch::{self, Job, Source};
use ignfetch::host::Host;
use ignfetch::progress::{FailedAttempt, Fetched, Observer};

use super::channel::{Channel, Message};
use super::follow::follow;
use super::opening::Opening;
use super::outcome::Outcome;
use super::source::{self, Found};
use super::{Task, delegation};
use crate::commands::fetch::workspace;
use crate::host::{file_error, variable};
use crate::ignition::Release;
use crate::ignition::command::Stage;
use crate::ignition::handover::Unpublished;
use crate::session::Session;
use crate::sys::exit::{DONE, FAILED, complain};

pub struct Fetching<'a, 's> {
    task: Task<'a>,
    session: &'a Session<'s>,
    channel: &'a Channel,
    release: &'a Release,
    opening: Opening<'a, 's>,
}

/// What comes of a stage that has not ended with Ignition's success.
enum Stop {
    NeedsNetwork,
    Fault(FailedAttempt),
    IgnitionFailed(Outcome),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Fault(FailedAttempt::at_start(failure))
    }
}

impl<'a, 's> Fetching<'a, 's> {
    pub fn new(
        task: Task<'a>,
        session: &'a Session<'s>,
        channel: &'a Channel,
        release: &'a Release,
    ) -> Self {
        let opening = Opening::held(session, task.stage.name());
        Self {
            task,
            session,
            channel,
            release,
            opening,
        }
    }

    /// `crash` is how an earlier try at this stage died.
    pub async fn run(&self, crash: Option<&Failure>) {
        if self.is_offline() {
            self.session.reporter.expect_no_network();
        } else {
            self.opening.release();
        }
        let left_over = Outcome::take(&self.offline_failure()).filter(|_| !self.is_offline());
        let own = match (left_over, crash) {
            (Some(outcome), _) => Err(Stop::IgnitionFailed(outcome)),
            (None, Some(crash)) => self.rejoin(crash).await,
            (None, None) => self.fetch_and_hand_over().await,
        };
        if let Err(stop) = self.or_delegate(own).await
            && let Some(status) = self.settle(stop)
        {
            self.channel.send(&Message::Verdict(status));
        }
    }

    /// A crash that came once Ignition had its config takes nothing from that run.
    async fn rejoin(&self, crash: &Failure) -> Result<(), Stop> {
        let stalled = Failure::new(Code::StageStalled);
        let Ok(outcome) = follow(self.session, self.channel, &Message::Rejoin, &stalled).await
        else {
            return Err(crash.clone().into());
        };
        self.opening.release();
        let hint = "The stage went on unharmed. Please file a bug with this report.";
        self.session.reporter.warn(&crash.clone().hint(hint));
        self.conclude(outcome, &Evidence::new())
    }

    fn is_offline(&self) -> bool {
        self.task.stage == Stage::FetchOffline
    }

    async fn fetch_and_hand_over(&self) -> Result<(), Stop> {
        let settings = self.task.settings;
        settings.check_guards()?;
        if let Some(reason) = delegation::from_the_outset(settings) {
            return Err(delegation::because(reason).into());
        }
        match source::find(
            self.task.ignition.platform(),
            self.release,
            self.session.poller,
        )
        .await
        {
            Found::Config(source) => self.hand_over(source).await,
            Found::Unknown(reason) => Err(delegation::because(&reason).into()),
            Found::Nothing if settings.hash.is_some() => {
                let hint = "The setting hash names a config, but this boot was given none.";
                Err(Failure::new(Code::ConfigNotFound)
                    .text("platform", self.task.ignition.platform())
                    .hint(hint)
                    .into())
            }
            Found::Nothing => {
                self.run_as_given(&Failure::new(Code::StageStalled), "no_config")
                    .await
            }
        }
    }

    async fn hand_over(&self, source: Source<'static>) -> Result<(), Stop> {
        let files = Unpublished::new(self.session.host.files);
        let fetched = self.fetch(source, &files).await?;
        self.opening.release();
        self.session
            .reporter
            .attempting(&fetched.target, fetched.attempt);
        let order = Message::RunOn(files.result().unwrap_or_default());
        let outcome = follow(
            self.session,
            self.channel,
            &order,
            &Failure::new(Code::StageStalled),
        )
        .await;
        let not_started = |error| {
            Failure::new(Code::HostIo)
                .text("action", "handing over to Ignition")
                .text("error", error)
        };
        self.conclude(outcome.map_err(not_started)?, &fetched.evidence)
    }

    #[expect(
        clippy::await_holding_lock,
        reason = "one thread, and one fetch at a time"
    )]
    async fn fetch(
        &self,
        source: Source<'static>,
        files: &Unpublished<'_>,
    ) -> Result<Fetched, Stop> {
        let job = self.task.settings.job(source)?;
        let may_delegate = !self.task.is_pinned();
        let job = Job {
            spec: self.release.spec,
            offline: self.is_offline(),
            gives_up_on: &|failure| {
                may_delegate && delegation::should_delegate(failure, self.release)
            },
            ..job
        };
        let host = Host {
            files,
            ..self.session.host
        };
        let result = fetch::run(host, &job, &self.opening, &mut workspace()).await;
        result.map_err(|failed| {
            if failed.needs_network {
                Stop::NeedsNetwork
            } else {
                Stop::Fault(failed)
            }
        })
    }

    async fn or_delegate(&self, own: Result<(), Stop>) -> Result<(), Stop> {
        let cause = match own {
            Err(Stop::Fault(cause))
                if delegation::should_delegate(&cause.failure, self.release) =>
            {
                cause
            }
            other => return other,
        };
        if self.task.is_pinned() {
            return Err(Stop::Fault(FailedAttempt {
                failure: delegation::refused(cause.failure),
                ..cause
            }));
        }
        let warning = delegation::warning(&cause.failure);
        self.opening.release();
        self.session.reporter.recovered();
        self.session.reporter.warning(&warning, &cause.target);
        let stalled = warning
            .hint("Stock Ignition does this fetch and is not getting through. See its error.");
        self.run_as_given(&stalled, "delegated").await
    }

    /// On success the evidence has the flag `why`.
    async fn run_as_given(&self, stalled: &Failure, why: &str) -> Result<(), Stop> {
        self.opening.release();
        let outcome = follow(self.session, self.channel, &Message::RunAsGiven, stalled).await;
        let outcome = outcome
            .unwrap_or_else(|error| Outcome::not_started(self.task.ignition.program, &error));
        let mut evidence = Evidence::new();
        evidence.flag(why, true);
        self.conclude(outcome, &evidence)
    }

    fn conclude(&self, outcome: Outcome, evidence: &Evidence) -> Result<(), Stop> {
        if !outcome.status.success() {
            return Err(Stop::IgnitionFailed(outcome));
        }
        let ignition = self.task.ignition;
        let fetch_follows =
            self.is_offline() && ignition.neednet().exists() && !ignition.cache().exists();
        if !fetch_follows {
            self.session.reporter.succeeded(evidence);
        }
        Ok(())
    }

    /// Gives the stage's exit status, unless it is to be that of Ignition's run.
    fn settle(&self, stop: Stop) -> Option<u8> {
        let (failed, status) = match stop {
            Stop::NeedsNetwork => match self.task.ask_for_network() {
                Ok(()) => return Some(DONE),
                Err(error) => {
                    let failure = Failure::from(file_error(error));
                    (
                        FailedAttempt::at_start(
                            failure.text("path", self.task.ignition.neednet().display()),
                        ),
                        Some(FAILED),
                    )
                }
            },
            // The next stage meets the same fault.
            Stop::Fault(failed) if self.put_off(&failed.failure, None) => return Some(DONE),
            Stop::Fault(failed) => (failed, Some(FAILED)),
            Stop::IgnitionFailed(outcome) if self.put_off(&outcome.failure(), Some(&outcome)) => {
                return Some(DONE);
            }
            Stop::IgnitionFailed(outcome) => {
                self.session.reporter.failed(&outcome.failure());
                return outcome.status.code().map(|_| outcome.code());
            }
        };
        self.opening.release();
        // Ignition has not run, so the unit's journal and the emergency shell would show no cause.
        if self.session.setup.is_early_boot() && variable("JOURNAL_STREAM").is_some() {
            complain(&format_args!("{}. {}", failed.failure, failed.failure.hint));
        }
        self.session.reporter.finished(&Err(failed));
        status
    }

    /// Leaves a failure of `fetch-offline` to `fetch`, which has a network to report it on. Says
    /// whether that is arranged. Ignition's own failure is passed on rather than met again, since
    /// some platforms give their config only once.
    fn put_off(&self, failure: &Failure, outcome: Option<&Outcome>) -> bool {
        let ignition = self.task.ignition;
        // `fetch` runs only if the flag is there and the cache is not.
        let arranged = self.task.reports_after_offline()
            && ignition.neednet().exists()
            && (fs::remove_file(ignition.cache()).is_ok() || !ignition.cache().exists())
            && outcome.is_none_or(|outcome| {
                outcome.status.code().is_some() && outcome.save(&self.offline_failure()).is_ok()
            });
        if arranged {
            self.session.reporter.say(&format_args!(
                "{failure}. The fetch stage will fail once the network is up to report it."
            ));
        }
        arranged
    }

    fn offline_failure(&self) -> PathBuf {
        self.task.directory().join("fetch-offline-failure")
    }
}
