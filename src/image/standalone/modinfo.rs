//! What a kernel module says of itself in its section `.modinfo`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use crate::arch::Arch;
use crate::initrd::contents::unpacked;

pub struct Modinfo {
    pub arch: Option<Arch>,
    /// Such as `alias=virtio:d00000001v*`.
    fields: Vec<String>,
}

impl Modinfo {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let elf = unpacked(fs::read(path)?)?;
            let file = object::File::parse(&*elf)?;
            let section = file
                .section_by_name(".modinfo")
                .context("it has no .modinfo")?;
            let text = String::from_utf8_lossy(section.data()?);
            anyhow::Ok(Self {
                arch: Arch::of_program(&elf),
                fields: text.split('\0').map(Into::into).collect(),
            })
        };
        read().with_context(|| format!("cannot read the module {}", path.display()))
    }

    pub fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        (self.fields.iter()).filter_map(move |field| field.strip_prefix(key)?.strip_prefix('='))
    }
}
