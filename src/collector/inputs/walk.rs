//! Goes through the regular files of a directory or a tar archive. It follows no link, and writes nothing.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::time::{self, Millis, SECOND};

/// Far above real bundles, which have some GiB in some ten thousand files.
const MOST_ENTRIES: u64 = 2_000_000;
const MOST_GIB: u64 = 256;
const DEEPEST_PATH: usize = 64;
const DEEPEST_ARCHIVE: usize = 4;
/// For an entry's headers, of which the library keeps the long names in memory.
const LONGEST_HEADERS: u64 = 1 << 20;

/// What one input has used of the limits.
#[derive(Default)]
pub struct Budget {
    entries: Cell<u64>,
    bytes: Cell<u64>,
    archives: Cell<usize>,
}

pub struct Entry<'a> {
    /// With `/` between its parts.
    pub path: &'a str,
    pub modified: Millis,
    pub content: &'a mut dyn Read,
}

pub type Visit<'v> = dyn FnMut(Entry<'_>) -> io::Result<()> + 'v;

fn refusal(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, why)
}

impl Budget {
    fn spend(&self, path: &str, bytes: u64) -> io::Result<()> {
        self.entries.set(self.entries.get() + 1);
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        let excess = match () {
            () if self.entries.get() > MOST_ENTRIES => format!("over {MOST_ENTRIES} entries"),
            () if self.bytes.get() > MOST_GIB << 30 => format!("over {MOST_GIB} GiB"),
            () if path.split('/').count() > DEEPEST_PATH => {
                format!("directories nested over {DEEPEST_PATH} deep")
            }
            () => return Ok(()),
        };
        Err(refusal(format!("it has {excess}")))
    }

    /// A file is opened only when `visit` reads it.
    pub fn directory(&self, directory: &Path, path: &str, visit: &mut Visit<'_>) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(directory)? {
            self.spend(path, 0)?;
            entries.push(entry?);
        }
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = format!("{path}/{}", entry.file_name().to_string_lossy());
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                self.directory(&entry.path(), &path, visit)?;
            } else if metadata.is_file() {
                visit(Entry {
                    path: &path,
                    modified: time::of(metadata.modified()?),
                    content: &mut Unopened(&entry.path(), None),
                })?;
            }
        }
        Ok(())
    }

    pub fn archive(&self, input: impl Read, within: &str, visit: &mut Visit<'_>) -> io::Result<()> {
        if self.archives.replace(self.archives.get() + 1) == DEEPEST_ARCHIVE {
            return Err(refusal(format!(
                "it has archives nested over {DEEPEST_ARCHIVE} deep"
            )));
        }
        let allowed = Cell::new(LONGEST_HEADERS);
        let mut archive = tar::Archive::new(Rationed(input, &allowed));
        for entry in archive.entries()? {
            let mut entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let path = format!(
                "{within}/{}",
                name.trim_start_matches("./").trim_end_matches('/')
            );
            self.spend(&path, entry.size())?;
            allowed.set(entry.size() + LONGEST_HEADERS);
            if entry.header().entry_type().is_file() {
                let seconds = entry.header().mtime().unwrap_or(0);
                visit(Entry {
                    path: &path,
                    modified: (seconds.min(time::LONGEST as u64 / 1000) as Millis) * SECOND,
                    content: &mut entry,
                })?;
            }
        }
        self.archives.set(self.archives.get() - 1);
        Ok(())
    }
}

/// The library's messages quote what stands where a header should, which may be any file's content.
fn damaged(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::QuotaExceeded => error,
        _ => io::Error::other("the archive is cut short or damaged; copy it again"),
    }
}

struct Unopened<'a>(&'a Path, Option<File>);

impl Read for Unopened<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.1 {
            Some(file) => file.read(buffer),
            file => file.insert(File::open(self.0)?).read(buffer),
        }
    }
}

/// Fails once more has been read than is allowed.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(length as u64);
        self.1.set(
            left.ok_or_else(|| refusal("an entry's name or attributes have over 1 MiB".into()))?,
        );
        Ok(length)
    }
}
