//! The compression around a published image.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use rustix::process::Signal;

use crate::host::files;
use crate::host::tool::XZ;

const BUFFER: usize = 256 << 10;
/// xz takes as many threads as fit.
const XZ_MEMORY: &str = "--memlimit=160MiB";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Xz,
}

impl Compression {
    pub fn of(file: &File) -> Result<Self> {
        let other = match files::head(file, 6)?[..] {
            [0x1f, 0x8b, ..] => return Ok(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => return Ok(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => "zstd",
            [b'B', b'Z', b'h', ..] => "bzip2",
            [b'P', b'K', 3, 4, ..] => "zip",
            _ => return Ok(Self::None),
        };
        bail!("it is compressed with {other}, and only gzip and xz are read; unpack it first")
    }

    /// What a file of this name should have, if the name tells.
    pub fn named_by(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" | "tgz" => Some(Self::Gzip),
            "xz" | "txz" => Some(Self::Xz),
            "raw" | "qcow2" | "vhd" | "vmdk" | "ova" | "tar" => Some(Self::None),
            _ => None,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ", compressed with gzip",
            Self::Xz => ", compressed with xz",
        }
    }

    pub fn check_tool(self) -> Result<()> {
        match self {
            Self::Xz => XZ.command().map(drop),
            _ => Ok(()),
        }
    }

    /// Gives `consume` the content of `file`, from its start.
    pub fn read<T>(
        self,
        mut file: &File,
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        file.rewind()?;
        let mut buffered = BufReader::with_capacity(BUFFER, file);
        match self {
            Self::None => consume(&mut buffered),
            Self::Gzip => consume(&mut MultiGzDecoder::new(buffered)),
            Self::Xz => {
                let mut xz = XZ.command()?;
                xz.args(["--decompress", "--threads=1", XZ_MEMORY]);
                let mut xz = XZ.start(xz.stdin(file.try_clone()?))?;
                let outcome = consume(&mut xz.stdout.take().context("xz has no output")?);
                finish_xz(xz, outcome)
            }
        }
    }

    /// Fills `file` with what `produce` writes.
    pub fn write(
        self,
        file: &File,
        produce: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let buffered = |stream: &mut dyn Write| {
            let mut stream = BufWriter::with_capacity(BUFFER, stream);
            produce(&mut stream)?;
            Ok(stream.flush()?)
        };
        match self {
            Self::None => buffered(&mut { file }),
            Self::Gzip => {
                let mut gzip = GzEncoder::new(file, flate2::Compression::default());
                buffered(&mut gzip)?;
                Ok(gzip.try_finish()?)
            }
            Self::Xz => {
                let mut xz = XZ.command()?;
                // The default level would take several times as long, and fit only one thread.
                xz.args(["-2", "--threads=0", XZ_MEMORY]);
                let mut xz = XZ.start(xz.stdin(Stdio::piped()).stdout(file.try_clone()?))?;
                let outcome = buffered(&mut xz.stdin.take().context("xz has no input")?);
                finish_xz(xz, outcome)
            }
        }
    }
}

/// If xz failed, then that is why our side of the pipe did.
fn finish_xz<T>(xz: Child, outcome: Result<T>) -> Result<T> {
    let output = xz.wait_with_output()?;
    let we_stopped_reading = output.status.signal() == Some(Signal::PIPE.as_raw());
    if !we_stopped_reading {
        XZ.check(output)?;
    }
    outcome
}
