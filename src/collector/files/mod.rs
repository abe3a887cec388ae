//! The files that an operator gives the collector, however they were saved.

mod expected;
mod followed;
mod lists;
pub mod tls;
mod token;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use followed::Followed;
pub use lists::ListFiles;
pub use token::Tokens;

const LARGEST_MIB: u64 = 32;

/// Gives UTF-8 for UTF-16 that has a byte-order mark, and any other bytes as they are.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(input)
}

/// With `\n` for every line end. Bytes of an older encoding become U+FFFD, which does no harm in a
/// comment and is refused in a name.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let limit = LARGEST_MIB << 20;
    decoded(File::open(path)?)
        .take(limit + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "it is larger than {LARGEST_MIB} MiB"
    );
    let text = String::from_utf8_lossy(&bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    if let Some((before, _)) = text.split_once('\0') {
        let line = before.split('\n').count();
        bail!(
            "line {line}: this is a binary file, or UTF-16 without a byte-order mark; save it as UTF-8 text"
        );
    }
    Ok(text)
}

/// Blanks of any kind, the quotes that a word processor makes, and marks that take no room.
fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| {
        c.is_whitespace() || "\"'‘’“”\u{200b}\u{200e}\u{200f}\u{feff}\u{1a}".contains(c)
    })
}
