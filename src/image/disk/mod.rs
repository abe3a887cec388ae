//! A disk image as it is published: perhaps compressed, perhaps in an archive, in some format.
//! It is taken apart down to a raw disk, and put together again in the same way.

mod archive;
pub mod compression;
mod extent;
mod format;
mod ova;

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, Result, bail};

use self::archive::Archive;
use self::compression::Compression;
use self::format::Format;
use crate::host::files::Scratch;
use crate::host::{progress, sparse};

/// Reaches an ISO's volume descriptor.
const TELLING_BYTES: u64 = 33 << 10;

pub struct Image {
    /// The disk's bytes. This is the input itself, read-only, until [`Image::make_writable`].
    pub raw: File,
    raw_is_input: bool,
    format: Format,
    archive: Option<Archive>,
    pub compression: Compression,
}

impl Image {
    /// Whether it starts as some kind of disk image does, be it one that is refused.
    pub fn recognises(input: &File) -> Result<bool> {
        // An initrd may start with a stream that is damaged, or that only the kernel can read.
        let Ok(compression) = Compression::of(input) else {
            return Ok(false);
        };
        match unpacked_start(input, compression) {
            Ok(start) => Ok(archive::is_tar(&start) || is_iso(&start) || format::is_disk(&start)),
            Err(_) => compression.check_tool().map(|()| false),
        }
    }

    pub fn open(input: File, scratch: &Scratch) -> Result<Self> {
        let compression = Compression::of(&input)?;
        let start = unpacked_start(&input, compression)?;
        if is_iso(&start) {
            bail!(
                "this is an ISO, not a disk image; give 'coreos-installer iso customize' the script \
                 that 'ignfetch-image overlay --post-install-url' writes"
            );
        }
        let is_packed = archive::is_tar(&start) || compression != Compression::None;
        let unpack = |stream: &mut dyn Read| {
            if archive::is_tar(&start) {
                let (archive, disk) = Archive::unpack(stream, scratch)?;
                // The checksum comes after the archive's end.
                io::copy(stream, &mut io::sink())?;
                return Ok((Some(archive), disk));
            }
            let disk = scratch.file()?;
            sparse::copy_stream(stream, &disk)?;
            Ok((None, disk))
        };
        let (archive, disk) = match is_packed {
            true => progress::reading("unpacking", &input, || compression.read(&input, unpack))
                .context("cannot unpack it")?,
            false => (None, input),
        };
        let format = Format::of(&disk)?;
        let converted = format.to_raw(&disk, scratch)?;
        Ok(Self {
            raw_is_input: !is_packed && converted.is_none(),
            raw: converted.unwrap_or(disk),
            format,
            archive,
            compression,
        })
    }

    pub fn is_vhd(&self) -> bool {
        matches!(self.format, Format::FixedVhd)
    }

    pub fn make_writable(&mut self, scratch: &Scratch) -> Result<()> {
        if self.raw_is_input {
            let copy = scratch.file()?;
            progress::reading("copying", &self.raw, || sparse::copy_file(&self.raw, &copy))
                .context("cannot copy it")?;
            (self.raw, self.raw_is_input) = (copy, false);
        }
        Ok(())
    }

    pub fn description(&self) -> String {
        let archive = self.archive.as_ref().map_or("", Archive::description);
        format!(
            "{}{archive}{}",
            self.format.name(),
            self.compression.description()
        )
    }

    /// Returns a file of `scratch`.
    pub fn pack(mut self, scratch: &Scratch) -> Result<File> {
        self.make_writable(scratch)?;
        let disk = self.format.convert_raw(self.raw, scratch)?;
        if self.archive.is_none() && self.compression == Compression::None {
            return Ok(disk);
        }
        let packed = scratch.file()?;
        progress::reading("packing", &disk, || {
            self.compression
                .write(&packed, |stream| match self.archive {
                    Some(archive) => archive.pack(&disk, stream, scratch),
                    None => {
                        Compression::None.read(&disk, |disk| Ok(io::copy(disk, stream).map(drop)?))
                    }
                })
        })
        .context("cannot pack the result")?;
        Ok(packed)
    }
}

fn unpacked_start(input: &File, compression: Compression) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = compression.read(input, |stream| {
        Ok(stream.take(TELLING_BYTES).read_to_end(&mut start)?)
    });
    read.context("cannot unpack it")?;
    Ok(start)
}

fn is_iso(start: &[u8]) -> bool {
    start.get(0x8001..0x8006) == Some(b"CD001")
}
