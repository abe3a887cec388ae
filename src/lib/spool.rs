//! Nameless files that hold documents until they are verified. Long strings stay there, and are
//! passed around as places.

use core::cell::Cell;

use crate::codec::{Emit, data_url};
use crate::failure::{Code, Fact, Failure};
use crate::host::{FileError, FileId, Files};
use crate::json::{self, Unescape, Utf8Repair};

const PIECE: usize = 16 * 1024;

/// Keeps all its files together within `max-size`, but for the bytes that are copies of others.
pub struct Spool<'a> {
    files: &'a dyn Files,
    limit: u32,
    used: Cell<u32>,
}

impl<'a> Spool<'a> {
    pub fn new(files: &'a dyn Files, limit: u32) -> Self {
        Self {
            files,
            limit,
            used: Cell::new(0),
        }
    }

    pub fn create(&'a self) -> Result<SpoolFile<'a>, Failure> {
        Ok(SpoolFile {
            spool: self,
            id: self.files.create()?,
            length: 0,
            copied: 0,
        })
    }

    pub fn check_room(&self, length: u64) -> Result<(), Failure> {
        if length > u64::from(self.limit - self.used.get()) {
            return Err(Failure::new(Code::BodyTooLarge).with(Fact::Limit, self.limit));
        }
        Ok(())
    }
}

/// Vanishes on drop, unless it was published.
pub struct SpoolFile<'a> {
    spool: &'a Spool<'a>,
    id: FileId,
    length: u32,
    /// So many of its bytes do not count against the limit.
    copied: u32,
}

impl<'a> SpoolFile<'a> {
    pub fn length(&self) -> u32 {
        self.length
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let length = u32::try_from(u64::from(self.length) + bytes.len() as u64)
            .map_err(|_| Failure::limit("4 GiB for a config"))?;
        let growth = length.saturating_sub(self.copied) - self.counted();
        self.spool.check_room(growth.into())?;
        self.spool
            .files
            .write_at(self.id, self.length.into(), bytes)?;
        self.resize(length, self.copied);
        Ok(())
    }

    pub fn truncate(&mut self, length: u32) {
        self.resize(length.min(self.length), self.copied);
    }

    /// Lets the file hold this many bytes that have been counted in another.
    pub(crate) fn allow_copy(&mut self, length: u32) {
        self.resize(self.length, length.max(self.copied));
    }

    /// For a file that a copy is about to replace, or that now takes only copies.
    pub(crate) fn stop_counting(&mut self) {
        self.allow_copy(u32::MAX);
    }

    fn counted(&self) -> u32 {
        self.length.saturating_sub(self.copied)
    }

    fn resize(&mut self, length: u32, copied: u32) {
        let others = self.spool.used.get() - self.counted();
        (self.length, self.copied) = (length, copied);
        self.spool.used.set(others + self.counted());
    }

    pub fn extent(&self, span: json::Span) -> Extent<'a> {
        Extent {
            files: self.spool.files,
            file: self.id,
            span,
        }
    }

    /// What has been appended since the file was `start` bytes long.
    pub fn since(&self, start: u32) -> Extent<'a> {
        self.extent(json::Span {
            start,
            end: self.length,
        })
    }

    pub fn publish(self) -> Result<(), Failure> {
        Ok(self.spool.files.publish(self.id, self.length.into())?)
    }

    /// Lets the file outlive its spool. Whoever takes it must close it.
    pub(crate) fn detach(mut self) -> (FileId, u32) {
        let length = self.length;
        self.truncate(0);
        (core::mem::ManuallyDrop::new(self).id, length)
    }
}

impl embedded_io::ErrorType for SpoolFile<'_> {
    type Error = Failure;
}

impl embedded_io::Write for SpoolFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Failure> {
        self.append(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

impl Drop for SpoolFile<'_> {
    fn drop(&mut self) {
        self.truncate(0);
        self.spool.files.close(self.id);
    }
}

/// Some bytes of a spool file. Good for as long as that file is kept.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    files: &'a dyn Files,
    file: FileId,
    pub span: json::Span,
}

impl<'a> Extent<'a> {
    /// In a local file, where the host can read one at an offset.
    pub(crate) fn new(files: &'a dyn Files, file: FileId, span: json::Span) -> Self {
        Self { files, file, span }
    }

    /// Other bytes of the same file.
    pub(crate) fn at(self, span: json::Span) -> Self {
        Self { span, ..self }
    }

    /// Fills as much of `buffer` as the extent can.
    pub fn read_start<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], Failure> {
        let length = buffer.len().min(self.span.len() as usize);
        let mut filled = 0;
        while filled < length {
            let offset = u64::from(self.span.start) + filled as u64;
            match self
                .files
                .read_at(self.file, offset, &mut buffer[filled..length])?
            {
                0 => return Err(FileError::Other("A spool file has shrunk").into()),
                read => filled += read,
            }
        }
        Ok(&buffer[..length])
    }

    pub fn read(&self, emit: Emit<'_>) -> Result<(), Failure> {
        let (mut rest, mut buffer) = (*self, [0; PIECE]);
        while !rest.span.is_empty() {
            let piece = rest.read_start(&mut buffer)?;
            rest.span.start += piece.len() as u32;
            emit(piece)?;
        }
        Ok(())
    }

    /// Streams the text of the JSON string whose inside this is.
    pub fn read_string(&self, emit: Emit<'_>) -> Result<(), Failure> {
        let mut unescape = Unescape::default();
        self.read(&mut |piece| unescape.feed(piece, emit))?;
        unescape.finish(emit)
    }

    /// Streams the content of the `data:` URL that this JSON string holds.
    pub fn read_data_url(&self, emit: Emit<'_>) -> Result<(), Failure> {
        let mut decoder = data_url::Decoder::default();
        self.read_string(&mut |text| decoder.feed(text, emit))?;
        decoder.finish(emit)
    }

    /// Appends this JSON string's text, or as much as fits. Says whether it all did.
    pub fn load_string(&self, text: &mut heapless::string::StringView) -> Result<bool, Failure> {
        // An escape is at most six bytes, so there is no need to read all of a long string.
        let readable = u32::try_from(6 * (text.capacity() + 2))
            .unwrap_or(u32::MAX)
            .min(self.span.len());
        let start = Self {
            span: json::Span {
                end: self.span.start + readable,
                ..self.span
            },
            ..*self
        };
        let (mut repair, mut fits) = (Utf8Repair::appending_to(text), true);
        start.read_string(&mut |piece| {
            fits = fits && piece.iter().all(|&byte| repair.push(byte).is_ok());
            Ok(())
        })?;
        Ok(fits && repair.finish().is_ok())
    }

    /// Reads back text that was appended whole.
    pub fn load<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b str, Failure> {
        str::from_utf8(self.read_start(buffer)?)
            .map_err(|_| FileError::Other("A spool file was changed").into())
    }
}
