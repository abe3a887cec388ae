//! The tar archives that hold a disk: an OVA, and GCP's. Members are unpacked into files without
//! a name, so no path in an archive ever reaches the file system.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use tar::{EntryType, Header, HeaderMode};

use super::ova::{self, Member, Ova};
use crate::host::files::Scratch;
use crate::host::sparse;

const GCP_DISK: &str = "disk.raw";
const MOST_MEMBERS: usize = 64;

pub enum Archive {
    Gcp,
    Ova(Ova),
}

pub fn is_tar(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar")
}

impl Archive {
    /// Returns the disk too.
    pub fn unpack(stream: &mut dyn Read, scratch: &Scratch) -> Result<(Self, File)> {
        let mut members = read_members(stream, scratch)?;
        if members.iter().any(ova::is_descriptor) {
            let (ova, disk) = Ova::take_apart(members)?;
            return Ok((Self::Ova(ova), disk));
        }
        match members.pop() {
            Some(disk) if members.is_empty() && disk.name == GCP_DISK => {
                Ok((Self::Gcp, disk.content))
            }
            _ => bail!(
                "the archive is neither an OVA, with an .ovf file, nor GCP's, with only \
                 {GCP_DISK} as 'tar --format=oldgnu' writes it"
            ),
        }
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::Gcp => " in GCP's tar",
            Self::Ova(_) => " in an OVA",
        }
    }

    pub fn pack(self, disk: &File, stream: &mut dyn Write, scratch: &Scratch) -> Result<()> {
        let mut tar = tar::Builder::new(stream);
        let mut disk = disk.try_clone()?;
        match self {
            // GCP wants GNU's format, and its way to store holes.
            Self::Gcp => {
                tar.mode(HeaderMode::Deterministic);
                disk.rewind()?;
                tar.append_file(GCP_DISK, &mut disk)?;
            }
            // The OVF standard wants USTAR, with the members in their order.
            Self::Ova(ova) => {
                for mut member in ova.put_together(disk, scratch)? {
                    let mut header = Header::new_ustar();
                    header.set_metadata_in_mode(
                        &member.content.metadata()?,
                        HeaderMode::Deterministic,
                    );
                    member.content.rewind()?;
                    tar.append_data(&mut header, member.name, member.content)?;
                }
            }
        }
        Ok(tar.finish()?)
    }
}

/// Follows the stream. A whole archive says where it ends, but the tar crate also takes the end of
/// the stream for that, and would lose the members after it.
struct NoEnd;

impl Read for NoEnd {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("the archive is cut short"))
    }
}

fn read_members(stream: &mut dyn Read, scratch: &Scratch) -> Result<Vec<Member>> {
    let mut members: Vec<Member> = Vec::new();
    for entry in tar::Archive::new(stream.chain(NoEnd)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        let name = path
            .to_str()
            .context("a name in the archive is not UTF-8")?;
        let name = ova::inner_name(name)?.to_owned();
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::GNUSparse => {}
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            _ => bail!("{name} in the archive is a link or a device, which may lead outside it"),
        }
        ensure!(
            members.len() < MOST_MEMBERS,
            "the archive has over {MOST_MEMBERS} files"
        );
        ensure!(
            members.iter().all(|other| other.name != name),
            "the archive has {name} twice"
        );
        let content = scratch.file()?;
        sparse::copy_stream(&mut entry, &content).with_context(|| name.clone())?;
        members.push(Member { name, content });
    }
    Ok(members)
}
