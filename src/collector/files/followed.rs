//! Notices when files change while the collector runs.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// How often all files were to be read again, changed or not.
static RELOADS: AtomicUsize = AtomicUsize::new(0);

type Versions = (usize, Vec<Option<(SystemTime, u64, u64)>>);

pub struct Followed {
    paths: Vec<PathBuf>,
    seen: Versions,
}

impl Followed {
    /// Make it before the files are first read, so that no change falls in between.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let paths: Vec<_> = paths.into_iter().collect();
        let seen = versions(&paths);
        Self { paths, seen }
    }

    pub fn on_change(self, read_again: impl Fn() + Send + 'static) {
        if !self.paths.is_empty() {
            thread::spawn(move || Self::follow_each(vec![self], |_| read_again()));
        }
    }

    /// Gives `read_again` the index of each that changes.
    pub fn follow_each(mut all: Vec<Self>, read_again: impl Fn(usize)) -> ! {
        loop {
            thread::sleep(CHECK_INTERVAL);
            for (index, one) in all.iter_mut().enumerate() {
                let before = std::mem::replace(&mut one.seen, versions(&one.paths));
                if before != one.seen {
                    read_again(index);
                }
            }
        }
    }

    pub fn reload_all() {
        RELOADS.fetch_add(1, Relaxed);
    }
}

fn versions(paths: &[PathBuf]) -> Versions {
    let version = |path: &PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), metadata.ino()))
    };
    (RELOADS.load(Relaxed), paths.iter().map(version).collect())
}
