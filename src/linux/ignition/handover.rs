//! Makes one run of Ignition take its user config from us, and see all else as it is.
//!
//! The config has no name. Ignition inherits its descriptor, and finds a link to that where it
//! looks for `user.ign`. So no copy is left however either process ends.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use ignfetch::host::Entropy;
use rustix::io::{FdFlags, fcntl_setfd};

use super::search::{CMDLINE_VARIABLE, USER_CONFIG, directories};
use crate::host::{SystemEntropy, entries, variable};
use crate::sys::process::cover_cmdline;

/// Kernel arguments that start so outrank `user.ign`.
const CONFIG_ARGUMENTS: [&[u8]; 2] = [b"ignition.config.", b"coreos.config.url"];

/// A private directory, removed on drop.
pub struct Handover {
    directory: PathBuf,
    config: File,
}

impl Handover {
    pub fn new(parent: &Path, config: File) -> io::Result<Self> {
        let name = format!("stage-{:016x}", SystemEntropy::default().random());
        let directory = path::absolute(parent.join(name))?;
        fs::create_dir_all(parent)?;
        DirBuilder::new().mode(0o700).create(&directory)?;
        Ok(Self { directory, config })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub fn apply_to(&self, command: &mut Command) -> io::Result<()> {
        fcntl_setfd(&self.config, FdFlags::empty())?;
        let config = format!("/proc/self/fd/{}", self.config.as_raw_fd());
        // Each stands in for one of Ignition's own, so its base configs keep their ranks.
        for (name, original) in directories() {
            let private = self.path(name);
            fs::create_dir(&private)?;
            symlink(&config, private.join(USER_CONFIG))?;
            for entry in entries(path::absolute(original)?) {
                if let Some(name) = entry.file_name().filter(|name| *name != USER_CONFIG) {
                    symlink(&entry, private.join(name))?;
                }
            }
            command.env(name, private);
        }
        self.hide_system_roots(command)?;
        self.hide_config_arguments(command)
    }

    /// This run connects to nothing, yet a CA in the config would have Go parse them all.
    fn hide_system_roots(&self, command: &mut Command) -> io::Result<()> {
        let none = self.path("no-roots");
        fs::create_dir(&none)?;
        command.env("SSL_CERT_FILE", "/dev/null");
        command.env("SSL_CERT_DIR", none);
        Ok(())
    }

    fn hide_config_arguments(&self, command: &mut Command) -> io::Result<()> {
        if let Some(moved) = variable(CMDLINE_VARIABLE)
            && Path::new(&moved).exists()
            && let Some(path) = self.without_config_arguments(&moved, "moved-cmdline")?
        {
            command.env(CMDLINE_VARIABLE, path);
        }
        if let Some(path) = self.without_config_arguments("/proc/cmdline", "cmdline")? {
            cover_cmdline(command, &path)?;
        }
        Ok(())
    }

    /// Copies the arguments in `original` to `name`, unless none of them needs hiding.
    fn without_config_arguments(&self, original: &str, name: &str) -> io::Result<Option<PathBuf>> {
        let cmdline = fs::read(original)?;
        let is_hidden = |word: &&[u8]| CONFIG_ARGUMENTS.iter().any(|name| word.starts_with(name));
        let words = cmdline.split_inclusive(u8::is_ascii_whitespace);
        let shown: Vec<_> = words
            .filter(|word| !is_hidden(word))
            .flatten()
            .copied()
            .collect();
        if shown == cmdline {
            return Ok(None);
        }
        fs::write(self.path(name), shown).map(|()| Some(self.path(name)))
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}
