//! A small parent that outlives the work, so that even a crash ends in a report.

use std::fmt::{self, Write};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{panic, ptr};

use ignfetch::failure::{Code, Failure};
use ignfetch::fetch::{Observer, Target};
use ignfetch::report::{LONGEST, field};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use crate::commands::FAILED;
use crate::session::{self, Session, Setup};

/// The child's notes are two texts at fixed places, each ended by a NUL.
const LAST_WORDS: u64 = 0;
const LAST_REPORT: u64 = LONGEST as u64 + 1;
const STOP_SIGNALS: [libc::c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

/// In a supervised child, the file that its parent reads once it is dead.
static NOTES: AtomicI32 = AtomicI32::new(-1);

/// An end that the child could not report itself.
pub struct Death {
    pub failure: Failure,
    /// Whether it was asked to stop, rather than crashed.
    pub was_stopped: bool,
    last_report: String,
}

/// Runs `work` in a child and gives its exit status. If it dies, that is reported for `stage`.
pub fn run(setup: &Setup, stage: &str, work: impl FnOnce() -> u8) -> u8 {
    watch(work).unwrap_or_else(|death| {
        session::run(setup, async |session| death.report(session, stage));
        FAILED
    })
}

/// Runs `work` in a child, which is killed if this process is. Call it outside any session.
pub fn watch(work: impl FnOnce() -> u8) -> Result<u8, Death> {
    // Work that nobody watches is better than none.
    let Ok(notes) = memfd_create("ignfetch-notes", MemfdFlags::CLOEXEC).map(File::from) else {
        return Ok(work());
    };
    let parent = process::getpid();
    let held = HeldSignals::new();
    // SAFETY: the process has one thread, so the child starts from a consistent state.
    let child = unsafe { libc::fork() };
    if child > 0 {
        return wait(child, &held, &notes);
    }
    drop(held);
    if child < 0 {
        return Ok(work());
    }
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    if process::getppid() != Some(parent) {
        std::process::exit(FAILED.into());
    }
    NOTES.store(notes.as_raw_fd(), Ordering::Relaxed);
    std::process::exit(work().into())
}

impl Death {
    /// Ends the stage that the child was in, or `stage` if it had reported none.
    pub fn report(&self, session: &Session<'_>, stage: &str) {
        let last = |name| field(&self.last_report, name);
        let target = Target {
            url: last("url")
                .and_then(|url| url.try_into().ok())
                .unwrap_or_default(),
            pool: last("pool").and_then(|pool| pool.try_into().ok()),
        };
        let attempt = last("attempt").and_then(|attempt| attempt.parse().ok());
        session.reporter.enter(last("stage").unwrap_or(stage));
        session.reporter.attempting(&target, attempt.unwrap_or(0));
        session.reporter.failed(&self.failure);
    }

    fn new(notes: &File, signal: libc::c_int, was_stopped: bool) -> Self {
        let last_report = read_note(notes, LAST_REPORT);
        let last_words = read_note(notes, LAST_WORDS);
        let failure = Failure::new(Code::Internal);
        let mut failure = if was_stopped {
            (failure.text("cause", format_args!("stopped by {}", signal_name(signal))))
                .hint("A unit's timeout, a shutdown or a person stopped it. See the report before this one.")
        } else if last_words.is_empty() {
            failure.text("cause", format_args!("killed by {}", signal_name(signal)))
        } else {
            failure.text("cause", last_words)
        };
        if let Some(code) = field(&last_report, "code") {
            failure = failure.text("last_code", code);
        }
        Self {
            failure,
            was_stopped,
            last_report,
        }
    }
}

fn wait(child: libc::pid_t, held: &HeldSignals, notes: &File) -> Result<u8, Death> {
    let mut stopped_by = None;
    let status = loop {
        if let Some(status) = reap(child) {
            break status;
        }
        let signal = held.next();
        // PID 1 stays, whoever signals it. The child has nothing to clean up.
        if STOP_SIGNALS.contains(&signal) && !process::getpid().is_init() {
            stopped_by = Some(signal);
            Pid::from_raw(child).map(|child| process::kill_process(child, Signal::KILL));
        }
    };
    let Some(signal) = status.terminating_signal() else {
        return Ok(status.exit_status().map_or(FAILED, |code| code as u8));
    };
    let signal = stopped_by.unwrap_or(signal);
    Err(Death::new(notes, signal, STOP_SIGNALS.contains(&signal)))
}

/// PID 1 also inherits orphans, and must reap them.
fn reap(child: libc::pid_t) -> Option<WaitStatus> {
    if !process::getpid().is_init() {
        let ended = process::waitpid(Pid::from_raw(child), WaitOptions::NOHANG);
        return ended.ok().flatten().map(|(_, status)| status);
    }
    std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok().flatten())
        .find_map(|(pid, status)| (pid.as_raw_pid() == child).then_some(status))
}

/// Keeps the stop signals and `SIGCHLD` pending, until dropped.
struct HeldSignals {
    held: libc::sigset_t,
    before: libc::sigset_t,
}

impl HeldSignals {
    fn new() -> Self {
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

    fn next(&self) -> libc::c_int {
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

fn signal_name(signal: libc::c_int) -> String {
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

/// A panic names its place but not its message, which may quote the config.
pub fn install_panic_hook() {
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(|place| (place.file(), place.line()));
        let (file, line) = place.unwrap_or(("", 0));
        let words = format_args!("panic at {file}:{line}");
        if leave_last_words(words) {
            // Unlike an abort, this leaves no core dump with secrets in it.
            let _ = process::kill_process(process::getpid(), Signal::KILL);
        }
        crate::commands::complain(&Failure::new(Code::Internal).text("cause", words));
        std::process::exit(FAILED.into());
    }));
}

/// Says whether a parent is there to read them. It does not allocate.
pub fn leave_last_words(words: fmt::Arguments<'_>) -> bool {
    write_note(LAST_WORDS, words)
}

pub fn note_report(json: &str) {
    write_note(LAST_REPORT, format_args!("{json}"));
}

fn write_note(offset: u64, text: fmt::Arguments<'_>) -> bool {
    let notes = NOTES.load(Ordering::Relaxed);
    let mut note = heapless::String::<{ LONGEST + 1 }>::new();
    notes >= 0 && write!(note, "{text}\0").is_ok() && {
        // SAFETY: the child never leaves the `watch` call that owns the file.
        let notes = unsafe { BorrowedFd::borrow_raw(notes) };
        rustix::io::pwrite(notes, note.as_bytes(), offset).is_ok()
    }
}

fn read_note(notes: &File, offset: u64) -> String {
    let mut bytes = [0; LONGEST];
    let _ = notes.read_at(&mut bytes, offset);
    let note = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(note).into_owned()
}
