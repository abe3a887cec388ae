//! The worker's part in a stage that fetches: it does the fetch, and Ignition renders the result.

mod ending;
mod findings;

use std::fmt::Display;
use std::pin::pin;

use embassy_futures::select::{Either, select};
use ignfetch::failure::{Clue, Code, Evidence, Fact, Failure};
use ignfetch::fetch::{self, Job, Source, Spooled};
use ignfetch::progress::{FailedAttempt, Observer, Target};
use ignfetch::stock::Omission;
use ignfetch::time::{Clock, Instant};
use ignfetch::{stage, stock};

use super::Task;
use super::channel::{Channel, Message};
use super::delegation::{self, Remedy};
use super::follow::{Run, withdraw};
use super::opening::Opening;
use super::outcome::Outcome;
use super::trial::Trials;
use crate::host::{file_error, path_for_others};
use crate::ignition::Release;
use crate::ignition::command::Stage;
use crate::ignition::search::{self, Found};
use crate::session::Session;

pub struct Fetching<'a, 's> {
    task: Task<'a>,
    session: &'a Session<'s>,
    channel: &'a Channel,
    release: &'a Release,
    opening: Opening<'a, 's>,
    began: Instant,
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

/// Who got the config.
enum Winner<'a, 's> {
    Ignfetch(Spooled<'s>),
    /// Ignition, in a try that it was given because of this fault.
    Ignition(Run<'a, 's>, FailedAttempt),
}

impl<'a, 's> Fetching<'a, 's> {
    pub fn new(
        task: Task<'a>,
        session: &'a Session<'s>,
        channel: &'a Channel,
        release: &'a Release,
    ) -> Self {
        Self {
            task,
            session,
            channel,
            release,
            opening: Opening::held(session, stage::FETCH),
            began: session.poller.now(),
        }
    }

    /// `crash` is how an earlier worker of this stage died.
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
            (None, None) => self.find_and_fetch().await,
        };
        if let Err(stop) = self.or_delegate(own).await
            && let Some(status) = self.end_stage(stop)
        {
            self.channel.send(&Message::Verdict(status));
        }
    }

    /// A crash that came once Ignition had its config takes nothing from that run.
    async fn rejoin(&self, crash: &Failure) -> Result<(), Stop> {
        let mut run = self.order(&Message::Rejoin);
        run.started().await.map_err(|_| crash.clone())?;
        self.opening.release();

        self.session
            .reporter
            .warn(&crash.clone().noting(Clue::Harmless));
        self.follow_to_end(run, &stalled(), &Evidence::new()).await
    }

    fn is_offline(&self) -> bool {
        self.task.stage == Stage::FetchOffline
    }

    fn remedy(&self, failure: &Failure) -> Remedy {
        delegation::remedy(failure, self.release, self.task.settings)
    }

    fn order(&self, order: &Message) -> Run<'a, 's> {
        Run::order(self.session, self.channel, order)
    }

    async fn find_and_fetch(&self) -> Result<(), Stop> {
        let (settings, platform) = (self.task.settings, self.task.ignition.platform());
        settings.check_guards()?;
        if let Some(reason) = delegation::from_the_outset(settings) {
            return Err(delegation::because(reason).into());
        }
        let has_hash = settings.hash.is_some();
        match search::find_on(platform, self.release, has_hash, self.session.poller).await {
            Found::Config(source) => match self.fetch(source).await? {
                Winner::Ignfetch(config) => self.hand_over(&config).await,
                Winner::Ignition(run, fault) => self.accept_try(run, &fault).await,
            },
            Found::Unknown(reason) => Err(delegation::because(&reason).into()),
            Found::Nothing if has_hash => Err(Failure::new(Code::ConfigNotFound)
                .text("platform", platform)
                .noting(Clue::PinWithoutConfig)
                .into()),
            Found::Nothing => {
                self.opening.release();
                self.warn_of(Omission::Everything, false, &Target::default());
                let run = self.order(&Message::RunAsGiven);
                self.follow_to_end(run, &stalled(), &flag("no_config"))
                    .await
            }
        }
    }

    /// Our own fetch, which stands still whenever Ignition has a try.
    async fn fetch(&self, source: Source<'static>) -> Result<Winner<'a, 's>, Stop> {
        let remedy = |failure: &Failure| match self.task.may_delegate() {
            true => self.remedy(failure),
            false => Remedy::None,
        };
        let job = Job {
            offline: self.is_offline(),
            gives_up_on: &|failure| remedy(failure) == Remedy::Delegate,
            ..self.session.setup.job(Ok(source)).map_err(Stop::Fault)?
        };
        let (host, workspace) = (self.session.host, self.session.workspace());
        let mut trials = Trials::new(self.task, self.session, self.channel, self.began);
        let mut own = pin!(fetch::spool(host, &job, &self.opening, workspace));
        let last = loop {
            match select(own.as_mut(), self.opening.failed_attempt()).await {
                Either::First(Ok(config)) => return Ok(Winner::Ignfetch(config)),
                Either::First(Err(failed)) if failed.needs_network => {
                    return Err(Stop::NeedsNetwork);
                }
                Either::First(Err(failed)) => break failed,
                Either::Second(failed) => {
                    let remedy = remedy(&failed.failure);
                    if let Some(run) = trials.between_attempts(&failed, remedy).await {
                        return Ok(Winner::Ignition(run, failed));
                    }
                }
            }
        };
        if matches!(remedy(&last.failure), Remedy::Try | Remedy::TryAtOnce)
            && let Some(run) = trials.last(!last.failure.has(Fact::GaveUp)).await
        {
            return Ok(Winner::Ignition(run, last));
        }
        Err(Stop::Fault(last))
    }

