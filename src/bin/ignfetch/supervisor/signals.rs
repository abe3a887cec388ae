//! The signals that a supervisor waits for.

use std::mem::MaybeUninit;
use std::ptr;

pub const STOP_SIGNALS: [libc::c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

/// Keeps the stop signals and `SIGCHLD` pending, until dropped.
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
            for signal in STOP_SIGNALS.into_iter().chain([libc::SIGCHLD]) {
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
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        let at_once = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the sets and the timeout are initialised, and both results may be declined.
        unsafe {
            // A signal to the whole unit may end the child first, and must not end this process
            // before it has said so.
            while libc::sigtimedwait(&self.held, ptr::null_mut(), &at_once) > 0 {}
            libc::sigprocmask(libc::SIG_SETMASK, &self.before, ptr::null_mut());
        }
    }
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
