//! Signals, and waiting for them.

use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;

use rustix::process::{
    DumpableBehavior, Signal, set_dumpable_behavior, set_parent_process_death_signal,
};

pub const STOP_SIGNALS: [libc::c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

/// Tells a supervisor to kill its child, and to take that for a crash.
pub const CHILD_HANGS: Signal = Signal::ALARM;

/// Keeps the stop signals, [`CHILD_HANGS`] and `SIGCHLD` pending, until dropped.
pub struct HeldSignals {
    held: libc::sigset_t,
    before: libc::sigset_t,
}

impl HeldSignals {
    pub fn new() -> Self {
        let (mut held, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are valid when zeroed, and the calls only write within them.
        unsafe {
            // If it was inherited as ignored, the child's status would be thrown away.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            for signal in STOP_SIGNALS
                .into_iter()
                .chain([libc::SIGCHLD, CHILD_HANGS.as_raw()])
            {
                libc::sigaddset(held.as_mut_ptr(), signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, held.as_ptr(), before.as_mut_ptr());
            Self {
                held: held.assume_init(),
                before: before.assume_init(),
            }
        }
    }

    pub fn next(&self) -> libc::c_int {
        // SAFETY: the set is initialised, and the details may be declined with null.
        unsafe { libc::sigwaitinfo(&self.held, ptr::null_mut()) }
    }

    /// For a poll loop: a descriptor that is readable while a signal is pending.
    pub fn descriptor(&self) -> Option<OwnedFd> {
        // SAFETY: the set is initialised.
        let descriptor = unsafe { libc::signalfd(-1, &self.held, libc::SFD_CLOEXEC) };
        // SAFETY: the descriptor is new, so nothing else owns it.
        (descriptor >= 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor) })
    }

    /// Takes one, without waiting.
    pub fn pending(&self) -> Option<libc::c_int> {
        let at_once = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the set and the timeout are initialised, and the details may be declined.
        let signal = unsafe { libc::sigtimedwait(&self.held, ptr::null_mut(), &at_once) };
        (signal > 0).then_some(signal)
    }

    /// Lets `command` get signals as this process did before, and die with it.
    pub fn release_in(&self, command: &mut Command) {
        let before = self.before;
        let release = move || {
            set_mask(&before);
            Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
        };
        // SAFETY: the closure makes only system calls.
        unsafe { command.pre_exec(release) };
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // A signal to the whole unit may end the child first, and must not end this process
        // before it has said so.
        while self.pending().is_some() {}
        set_mask(&self.before);
    }
}

fn set_mask(mask: &libc::sigset_t) {
    // SAFETY: the set is initialised, and the old one may be declined with null.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

/// Ends this process as a child was ended. If it survives, gives the status that a shell would.
pub fn die_of(signal: libc::c_int) -> u8 {
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    // SAFETY: the default action runs none of this program's code.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    128 | signal as u8
}

/// A file size limit then fails the write, not the process.
pub fn ignore_file_size_limit() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

pub fn signal_name(signal: libc::c_int) -> String {
    let name = match signal {
        libc::SIGABRT => "ABRT",
        libc::SIGBUS => "BUS",
        libc::SIGHUP => "HUP",
        libc::SIGILL => "ILL",
        libc::SIGINT => "INT",
        libc::SIGKILL => "KILL",
        libc::SIGSEGV => "SEGV",
        libc::SIGTERM => "TERM",
        _ => return format!("signal {signal}"),
    };
    format!("SIG{name}")
}
