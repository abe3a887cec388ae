//! Local files, and the nameless ones of the spool.

use core::future::poll_fn;
use core::task::Poll;

use crate::failure::{Code, Failure};

/// Names an open file until it is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(pub u32);

/// Local files, and the spool that holds bytes until they are verified.
pub trait Files {
    /// Opens a local file to [`read`](Self::read) it once from start to end. `-` is standard input.
    fn open(&self, path: &str) -> Result<FileId, FileError>;

    fn read(&self, file: FileId, buffer: &mut [u8]) -> Result<usize, FileError>;

    /// `Pending` while a read would block, as a pipe's may. The poll loop wakes when it would not.
    fn poll_readable(&self, _file: FileId) -> Poll<()> {
        Poll::Ready(())
    }

    /// Visits the path of each file that holds the system's trusted roots, until `visit` is `true`.
    fn find_system_roots(&self, visit: &mut dyn FnMut(&str) -> bool);

    /// Makes an empty spool file. It has no name, so a killed process leaves nothing behind.
    fn create(&self) -> Result<FileId, FileError>;

    /// Reads from a spool file; 0 means that `offset` is at or past its end.
    fn read_at(&self, file: FileId, offset: u64, buffer: &mut [u8]) -> Result<usize, FileError>;

    /// Writes all of `bytes` to a spool file.
    fn write_at(&self, file: FileId, offset: u64, bytes: &[u8]) -> Result<(), FileError>;

    /// Atomically makes the first `length` bytes of a spool file the result.
    fn publish(&self, file: FileId, length: u64) -> Result<(), FileError>;

    fn close(&self, file: FileId);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileError {
    NotFound,
    NoSpace,
    /// Any other error, in the system's words, such as "Permission denied".
    Other(&'static str),
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match error {
            FileError::NoSpace => Failure::new(Code::HostNoSpace),
            FileError::NotFound => Failure::new(Code::HostIo).text("error", "No such file"),
            FileError::Other(words) => Failure::new(Code::HostIo).text("error", words),
        }
    }
}

impl core::fmt::Display for FileError {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(match self {
            Self::NotFound => "No such file",
            Self::NoSpace => "No space left",
            Self::Other(words) => words,
        })
    }
}

impl core::error::Error for FileError {}

impl embedded_io::Error for FileError {
    fn kind(&self) -> embedded_io::ErrorKind {
        embedded_io::ErrorKind::Other
    }
}

/// A local file that is read as a stream and closed on drop.
pub struct LocalFile<'a> {
    files: &'a dyn Files,
    id: FileId,
}

impl<'a> LocalFile<'a> {
    pub fn open(files: &'a dyn Files, path: &str) -> Result<Self, FileError> {
        files.open(path).map(|id| Self { files, id })
    }

    pub(crate) async fn readable(&self) {
        poll_fn(|_| self.files.poll_readable(self.id)).await;
    }
}

impl embedded_io::ErrorType for LocalFile<'_> {
    type Error = FileError;
}

impl embedded_io::Read for LocalFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, FileError> {
        self.files.read(self.id, buffer)
    }
}

impl Drop for LocalFile<'_> {
    fn drop(&mut self) {
        self.files.close(self.id);
    }
}
