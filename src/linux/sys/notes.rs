//! What a child leaves for its parent to read once it is dead. Writing them needs no heap.

use std::fmt::{self, Write};
use std::os::fd::OwnedFd;
use std::panic;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ignfetch::failure::{Code, Failure, State};
use ignfetch::progress::Target;
use ignfetch::report::{Event, LONGEST, News};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{pread, pwrite};
use rustix::process::{self, Signal};

use super::exit::{FAILED, complain};

/// Two texts at fixed places, each ended by a NUL.
const LAST_WORDS: u64 = 0;
const LAST_REPORT: u64 = LONGEST as u64 + 1;

/// Set only in a supervised child.
static OWN: OnceLock<Notes> = OnceLock::new();

static IS_INIT: AtomicBool = AtomicBool::new(false);

pub struct Notes(OwnedFd);

impl Notes {
    pub fn new() -> Option<Self> {
        memfd_create("ignfetch-notes", MemfdFlags::CLOEXEC)
            .ok()
            .map(Self)
    }

    pub fn hand_to_this_process(self) {
        let _ = OWN.set(self);
    }

    pub fn last_words(&self) -> String {
        self.read(LAST_WORDS)
    }

    pub fn last_report(&self) -> Option<LastReport> {
        let note = self.read(LAST_REPORT);
        let mut parts = note.split('\t');
        Some(LastReport {
            state: State::from_name(parts.next()?)?,
            code: Code::from_name(parts.next()?),
            attempt: parts.next()?.parse().ok()?,
            stage: parts.next()?.into(),
            target: Target {
                url: parts.next()?.try_into().ok()?,
                pool: (parts.next().filter(|pool| !pool.is_empty()))
                    .and_then(|pool| pool.try_into().ok()),
            },
        })
    }

    fn read(&self, offset: u64) -> String {
        let mut bytes = [0; LONGEST];
        let _ = pread(&self.0, &mut bytes, offset);
        let note = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(note).into_owned()
    }

    fn write(&self, offset: u64, text: fmt::Arguments<'_>) {
        let mut note = heapless::String::<{ LONGEST + 1 }>::new();
        if write!(note, "{text}\0").is_ok() {
            let _ = pwrite(&self.0, note.as_bytes(), offset);
        }
    }
}

/// What the latest report that was not a warning said.
pub struct LastReport {
    pub state: State,
    pub code: Option<Code>,
    pub attempt: u32,
    pub stage: String,
    pub target: Target,
}

impl LastReport {
    pub fn is_result(&self) -> bool {
        matches!(self.state, State::Ok | State::Failed)
    }
}

/// A panic names its place but not its message, which may quote the config.
pub fn install_panic_hook() {
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(|place| (place.file(), place.line()));
        let (file, line) = place.unwrap_or(("", 0));
        let words = format_args!("panic at {file}:{line}");
        if OWN.get().is_some() {
            leave_last_words(words);
            // Unlike an abort, this leaves no core dump with secrets in it.
            let _ = process::kill_process(process::getpid(), Signal::KILL);
        }
        complain(&Failure::new(Code::Internal).text("cause", words));
        // The kernel would panic too, and a reboot might wipe the message from the screen.
        while IS_INIT.load(Ordering::Relaxed) && process::getpid().is_init() {
            std::thread::park();
        }
        std::process::exit(FAILED.into());
    }));
}

/// From now on a panic in PID 1 stops it without ending it.
pub fn never_exit() {
    IS_INIT.store(true, Ordering::Relaxed);
}

pub fn leave_last_words(words: fmt::Arguments<'_>) {
    if let Some(notes) = OWN.get() {
        notes.write(LAST_WORDS, words);
    }
}

pub fn keep_last_report(news: News<'_>) {
    if let Some(notes) = OWN.get().filter(|_| news.event != Event::Warning) {
        let News {
            attempt,
            stage,
            target,
            ..
        } = news;
        let (state, code) = (news.state.name(), news.code.map_or("", Code::name));
        let (url, pool) = (&target.url, target.pool.as_deref().unwrap_or(""));
        // All of them are printable, so none holds a tab.
        notes.write(
            LAST_REPORT,
            format_args!("{state}\t{code}\t{attempt}\t{stage}\t{url}\t{pool}"),
        );
        #[cfg(all(feature = "crash-test", debug_assertions))]
        super::test_crash::after(news.event);
    }
}
