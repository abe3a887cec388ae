//! Reports on a stage, and starts over once if that crashes.

use std::fs;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use embassy_futures::select::{Either, select};
use ignfetch::failure::{Clue, Code, Failure};
use ignfetch::net::Backend;
use ignfetch::report::Retries;
use ignfetch::time::{Clock, sleep};

use super::channel::{Channel, Message};
use super::fetching::Fetching;
use super::follow::Run;
use super::outcome::Outcome;
use super::{Task, is_pinned};
use crate::commands::firstboot;
use crate::host::{Poller, RUN_DIRECTORY, kernel_cmdline, machine};
use crate::ignition::command::Stage;
use crate::ignition::{Release, probe};
use crate::session::boot::{self, Mark};
use crate::session::{self, Session, Setup};
use crate::supervisor::{self, Death};

/// How long a failed stage waits for its report to get out, before the emergency target takes the
/// network down. NetworkManager gives DHCP 90 s.
const WAIT_FOR_NETWORK: Duration = Duration::from_secs(120);
const WAIT_FOR_SINKS: Duration = Duration::from_secs(15);
const ALIVE_EVERY: Duration = Duration::from_secs(10);

pub fn main(task: Task<'_>, mut setup: Setup, channel: &Channel) {
    let _running = boot::mark_stage_running();
    let poller = Poller::new();
    let learning = select(
        learn_release(task, &poller),
        send_signs_of_life(channel, &poller),
    );
    let Either::First((fetches, release)) = poller.block_on(learning);
    setup.ignition = Some(release.clone());
    if task.stage == Stage::FetchOffline {
        // The lack of an address is no emergency yet.
        setup.settings.net = Backend::Kernel;
    }
    let run_worker = |crash: Option<&Failure>| {
        supervisor::run_child(|| {
            session::run(&setup, async |session| {
                let work = pin!(async {
                    session.reporter.expect_more(Some(true));
                    if fetches {
                        let fetching = Fetching::new(task, session, channel, &release);
                        fetching.run(crash).await;
                    } else {
                        later_stage(task, session, channel, crash).await;
                    }
                    wait_for_delivery_of_failure(task, session).await;
                });
                select(work, send_signs_of_life(channel, session.poller)).await;
            });
            0
        })
    };
    let has_work_left = |death: &Death| !death.has_reported_result();
    let death = match run_worker(None).err().filter(has_work_left) {
        Some(death) if !death.was_stopped => run_worker(Some(&death.failure)).err(),
        other => other,
    };
    if let Some(mut death) = death.filter(|death| death.was_stopped && has_work_left(death)) {
        if !fetches {
            death.failure = death.failure.recoded(Code::StageFailed);
        }
        session::run(&setup, async |session| {
            death.report(session, task.stage.name())
        });
    }
}

async fn send_signs_of_life(channel: &Channel, clock: &dyn Clock) -> ! {
    loop {
        sleep(clock, ALIVE_EVERY).await;
        channel.send(&Message::Alive);
    }
}

/// Whether this stage fetches, and for which release.
async fn learn_release(task: Task<'_>, poller: &Poller) -> (bool, Release) {
    if let Stage::Later(_) = task.stage {
        let release = match Release::recall() {
            None if task.may_fetch => probe::version(task.ignition, poller).await,
            known => known.unwrap_or_default(),
        };
        // With a pin, no guess at the release may leave a fetch to Ignition.
        if !(task.may_fetch && (release.fetches_in_disks() || is_pinned(task.settings))) {
            return (false, release);
        }
    }
    (
        true,
        probe::learn(task.ignition, task.directory(), poller).await,
    )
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
            reporter.warn(&crash.clone().noting(Clue::Harmless));
        }
    }
    let run = Run::order(session, channel, &Message::RunAsGiven);
    let outcome = run.finish(&Failure::new(Code::StageStalled)).await;
    let outcome =
        outcome.unwrap_or_else(|error| Outcome::not_started(task.ignition.program, &error));
    if outcome.status.success() {
        if task.stage == Stage::Later(ignfetch::stage::FILES) {
            prepare_what_follows(task, session).await;
        }
        reporter.succeeded(&boot::findings_of_fetch());
    } else {
        outcome.report_failure(session, task.stage.name());
    }
}

/// An installer is followed by `post-install`, and any other boot by its real root.
async fn prepare_what_follows(task: Task<'_>, session: &Session<'_>) {
    let root = Path::new(task.ignition.flag("root").unwrap_or("/"));
    if machine::describe().live {
        // The script cannot unfold a parm file by itself.
        let _ = fs::write(Path::new(RUN_DIRECTORY).join("cmdline"), kernel_cmdline());
    }
    firstboot::after_files_stage(session, root).await;
}

async fn wait_for_delivery_of_failure(task: Task<'_>, session: &Session<'_>) {
    let (clock, reporter) = (session.poller, session.reporter);
    if !reporter.has_failed() || !session.setup.is_early_boot() {
        return;
    }
    boot::set(Mark::StageFailed);
    if task.stage == Stage::FetchOffline {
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
    let delivered = reporter.flush(WAIT_FOR_NETWORK + WAIT_FOR_SINKS, Retries::UntilLimit);
    select(delivered, has_waited_enough).await;
}
