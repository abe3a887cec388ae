//! What the processes of one boot share under `/run/ignfetch`.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use ignfetch::failure::Evidence;
use ignfetch::host::Entropy;
use ignfetch::report::{PendingStore, Queue};
use ignfetch::stock::Omission;

use crate::host::{RUN_DIRECTORY, SystemEntropy, entries, private_file, read_fact};

const SEQ: &str = "seq";
pub const MACHINE_ID: &str = "machine-id";
/// Locked while a stage runs.
const STAGE: &str = "stage";
const EXPLANATION: &str = "explanation";
const GOAL: &str = "goal";
const UNDELIVERED: &str = "undelivered";

pub struct Boot {
    pub id: String,
    last_seq: Cell<u64>,
    /// This process's undelivered reports by sink. Each file is locked for as long as it lives.
    kept: RefCell<Vec<(u32, PathBuf, File)>>,
}

impl Boot {
    /// `None` where the state cannot be shared, as for a user other than root.
    pub fn join() -> Option<Self> {
        let id = read_fact("/proc/sys/kernel/random/boot_id")?;
        fs::create_dir_all(path(UNDELIVERED)).ok()?;
        locked(SEQ).ok()?;
        Some(Self {
            id,
            last_seq: Cell::new(0),
            kept: RefCell::default(),
        })
    }

    /// Where `/run` has no room for the digits, the file's length holds the number, which takes none.
    pub fn next_seq(&self) -> u64 {
        let file = locked(SEQ);
        let length = || Some(fs::metadata(path(SEQ)).ok()?.len());
        let stored = read_fact(path(SEQ)).map_or_else(length, |text| text.parse().ok());
        let seq = self
            .last_seq
            .get()
            .max(stored.unwrap_or(0))
            .saturating_add(1);
        self.last_seq.set(seq);
        let _ = file
            .and_then(|file| replace(&file, &format!("{seq}\n")).or_else(|_| file.set_len(seq)));
        seq
    }

    /// The id that this boot has settled on, since NICs come and go as drivers load. If it has none
    /// yet, `candidate` becomes that. Until then the file is empty.
    pub fn settle_machine_id(&self, candidate: Option<&str>) -> Option<String> {
        let file = locked(MACHINE_ID);
        read_fact(path(MACHINE_ID)).or_else(|| {
            let id = candidate?;
            let _ = file.and_then(|file| replace(&file, &format!("{id}\n")));
            Some(id.to_owned())
        })
    }

    /// Whether no process of this boot has asked about `topic` before.
    pub fn is_first_to_tell(&self, topic: &str) -> bool {
        let mark = path(&format!("told-{:08x}", crc32fast::hash(topic.as_bytes())));
        let created = private_file().create_new(true).open(mark);
        !created.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
    }

    fn new_pending_file(sink: u32) -> io::Result<(u32, PathBuf, File)> {
        let random = SystemEntropy::default().random();
        let directory = path(UNDELIVERED);
        // The file gets the name that others look for only once it is locked.
        let (draft, name) = (
            format!("{random:016x}"),
            format!("{sink:08x}-{random:016x}"),
        );
        let (draft, name) = (directory.join(draft), directory.join(name));
        let file = private_file().create_new(true).open(&draft)?;
        file.lock()?;
        fs::rename(draft, &name)?;
        Ok((sink, name, file))
    }
}

impl PendingStore for Boot {
    fn keep(&self, sink: u32, lines: Option<&dyn Display>) {
        let mut kept = self.kept.borrow_mut();
        let known = kept.iter().position(|(key, ..)| *key == sink);
        let entry = known.map(|at| kept.swap_remove(at));
        match (lines, entry) {
            (None, None) => {}
            (None, Some((_, name, _lock))) => drop(fs::remove_file(name)),
            (Some(lines), entry) => {
                if let Some(entry) = entry.or_else(|| Self::new_pending_file(sink).ok()) {
                    let _ = replace(&entry.2, &lines.to_string());
                    kept.push(entry);
                }
            }
        }
    }