    async fn hand_over(&self, config: &Spooled<'_>) -> Result<(), Stop> {
        let fetched = &config.fetched;
        self.opening.release();
        (self.session.reporter).attempting(&fetched.target, fetched.attempt);
        let not_started = |error: &dyn Display| {
            Failure::new(Code::HostIo)
                .text("action", "handing over to Ignition")
                .text("error", error)
        };
        let path = path_for_others(config.file, config.length);
        let path = path.map_err(|error| not_started(&file_error(error)))?;
        let mut run = self.order(&Message::RunOn(path));
        run.started().await.map_err(|error| not_started(&error))?;
        match self.follow_to_end(run, &stalled(), &fetched.evidence).await {
            Err(Stop::IgnitionFailed(outcome)) if self.may_be_our_doing(&outcome) => {
                withdraw(self.session, self.channel).await;
                let mut trials = Trials::new(self.task, self.session, self.channel, self.began);
                match trials.last(false).await {
                    Some(run) => self.accept_try(run, &fetched.but(outcome.failure())).await,
                    None => Err(Stop::IgnitionFailed(outcome)),
                }
            }
            other => other,
        }
    }

    /// Whether Ignition, which has refused the config that we made, might take the original.
    fn may_be_our_doing(&self, outcome: &Outcome) -> bool {
        let has_refused = outcome.status.code().is_some() && !self.task.ignition.cache().exists();
        has_refused && !self.is_offline() && self.task.may_delegate()
    }

    async fn accept_try(&self, run: Run<'_, '_>, fault: &FailedAttempt) -> Result<(), Stop> {
        // Ignition has only asked for the network. `fetch` will meet the fault again, and tell of it.
        if self.fetch_follows() {
            return Ok(());
        }
        let warning = delegation::warning(&fault.failure).noting(Clue::IgnitionGotPast);
        self.delegate_to(run, warning, &fault.target).await
    }

    async fn or_delegate(&self, own: Result<(), Stop>) -> Result<(), Stop> {
        let fault = match own {
            Err(Stop::Fault(fault)) if self.remedy(&fault.failure) == Remedy::Delegate => fault,
            other => return other,
        };
        if let Some(ban) = self.task.delegation_ban() {
            return Err(Stop::Fault(FailedAttempt {
                failure: delegation::refused(fault.failure, ban),
                ..fault
            }));
        }
        let run = self.order(&Message::RunAsGiven);
        self.delegate_to(run, delegation::warning(&fault.failure), &fault.target)
            .await
    }

    /// The fetch is Ignition's from now on.
    async fn delegate_to(
        &self,
        mut run: Run<'_, '_>,
        warning: Failure,
        target: &Target,
    ) -> Result<(), Stop> {
        self.opening.release();
        self.session.reporter.recovered();
        self.session.reporter.warning(&warning, target);
        run.diagnose();
        let stalled = warning.noting(Clue::IgnitionSilent);
        self.follow_to_end(run, &stalled, &flag(stock::DELEGATED))
            .await
    }

    /// Follows Ignition to its end, and reports success with `evidence`.
    async fn follow_to_end(
        &self,
        mut run: Run<'_, '_>,
        while_fetching: &Failure,
        evidence: &Evidence,
    ) -> Result<(), Stop> {
        let ignition = self.task.ignition;
        let (mut if_stalled, mut evidence) = (while_fetching.clone(), evidence.clone());
        let goes_on = matches!(self.task.stage, Stage::Later(_));
        let has_config = || goes_on && ignition.cache().exists();
        run.follow_until(while_fetching, &has_config).await;
        if (has_config() || run.has_succeeded()) && !self.fetch_follows() {
            self.describe_result(&mut run, &mut evidence).await;
            // A release with no fetch stage does both in one run. They are reported as for any other.
            if let Stage::Later(next) = self.task.stage {
                self.report_success(&evidence).await;
                self.session.start(next);
                (if_stalled, evidence) = (stalled(), Evidence::new());
            }
        }
        let outcome = run.finish(&if_stalled).await;
        let outcome =
            outcome.unwrap_or_else(|error| Outcome::not_started(ignition.program, &error));
        if !outcome.status.success() {
            return Err(Stop::IgnitionFailed(outcome));
        }
        if !self.fetch_follows() {
            self.report_success(&evidence).await;
        }
        Ok(())
    }

    /// Whether Ignition's `fetch` unit will run after this stage, by that unit's conditions.
    fn fetch_follows(&self) -> bool {
        self.is_offline()
            && self.task.ignition.neednet().exists()
            && !self.task.ignition.cache().exists()
    }
}

fn stalled() -> Failure {
    Failure::new(Code::StageStalled)
}

fn flag(name: &str) -> Evidence {
    let mut evidence = Evidence::new();
    evidence.flag(name, true);
    evidence
}
