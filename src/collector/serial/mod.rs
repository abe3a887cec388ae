//! Finds the `@ignfetch CRC JSON` lines in a console log, and stock Ignition's own, in bounded memory.
//!
//! Bytes go in and reports come out. This module needs nothing else of the collector, so that a fuzz
//! target can include it by path.

mod lines;
mod mend;
pub mod saved;
mod scan;
mod stock;
#[cfg(test)]
mod tests;

use self::lines::Lines;
use self::mend::{Effort, Position};

const MARKER: &[u8] = ignfetch::failure::MARK.as_bytes();
/// How many lines one report may be spread over, counting what came between its pieces.
const WINDOW: usize = 96;

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    /// JSON that matches its checksum.
    Report(String),
    /// JSON made of stock Ignition's lines. It comes at the end of the log.
    Stock(String),
    /// A report began here and could not be put together.
    Torn,
}

#[derive(Default)]
pub struct Decoder {
    lines: Lines,
    /// Empty, or the lines from the one in which an unresolved report starts.
    window: Vec<Vec<u8>>,
    /// How much of the window's first line is dealt with.
    searched: usize,
    stock: stock::Reader,
}

impl Decoder {
    /// The names are for a machine with no ignfetch. What its log tells ranks between the two.
    pub fn naming(given_name: Option<String>, file_name: String) -> Self {
        Self {
            stock: stock::Reader::new(given_name, file_name),
            ..Self::default()
        }
    }

    /// Takes the next bytes, cut anywhere. An undamaged report comes out as soon as its line ends.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Found> {
        let mut found = Vec::new();
        for &byte in bytes {
            if let Some(line) = self.lines.push(byte) {
                self.stock.push(&line);
                // A report's pieces do not reach past the start of the next.
                let has_marker = line.windows(MARKER.len()).any(|bytes| bytes == MARKER);
                let is_last = has_marker || self.window.len() + 1 >= WINDOW;
                self.window.push(line);
                self.resolve(&mut found, if is_last { self.window.len() - 1 } else { 0 });
            }
        }
        found
    }

    pub fn finish(mut self) -> Vec<Found> {
        let mut found = Vec::new();
        if let Some(line) = self.lines.take() {
            self.stock.push(&line);
            self.window.push(line);
        }
        self.resolve(&mut found, self.window.len());
        found.extend(self.stock.finish().into_iter().map(Found::Stock));
        found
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
                    self.stock.note_report_of_ignfetch();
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
                    json.starts_with(b" {\"v\":") && digits.iter().all(u8::is_ascii_hexdigit)
                })
    })
}
