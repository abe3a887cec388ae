//! Small files in which the kernel and the image describe themselves.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignfetch::cmdline::{Cmdline, unfolded};

/// What the processes of one boot share.
pub const RUN_DIRECTORY: &str = "/run/ignfetch";
/// Where `post-install` puts our arguments from the installer's boot.
const CARRIED_ARGUMENTS: &str = "/etc/ignfetch.cmdline";
const LONGEST_FACT: usize = 16 * 1024;

/// At most `limit` bytes, so that no file can exhaust the arena.
pub fn read_start(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The last `limit` bytes.
pub fn read_end(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(limit),
    ))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text of a small file without the blanks around it, unless it is missing or empty.
pub fn read_fact(path: impl AsRef<Path>) -> Option<String> {
    let bytes = read_start(path.as_ref(), LONGEST_FACT).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    (!text.is_empty()).then(|| text.to_owned())
}

/// The paths in a directory; none if it cannot be read.
pub fn entries(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten();
    entries.map_while(Result::ok).map(|entry| entry.path())
}

/// An environment variable; empty counts as unset, as in Ignition.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// With z/VM's records unfolded. It is read once, so `/proc` must be mounted by then.
pub fn kernel_cmdline() -> &'static str {
    &read_cmdline().0
}

pub fn is_cmdline_cut() -> bool {
    read_cmdline().1
}

fn read_cmdline() -> &'static (String, bool) {
    static CMDLINE: OnceLock<(String, bool)> = OnceLock::new();
    CMDLINE.get_or_init(|| {
        let bytes = read_start(Path::new("/proc/cmdline"), LONGEST_FACT).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let carried = read_fact(CARRIED_ARGUMENTS).map_or_else(String::new, |words| words + " ");
        // Unfolding guesses, so it is kept from a single line on a machine that has no records.
        let whole = match cfg!(target_arch = "s390x") || text.trim_end().contains('\n') {
            true => format!("{carried}{}", unfolded(&text)),
            false => format!("{carried}{}", text.trim_end()),
        };
        (whole, Cmdline::new(&text).looks_cut())
    })
}

/// By the mark that systemd and dracut go by.
pub fn in_initramfs() -> bool {
    Path::new("/etc/initrd-release").exists()
}

pub fn is_fips_kernel() -> bool {
    read_fact("/proc/sys/crypto/fips_enabled").as_deref() == Some("1")
}

/// Under IBM Secure Execution the hypervisor, which reads the console, must learn nothing of the
/// config. CoreOS silences Ignition there.
pub fn is_confidential() -> bool {
    Path::new("/run/coreos/secure-execution").exists()
}
