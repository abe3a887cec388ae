//! Finds ignfetch's own reports, the `@ignfetch CRC JSON` lines, in bounded memory.
//!
//! A console may wrap a report, stamp each piece, and print other messages into the middle of it.
//! The checksum says when the pieces have been put together rightly. It guards against accidents,
//! not forgery, and a report that has lost both its marker and its checksum is not noticed.
//!
//! | Module | Job |
//! |---|---|
//! | `scan` | Where a report ends |
//! | `mend` | Which parts of some lines belong to it |

mod mend;
mod scan;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use memchr::memmem;

use self::mend::{Effort, MARKER, Position};

/// How many lines one report may be spread over, counting what came between its pieces.
const WINDOW: usize = 96;
/// What follows the checksum of every report.
const JSON_START: &[u8] = b" {\"v\":";

static SIGNS: LazyLock<[memmem::Finder<'static>; 2]> =
    LazyLock::new(|| [MARKER, JSON_START].map(memmem::Finder::new));

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    /// JSON that matches its checksum.
    Report(String),
    /// A report began here and could not be put together.
    Torn,
}

#[derive(Default)]
pub struct Finder {
    /// Empty, or the lines from the one in which an unresolved report starts.
    window: Vec<Vec<u8>>,
    /// How much of the window's first line is dealt with.
    searched: usize,
}

impl Finder {
    /// An undamaged report is found as soon as its line has come. Says whether one starts in it.
    pub fn push(&mut self, line: &[u8], found: &mut Vec<Found>) -> bool {
        let [has_marker, has_json] = SIGNS.each_ref().map(|sign| sign.find(line).is_some());
        if has_marker || has_json || !self.window.is_empty() {
            // A report's pieces do not reach past the start of the next.
            let is_last = has_marker || self.window.len() + 1 >= WINDOW;
            self.window.push(line.into());
            self.resolve(found, if is_last { self.window.len() - 1 } else { 0 });
        }
        has_marker
    }

    pub fn finish(&mut self, found: &mut Vec<Found>) {
        self.resolve(found, self.window.len());
    }

    /// Settles the reports that start in the first `overdue` lines, and later ones if that is easy.
    fn resolve(&mut self, found: &mut Vec<Found>, overdue: usize) {
        let still_open = self.window.len() - overdue;
        while let Some(first) = self.window.first() {
            let Some(start) = find_checksum(first, self.searched) else {
                self.advance(Position { line: 1, column: 0 });
                continue;
            };
            let effort = if self.window.len() > still_open {
                Effort::Full
            } else {
                Effort::Quick
            };
            match mend::mend(&self.window, start, effort) {
                Some((json, end)) => {
                    found.push(Found::Report(json));
                    self.advance(end);
                }
                None if effort == Effort::Quick => return,
                None => {
                    found.push(Found::Torn);
                    self.searched = start + 1;
                }
            }
        }
    }

    fn advance(&mut self, to: Position) {
        self.window.drain(..to.line);
        self.searched = to.column;
    }
}

/// Where the next report's checksum starts: after the marker or, since the marker can be damaged
/// too, wherever eight hex digits stand before a report's first bytes.
fn find_checksum(line: &[u8], from: usize) -> Option<usize> {
    (from..=line.len()).find(|&at| {
        let (before, rest) = line.split_at(at);
        before.ends_with(MARKER)
            || rest
                .split_at_checked(scan::CHECKSUM_DIGITS)
                .is_some_and(|(digits, json)| {
                    json.starts_with(JSON_START) && digits.iter().all(u8::is_ascii_hexdigit)
                })
    })
}
