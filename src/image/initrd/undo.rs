//! The record that ends an initrd to which the overlay was added. It says what the original was.
//! initramfs/post-install/initrds.sh writes and reads the same one.

use std::fs::File;

use anyhow::Result;

use super::{Members, REGULAR, append, write_archive};
use crate::host::files;

const NAME: &str = ".ignfetch-post-install";
const LEAD: &str = "ignfetch was appended to an initrd of ";
const MIDDLE: &str = " bytes with mode ";
/// The record is the last file, so it lies this close to the end.
const REACH: u64 = 256;

/// Adds `overlay` and the record, in place of an earlier addition. Returns whether there was one.
pub fn add_overlay(initrd: &File, mode: u32, overlay: &[u8]) -> Result<bool> {
    let length = initrd.metadata()?.len();
    let earlier = original(&files::tail(initrd, REACH)?).filter(|(size, _)| *size < length);
    let (size, mode) = earlier.unwrap_or((length, mode));
    let record = format!("{LEAD}{size}{MIDDLE}{mode:o}\n");
    let mut addition = overlay.to_vec();
    let members = Members::from([(NAME, (REGULAR | 0o644, record.as_bytes()))]);
    write_archive(&members, &mut addition)?;
    initrd.set_len(size)?;
    append(initrd, &addition)?;
    Ok(earlier.is_some())
}

/// Its size and mode.
fn original(tail: &[u8]) -> Option<(u64, u32)> {
    let text = String::from_utf8_lossy(tail);
    let (size, mode) = text
        .split_once(LEAD)?
        .1
        .lines()
        .next()?
        .split_once(MIDDLE)?;
    Some((size.parse().ok()?, u32::from_str_radix(mode, 8).ok()?))
}
