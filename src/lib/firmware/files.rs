//! The spool, on the heap. A config that does not fit is reported, and does not end the program.

use core::cell::{Cell, RefCell};
use std::prelude::v1::*;

use crate::host::{FileError, FileId, Files};

/// The only local file.
pub const POINTER: &str = "pointer";
const POINTER_ID: FileId = FileId(u32::MAX);
/// Doubling would need three times a config's size.
const GROWTH: usize = 64 * 1024;

pub struct RamFiles<'a> {
    pointer: &'a [u8],
    unread: Cell<&'a [u8]>,
    /// `None` where one has been closed.
    spool: RefCell<Vec<Option<Vec<u8>>>>,
    published: Cell<Option<Vec<u8>>>,
}

impl<'a> RamFiles<'a> {
    pub fn new(pointer: &'a [u8]) -> Self {
        Self {
            pointer,
            unread: Cell::default(),
            spool: RefCell::default(),
            published: Cell::default(),
        }
    }

    pub fn take_published(&self) -> Option<Vec<u8>> {
        self.published.take()
    }

    fn with<T>(&self, file: FileId, work: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T, FileError> {
        let mut spool = self.spool.borrow_mut();
        let content = spool.get_mut(file.0 as usize).and_then(Option::as_mut);
        content.map(work).ok_or(FileError::NotFound)
    }
}

impl Files for RamFiles<'_> {
    fn open(&self, path: &str) -> Result<FileId, FileError> {
        self.unread.set(self.pointer);
        (path == POINTER)
            .then_some(POINTER_ID)
            .ok_or(FileError::NotFound)
    }

    fn read(&self, _: FileId, buffer: &mut [u8]) -> Result<usize, FileError> {
        let length = copy(self.unread.get(), buffer);
        self.unread.update(|unread| &unread[length..]);
        Ok(length)
    }

    fn find_system_roots(&self, _: &mut dyn FnMut(&str) -> bool) {}

    fn create(&self) -> Result<FileId, FileError> {
        let mut spool = self.spool.borrow_mut();
        let index = spool
            .iter()
            .position(Option::is_none)
            .unwrap_or(spool.len());
        let length = spool.len().max(index + 1);
        spool.resize(length, None);
        spool[index] = Some(Vec::new());
        Ok(FileId(index as u32))
    }

    fn read_at(&self, file: FileId, offset: u64, buffer: &mut [u8]) -> Result<usize, FileError> {
        self.with(file, |content| {
            copy(content.get(offset as usize..).unwrap_or_default(), buffer)
        })
    }

    fn write_at(&self, file: FileId, offset: u64, bytes: &[u8]) -> Result<(), FileError> {
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        self.with(file, |content| {
            let more = end.next_multiple_of(GROWTH).saturating_sub(content.len());
            content
                .try_reserve_exact(more)
                .or(Err(FileError::NoSpace))?;
            content.resize(content.len().max(end), 0);
            content[start..end].copy_from_slice(bytes);
            Ok(())
        })?
    }

    fn publish(&self, file: FileId, length: u64) -> Result<(), FileError> {
        let mut content = self.with(file, core::mem::take)?;
        content.truncate(length as usize);
        self.published.set(Some(content));
        Ok(())
    }

    fn close(&self, file: FileId) {
        if let Some(place) = self.spool.borrow_mut().get_mut(file.0 as usize) {
            *place = None;
        }
    }
}

fn copy(from: &[u8], to: &mut [u8]) -> usize {
    let length = from.len().min(to.len());
    to[..length].copy_from_slice(&from[..length]);
    length
}
