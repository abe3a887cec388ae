//! The overlay: an extra initrd that adds ignfetch to a dracut image.

pub mod program;
pub mod scripts;
pub mod settings;

use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;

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

/// One gzip member, because the kernel finds that at any offset and UEFI iPXE does not align
/// initrds. Its length is a multiple of four, so that an uncompressed archive can follow.
pub fn build(program: &[u8], settings: &SettingsFiles) -> Result<Vec<u8>> {
    let mut files = vec![
        (PROGRAM, 0o755, program),
        (GENERATOR, 0o755, GENERATOR_TEXT),
    ];
    if !settings.text.is_empty() {
        files.push((SETTINGS, 0o600, settings.text.as_bytes()));
    }
    for (path, pem) in &settings.authorities {
        files.push((&path[1..], 0o644, pem.as_bytes()));
    }
    let mut members = Members::new();
    for (path, mode, content) in files {
        members.insert(path, (REGULAR | mode, content));
        let parents = Path::new(path).ancestors().skip(1).filter_map(Path::to_str);
        for parent in parents.filter(|parent| !parent.is_empty()) {
            members.insert(parent, (DIRECTORY | 0o755, &[]));
        }
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    initrd::write_archive(&members, &mut gzip)?;
    let mut overlay = gzip.finish()?;
    overlay.resize(overlay.len().next_multiple_of(4), 0);
    Ok(overlay)
}
