//! Puts a report together again from the lines it was spread over.
//!
//! Which part of a line belongs to the report can only be guessed, so each guess has a cost: none
//! for the likeliest, more for others. Readings are tried cheapest first, and only the checksum
//! accepts one. Bytes are dropped but never changed; only a space lost at a wrap is put back.

use super::scan::{self, Scan, Scanned};

pub const MARKER: &[u8] = ignfetch::failure::MARK.as_bytes();
/// Each wrong reading has a chance of one in 2^32 to pass, so this many keep the chance of
/// misreading a damaged report under one in a million.
const MOST_READINGS: usize = 4096;
/// Bounds the time that one hopeless report takes, in bytes looked at.
const MOST_WORK: usize = 1_000_000;
const HIGHEST_COST: usize = 4;
/// No console is narrower, so a shorter line was not wrapped.
const NARROWEST: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only the likeliest reading.
    Quick,
    Full,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// The JSON of the report whose checksum starts at `start` in the first line, and where it ends.
pub fn mend(lines: &[Vec<u8>], start: usize, effort: Effort) -> Option<(String, Position)> {
    let lead = &lines.first()?[..start];
    let lead = lead.strip_suffix(MARKER).unwrap_or(lead);
    let mut search = Search {
        lines,
        lead,
        width: wrap_width(lines, lead),
        text: Vec::new(),
        readings_left: MOST_READINGS,
        work_left: MOST_WORK,
    };
    let highest = if effort == Effort::Full {
        HIGHEST_COST
    } else {
        0
    };
    (0..=highest).find_map(|cost| {
        search.read_from(
            Position {
                line: 0,
                column: start,
            },
            Scan::default(),
            cost,
        )
    })
}

/// The commonest length among the first lines, and of equally common ones the longest.
fn wrap_width(lines: &[Vec<u8>], lead: &[u8]) -> usize {
    let lengths = lines
        .iter()
        .take(16)
        .map(|line| line.len() - shared_prefix(lead, line));
    let lengths: Vec<_> = lengths.filter(|&length| length >= NARROWEST).collect();
    let rank = |&length: &usize| {
        (
            lengths.iter().filter(|&&other| other == length).count(),
            length,
        )
    };
    lengths
        .iter()
        .copied()
        .max_by_key(rank)
        .unwrap_or(usize::MAX)
}

struct Search<'a> {
    lines: &'a [Vec<u8>],
    /// What stood before the marker: perhaps a timestamp, which later lines then have too.
    lead: &'a [u8],
    width: usize,
    /// The reading so far.
    text: Vec<u8>,
    readings_left: usize,
    work_left: usize,
}

type Mended = Option<(String, Position)>;

