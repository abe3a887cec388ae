//! Reporting from the real root. The files stage [installs](install) a unit there, or a config does, which runs
//! `ignfetch firstboot` in each boot until the machine has reached its goal.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`aleph`], [`layout`], [`recap`] | The boot image; our files; the fetch of a stock image |
//! | [`age`], [`goal`], [`labels`], [`removal`] | The time spent; what the machine is to be; SELinux; leaving nothing behind |
//! | [`install`] | The files stage's part |

mod age;
mod aleph;
mod goal;
mod install;
mod labels;
mod layout;
mod recap;
mod removal;

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::Duration;

use embassy_futures::select::{Either, select};
use ignfetch::failure::{Code, Fact, Failure};
use ignfetch::monitor::{Signs, Stage, Update};
use ignfetch::net::Backend;
use ignfetch::progress::Target;
use ignfetch::report::Retries;
use ignfetch::time::{Clock, sleep, within};

use super::units::Follower;
use crate::cli::{Invocation, Usage};
use crate::host::{RUN_DIRECTORY, machine, read_fact};
use crate::ignition::Release;
use crate::session::{self, Role, Session, Setup, boot};
use crate::supervisor;
use crate::sys::exit::DONE;
pub use goal::Goal;
pub use install::after_files_stage;

const STAGE: &str = ignfetch::stage::FIRSTBOOT;
/// Each look starts other programs, so looks grow rarer as a stage lasts, up to the second of these.
/// The files that tell of progress cost nothing, and are always checked at the first.
const LOOK_EVERY: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));
/// A copy that outlasts the removal of our files.
const RUNNING_CA: &str = "/run/ignfetch/report-ca.pem";
/// A server may take a quarter of an hour to reboot, and three missed heartbeats mean silence.
const HEARTBEAT_OVER_REBOOT: Duration = Duration::from_secs(300);
/// What has not arrived by the reboot is lost, and the machine would be thought silent.
const WAIT_BEFORE_REBOOT: Duration = Duration::from_secs(20);
/// After the reboot the result is often known before the network is up.
const WAIT_FOR_SINKS: Duration = Duration::from_secs(600);

/// Always succeeds, since a failed unit would leave the system degraded.
pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    let setup = setup_in_real_root(invocation)?;
    let ended = supervisor::run_child(|| {
        session::run(&setup, see_through);
        DONE
    });
    match ended {
        Ok(_) => {}
        // It was only waiting for a sink, and a report of the reboot would open the stage again.
        Err(death) if death.was_stopped && death.has_reported_success() => {}
        Err(death) if death.was_stopped => announce_reboot(setup, death.stage().unwrap_or(STAGE)),
        Err(death) => session::run(&setup, async |session| death.report(session, STAGE)),
    }
    Ok(DONE)
}

/// With the settings that the files stage has left.
pub fn setup_in_real_root(invocation: &Invocation) -> Result<Setup, Usage> {
    let settings = Path::new(layout::SETTINGS);
    if !invocation.operands.is_empty() || !settings.exists() {
        return Err("firstboot is run by the unit that the setting of that name installs".into());
    }
    let mut setup = invocation.setup_from(settings, Role::Unit)?;
    // The real root's network belongs to its network manager, unless an emergency keeps that from starting.
    if setup.settings.net == Backend::Smoltcp {
        setup.settings.net = Backend::Auto;
    }
    setup.ignition = read_fact(layout::IGNITION).map(|version| Release {
        version,
        spec: None,
    });
    setup.follows_first_boot = true;
    restore_machine_id();
    if setup.settings.report_ca == Some(layout::REPORT_CA)
        && fs::copy(layout::REPORT_CA, RUNNING_CA).is_ok()
    {
        setup.settings.report_ca = Some(RUNNING_CA);
    }
    Ok(setup)
}

/// After the reboot, other drivers or a bond could make the machine seem another.
fn restore_machine_id() {
    let _ = fs::create_dir_all(RUN_DIRECTORY);
    let id = Path::new(RUN_DIRECTORY).join(boot::MACHINE_ID);
    let _ = fs::copy(layout::MACHINE_ID, id);
}

async fn see_through(session: &Session<'_>) {
    if boot::goal().is_none() {
        recap::report_fetch(session).await;
    }
    let mut follower = Follower::new(session, Stage::Firstboot);
    follower.context = aleph::evidence();
    follower
        .report(Stage::Firstboot, Update::Start(Default::default()))
        .await;
    session.warn_of_settings();
    let age = Cell::new(age::read());
    let time = age::run_out(session.poller, session.setup.settings.heartbeat, &age);
    if let Either::Second(()) = select(follow(session, &mut follower, &age), time).await {
        let failure = follower
            .fault
            .unwrap_or_else(|| Failure::new(Code::StageStalled));
        session
            .reporter
            .failed(&failure.text(Fact::GaveUp.key(), age::LONGEST_IN_WORDS));
    }
    within(session.poller, WAIT_FOR_SINKS, session.reporter.delivered()).await;
    removal::remove_everything();
}

async fn follow(session: &Session<'_>, follower: &mut Follower<'_, '_>, age: &Cell<Duration>) {
    let (clock, heartbeat) = (session.poller, session.setup.settings.heartbeat);
    let (mut has_files, mut stage_began) = (true, clock.now());
    loop {
        // The initramfs may have ended while a sink was down.
        session.reporter.adopt_undelivered();
        let updates = follower.look(age.get() >= age::APPROVER_LIMIT).await;
        if has_files && follower.monitor.may_run_pods() {
            removal::remove_everything();
            has_files = false;
        }
        for (stage, update) in updates {
            if matches!(update, Update::Start(_)) {
                stage_began = clock.now();
            }
            follower.report(stage, update).await;
        }
        session.allow_rescue(follower.monitor.is_in_emergency());
        if follower.monitor.is_done() {
            return;
        }
        let pause = ((clock.now() - stage_began) / 10).clamp(LOOK_EVERY.0, LOOK_EVERY.1);
        within(clock, pause.min(heartbeat), async {
            let signs = || Signs::of_files(&|path| Path::new(path).exists());
            let before = signs();
            while signs() == before {
                sleep(clock, LOOK_EVERY.0).await;
            }
        })
        .await;
    }
}

fn announce_reboot(mut setup: Setup, stage: &str) {
    setup.settings.heartbeat = setup.settings.heartbeat.max(HEARTBEAT_OVER_REBOOT);
    session::run(&setup, async |session| {
        let mut follower = Follower::new(session, Stage::Firstboot);
        // A systemd that is too busy to answer is not merely stopping this one unit.
        if follower.ask_systemd().await && !follower.monitor.is_leaving() {
            return;
        }
        let mut evidence = aleph::evidence();
        evidence.flag("rebooting", true);
        if !Path::new(layout::SETTINGS).exists() || machine::describe().live {
            evidence.text("unfollowed", &"reboot");
        }
        session
            .reporter
            .start_with(stage, &Target::default(), &evidence);
        session
            .reporter
            .flush(WAIT_BEFORE_REBOOT, Retries::UntilLimit)
            .await;
    });
}
