//! The file system labelled `boot` on a raw disk, and what it boots.

pub mod entries;
pub mod ext4;

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use gpt::disk::LogicalBlockSize;

use self::ext4::Ext4;
use crate::host::files;

const LABEL: &str = "boot";
/// IBM Secure Execution boots an encrypted copy of the initrd, and dm-verity guards `boot`.
const SEALING_PARTITIONS: [&str; 2] = ["se", "boothash"];

struct Partition {
    name: String,
    offset: u64,
    size: u64,
}

/// By its label, as CoreOS finds it.
pub fn find(disk: &File) -> Result<Ext4> {
    let partitions = partitions(disk)?;
    if let Some(seal) = partitions
        .iter()
        .find(|one| SEALING_PARTITIONS.contains(&&*one.name))
    {
        bail!(
            "the image is sealed for Secure Execution (it has the partition \"{}\"), \
             so its initrd cannot be changed",
            seal.name
        );
    }
    let (mut found, mut why_not) = (Vec::new(), String::new());
    for Partition { name, offset, size } in partitions {
        match Ext4::open(&files::handle(disk)?, offset)? {
            Ok(system) if system.label() == LABEL => {
                ensure!(
                    system.size()? <= size,
                    "the boot file system is larger than its partition"
                );
                found.push(system);
            }
            Ok(other) if name == LABEL => {
                why_not = format!(
                    "; the partition of that name has the label \"{}\"",
                    other.label()
                );
            }
            Err(why) if name == LABEL => {
                ext4::ensure_features_are_known(&why)?;
                why_not = format!("; of the partition of that name, debugfs says: {why}");
            }
            _ => {}
        }
    }
    ensure!(
        found.len() < 2,
        "{} file systems are labelled \"{LABEL}\", and CoreOS boots with only one",
        found.len()
    );
    found.pop().with_context(|| {
        format!("it has no boot partition: no ext4 file system is labelled \"{LABEL}\"{why_not}")
    })
}

fn partitions(mut disk: &File) -> Result<Vec<Partition>> {
    let length = disk.metadata()?.len();
    let (header, sector) = [LogicalBlockSize::Lb512, LogicalBlockSize::Lb4096]
        .into_iter()
        .find_map(|sector| {
            let header = gpt::header::read_header_from_arbitrary_device(&mut disk, sector).ok()?;
            // The crate panics at any other size of entry.
            (header.part_size == 128 && header.num_parts <= 1024).then_some((header, sector))
        })
        .context("it has no GPT and so no boot partition; is it a CoreOS disk image?")?;
    let bytes = |sectors: u64| sectors.saturating_mul(sector.into());
    let whole = bytes(header.backup_lba.saturating_add(1));
    ensure!(
        whole <= length,
        "it is cut short: its partition table is for {whole} bytes, and it has {length}"
    );
    let table = gpt::partition::file_read_partitions(&mut disk, &header, sector);
    let table = table
        .context("its partition table is damaged")?
        .into_values();
    let partitions = table.map(|entry| Partition {
        offset: bytes(entry.first_lba),
        size: bytes(
            entry
                .last_lba
                .saturating_add(1)
                .saturating_sub(entry.first_lba),
        ),
        name: entry.name,
    });
    Ok(partitions.collect())
}
