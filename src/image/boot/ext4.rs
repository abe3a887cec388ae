//! An ext4 file system within a file, read and changed by debugfs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use crate::host::files::{Scratch, handle};
use crate::host::tool::{DEBUGFS, E2FSCK};

const NOT_FOUND: &str = "File not found by ext2_lookup";
const TOO_OLD: &str = "this machine's e2fsprogs is too old for a feature of the boot file system";
const GET_NEWER: &str = "install a newer one, or run ignfetch-image from its container image";
const VERITY_FLAG: u64 = 0x10_0000;
/// For the extent tree and extended attributes.
const SPARE_BLOCKS: u64 = 4;

pub struct Ext4 {
    /// The disk, with the offset, as e2fsprogs take them.
    device: String,
    offset: u64,
    superblock: String,
}

/// What `stat` prints of a regular file.
pub struct Inode(String);

impl Ext4 {
    /// The inner error is why there is none at `offset`.
    pub fn open(disk: &str, offset: u64) -> Result<Result<Self, String>> {
        let device = format!("{disk}?offset={offset}");
        let superblock = debugfs(&device, false, "stats -h")?;
        Ok(superblock.map(|superblock| Self {
            device,
            offset,
            superblock,
        }))
    }

    pub fn label(&self) -> &str {
        self.field("Filesystem volume name:")
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self
            .number("Block count:")?
            .saturating_mul(self.number("Block size:")?))
    }

    /// The names in a directory, if there is one.
    pub fn list(&self, directory: &str) -> Result<Vec<String>> {
        if !self.exists(directory)? {
            return Ok(Vec::new());
        }
        // Each line is /INODE/MODE/USER/GROUP/NAME/SIZE/, and a deleted file has the inode 0.
        let listing = self.ask(&format!("ls -p {}", quoted(&format!("{directory}/."))?))?;
        let lines = listing.lines().filter(|line| !line.starts_with("/0/"));
        Ok(lines
            .filter_map(|line| line.split('/').nth(5))
            .map(String::from)
            .collect())
    }

    pub fn exists(&self, path: &str) -> Result<bool> {
        match debugfs(&self.device, false, &format!("stat {}", quoted(path)?))? {
            Ok(_) => Ok(true),
            Err(complaint) if complaint.contains(NOT_FOUND) => Ok(false),
            Err(complaint) => bail!("debugfs: {complaint}"),
        }
    }

    pub fn inode(&self, path: &str) -> Result<Inode> {
        let inode = Inode(self.ask(&format!("stat {}", quoted(path)?))?);
        ensure!(
            inode.word("Type:")? == "regular",
            "{path} on the boot partition is not a regular file"
        );
        Ok(inode)
    }

    /// A copy of a regular file.
    pub fn read(&self, path: &str, scratch: &Scratch) -> Result<File> {
        let size = self.inode(path)?.number("Size:", 10)?;
        ensure!(
            size <= self.size()?,
            "{path} is larger than the boot partition"
        );
        let copy = scratch.file()?;
        self.ask(&format!("dump {} {}", quoted(path)?, handle(&copy)?))?;
        ensure!(
            copy.metadata()?.len() == size,
            "debugfs read only a part of {path}"
        );
        Ok(copy)
    }

    /// debugfs opens a file system that has some unknown features, and lists them by number.
    pub fn check_tools(&self) -> Result<()> {
        let features = self.field("Filesystem features:").split(' ');
        let unknown: Vec<_> = features.filter(|it| it.starts_with("FEATURE_")).collect();
        ensure!(
            unknown.is_empty(),
            "{TOO_OLD} ({}); {GET_NEWER}",
            unknown.join(", ").replace("FEATURE_C12", "orphan_file")
        );
        Ok(())
    }

    /// debugfs ignores the journal and trusts the bitmaps, so it must find both in order.
    pub fn check(&self) -> Result<()> {
        let features = self.field("Filesystem features:");
        ensure!(
            !features.contains("needs_recovery"),
            "it was not unmounted cleanly"
        );
        let output = E2FSCK.output(E2FSCK.command()?.args(["-f", "-n", &self.device]))?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let findings = said
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("Pass "));
        ensure!(
            output.status.success(),
            "e2fsck says: {}",
            findings.take(4).collect::<Vec<_>>().join(" ")
        );
        Ok(())
    }

    /// Gives a file new content and permissions. It keeps its owner, date and extended attributes.
    /// `disk` is the file that this was opened on. After a failure it is of no further use.
    pub fn replace(
        &mut self,
        disk: &File,
        path: &str,
        content: &File,
        permissions: u32,
        scratch: &Scratch,
    ) -> Result<()> {
        let inode = self.inode(path)?;
        ensure!(
            inode.number("Flags:", 16)? & VERITY_FLAG == 0,
            "the image is sealed: fs-verity guards {path}"
        );
        let (directory, name) = path.rsplit_once('/').context("the path is relative")?;
        let enter = format!("cd {}", quoted(&format!("{directory}/."))?);
        // `write` takes only a bare name in older releases. Elsewhere one could pass for an option.
        let (bare_name, name) = (quoted(name)?, quoted(&format!("./{name}"))?);
        let attributes = self.attributes(path, scratch)?;

        let freed = match inode.number("Links:", 10)? {
            1 => self.ask(&format!("blocks {}", quoted(path)?))?,
            _ => String::new(),
        };
        self.change(&format!("{enter}\nrm {name}"))?;
        // The old content may hold a token that is being replaced, and would not compress.
        let block_size = self.number("Block size:")?;
        let zeros = vec![0; block_size as usize];
        for block in freed.split_whitespace() {
            disk.write_all_at(&zeros, self.offset + block.parse::<u64>()? * block_size)?;
        }

        let needed = content.metadata()?.len().div_ceil(block_size) + SPARE_BLOCKS;
        let free = self.number("Free blocks:")?;
        ensure!(
            needed <= free,
            "there is no room on the boot partition: {path} needs {} KiB more than is free",
            ((needed - free) * block_size).div_ceil(1024)
        );
        let mut script = format!("{enter}\nwrite {} {bare_name}\n", handle(content)?);
        for (field, value) in [
            ("mode", 0o100000 | u64::from(permissions)),
            ("uid", inode.number("User:", 10)?),
            ("gid", inode.number("Group:", 10)?),
        ] {
            script += &format!("set_inode_field {name} {field} {value}\n");
        }
        script += &format!(
            "set_inode_field {name} mtime @{}\n",
            inode.number("mtime:", 16)?
        );
        for (key, value) in &attributes {
            script += &format!("ea_set -f {} {name} {}\n", handle(value)?, quoted(key)?);
        }
        self.change(&script)?;
        ensure!(
            is_same_content(content, &self.read(path, scratch)?)?,
            "{path} does not read back as it was written"
        );
        Ok(())
    }

    /// Each extended attribute's name, and a file with its value.
    fn attributes(&self, path: &str, scratch: &Scratch) -> Result<Vec<(String, File)>> {
        let path = quoted(path)?;
        // Each line is "  NAME (LENGTH) = VALUE".
        let listing = self.ask(&format!("ea_list {path}"))?;
        let names = listing
            .lines()
            .filter_map(|line| line.strip_prefix("  ")?.split_once(" ("));
        // system.data is the content of a tiny file.
        (names.filter(|(name, _)| *name != "system.data"))
            .map(|(name, _)| {
                let value = scratch.file()?;
                self.ask(&format!(
                    "ea_get -f {} {path} {}",
                    handle(&value)?,
                    quoted(name)?
                ))?;
                Ok((name.to_owned(), value))
            })
            .collect()
    }

    fn ask(&self, request: &str) -> Result<String> {
        debugfs(&self.device, false, request)?.or_else(|complaint| bail!("debugfs: {complaint}"))
    }

    fn change(&mut self, script: &str) -> Result<()> {
        debugfs(&self.device, true, script)?.or_else(|complaint| bail!("debugfs: {complaint}"))?;
        self.superblock = self.ask("stats -h")?;
        Ok(())
    }

    fn field(&self, label: &str) -> &str {
        let mut lines = self.superblock.lines();
        lines
            .find_map(|line| line.strip_prefix(label))
            .unwrap_or("")
            .trim()
    }

    fn number(&self, label: &str) -> Result<u64> {
        (self.field(label).parse()).with_context(|| format!("debugfs gave no '{label}'"))
    }
}

