//! How far into its file an image's own tables point. qemu-img reads zeros past the end of a file,
//! so it would convert an image that was cut short without a word.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};

const SECTOR: u64 = 512;

/// For an image whose header qemu-img has accepted, which bounds the size of each table.
pub fn ensure_whole(disk: &File, end_of: fn(&File) -> io::Result<u64>) -> Result<()> {
    let is_whole = match end_of(disk) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => false,
        end => end? <= disk.metadata()?.len(),
    };
    ensure!(
        is_whole,
        "it is cut short: its tables name data past the end of the file"
    );
    Ok(())
}

pub fn end_of_qcow2(disk: &File) -> io::Result<u64> {
    const OFFSET: u64 = 0x00ff_ffff_ffff_fe00;
    const COMPRESSED: u64 = 1 << 62;
    const READS_AS_ZEROS: u64 = 1;
    const HAS_SUBCLUSTERS: u64 = 1 << 4;
    let table = |at, count| read_table(disk, at, count, u64::from_be_bytes);
    let header = table(0, 10)?;
    let low_half = |index: usize| u64::from(header[index] as u32);
    let (version, cluster_bits) = (low_half(0), low_half(2));
    let cluster = 1 << cluster_bits;
    let has_subclusters = version > 2 && header[9] & HAS_SUBCLUSTERS != 0;
    let end_of_cluster = |entry: &[u64]| match *entry {
        [word, ..] if word & COMPRESSED != 0 => {
            let offset_bits = 70 - cluster_bits;
            let (offset, more_sectors) = (
                word % (1 << offset_bits),
                (word % COMPRESSED) >> offset_bits,
            );
            (offset / SECTOR + 1 + more_sectors) * SECTOR
        }
        [word, allocated] if allocated as u32 != 0 => {
            (word & OFFSET) + u64::from((allocated as u32).ilog2() + 1) * cluster / 32
        }
        [word] if word & OFFSET != 0 && word & READS_AS_ZEROS == 0 => (word & OFFSET) + cluster,
        _ => 0,
    };
    let mut end = 0;
    for level_one in table(header[5], low_half(4))? {
        if level_one & OFFSET != 0 {
            let level_two = table(level_one & OFFSET, cluster / 8)?;
            let entries = level_two.chunks(if has_subclusters { 2 } else { 1 });
            end = entries.map(end_of_cluster).fold(end, u64::max);
        }
    }
    Ok(end)
}

/// Not for a stream-optimised one, in which qemu-img verifies each grain's checksum.
pub fn end_of_sparse_vmdk(disk: &File) -> io::Result<u64> {
    let table = |at, count| read_table(disk, at, count, |word| u32::from_le_bytes(word).into());
    let header = table(0, 16)?;
    let (capacity, grain) = (header[3] | header[4] << 32, header[5]);
    let (grains_per_table, directory) = (header[11], header[14]);
    let tables = capacity.div_ceil((grain * grains_per_table).max(1));
    let mut end = 0;
    for table_at in table(directory * SECTOR, tables)? {
        if table_at != 0 {
            // The values 0 and 1 stand for a grain that is not stored.
            let grains = table(table_at * SECTOR, grains_per_table)?;
            let stored = grains.into_iter().filter(|at| *at > 1);
            end = stored.map(|at| (at + grain) * SECTOR).fold(end, u64::max);
        }
    }
    Ok(end)
}

fn read_table<const WIDTH: usize>(
    disk: &File,
    at: u64,
    count: u64,
    decode: fn([u8; WIDTH]) -> u64,
) -> io::Result<Vec<u64>> {
    let mut words = vec![[0; WIDTH]; count as usize];
    disk.read_exact_at(words.as_flattened_mut(), at)?;
    Ok(words.into_iter().map(decode).collect())
}
