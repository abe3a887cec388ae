//! Local files, and the spool: nameless files in the directory of `out`.

use std::cell::RefCell;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::task::Poll;

use ignfetch::host::{Entropy, FileError, FileId, Files};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{AtFlags, CWD, linkat};
use rustix::io::{Errno, ioctl_fionbio};

use super::{Poller, SystemEntropy, file_error, roots};
use crate::sys::signals;

const PRIVATE: u32 = 0o600;

pub struct LocalFiles<'a> {
    poller: &'a Poller,
    out: PathBuf,
    open: RefCell<Vec<File>>,
}

impl<'a> LocalFiles<'a> {
    /// Spools in the temporary directory, for a command that publishes nothing.
    pub fn temporary(poller: &'a Poller) -> Self {
        Self::publishing_to(std::env::temp_dir().join(".ignfetch"), poller)
    }

    pub fn publishing_to(out: impl Into<PathBuf>, poller: &'a Poller) -> Self {
        Self {
            poller,
            out: out.into(),
            open: RefCell::default(),
        }
    }

    fn directory(&self) -> &Path {
        let parent = self.out.parent().filter(|parent| *parent != Path::new(""));
        parent.unwrap_or(Path::new("."))
    }

    fn hold(&self, file: io::Result<File>) -> Result<FileId, FileError> {
        let file = file.map_err(file_error)?;
        let id = id_of(&file);
        self.open.borrow_mut().push(file);
        Ok(id)
    }

    fn with<T>(
        &self,
        id: FileId,
        mut action: impl FnMut(&File) -> io::Result<T>,
    ) -> Result<T, FileError> {
        let open = self.open.borrow();
        let file = open.iter().find(|file| id_of(file) == id);
        action(file.ok_or(file_error(Errno::BADF))?).map_err(file_error)
    }

    /// A rename would replace `/dev/null` or `/dev/stdout` as readily as an old result.
    fn check_out(&self) -> Result<(), FileError> {
        match fs::metadata(&self.out) {
            Ok(found) if found.is_dir() => Err(file_error(Errno::ISDIR)),
            Ok(found) if !found.is_file() || self.directory() == Path::new("/dev") => {
                Err(FileError::Other("out is not a regular file"))
            }
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => Err(file_error(error)),
            _ => Ok(()),
        }
    }

    fn temporary_name(&self) -> PathBuf {
        let random = SystemEntropy::default().random();
        self.directory().join(format!(".ignfetch-{random:016x}"))
    }

    fn create_nameless(&self) -> io::Result<File> {
        fs::create_dir_all(self.directory())?;
        let mut options = private_file();
        options.custom_flags(libc::O_TMPFILE);
        options.open(self.directory()).or_else(|_| {
            // NFS and FAT lack O_TMPFILE. The name is gone again before the first byte is written.
            let name = self.temporary_name();
            let file = private_file().create_new(true).open(&name)?;
            fs::remove_file(name).map(|()| file)
        })
    }

    fn publish_file(&self, file: &File, length: u64) -> io::Result<()> {
        file.set_len(length)?;
        make_lasting(file)?;
        // With no earlier result, one step does it and no second name is ever seen.
        if link(file, &self.out).is_err() {
            let name = self.temporary_name();
            let named = link(file, &name).or_else(|_| copy(file, &name));
            named
                .and_then(|()| fs::rename(&name, &self.out))
                .inspect_err(|_| {
                    let _ = fs::remove_file(&name);
                })?;
        }
        // The result is in place, and some file systems cannot sync a directory.
        let _ = File::open(self.directory()).and_then(|directory| directory.sync_all());
        Ok(())
    }
}

impl Files for LocalFiles<'_> {
    fn open(&self, path: &str) -> Result<FileId, FileError> {
        self.hold(match path {
            "-" => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            _ => open_at_once(path),
        })
    }

    fn read(&self, file: FileId, buffer: &mut [u8]) -> Result<usize, FileError> {
        self.with(file, |mut file| file.read(buffer))
    }

    fn poll_readable(&self, file: FileId) -> Poll<()> {
        let would_block = self.with(file, |file| {
            self.poller.wake_on_readable(file);
            let mut asked = [PollFd::new(file, PollFlags::IN)];
            Ok(poll(&mut asked, Some(&Timespec::default())) == Ok(0))
        });
        match would_block {
            Ok(true) => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    fn find_system_roots(&self, visit: &mut dyn FnMut(&str) -> bool) {
        roots::find(visit);
    }

    fn create(&self) -> Result<FileId, FileError> {
        self.check_out()?;
        signals::ignore_file_size_limit();
        self.hold(self.create_nameless())
    }

    fn read_at(&self, file: FileId, offset: u64, buffer: &mut [u8]) -> Result<usize, FileError> {
        self.with(file, |file| file.read_at(buffer, offset))
    }

    fn write_at(&self, file: FileId, offset: u64, bytes: &[u8]) -> Result<(), FileError> {
        self.with(file, |file| file.write_all_at(bytes, offset))
    }

    fn publish(&self, file: FileId, length: u64) -> Result<(), FileError> {
        self.check_out()?;
        self.with(file, |file| self.publish_file(file, length))
    }

    fn close(&self, file: FileId) {
        self.open.borrow_mut().retain(|open| id_of(open) != file);
    }
}

/// Options for a file that only its owner may read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(PRIVATE);
    options
}

/// Where another process can open the first `length` bytes of a spool file, while it is open here.
pub fn path_for_others(file: FileId, length: u32) -> io::Result<String> {
    // The id that `/proc` knows, which in a PID namespace may not be ours.
    let process = fs::read_link("/proc/self")?;
    let path = format!("/proc/{}/fd/{}", process.display(), file.0);
    File::options()
        .write(true)
        .open(&path)?
        .set_len(length.into())?;
    Ok(path)
}

/// A named pipe would otherwise hold everything up until it has a writer.
fn open_at_once(path: &str) -> io::Result<File> {
    let mut options = File::options();
    let file = options
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    ioctl_fionbio(&file, false)?;
    Ok(file)
}

fn id_of(file: &File) -> FileId {
    FileId(file.as_raw_fd().unsigned_abs())
}

/// Fixes the mode whatever the umask, and the bytes whatever the power supply does.
fn make_lasting(file: &File) -> io::Result<()> {
    // FAT has no modes to set.
    let _ = file.set_permissions(Permissions::from_mode(PRIVATE));
    file.sync_all()
}

fn link(file: &File, name: &Path) -> io::Result<()> {
    // The first way needs /proc, the second a privilege.
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, path, CWD, name, AtFlags::SYMLINK_FOLLOW)
        .or_else(|_| linkat(file, "", CWD, name, AtFlags::EMPTY_PATH))?)
}

fn copy(mut file: &File, name: &Path) -> io::Result<()> {
    let mut copy = private_file().create_new(true).open(name)?;
    file.rewind()?;
    // `io::copy` would bring three ways of copying within the kernel into the binary.
    let mut buffer = [0; 8192];
    loop {
        match file.read(&mut buffer)? {
            0 => return make_lasting(&copy),
            length => copy.write_all(&buffer[..length])?,
        }
    }
}