impl Inode {
    pub fn permissions(&self) -> Result<u32> {
        Ok(self.number("Mode:", 8)?.try_into()?)
    }

    fn word(&self, label: &str) -> Result<&str> {
        let mut from_label = self.0.split_whitespace().skip_while(|word| *word != label);
        from_label
            .nth(1)
            .with_context(|| format!("debugfs gave no '{label}'"))
    }

    /// A date has its nanoseconds after a colon, and an id above 2^31 is printed as negative.
    fn number(&self, label: &str, radix: u32) -> Result<u64> {
        let digits = self.word(label)?.trim_start_matches("0x").split(':').next();
        let number = i64::from_str_radix(digits.unwrap_or(""), radix)?;
        Ok(number.try_into().unwrap_or(u64::from(number as u32)))
    }
}

/// Takes debugfs's reason for not opening a file system.
pub fn ensure_features_are_known(complaint: &str) -> Result<()> {
    let is_about_features = complaint.contains("Filesystem has unsupported");
    ensure!(!is_about_features, "{TOO_OLD}; {GET_NEWER}");
    Ok(())
}

/// Returns what the commands print, or their complaints. debugfs exits with 0 either way.
fn debugfs(device: &str, writes: bool, script: &str) -> Result<Result<String, String>> {
    let (commands, mut feed) = io::pipe()?;
    let mut command = DEBUGFS.command()?;
    command
        .args(writes.then_some("-w"))
        .args(["-f", "-", device]);
    let child = DEBUGFS.start(command.env("DEBUGFS_PAGER", "__none__").stdin(commands))?;
    drop(command);
    // If it stops reading, it says why.
    let _ = feed.write_all(format!("{script}\n").as_bytes());
    drop(feed);
    let output = child.wait_with_output()?;
    let without = |bytes: &[u8], lead: &str| {
        let text = String::from_utf8_lossy(bytes);
        let lines = text.lines().filter(|line| !line.starts_with(lead));
        lines.collect::<Vec<_>>().join("\n")
    };
    // It starts with its version, and echoes each command.
    let complaints = without(&output.stderr, "debugfs 1.");
    if let Some(first) = complaints.lines().next() {
        return Ok(Err(first.replace(device, "it").trim().to_owned()));
    }
    Ok(Ok(without(&DEBUGFS.check(output)?, "debugfs: ")))
}

fn quoted(name: &str) -> Result<String> {
    ensure!(
        name.len() <= 1024 && !name.contains(|c: char| c == '"' || c.is_control()),
        "debugfs cannot be given the name {name:?}"
    );
    Ok(format!("\"{name}\""))
}

fn is_same_content(one: &File, other: &File) -> Result<bool> {
    let (mut one, mut other) = (BufReader::new(one), BufReader::new(other));
    one.rewind()?;
    other.rewind()?;
    loop {
        let (these, those) = (one.fill_buf()?, other.fill_buf()?);
        let length = these.len().min(those.len());
        if length == 0 || these[..length] != those[..length] {
            return Ok(these.is_empty() && those.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
