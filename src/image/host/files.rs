//! Inputs, and files that get their name only once they are whole, so that even a kill leaves
//! nothing behind.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD, Mode, linkat};

use super::sparse;

/// Opens a regular file. Anything else could block, or never end.
pub fn open(path: &Path) -> Result<File> {
    let unreadable = || format!("cannot read {}", path.display());
    let is_file = fs::metadata(path).with_context(unreadable)?.is_file();
    ensure!(is_file, "{} is not a regular file", path.display());
    File::open(path).with_context(unreadable)
}

pub fn read(path: &Path, most_kib: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((most_kib << 10) + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= most_kib << 10,
        "{} is larger than {most_kib} KiB",
        path.display()
    );
    Ok(bytes)
}

/// At most `most` bytes from its start.
pub fn head(file: &File, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len().min(most) as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

/// At most `most` bytes from its end.
pub fn tail(file: &File, most: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(most) as usize];
    file.read_exact_at(&mut bytes, length.saturating_sub(most))?;
    Ok(bytes)
}

/// Refuses an `output` that is one of the inputs, under whatever name.
pub fn spare_inputs<'a>(output: &Path, inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let there = identity(output);
    for input in inputs {
        ensure!(
            there.is_none() || there != identity(input),
            "the input {} would be overwritten; choose another --out",
            input.display()
        );
    }
    Ok(())
}

/// Whether others are kept from reading it.
pub fn is_private(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.mode() & 0o004 == 0)
}

/// A path by which this process and its tools reach an open file. It works for a file without a
/// name, and holds no character that a tool could take for syntax.
pub fn handle(file: &File) -> Result<String> {
    let process = fs::read_link("/proc/self").context("/proc must be mounted")?;
    Ok(format!(
        "/proc/{}/fd/{}",
        process.display(),
        file.as_raw_fd()
    ))
}

/// A directory for files without a name.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn at(directory: impl Into<PathBuf>) -> Self {
        Self(directory.into())
    }

    pub fn file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.0)
            .with_context(|| format!("cannot make a file in {}", self.0.display()))
    }

    pub fn file_with(&self, content: &[u8]) -> Result<File> {
        let mut file = self.file()?;
        (file.write_all(content))
            .with_context(|| format!("cannot write to {}", self.0.display()))?;
        Ok(file)
    }

    /// Gives one of its files a name in the same directory, in one step. The umask applies to `mode`.
    pub fn publish(&self, file: &File, path: &Path, mode: u32) -> Result<()> {
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let permissions = Permissions::from_mode(mode & !umask.bits());
        let source = handle(file)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".ignfetch-image.");
        let publish = || -> io::Result<()> {
            // FAT has no modes.
            let _ = file.set_permissions(permissions.clone());
            file.sync_all()?;
            let link = |name: &Path| Ok(linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            if let Ok(linked) = builder.make_in(&self.0, link) {
                return Ok(linked.persist(path)?);
            }
            // NFS, for one, cannot give a name to a file that has none.
            let copy = builder.tempfile_in(&self.0)?;
            sparse::copy_file(file, copy.as_file())?;
            let _ = copy.as_file().set_permissions(permissions.clone());
            copy.as_file().sync_all()?;
            Ok(copy.persist(path).map(drop)?)
        };
        publish().with_context(|| format!("cannot write {}", path.display()))
    }
}
