//! The settings file, however an editor or a transfer has left it.

use core::fmt::{self, Display, Write};

use super::assignment::{Assignment, Origin};
use super::name::{Name, PREFIX};
use crate::codec::utf16;

pub use super::assignment::PATH;

/// Word processors curl the quotes.
const QUOTES: [(char, char); 4] = [
    ('"', '"'),
    ('\'', '\''),
    ('\u{201c}', '\u{201d}'),
    ('\u{2018}', '\u{2019}'),
];

/// UTF-8 or UTF-16 as text with `\n` line ends and without byte-order marks or padding. Other
/// bytes become U+FFFD, which a comment may hold and a setting may not.
pub fn decoded(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        let mut previous = '\n';
        let mut put = |c| match (core::mem::replace(&mut previous, c), c) {
            ('\r', '\n') | (_, '\0' | '\x1a' | '\u{feff}' | '\u{200b}') => Ok(()),
            (_, '\r' | '\u{85}') => f.write_char('\n'),
            _ => f.write_char(c),
        };
        if let Some(unit) = utf16::byte_order(bytes) {
            return utf16::characters(bytes.as_chunks().0.iter().copied().map(unit))
                .try_for_each(put);
        }
        bytes.utf8_chunks().try_for_each(|chunk| {
            let other = chunk.invalid().first().map(|byte| match byte {
                // EBCDIC's line end arrives from z/VM as this byte, or as U+0085.
                0x85 => '\n',
                _ => char::REPLACEMENT_CHARACTER,
            });
            chunk.valid().chars().chain(other).try_for_each(&mut put)
        })
    })
}

/// What the lines that are commented out would set.
pub(super) fn commented_out(text: &str) -> impl Iterator<Item = Assignment<'_>> {
    let comments = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix(['#', ';']));
    // Prose such as "report to the bastion" would pass for a setting.
    let settings = comments.filter(|comment| comment.contains('='));
    settings.flat_map(|comment| assignments(comment.trim_start_matches(['#', ';'])))
}

pub(super) fn assignments(text: &str) -> impl Iterator<Item = Assignment<'_>> {
    text.lines().zip(1..).flat_map(|(text, line)| {
        let mut rest = Some(text.trim()).filter(|text| !text.starts_with(['#', ';']));
        core::iter::from_fn(move || {
            let text = rest.filter(|text| !text.is_empty())?;
            let (first, others) = text.split_at(next_assignment(text));
            rest = Some(others);
            Some(assignment(first.trim_end(), line))
        })
    })
}

fn assignment(text: &str, line: usize) -> Assignment<'_> {
    let (key, rest) = split_key(text);
    let value = match rest.trim_start().strip_prefix(['=', ':']) {
        Some(value) => Some(bare_value(value)),
        None => Some(bare_value(rest)).filter(|value| !value.is_empty()),
    };
    Assignment {
        origin: Origin::File { line },
        key,
        value,
    }
}

/// `hash: X` and `hash X` count too: to pass over such a line would leave a fetch unpinned.
fn split_key(text: &str) -> (&str, &str) {
    let ends_name = |c: char| c == '=' || c == ':' || c.is_whitespace();
    let (key, rest) = text.split_at(text.find(ends_name).unwrap_or(text.len()));
    let key = key.strip_prefix("--").unwrap_or(key);
    (key.strip_prefix(PREFIX).unwrap_or(key), rest)
}

/// Where a second setting starts in a line, as in pasted kernel arguments or flags; else its end.
fn next_assignment(line: &str) -> usize {
    // A command has options of its own.
    let is_command = Name::parse(split_key(line).0) == Some(Name::Exec);
    let (mut closing, mut previous) = (None, 'x');
    for (at, c) in line.char_indices() {
        let starts_word = previous.is_whitespace() && !c.is_whitespace();
        let may_open = starts_word || matches!(previous, '=' | ':');
        previous = c;
        if closing.is_some() {
            closing = closing.filter(|close| *close != c);
        } else if let Some((_, close)) = QUOTES.iter().find(|(open, _)| may_open && *open == c) {
            closing = Some(*close);
        } else if starts_word && c == '#' {
            break;
        } else if starts_word {
            let word = &line[at..];
            let (key, rest) = split_key(word);
            let is_named = Name::parse(key).is_some()
                && (word.starts_with("--") || rest.trim_start().starts_with('='));
            if word.starts_with(PREFIX) && Name::parse(key).is_some() || is_named && !is_command {
                return at;
            }
        }
    }
    line.len()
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