    fn adopt(&self, sink: u32, visit: &mut dyn FnMut(&str)) {
        let prefix = path(UNDELIVERED).join(format!("{sink:08x}-"));
        let prefix = prefix.as_os_str().as_encoded_bytes();
        entries(path(UNDELIVERED))
            .filter(|name| name.as_os_str().as_encoded_bytes().starts_with(prefix))
            .filter_map(|name| take_if_orphaned(&name))
            .for_each(|bytes| {
                String::from_utf8_lossy(&bytes)
                    .lines()
                    .for_each(&mut *visit)
            });
    }
}

/// Tells the watcher that a stage runs, for as long as the result is kept. It never waits.
pub fn mark_stage_running() -> Option<File> {
    fs::create_dir_all(RUN_DIRECTORY).ok()?;
    let file = private_file().create(true).open(path(STAGE)).ok()?;
    file.try_lock().ok().map(|()| file)
}

/// The watcher's own lock lasts for an instant, in which a stage could go unmarked. That would cost
/// only some heartbeats too many.
pub fn is_stage_running() -> bool {
    File::open(path(STAGE)).is_ok_and(|file| file.try_lock().is_err())
}

/// What one process of a boot leaves for the others to know.
#[derive(Clone, Copy)]
pub enum Mark {
    /// The cause of the emergency to come has been reported, so the watcher need not.
    StageFailed,
    /// Ignition's cache is of a fetch that ignfetch had charge of.
    ConfigChecked,
    /// The fetch has passed without the config that was meant.
    Omitted(Omission),
    /// The machine will reboot into FIPS mode, in which ignfetch cannot reach an HTTPS sink.
    FipsFollows,
    /// The watcher runs, and will report the end of the initramfs.
    Watched,
    /// The real root has the unit that follows first boot.
    Followed,
}

impl Mark {
    fn path(self) -> PathBuf {
        path(match self {
            Self::StageFailed => "stage-failed",
            Self::ConfigChecked => "config-checked",
            Self::FipsFollows => "fips-follows",
            Self::Watched => "watched",
            Self::Followed => "followed",
            Self::Omitted(Omission::Everything) => "no-config",
            Self::Omitted(Omission::References(field)) => field,
        })
    }
}

pub fn set(mark: Mark) {
    let _ = private_file().create(true).open(mark.path());
}

pub fn has(mark: Mark) -> bool {
    mark.path().exists()
}

/// Evidence for each later success of this boot. Any report may be lost, and none must be taken to
/// say that all is well.
pub fn findings_of_fetch() -> Evidence {
    let mut evidence = Evidence::new();
    (Omission::ALL.into_iter())
        .filter(|omission| has(Mark::Omitted(*omission)))
        .for_each(|omission| omission.add_to(&mut evidence));
    if has(Mark::FipsFollows) {
        evidence.text("unfollowed", &"fips");
    }
    evidence
}

/// The files stage says what the machine is to be, and the watcher reports it.
pub fn set_goal(name: &str) {
    let _ = fs::write(path(GOAL), name);
}

pub fn goal() -> Option<String> {
    read_fact(path(GOAL))
}

/// Keeps what the consoles were told of a final failure, to be shown again in the emergency shell.
pub fn save_explanation(explanation: &dyn Display) {
    let _ = fs::write(path(EXPLANATION), explanation.to_string());
}

pub fn saved_explanation() -> Option<String> {
    read_fact(path(EXPLANATION))
}

fn take_if_orphaned(name: &Path) -> Option<Vec<u8>> {
    let file = File::open(name).ok()?;
    file.try_lock().ok()?;
    // Another process may have taken it between the two steps.
    file.metadata().ok().filter(|found| found.nlink() > 0)?;
    let mut bytes = Vec::new();
    (&file)
        .take(Queue::LONGEST_TEXT as u64)
        .read_to_end(&mut bytes)
        .ok()?;
    fs::remove_file(name).ok().map(|()| bytes)
}

fn path(name: &str) -> PathBuf {
    Path::new(RUN_DIRECTORY).join(name)
}

fn locked(name: &str) -> io::Result<File> {
    let file = private_file()
        .create(true)
        .truncate(false)
        .open(path(name))?;
    file.lock().map(|()| file)
}

/// Never leaves the file empty in between, and needs no new room unless it grows.
fn replace(file: &File, text: &str) -> io::Result<()> {
    file.write_all_at(text.as_bytes(), 0)?;
    file.set_len(text.len() as u64)
}
