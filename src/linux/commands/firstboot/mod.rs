//! Reporting from the real root. The files stage [installs](install) a unit there, which runs
//! `ignfetch firstboot` in each boot until first boot has finished and the node has joined.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`aleph`], [`error_line`], [`layout`], [`units`] | The boot image; a logged error as evidence; our files; systemd |
//! | [`age`], [`journal`], [`labels`] | The time spent; a unit's log; SELinux |
//! | [`kubelet`], [`phase`], [`restarts`] | How far each unit has come |
//! | [`install`], [`watch`] | The files stage's part; what both stages report with |
//! | [`join`], [`update`] | The stages `join` and `firstboot` |

mod age;
mod aleph;
mod error_line;
mod install;
mod join;
mod journal;
mod kubelet;
mod labels;
mod layout;
mod phase;
mod restarts;
mod units;
mod update;
mod watch;

use std::fs;
use std::path::Path;
use std::time::Duration;

use embassy_futures::select::{Either, select};
use ignfetch::net::Backend;
use ignfetch::progress::Target;
use ignfetch::report::Retries;
use ignfetch::time::within;

use crate::cli::{Invocation, Usage};
use crate::host::{RUN_DIRECTORY, read_fact};
use crate::ignition::Release;
use crate::session::{self, Role, Session, Setup, boot};
use crate::supervisor;
use crate::sys::exit::DONE;
pub use install::{after_files_stage, install_unit};
use units::Units;
use watch::Watch;

const STAGE: &str = ignfetch::stage::FIRSTBOOT;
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
    // The real root's network belongs to its network manager.
    setup.settings.net = Backend::Kernel;
    setup.ignition = read_fact(layout::IGNITION).map(|version| Release {
        version,
        spec: None,
    });
    setup.follows_first_boot = true;
    restore_machine_id();
    Ok(setup)
}

/// After the reboot, other drivers or a bond could make the machine seem another.
fn restore_machine_id() {
    let _ = fs::create_dir_all(RUN_DIRECTORY);
    let id = Path::new(RUN_DIRECTORY).join(boot::MACHINE_ID);
    let _ = fs::copy(layout::MACHINE_ID, id);
}

async fn see_through(session: &Session<'_>) {
    let mut watch = Watch::new(session);
    let stages = async {
        if update::follow(&mut watch).await {
            join::follow(&mut watch).await;
        }
    };
    let time = age::run_out(session.poller, session.setup.settings.heartbeat);
    if let Either::Second(()) = select(stages, time).await {
        watch.give_up();
    }
    within(session.poller, WAIT_FOR_SINKS, session.reporter.delivered()).await;
    layout::remove(Path::new("/"));
}

fn announce_reboot(mut setup: Setup, stage: &str) {
    setup.settings.heartbeat = setup.settings.heartbeat.max(HEARTBEAT_OVER_REBOOT);
    session::run(&setup, async |session| {
        let units = Units::ask(session.poller).await;
        // A systemd that is too busy to answer is not merely stopping this one unit.
        let is_shutting_down = units.is_none_or(|units| units.is_shutting_down());
        if is_shutting_down && Path::new(layout::SETTINGS).exists() {
            let mut evidence = aleph::evidence();
            evidence.flag("rebooting", true);
            (session.reporter).start_with(stage, &Target::default(), &evidence);
            (session
                .reporter
                .flush(WAIT_BEFORE_REBOOT, Retries::UntilLimit))
            .await;
        }
    });
}
