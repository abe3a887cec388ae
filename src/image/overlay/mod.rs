//! The overlay: an extra initrd that adds ignfetch to a dracut image.

pub mod program;
pub mod scripts;
pub mod settings;

use std::path::Path;

use anyhow::Result;
use flate2::Compression;

use self::settings::SettingsFiles;
use crate::initrd::{self, DIRECTORY, Members, REGULAR};

// No path may lie under /bin, /sbin, /lib, /lib64, /usr/sbin, /usr/lib64, /var/run or /var/lock.
// Each is a link in some initrds, and the kernel would replace it with our directory.
pub const PROGRAM: &str = "usr/bin/ignfetch";
pub const SETTINGS: &str = "etc/ignfetch.conf";
pub const GENERATOR: &str = "usr/lib/systemd/system-generators/ignfetch-generator";
const GENERATOR_TEXT: &[u8] = include_bytes!(
    "../../../initramfs/overlay/usr/lib/systemd/system-generators/ignfetch-generator"
);

/// The path, mode and content of the program and its settings, which the standalone image has too.
pub fn shared_files<'a>(
    program: &'a [u8],
    settings: &'a SettingsFiles,
) -> Vec<(&'a str, u32, &'a [u8])> {
    let mut files = vec![(PROGRAM, 0o755, program)];
    if !settings.text.is_empty() {
        files.push((SETTINGS, 0o600, settings.text.as_bytes()));
    }
    for (path, pem) in &settings.authorities {
        files.push((&path[1..], 0o644, pem.as_bytes()));
    }
    files
}

pub fn build(program: &[u8], settings: &SettingsFiles) -> Result<Vec<u8>> {
    let mut files = shared_files(program, settings);
    files.push((GENERATOR, 0o755, GENERATOR_TEXT));
    let mut members = Members::new();
    for (path, mode, content) in files {
        members.insert(path, (REGULAR | mode, content));
        let parents = Path::new(path).ancestors().skip(1).filter_map(Path::to_str);
        for parent in parents.filter(|parent| !parent.is_empty()) {
            members.insert(parent, (DIRECTORY | 0o755, &[]));
        }
    }
    Ok(initrd::pack(&members, Compression::best())?)
}
