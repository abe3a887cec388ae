use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use ignfetch::host::{FileError, FileId, Files};

use crate::as_equipment;

/// Panics at the use of a file that is not open.
#[derive(Default)]
pub struct MemoryFiles {
    /// Each local file's path, and the pieces in which it is read.
    local: BTreeMap<String, Vec<Vec<u8>>>,
    open: RefCell<BTreeMap<u32, Open>>,
    last_id: Cell<u32>,
    published: RefCell<Option<Vec<u8>>>,
}

enum Open {
    /// The pieces still to be read, last first.
    Local(Vec<Vec<u8>>),
    Spool(Vec<u8>),
}

impl MemoryFiles {
    /// No read of the file gives more than one of its `pieces`.
    #[must_use]
    pub fn with<'a>(mut self, path: &str, pieces: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let pieces = pieces.into_iter().filter(|piece| !piece.is_empty());
        self.local
            .insert(path.into(), pieces.map(Vec::from).collect());
        self
    }

    pub fn published(&self) -> Option<Vec<u8>> {
        self.published.borrow().clone()
    }

    pub fn open_count(&self) -> usize {
        self.open.borrow().len()
    }

    fn add(&self, file: impl FnOnce() -> Open) -> FileId {
        self.last_id.update(|id| id + 1);
        as_equipment(|| self.open.borrow_mut().insert(self.last_id.get(), file()));
        FileId(self.last_id.get())
    }

    fn spool<T>(&self, file: FileId, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        match self.open.borrow_mut().get_mut(&file.0) {
            Some(Open::Spool(content)) => as_equipment(|| work(content)),
            _ => panic!("{file:?} is not an open spool file"),
        }
    }
}

impl Files for MemoryFiles {
    fn open(&self, path: &str) -> Result<FileId, FileError> {
        let pieces = self.local.get(path).ok_or(FileError::NotFound)?;
        Ok(self.add(|| Open::Local(pieces.iter().rev().cloned().collect())))
    }

    fn read(&self, file: FileId, buffer: &mut [u8]) -> Result<usize, FileError> {
        let mut open = self.open.borrow_mut();
        let Some(Open::Local(pieces)) = open.get_mut(&file.0) else {
            panic!("{file:?} is not an open local file");
        };
        let Some(piece) = pieces.last_mut() else {
            return Ok(0);
        };
        let length = copy(piece, buffer);
        piece.drain(..length);
        pieces.pop_if(|piece| piece.is_empty());
        Ok(length)
    }

    fn find_system_roots(&self, _: &mut dyn FnMut(&str) -> bool) {}

    fn create(&self) -> Result<FileId, FileError> {
        Ok(self.add(|| Open::Spool(Vec::new())))
    }

    fn read_at(&self, file: FileId, offset: u64, buffer: &mut [u8]) -> Result<usize, FileError> {
        Ok(self.spool(file, |content| {
            copy(content.get(offset as usize..).unwrap_or_default(), buffer)
        }))
    }

    fn write_at(&self, file: FileId, offset: u64, bytes: &[u8]) -> Result<(), FileError> {
        self.spool(file, |content| {
            let (start, end) = (offset as usize, offset as usize + bytes.len());
            content.resize(content.len().max(end), 0);
            content[start..end].copy_from_slice(bytes);
        });
        Ok(())
    }

    fn publish(&self, file: FileId, length: u64) -> Result<(), FileError> {
        let result = self.spool(file, |content| content[..length as usize].to_vec());
        let earlier = self.published.replace(Some(result));
        assert!(earlier.is_none(), "a second result was published");
        Ok(())
    }

    fn close(&self, file: FileId) {
        let closed = as_equipment(|| self.open.borrow_mut().remove(&file.0));
        assert!(closed.is_some(), "{file:?} is not open");
    }
}

fn copy(from: &[u8], to: &mut [u8]) -> usize {
    let length = from.len().min(to.len());
    to[..length].copy_from_slice(&from[..length]);
    length
}
