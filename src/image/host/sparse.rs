//! Copies that leave holes where the source has zeros. Most of a disk image is zeros.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

const BLOCK: usize = 4096;
const BUFFER: usize = 64 * BLOCK;

/// Fills an empty file.
pub fn copy_stream(from: impl Read, to: &File) -> io::Result<()> {
    let length = copy_at(from, to, 0)?;
    to.set_len(length)
}

/// The same, without reading the holes that `from` already has.
pub fn copy_file(from: &File, to: &File) -> io::Result<()> {
    let mut end = 0;
    loop {
        let start = match seek(from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(from.metadata()?.len()),
            start => start?,
        };
        end = seek(from, SeekFrom::Hole(start))?;
        seek(from, SeekFrom::Start(start))?;
        copy_at(from.take(end - start), to, start)?;
    }
}

/// Returns the offset of the end.
fn copy_at(mut from: impl Read, to: &File, mut offset: u64) -> io::Result<u64> {
    let is_data = |block: &[u8]| *block != [0; BLOCK][..block.len()];
    let mut buffer = Vec::with_capacity(BUFFER);
    while from.by_ref().take(BUFFER as u64).read_to_end(&mut buffer)? > 0 {
        let mut rest = &buffer[..];
        while let Some(first) = rest.chunks(BLOCK).next().map(is_data) {
            let alike = rest
                .chunks(BLOCK)
                .take_while(|block| is_data(block) == first);
            let run;
            (run, rest) = rest.split_at(alike.map(<[u8]>::len).sum());
            if first {
                to.write_all_at(run, offset)?;
            }
            offset += run.len() as u64;
        }
        buffer.clear();
    }
    Ok(offset)
}
