//! The files of the standalone image.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::initrd::{self, DEVICE, DIRECTORY, LINK, Members, REGULAR};
use crate::overlay::{self, PROGRAM, settings::SettingsFiles};

#[derive(Default)]
pub struct Tree {
    members: BTreeMap<String, (u32, Vec<u8>)>,
    /// Others may not read a file that was included.
    pub is_private: bool,
}

impl Tree {
    pub fn new(program: &[u8], settings: &SettingsFiles) -> Result<Self> {
        let mut tree = Self::default();
        for (path, mode, content) in overlay::shared_files(program, settings) {
            tree.add_file(path, mode, content.into())?;
        }
        for directory in ["proc", "run", "sys"] {
            tree.add(directory, DIRECTORY | 0o755, Vec::new())?;
        }
        tree.add("init", LINK | 0o777, PROGRAM.into())?;
        // The kernel runs this when one driver asks for another.
        tree.add(
            "sbin/modprobe",
            LINK | 0o777,
            format!("../{PROGRAM}").into(),
        )?;
        // Where there is no console, Rust's start-up opens /dev/null before anything is mounted.
        tree.add("dev/console", DEVICE | 0o600, vec![5, 1])?;
        tree.add("dev/null", DEVICE | 0o666, vec![1, 3])?;
        Ok(tree)
    }

    pub fn add_file(&mut self, path: &str, mode: u32, content: Vec<u8>) -> Result<()> {
        self.add(path, REGULAR | mode, content)
    }

    fn add(&mut self, path: &str, mode: u32, content: Vec<u8>) -> Result<()> {
        if let Some((parent, _)) = path.rsplit_once('/') {
            self.add(parent, DIRECTORY | 0o755, Vec::new())?;
        }
        let is_directory = |mode: u32| mode & !0o7777 == DIRECTORY;
        let before = self.members.insert(path.into(), (mode, content));
        ensure!(
            before.is_none_or(|(before, _)| is_directory(before) == is_directory(mode)),
            "/{path} would be both a directory and a file or link"
        );
        Ok(())
    }

    /// Copies `directory` to `within`. Of each mode, only whether it is executable or private is kept.
    pub fn include(&mut self, directory: &Path, within: &str) -> Result<()> {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            let (source, metadata) = (entry.path(), entry.metadata()?);
            let path = format!(
                "{within}{}",
                entry.file_name().to_str().context("a name is not UTF-8")?
            );
            if metadata.is_dir() {
                self.add(&path, DIRECTORY | 0o755, Vec::new())?;
                self.include(&source, &(path + "/"))?;
            } else if metadata.is_symlink() {
                self.add(
                    &path,
                    LINK | 0o777,
                    fs::read_link(source)?.into_os_string().into_vec(),
                )?;
            } else if metadata.is_file() {
                let mode = if metadata.mode() & 0o100 == 0 {
                    0o644
                } else {
                    0o755
                };
                let mask = if metadata.mode() & 0o044 == 0 {
                    0o700
                } else {
                    0o777
                };
                self.is_private |= metadata.mode() & 0o004 == 0;
                self.add_file(&path, mode & mask, fs::read(source)?)?;
            } else {
                bail!("/{path} is not a file, a directory or a symbolic link");
            }
        }
        Ok(())
    }

    pub fn pack(&self) -> Result<Vec<u8>> {
        let members = self.members.iter();
        let members: Members = members
            .map(|(path, (mode, content))| (&**path, (*mode, &**content)))
            .collect();
        Ok(initrd::pack(&members, flate2::Compression::default())?)
    }
}
