//! `ignfetch watch` reports what happens between and around Ignition's stages: in the initramfs, and
//! in a live system while the installer runs. It says nothing in a quick and healthy boot.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`hold`] | Keeping the network up for a last report |
//! | [`faults`] | Which unit is at fault, and its error |

mod faults;
mod hold;

use std::path::Path;
use std::time::Duration;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Failure};
use ignfetch::progress::{Observer, Target};
use ignfetch::report::Retries;
use ignfetch::stage;
use ignfetch::time::{Clock, Instant, within};

use super::firstboot;
use crate::cli::{Invocation, Usage};
use crate::host::jobs::{Course, Jobs};
use crate::host::{in_initramfs, kernel_cmdline};
use crate::session::{self, Role, Session, boot};
use crate::sys::exit::DONE;
use faults::Stalls;
use hold::Listener;

/// What the files stage of a live boot leaves in its root.
pub const LIVE_UNIT: &str = include_str!("live.service");

const TICK: Duration = Duration::from_secs(1);
/// Each look starts two programs.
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
        true => (invocation.setup(Role::Unit)?, stage::INITRAMFS),
        false => (firstboot::setup_in_real_root(invocation)?, stage::INSTALL),
    };
    let listener = Listener::new();
    session::run(&setup, async |session| {
        let mut watcher = Watcher {
            session,
            stage,
            state: State::Unheard,
            alone_since: session.poller.now(),
            stalls: Stalls::default(),
        };
        watcher.run(&listener).await;
    });
    Ok(DONE)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It has reported nothing.
    Unheard,
    /// Its stage is open, but one of Ignition's stages has the word.
    Resting,
    Running,
    Stalled,
    /// The end of the boot has been reported, though perhaps by a stage.
    Ended,
    /// The boot is moving on.
    Finished,
}

struct Watcher<'a, 's> {
    session: &'a Session<'s>,
    stage: &'static str,
    state: State,
    /// Since when no stage has been seen to run.
    alone_since: Instant,
    stalls: Stalls,
}

impl Watcher<'_, '_> {
    async fn run(&mut self, listener: &Listener) {
        let (clock, reporter) = (self.session.poller, self.session.reporter);
        reporter.enter(self.stage);
        reporter.rest();
        // The stages say so, once the network is due.
        reporter.expect_no_network();
        self.session.allow_rescue(false);
        if let Some(warning) = ignition_skipped() {
            reporter.warn(&warning);
        }
        let heartbeat = self.session.setup.settings.heartbeat;
        let look_every = LOOK_EVERY.min(heartbeat);
        let mut look_at = match self.stage {
            stage::INSTALL => clock.now() + look_every,
            _ => clock.now() + FIRST_LOOK.min(heartbeat),
        };
        while !self.is_gone() {
            let holder = within(clock, TICK, listener.next(clock)).await;
            reporter.adopt_undelivered();
            let is_alone = !boot::is_stage_running();
            if !is_alone {
                self.alone_since = clock.now();
                if self.state == State::Running {
                    self.state = State::Resting;
                    reporter.rest();
                }
            }
            let is_due = clock.now() >= look_at && (is_alone || self.state == State::Stalled);
            if is_due || holder.is_some() {
                match Jobs::ask(clock).await {
                    Some(jobs) if self.is_over(&jobs) => self.finish().await,
                    Some(jobs) if jobs.course == Course::Emergency => self.end(&jobs).await,
                    Some(jobs) => self.follow(&jobs).await,
                    None => {}
                }
                look_at = clock.now() + look_every;
            }
            // Raising a NIC could upset a network manager that is yet to start, and two rescues
            // would share one address.
            let needs_to_be_heard = matches!(self.state, State::Stalled | State::Ended);
            self.session.allow_rescue(needs_to_be_heard && is_alone);
            if holder.is_some() && self.state == State::Ended {
                reporter.flush(HOLD_FOR_FAILURE, Retries::UntilLimit).await;
            }
        }
    }

    fn is_over(&self, jobs: &Jobs) -> bool {
        jobs.course == Course::Leaving
            || (jobs.course == Course::Idle && self.stage == stage::INSTALL)
    }

    /// The teardown and the switch of root may yet fail, so in the initramfs it stays until the latter.
    fn is_gone(&self) -> bool {
        self.state == State::Finished && !in_initramfs()
    }

    async fn finish(&mut self) {
        let reporter = self.session.reporter;
        if matches!(self.state, State::Resting | State::Running | State::Stalled) {
            reporter.succeeded(&Default::default());
        }
        self.state = State::Finished;
        match self.stage {
            stage::INSTALL => reporter.flush(HOLD_FOR_REBOOT, Retries::UntilLimit).await,
            _ => reporter.flush(HOLD_FOR_REAL_ROOT, Retries::Once).await,
        }
    }

    async fn end(&mut self, jobs: &Jobs) {
        if self.state == State::Ended {
            return;
        }
        self.state = State::Ended;
        if !boot::has_stage_failed() {
            let failure = faults::cause_of_emergency(self.session, jobs).await;
            self.session.reporter.failed(&failure);
        }
        // Heartbeats would print over what a person types in the shell.
        self.session.reporter.rest();
    }

    async fn follow(&mut self, jobs: &Jobs) {
        let session = self.session;
        let reporter = session.reporter;
        if self.state == State::Finished || (self.state == State::Ended && jobs.running.is_empty())
        {
            return;
        }
        if let Some(stalled) = self.stalls.judge(session, jobs).await {
            self.state = State::Stalled;
            return reporter.failing(&stalled);
        }
        let has_been_quiet =
            session.poller.now() - self.alone_since >= session.setup.settings.heartbeat;
        let evidence = jobs.evidence();
        match self.state {
            State::Unheard | State::Resting if !has_been_quiet => return,
            State::Running => {}
            _ => reporter.start_with(self.stage, &Target::default(), &evidence),
        }
        self.state = State::Running;
        reporter.recovered();
        reporter.working_on(&evidence);
    }
}

/// On disk, a boot without `ignition.firstboot` is just a later one, and has no watcher.
fn ignition_skipped() -> Option<Failure> {
    let cmdline = Cmdline::new(kernel_cmdline());
    let has_config =
        cmdline.value("ignition.config.url").is_some() || Path::new("/config.ign").exists();
    let is_skipped = in_initramfs() && cmdline.flag("ignition.firstboot") != Some(true);
    (has_config && is_skipped).then(|| Failure::new(Code::IgnitionSkipped))
}
