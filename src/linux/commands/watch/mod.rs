//! `ignfetch watch` reports what happens between and around Ignition's stages: in the initramfs, and
//! in a live system while the installer runs.
//!
//! | Module | Job |
//! |---|---|
//! | [`hold`] | Keeping the network up for a last report |

mod hold;

use std::path::Path;
use std::time::Duration;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Evidence, Failure};
use ignfetch::monitor::{Stage, Update};
use ignfetch::report::Retries;
use ignfetch::time::{Clock, within};

use super::firstboot::{self, Goal};
use super::units::Follower;
use crate::cli::{Invocation, Usage};
use crate::host::{in_initramfs, kernel_cmdline};
use crate::session::boot::{self, Mark};
use crate::session::{self, Role, Session};
use crate::sys::exit::DONE;
use hold::Listener;

const TICK: Duration = Duration::from_secs(1);
/// Each look starts up to three programs.
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// Most of a healthy initramfs is over by then. `hold` cuts this wait short.
const FIRST_LOOK: Duration = Duration::from_secs(15);
/// Long enough for a rescue to get an address.
const HOLD_FOR_FAILURE: Duration = Duration::from_secs(20);
/// A live system's reports are lost with its reboot, and the machine would be thought silent.
const HOLD_FOR_REBOOT: Duration = Duration::from_secs(5);
const HOLD_FOR_REAL_ROOT: Duration = Duration::from_secs(1);

pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    match invocation.operands[..] {
        [] => {}
        ["hold"] => return Ok(hold::until_released()),
        _ => return Err("watch is run by the drop-in's own units".into()),
    }
    let (setup, stage) = match in_initramfs() {
        true => (invocation.setup(Role::Unit)?, Stage::Initramfs),
        false => (firstboot::setup_in_real_root(invocation)?, Stage::Install),
    };
    let listener = Listener::new();
    boot::set(Mark::Watched);
    session::run(&setup, async |session| {
        follow(session, stage, &listener).await
    });
    Ok(DONE)
}

async fn follow(session: &Session<'_>, stage: Stage, listener: &Listener) {
    let (clock, reporter) = (session.poller, session.reporter);
    reporter.enter(stage.name());
    reporter.rest();
    // The stages say so, once the network is due.
    reporter.expect_no_network();
    session.allow_rescue(false);
    if let Some(warning) = ignition_skipped() {
        reporter.warn(&warning);
    }
    let heartbeat = session.setup.settings.heartbeat;
    let mut follower = Follower::new(session, stage);
    follower.keep_quiet_for(heartbeat, clock.now());
    let first_look = if stage == Stage::Install {
        LOOK_EVERY
    } else {
        FIRST_LOOK
    };
    let mut look_at = clock.now() + first_look.min(heartbeat);
    // The teardown and the switch of root may yet fail, so in the initramfs it stays until the latter.
    while !follower.monitor.is_done() || in_initramfs() {
        let holder = within(clock, TICK, listener.next(clock)).await;
        reporter.adopt_undelivered();
        let is_alone = !boot::is_stage_running();
        if !is_alone {
            follower.keep_quiet_for(heartbeat, clock.now());
        }
        let is_due = clock.now() >= look_at && (is_alone || follower.monitor.is_failing());
        if is_due || holder.is_some() {
            look(session, &mut follower, holder.is_some()).await;
            look_at = clock.now() + LOOK_EVERY.min(heartbeat);
        }
        // Raising a NIC could upset a network manager that is yet to start, and two rescues
        // would share one address.
        let has_ended = follower.monitor.is_in_emergency();
        session.allow_rescue((has_ended || follower.monitor.is_failing()) && is_alone);
        if holder.is_some() && has_ended {
            reporter.flush(HOLD_FOR_FAILURE, Retries::UntilLimit).await;
        }
    }
}

async fn look(session: &Session<'_>, follower: &mut Follower<'_, '_>, is_held: bool) {
    let (stage, reporter) = (follower.monitor.stage(), session.reporter);
    if is_held {
        follower.ask_systemd().await;
        follower.ask_at_next_look();
    }
    // The boot waits meanwhile, and a healthy one's journal is not worth the reading.
    let updates = match is_held && follower.monitor.is_leaving() {
        true => follower.monitor.poll(session.poller.now()),
        false => follower.look(false).await,
    };
    for (_, mut update) in updates {
        if let (Update::Done { evidence, .. }, Stage::Initramfs) = (&mut update, stage) {
            describe_what_follows(session, evidence);
        }
        follower.report(stage, update).await;
    }
    match stage {
        _ if !follower.monitor.is_done() => {}
        Stage::Install => reporter.flush(HOLD_FOR_REBOOT, Retries::UntilLimit).await,
        _ => reporter.flush(HOLD_FOR_REAL_ROOT, Retries::Once).await,
    }
}

/// With these, a collector knows what the machine must yet be seen to reach.
fn describe_what_follows(session: &Session<'_>, evidence: &mut Evidence) {
    evidence.flag("switch_root", true);
    if let Some(goal) = boot::goal() {
        evidence.text("goal", &goal);
        let is_known = goal != Goal::Install.name();
        session
            .reporter
            .expect_more(is_known.then(|| boot::has(Mark::Followed)));
    }
    evidence.append(&boot::findings_of_fetch());
}

/// On disk, a boot without `ignition.firstboot` is just a later one, and has no watcher.
fn ignition_skipped() -> Option<Failure> {
    let cmdline = Cmdline::new(kernel_cmdline());
    let has_config =
        cmdline.value("ignition.config.url").is_some() || Path::new("/config.ign").exists();
    let is_skipped = in_initramfs() && cmdline.flag("ignition.firstboot") != Some(true);
    (has_config && is_skipped).then(|| Failure::new(Code::IgnitionSkipped))
}
