//! Boot Loader Specification entries, read as initramfs/post-install/entries.sh reads them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::ext4::Ext4;
use crate::host::files::{self, Scratch};

const DIRECTORY: &str = "/loader/entries";
const LONGEST_ENTRY: u64 = 64 << 10;

/// What the entries boot.
#[derive(Default)]
pub struct Entries {
    pub kernels: BTreeSet<String>,
    /// Of an entry's initrds only the last, which is unpacked last.
    pub initrds: BTreeSet<String>,
    /// The kernel arguments of each.
    pub options: Vec<String>,
}

pub fn read(boot: &Ext4, scratch: &Scratch) -> Result<Entries> {
    let mut entries = Entries::default();
    let names = boot.list(DIRECTORY)?;
    for name in names
        .iter()
        .filter(|name| name.ends_with(".conf") && !name.starts_with('.'))
    {
        let entry = format!("{DIRECTORY}/{name}");
        let text = files::head(&boot.read(&entry, scratch)?, LONGEST_ENTRY)?;
        let text = String::from_utf8_lossy(&text);
        if let Some(image) = last_file(&text, "uki").or(last_file(&text, "efi")) {
            bail!("the image is sealed: {entry} boots {image}, which has its initrd built in");
        }
        let Some(initrd) = last_file(&text, "initrd") else {
            continue;
        };
        let kernel =
            last_file(&text, "linux").with_context(|| format!("{entry} names no kernel"))?;
        entries.kernels.insert(locate(boot, &entry, kernel)?);
        entries.initrds.insert(locate(boot, &entry, initrd)?);
        entries
            .options
            .push(words_of(&text, "options").collect::<Vec<_>>().join(" "));
    }
    ensure!(
        !entries.initrds.is_empty(),
        "no entry in {DIRECTORY} on the boot partition names an initrd"
    );
    Ok(entries)
}

fn words_of<'a>(entry: &'a str, key: &str) -> impl DoubleEndedIterator<Item = &'a str> {
    let values = entry.lines().filter_map(move |line| {
        let mut words = line.split_whitespace();
        (words.next() == Some(key)).then_some(words)
    });
    values.flatten()
}

/// GRUB takes several files on one line, and variables among them.
fn last_file<'a>(entry: &'a str, key: &str) -> Option<&'a str> {
    words_of(entry, key).rfind(|word| !word.starts_with('$'))
}

/// ostree may start a path with /boot, where the file system is mounted.
fn locate(boot: &Ext4, entry: &str, named: &str) -> Result<String> {
    let path = format!("/{}", named.trim_start_matches('/'));
    let within = path
        .strip_prefix("/boot")
        .filter(|rest| rest.starts_with('/'));
    for path in [Some(&*path), within].into_iter().flatten() {
        if boot.exists(path)? {
            return Ok(path.to_owned());
        }
    }
    bail!("{entry} names {named}, which does not exist")
}
