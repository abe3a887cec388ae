//! The scripts that carry the overlay to a disk that coreos-installer has written.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ignfetch::codec::Hex;
use ignfetch::url::Url;
use sha2::{Digest, Sha256};

use super::settings::SettingsFiles;
use crate::arch::Arch;

macro_rules! parts {
    ($($name:literal)*) => {
        [$(include_str!(concat!("../../../initramfs/post-install/", $name, ".sh"))),*]
    };
}

const PARTS: &[&str] = &parts!(
    "head" "append" "arguments" "cpio" "disk" "entries" "zipl" "initrds" "result" "main"
);
const WRAPPER: &str = include_str!("../../../initramfs/iso-wrapper");
/// What gives a line of 76 characters in base64.
const BYTES_PER_LINE: usize = 57;
const DATA_START: &str = "\nbuilt_in_overlay() {\n    base64 --decode <<'END_OF_DATA'\n";
const DATA_END: &str = "END_OF_DATA\n}\n";

pub fn post_install(arch: Arch, overlay: &[u8], settings: &SettingsFiles) -> String {
    let (hash, enforced) = (sha256(overlay), enforced(settings));
    let mut script = PARTS[0].to_owned();
    script += &format!("\nARCH={arch}\nOVERLAY_SHA256={hash}\nENFORCED={enforced}\n");
    for part in &PARTS[1..] {
        script.push('\n');
        let lines = part.split_inclusive('\n');
        script.extend(lines.filter(|line| !line.starts_with("# shellcheck")));
    }
    script += DATA_START;
    for line in overlay.chunks(BYTES_PER_LINE) {
        script += &(STANDARD.encode(line) + "\n");
    }
    // The call is last and in braces, so that a script that was cut short changes nothing.
    script + DATA_END + "\n{ main \"$@\"; }\n"
}

/// The overlay that a post-install script holds.
pub fn overlay_in(script: &str) -> Option<Vec<u8>> {
    let (data, _) = script.split_once(DATA_START)?.1.split_once(DATA_END)?;
    STANDARD.decode(data.replace('\n', "")).ok()
}

/// A script that is small enough for an ISO, and that downloads `post_install` from `url`.
pub fn iso_wrapper(url: &str, post_install: &str, files: &SettingsFiles) -> String {
    let settings = files.parsed();
    let sinks: Vec<_> = settings.report.iter().map(|sink| sink.text).collect();
    let ca = settings.report_ca.and_then(|value| files.pem(value));
    let values = [
        ("'@URL@'", url),
        ("'@SHA256@'", &sha256(post_install.as_bytes())),
        ("'@ENFORCED@'", enforced(files)),
        ("'@VERSION@'", env!("CARGO_PKG_VERSION")),
        ("'@SINKS@'", &sinks.join("\n")),
        ("'@SINK_TOKEN@'", settings.report_token.unwrap_or("")),
        ("'@SINK_CA@'", ca.as_deref().unwrap_or("")),
        ("'@SINK_PROXY@'", settings.report_proxy.unwrap_or("")),
    ];
    filled(WRAPPER, &values)
}

/// For a URL that one of these scripts is to download.
pub fn parse_url(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text)?;
    let is_usable = url.is_web() && !url.host.is_empty() && !text.contains(' ');
    (is_usable.then(|| text.to_owned()))
        .ok_or("it must be an http:// or https:// URL without blanks")
}

/// `script` with each placeholder replaced by its value, quoted for the shell.
pub fn filled(script: &str, values: &[(&str, &str)]) -> String {
    // A line takes one value, so that a value that looks like a placeholder stays as it is.
    let fill = |line: &str| match values.iter().find(|(mark, _)| line.contains(mark)) {
        Some((mark, value)) => line.replace(mark, &format!("'{}'", value.replace('\'', r"'\''"))),
        None => line.to_owned(),
    };
    script.split_inclusive('\n').map(fill).collect()
}

fn enforced(settings: &SettingsFiles) -> &'static str {
    if settings.must_be_enforced() {
        "yes"
    } else {
        "no"
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Hex(&Sha256::digest(bytes)).to_string()
}
