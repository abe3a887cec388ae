//! Serves the boot programs to the loaders that configs hold. A config names its program by a digest
//! and may be used for years, so the program of each release that has run here is kept.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use ignfetch::codec::Hex;
use sha2::{Digest, Sha256};

use crate::text::log;

pub struct Programs {
    /// Holds each under its SHA-256.
    kept: PathBuf,
    /// This release's, by their SHA-256.
    installed: HashMap<String, PathBuf>,
}

impl Programs {
    pub fn beside(database: &Path) -> Self {
        let mut programs = Self {
            kept: database.with_file_name("programs"),
            installed: HashMap::new(),
        };
        for arch in installed_directory()
            .and_then(fs::read_dir)
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = arch.path().join("ignfetch");
            let Ok(program) = fs::read(&path) else {
                continue;
            };
            let digest = Hex(&Sha256::digest(&program)).to_string();
            if let Err(error) = programs.keep(&digest, &program) {
                log(format_args!(
                    "cannot keep a boot program in {} for later releases: {error}",
                    programs.kept.display()
                ));
            }
            programs.installed.insert(digest, path);
        }
        programs
    }

    fn keep(&self, digest: &str, program: &[u8]) -> io::Result<()> {
        let path = self.kept.join(digest);
        if !path.exists() {
            fs::create_dir_all(&self.kept)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.kept)?;
            file.write_all(program)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
        }
        Ok(())
    }

    pub fn read(&self, digest: &str) -> Option<Vec<u8>> {
        let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let kept = is_digest.then(|| self.kept.join(digest))?;
        fs::read(kept)
            .ok()
            .or_else(|| fs::read(self.installed.get(digest)?).ok())
    }
}

/// The bundle, the RPM and the container image have this program in `bin`, and those in `lib` beside it.
fn installed_directory() -> io::Result<PathBuf> {
    match env::var_os("IGNFETCH_BOOT_PROGRAMS") {
        Some(directory) => Ok(directory.into()),
        None => Ok(env::current_exe()?.with_file_name("../lib/ignfetch")),
    }
}
