//! An initrd is a row of cpio archives, each compressed or not. The kernel skips NULs between them,
//! and takes an uncompressed one only at a multiple of four bytes.

pub mod contents;
pub mod undo;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};
use cpio::newc::{self, Builder};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::host::files::tail;

pub const DIRECTORY: u32 = 0o040000;
pub const REGULAR: u32 = 0o100000;
pub const LINK: u32 = 0o120000;
pub const DEVICE: u32 = 0o020000;

/// The mode and content for each path. That of a device is its two numbers.
pub type Members<'a> = BTreeMap<&'a str, (u32, &'a [u8])>;

/// Writes an archive that depends on nothing but `members`: root owns them, and they have no dates.
pub fn write_archive(members: &Members, mut out: impl Write) -> io::Result<()> {
    for ((name, (mode, content)), inode) in members.iter().zip(1..) {
        let builder = Builder::new(name).ino(inode).mode(*mode);
        let (builder, content) = match (mode & !0o7777, content) {
            (DEVICE, &&[major, minor]) => (
                builder.rdev_major(major.into()).rdev_minor(minor.into()),
                &[][..],
            ),
            _ => (builder, *content),
        };
        let mut member = builder.write(
            &mut out,
            content.len().try_into().map_err(io::Error::other)?,
        );
        member.write_all(content)?;
        member.finish()?;
    }
    newc::trailer(out).map(drop)
}

/// One gzip member, because the kernel finds that at any offset and UEFI iPXE does not align
/// initrds. Its length is a multiple of four, so that an uncompressed archive can follow.
pub fn pack(members: &Members, level: Compression) -> io::Result<Vec<u8>> {
    let mut gzip = GzEncoder::new(Vec::new(), level);
    write_archive(members, &mut gzip)?;
    let mut packed = gzip.finish()?;
    packed.resize(packed.len().next_multiple_of(4), 0);
    Ok(packed)
}

/// Adds `archives` at the next multiple of four bytes.
pub fn append(initrd: &File, archives: &[u8]) -> Result<()> {
    let length = initrd.metadata()?.len();
    ensure!(length > 0, "it is empty, so it is not an initrd");
    ensure!(
        !(tail(initrd, 16)?.windows(12)).any(|bytes| bytes == b"#BOOTCONFIG\n"),
        "it ends in a bootconfig, which the kernel would no longer find"
    );
    Ok(initrd.write_all_at(archives, length.next_multiple_of(4))?)
}
