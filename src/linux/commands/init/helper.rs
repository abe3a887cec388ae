//! A child of PID 1, for work that may block.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::sys::process::{Forked, fork};

const REAP_STEP: Duration = Duration::from_millis(5);
/// A process that is stuck inside a driver cannot be killed.
const REAP_STEPS: u32 = 200;

/// Ended when dropped.
pub struct Helper {
    pid: Pid,
    busy: OwnedFd,
}

impl Helper {
    /// `work` counts as busy for as long as it keeps the descriptor that it is given.
    pub fn start(work: &dyn Fn(OwnedFd)) -> Option<Self> {
        let (busy, token) = pipe_with(PipeFlags::CLOEXEC).ok()?;
        match fork() {
            Forked::Parent { child } => Some(Self { pid: child, busy }),
            Forked::Child => {
                work(token);
                std::process::exit(0)
            }
            Forked::Failed => None,
        }
    }

    /// Tells whether it stopped being busy in time.
    pub fn wait(&self, limit: Duration) -> bool {
        let closed = PollFd::new(&self.busy, PollFlags::IN);
        poll(&mut [closed], Timespec::try_from(limit).ok().as_ref()) == Ok(1)
    }

    fn is_running(&self) -> bool {
        let ended = process::waitpid(Some(self.pid), WaitOptions::NOHANG);
        matches!(ended, Ok(None))
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        for _ in 0..REAP_STEPS {
            if !self.is_running() {
                return;
            }
            let _ = process::kill_process(self.pid, Signal::KILL);
            std::thread::sleep(REAP_STEP);
        }
    }
}
