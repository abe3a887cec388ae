//! A small parent that outlives the work, so that even a crash ends in a report.

mod death;

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use crate::session::{self, Setup};
use crate::sys::exit::FAILED;
use crate::sys::notes::Notes;
use crate::sys::process::{Forked, fork};
use crate::sys::signals::{CHILD_HANGS, HeldSignals, STOP_SIGNALS};
pub use death::Death;

/// Runs `work` in a child and gives its exit status. If it dies, that is reported for `stage`.
pub fn run(setup: &Setup, stage: &str, work: impl FnOnce() -> u8) -> u8 {
    run_child(work).unwrap_or_else(|death| {
        session::run(setup, async |session| death.report(session, stage));
        death.status()
    })
}

/// Runs `work` in a child, which is killed if this process is. Call it outside any session.
pub fn run_child(work: impl FnOnce() -> u8) -> Result<u8, Death> {
    // Work without a supervisor is better than none.
    let Some(notes) = Notes::new() else {
        return Ok(work());
    };
    let held = HeldSignals::new();
    match fork() {
        Forked::Parent { child } => wait(child, &held, &notes).inspect_err(|death| {
            // systemd signals all of a unit's processes, and a stage's parent passes that on once
            // more. Neither may cut the report of this death short.
            if death.was_stopped {
                std::mem::forget(held);
            }
        }),
        Forked::Child => {
            drop(held);
            notes.hand_to_this_process();
            std::process::exit(work().into())
        }
        Forked::Failed => {
            drop(held);
            Ok(work())
        }
    }
}

fn wait(child: Pid, held: &HeldSignals, notes: &Notes) -> Result<u8, Death> {
    let mut stopped_by = None;
    let status = loop {
        if let Some(status) = reap(child) {
            break status;
        }
        let signal = held.next();
        if is_heeded(signal, notes) {
            // The child has nothing to clean up.
            stopped_by = stopped_by.or(Some(signal));
            let _ = process::kill_process(child, Signal::KILL);
        }
    };
    let Some(signal) = status.terminating_signal() else {
        return Ok(status.exit_status().map_or(FAILED, |code| code as u8));
    };
    Err(Death::new(notes, stopped_by.unwrap_or(signal)))
}

/// PID 1 never exits, so it has something to stop only until the result is in.
fn is_heeded(signal: libc::c_int, notes: &Notes) -> bool {
    if process::getpid().is_init() {
        signal == libc::SIGTERM && !notes.last_report().is_some_and(|last| last.is_result())
    } else {
        STOP_SIGNALS.contains(&signal) || signal == CHILD_HANGS.as_raw()
    }
}

/// PID 1 also inherits orphans, and must reap them.
fn reap(child: Pid) -> Option<WaitStatus> {
    if !process::getpid().is_init() {
        let ended = process::waitpid(Some(child), WaitOptions::NOHANG);
        return ended.ok().flatten().map(|(_, status)| status);
    }
    std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok().flatten())
        .find_map(|(pid, status)| (pid == child).then_some(status))
}
