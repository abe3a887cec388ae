//! The settings file, however an editor or a transfer has left it.

use core::fmt::{self, Display, Write};

use super::sources::{Assignment, Origin, PREFIX};

pub const PATH: &str = "/etc/ignfetch.conf";

/// Word processors curl the quotes.
const QUOTES: [(char, char); 4] = [
    ('"', '"'),
    ('\'', '\''),
    ('\u{201c}', '\u{201d}'),
    ('\u{2018}', '\u{2019}'),
];

/// UTF-8 or UTF-16 as text with `\n` line ends and without byte-order marks or padding.
pub fn decoded(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        let mut previous = '\n';
        let mut put = |c| match (core::mem::replace(&mut previous, c), c) {
            ('\r', '\n') | (_, '\0' | '\x1a' | '\u{feff}' | '\u{200b}') => Ok(()),
            // EBCDIC's line end becomes U+0085 on its way from z/VM.
            (_, '\r' | '\u{85}') => f.write_char('\n'),
            _ => f.write_char(c),
        };
        let unit: fn([u8; 2]) -> u16 = match bytes {
            [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => u16::from_le_bytes,
            [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => u16::from_be_bytes,
            _ => {
                return bytes.utf8_chunks().try_for_each(|chunk| {
                    // The other bytes are most likely Latin-1.
                    let others = chunk.invalid().iter().copied().map(char::from);
                    chunk.valid().chars().chain(others).try_for_each(&mut put)
                });
            }
        };
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit))
            .try_for_each(|c| put(c.unwrap_or(char::REPLACEMENT_CHARACTER)))
    })
}

pub(super) fn assignments(text: &str) -> impl Iterator<Item = Assignment<'_>> {
    text.lines().zip(1..).filter_map(|(text, line)| {
        let text = text.trim();
        if text.is_empty() || text.starts_with(['#', ';']) {
            return None;
        }
        // `hash: X` and `hash X` count too: to pass over such a line would leave a fetch unpinned.
        let ends_name = |c: char| c == '=' || c == ':' || c.is_whitespace();
        let (key, rest) = text.split_at(text.find(ends_name).unwrap_or(text.len()));
        let value = match rest.trim_start().strip_prefix(['=', ':']) {
            Some(value) => Some(bare_value(value)),
            None => Some(bare_value(rest)).filter(|value| !value.is_empty()),
        };
        let key = key.strip_prefix("--").unwrap_or(key);
        Some(Assignment {
            origin: Origin::File { line },
            key: key.strip_prefix(PREFIX).unwrap_or(key),
            value,
        })
    })
}

/// Without blanks, quotes and a trailing comment, whose `#` must follow a blank.
fn bare_value(text: &str) -> &str {
    let quoted = QUOTES.iter().find_map(|&(open, close)| {
        let (inner, after) = text.trim_start().strip_prefix(open)?.split_once(close)?;
        (after.is_empty() || after.trim_start().starts_with('#')).then_some(inner)
    });
    quoted.unwrap_or_else(|| {
        let mut marks = text.match_indices('#').map(|(at, _)| &text[..at]);
        let before_comment = marks.find(|before| before.ends_with(char::is_whitespace));
        before_comment.unwrap_or(text).trim()
    })
}