impl Search<'_> {
    /// Tries the readings that go on at `at` and cost exactly `cost` from here.
    fn read_from(&mut self, at: Position, before: Scan, cost: usize) -> Mended {
        let rest = &self.lines[at.line][at.column..];
        let mut whole = before;
        let step = self.extend(&mut whole, rest)?;
        let fitting = whole.length - before.length;
        if step == Scanned::Closed && cost == 0 {
            self.readings_left -= 1;
            if let Some(json) = scan::verified(&self.text) {
                let column = at.column + fitting;
                return Some((json.into(), Position { column, ..at }));
            }
        }
        let message = (0..rest.len().min(fitting + 1)).find(|&cut| starts_message(&rest[cut..]));
        if step == Scanned::More
            && let Some(cost) = cost.checked_sub(message.is_some().into())
            && let found @ Some(_) = self.after_whole_line(at.line, whole, cost)
        {
            return found;
        }
        // Or another program's message began in this line and ran to its end.
        self.lines.get(at.line + 1)?;
        let mut kept = before;
        let last_cut = fitting + usize::from(step == Scanned::Impossible);
        for (cut, &byte) in rest.iter().enumerate().take(last_cut) {
            let price = match byte {
                _ if message == Some(cut) => 0,
                _ if cut == 0 => 1,
                b'[' => 1,
                _ => 2,
            };
            let Some(cost) = cost.checked_sub(price) else {
                continue;
            };
            let taken = kept.length - before.length;
            self.extend(&mut kept, &rest[taken..cut])?;
            if let found @ Some(_) = self.after_message(at.line, kept, cost) {
                return found;
            }
        }
        None
    }

    /// Some consoles and editors drop the space at the end of a wrapped line.
    fn after_whole_line(&mut self, line: usize, scan: Scan, cost: usize) -> Mended {
        let lacks_one = self.length(line)? + 1 == self.width;
        for adds_space in [lacks_one, !lacks_one] {
            let Some(cost) = cost.checked_sub((adds_space != lacks_one).into()) else {
                continue;
            };
            let mut scan = scan;
            if self.extend(&mut scan, if adds_space { b" " } else { b"" })? == Scanned::More
                && let found @ Some(_) = self.next_line(line + 1, scan, cost)
            {
                return found;
            }
        }
        None
    }

    /// A message that fills its line was probably wrapped, and takes the next line too.
    fn after_message(&mut self, line: usize, scan: Scan, cost: usize) -> Mended {
        let length = self.length(line)?;
        let is_full = length == self.width;
        let wrapped = cost
            .checked_sub((!is_full).into())
            .filter(|_| length + 1 >= self.width);
        wrapped
            .and_then(|cost| self.after_message(line + 1, scan, cost))
            .or_else(|| self.next_line(line + 1, scan, cost.checked_sub(is_full.into())?))
    }

    fn next_line(&mut self, line: usize, scan: Scan, cost: usize) -> Mended {
        let column = shared_prefix(self.lead, self.lines.get(line)?);
        self.read_from(Position { line, column }, scan, cost)
            .or_else(|| {
                let cost = cost.checked_sub(1).filter(|_| column > 0)?;
                self.read_from(Position { line, column: 0 }, scan, cost)
            })
    }

    /// Without its timestamp, whose width may vary.
    fn length(&self, line: usize) -> Option<usize> {
        let line = self.lines.get(line)?;
        Some(line.len() - shared_prefix(self.lead, line))
    }

    /// Makes the text what `scan` has taken, and then as much of `bytes` as fits. `None` once the
    /// search has run out of work.
    fn extend(&mut self, scan: &mut Scan, bytes: &[u8]) -> Option<Scanned> {
        self.work_left = self.work_left.saturating_sub(bytes.len() + 1);
        if self.work_left == 0 || self.readings_left == 0 {
            return None;
        }
        self.text.truncate(scan.length);
        let step = scan.take(bytes);
        self.text
            .extend_from_slice(&bytes[..scan.length - self.text.len()]);
        Some(step)
    }
}

/// Whether this is the start of a kernel message, `[   12.345678]`, or of one of systemd's.
fn starts_message(text: &[u8]) -> bool {
    const SYSTEMD: [&[u8]; 5] = [
        b"[  OK  ]",
        b"[FAILED]",
        b"[DEPEND]",
        b"[ TIME ]",
        b"         St",
    ];
    let is_stamp = |inside: &[u8]| {
        let digits = inside
            .iter()
            .take(20)
            .take_while(|byte| b" .0123456789".contains(byte))
            .count();
        digits >= 8 && inside[digits - 7] == b'.' && inside.get(digits) == Some(&b']')
    };
    text.strip_prefix(b"[").is_some_and(is_stamp)
        || SYSTEMD.iter().any(|start| text.starts_with(start))
}

/// The length of the start of `line` that has the form of the start of `lead`: the same words,
/// with any numbers and padding.
fn shared_prefix(mut lead: &[u8], line: &[u8]) -> usize {
    let run =
        |text: &[u8], test: fn(&u8) -> bool| text.iter().take_while(|byte| test(byte)).count();
    let (mut column, mut shared) = (0, 0);
    while let (Some(&ours), Some(&theirs)) = (lead.first(), line.get(column)) {
        let rest = &line[column..];
        let padded = |text| run(text, |byte| *byte == b' ');
        let number = |text: &[u8], from: usize| run(&text[from..], u8::is_ascii_digit);
        let (lead_padding, line_padding) = (padded(lead), padded(rest));
        let (lead_digits, line_digits) = (number(lead, lead_padding), number(rest, line_padding));
        if lead_digits > 0 && line_digits > 0 {
            lead = &lead[lead_padding + lead_digits..];
            column += line_padding + line_digits;
        } else if ours == theirs {
            lead = &lead[1..];
            column += 1;
            if lead.is_empty() || b" \t]".contains(&ours) {
                shared = column;
            }
        } else {
            break;
        }
    }
    shared
}
