//! PID 1 of the standalone image. It prepares the machine and then only watches its children, so
//! that no fault of theirs can end it and panic the kernel.

mod devices;
mod ending;
mod helper;
mod modules;
mod mounts;

use std::future::pending;
use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Fact, Failure, State};
use ignfetch::fetch::{STUCK_AFTER, Source};
use ignfetch::progress::Observer;
use ignfetch::time::sleep;

use crate::commands::fetch::{STAGE, fetch};
use crate::host::{kernel_cmdline, kernel_log};
use crate::ignition::search;
use crate::session::{self, Role, Session, Setup};
use crate::supervisor;
use crate::sys::exit::{DONE, FAILED};
use helper::Helper;
use modules::Modules;

/// A driver that takes longer than this has probably hung, and the others may be enough.
const DRIVER_WAIT: Duration = Duration::from_secs(30);
/// After this the fetch starts anyway: only TLS cannot do without, and it waits by itself.
const ENTROPY_WAIT: Duration = Duration::from_secs(10);
const ENTROPY_STEP: Duration = Duration::from_millis(20);
const POINTER_STEP: Duration = Duration::from_secs(1);
/// Keeps a report that itself crashes from flooding the console.
const RESTART_PAUSE: Duration = Duration::from_secs(30);

/// Plays the part that the kernel started this process for, if it was the kernel that did.
pub fn take_part() -> Option<u8> {
    let program = env::args_os().next()?;
    let name = Path::new(&program).file_name()?;
    // The kernel passes on the words that it does not know, so they are no command. The first
    // process of a container has one, and has /proc.
    let has_command = name != "init" && env::args_os().len() > 1 && Path::new("/proc/1").exists();
    if rustix::process::getpid().is_init() && !has_command {
        boot();
    }
    (name == "modprobe").then(modprobe)
}

/// The kernel runs `modprobe -q -- NAME` when one driver needs another.
fn modprobe() -> u8 {
    let modules = Modules::of_running_kernel(Cmdline::new(kernel_cmdline()));
    let name = env::args_os().skip(1).next_back().unwrap_or_default();
    let loaded = name.to_str().is_some_and(|name| modules.load(name));
    if loaded { DONE } else { FAILED }
}

fn boot() -> ! {
    crate::sys::notes::never_exit();
    mounts::mount_all();
    let cmdline = Cmdline::new(kernel_cmdline());
    let drivers = Helper::start(&|busy| devices::manage(cmdline, busy));
    if !(drivers.as_ref()).is_some_and(|drivers| drivers.wait(DRIVER_WAIT)) {
        kernel_log(format_args!("not all drivers have loaded; going on"));
    }
    let setup = Setup::load(Role::Init, &[]).unwrap_or_else(|_| unreachable!("no flag is given"));

    let (stage, failure) =
        match supervisor::run_child(|| session::run(&setup, fetch_until_verified)) {
            Ok(DONE) => {
                drop(drivers);
                (ending::STAGE, ending::finish(setup.settings.exec))
            }
            Ok(_) => (
                STAGE,
                Failure::new(Code::Internal).text("cause", "it exited early"),
            ),
            Err(death) => repeat_forever(&setup, &|session| death.report(session, STAGE)),
        };
    repeat_forever(&setup, &|session| {
        session.reporter.enter(stage);
        session.reporter.failed(&failure);
    })
}

/// Returns only after success: the heartbeats of a failed stage repeat its report.
async fn fetch_until_verified(session: &Session<'_>) -> u8 {
    session.start(STAGE);
    if !session.host.entropy.is_seeded() {
        wait_for_entropy(session).await;
    }
    let result = fetch(session, wait_for_pointer(session).await).await;
    session.reporter.finished(&result);
    if result.is_ok() {
        DONE
    } else {
        pending().await
    }
}

/// The pointer's disk or its driver may yet appear.
async fn wait_for_pointer(session: &Session<'_>) -> Result<Source<'static>, Failure> {
    let (clock, settings) = (session.host.clock, &session.setup.settings);
    let began = clock.now();
    loop {
        let missing = match search::find() {
            Ok(source) => {
                session.reporter.recovered();
                return Ok(source);
            }
            Err(missing) => missing,
        };
        let waited = clock.now() - began;
        if settings.deadline.is_some_and(|deadline| waited >= deadline) {
            return Err(missing.text(Fact::GaveUp.key(), "deadline"));
        }
        let is_stuck = waited >= settings.stuck_after.unwrap_or(STUCK_AFTER);
        let state = if is_stuck {
            State::Stuck
        } else {
            State::Waiting
        };
        session.reporter.failing(&missing.starting_as(state));
        sleep(clock, POINTER_STEP).await;
    }
}

async fn wait_for_entropy(session: &Session<'_>) {
    let host = session.host;
    let give_up_at = host.clock.now() + ENTROPY_WAIT;
    session.reporter.failing(&Failure::new(Code::HostNoEntropy));
    while !host.entropy.is_seeded() && host.clock.now() < give_up_at {
        sleep(host.clock, ENTROPY_STEP).await;
    }
    session.reporter.recovered();
}

fn repeat_forever(setup: &Setup, report: &dyn Fn(&Session<'_>)) -> ! {
    loop {
        let _ = supervisor::run_child(|| {
            session::run(setup, async |session| {
                report(session);
                pending().await
            })
        });
        thread::sleep(RESTART_PAUSE);
    }
}
