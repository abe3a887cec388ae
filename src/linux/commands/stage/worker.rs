//! Reports on a stage, and starts over once if that crashes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use embassy_futures::select::select;
use ignfetch::failure::{Code, Evidence, Failure};
use ignfetch::net::Backend;
use ignfetch::report::Patience;
use ignfetch::time::{Clock, sleep};

use super::channel::{Channel, Message};
use super::fetching::Fetching;
use super::follow::follow;
use super::outcome::Outcome;
use super::{Task, release};
use crate::commands::firstboot;
use crate::host::{Poller, RUN_DIRECTORY, kernel_cmdline, machine};
use crate::ignition::Release;
use crate::ignition::command::Stage;
use crate::session::{self, Session, Setup};
use crate::supervisor::{self, Death};

/// How long a failed stage waits for its report to get out, before the emergency target takes the
/// network down. NetworkManager gives DHCP 90 s.
const WAIT_FOR_NETWORK: Duration = Duration::from_secs(120);
const WAIT_FOR_SINKS: Duration = Duration::from_secs(15);

pub fn main(task: Task<'_>, mut setup: Setup, channel: &Channel) {
    let poller = Poller::new();
    let mut release = match task.stage {
        Stage::Later(_) => Release::recall().unwrap_or_default(),
        _ => poller.block_on(release::learn(task, &poller)),
    };
    release.spec = task.settings.spec.or(release.spec);
    setup.ignition = release.version.clone().leak();
    if task.stage == Stage::FetchOffline {
        // The lack of an address is no emergency yet.
        setup.settings.net = Backend::Kernel;
    }
    let attend = |crash: Option<&Failure>| {
        supervisor::watch(|| {
            session::run(&setup, async |session| {
                match task.stage {
                    Stage::Later(_) => later_stage(task, session, channel, crash).await,
                    _ => {
                        Fetching::new(task, session, channel, &release)
                            .run(crash)
                            .await
                    }
                }
                see_failure_delivered(task, session).await;
            });
            0
        })
    };
    let has_work_left = |death: &Death| !death.has_reported_result();
    let death = match attend(None).err().filter(has_work_left) {
        Some(death) if !death.was_stopped => attend(Some(&death.failure)).err(),
        other => other,
    };
    if let Some(mut death) = death.filter(|death| death.was_stopped && has_work_left(death)) {
        if matches!(task.stage, Stage::Later(_)) {
            death.failure.code = Code::StageFailed;
        }
        session::run(&setup, async |session| {
            death.report(session, task.stage.name())
        });
    }
}

async fn later_stage(
    task: Task<'_>,
    session: &Session<'_>,
    channel: &Channel,
    crash: Option<&Failure>,
) {
    let reporter = session.reporter;
    match crash {
        None => session.start(task.stage.name()),
        Some(crash) => {
            reporter.enter(task.stage.name());
            reporter.warn(
                &crash
                    .clone()
                    .hint("The stage goes on unharmed. Please file a bug with this report."),
            );
        }
    }
    let outcome = follow(
        session,
        channel,
        &Message::RunAsGiven,
        &Failure::new(Code::StageStalled),
    )
    .await;
    let outcome =
        outcome.unwrap_or_else(|error| Outcome::not_started(task.ignition.program, &error));
    if outcome.status.success() {
        if task.stage == Stage::Later(ignfetch::stage::FILES) {
            prepare_what_follows(task, session).await;
        }
        reporter.succeeded(&Evidence::new());
    } else {
        reporter.failed(&outcome.failure());
    }
}

/// An installer is followed by `post-install`, and any other boot by its real root.
async fn prepare_what_follows(task: Task<'_>, session: &Session<'_>) {
    if machine::describe().live {
        // The script cannot unfold a parm file by itself.
        let _ = fs::write(Path::new(RUN_DIRECTORY).join("cmdline"), kernel_cmdline());
    } else {
        let root = task.ignition.flag("root").unwrap_or("/");
        firstboot::after_files_stage(session, Path::new(root)).await;
    }
}

async fn see_failure_delivered(task: Task<'_>, session: &Session<'_>) {
    let (clock, reporter) = (session.poller, session.reporter);
    if !reporter.has_failed() || !session.setup.is_early_boot() || task.stage == Stage::FetchOffline
    {
        return;
    }
    let has_waited_enough = async {
        let give_up_at = clock.now() + WAIT_FOR_NETWORK;
        let lacks_network = || {
            session
                .host
                .net
                .status()
                .is_some_and(|status| status.fault().is_some())
        };
        while lacks_network() && clock.now() < give_up_at {
            sleep(clock, Duration::from_secs(1)).await;
        }
        sleep(clock, WAIT_FOR_SINKS).await;
    };
    let delivered = reporter.flush(WAIT_FOR_NETWORK + WAIT_FOR_SINKS, Patience::UntilLimit);
    select(delivered, has_waited_enough).await;
}
