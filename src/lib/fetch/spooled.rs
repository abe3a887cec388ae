//! What a fetch ends with.

use crate::host::{FileId, Files};
use crate::progress::{FailedAttempt, Fetched};
use crate::spool::SpoolFile;

/// The verified config, in a spool file that vanishes on drop.
pub struct Spooled<'a> {
    pub fetched: Fetched,
    pub file: FileId,
    /// The file may hold more, which is no part of the config.
    pub length: u32,
    files: &'a dyn Files,
}

impl<'a> Spooled<'a> {
    pub(super) fn new(fetched: Fetched, file: SpoolFile<'_>, files: &'a dyn Files) -> Self {
        let (file, length) = file.detach();
        Self {
            fetched,
            file,
            length,
            files,
        }
    }

    /// Puts the config at `out`.
    pub fn publish(self) -> Result<Fetched, FailedAttempt> {
        match self.files.publish(self.file, self.length.into()) {
            Ok(()) => Ok(self.discard()),
            Err(error) => Err(self.fetched.but(error.into())),
        }
    }

    pub fn discard(self) -> Fetched {
        self.fetched.clone()
    }
}

impl Drop for Spooled<'_> {
    fn drop(&mut self) {
        self.files.close(self.file);
    }
}
