//! Makes entries of lines of text: a console's, journalctl's in its short forms, and what people
//! paste of either. The form may change from one line to the next.
//!
//! | Module | Job |
//! |---|---|
//! | `prefix`, `pieces` | Who logged a line and when; wrapped lines |
//! | `console`, `listings` | systemd's status lines; `systemctl status` and other lists of units |

mod console;
mod listings;
mod pieces;
mod prefix;

use ignfetch::stock::Line;

use self::listings::Listing;
use self::pieces::Pieces;
pub use self::pieces::masked;
pub use self::prefix::is_hostname;
use super::entry::{Entry, KERNEL, SYSTEMD, Sink};
use super::time;

/// journalctl indents a message's further lines by the width of its prefix, which is at least this.
const LEAST_INDENT: &str = "            ";

#[derive(Default)]
pub struct Text {
    pieces: Pieces,
    /// Whether the first of the pieces in hand has a time stamp.
    is_wrapped_stamped: bool,
    /// Of the lines with a prefix. A log that has longer lines than a row was not wrapped.
    longest: usize,
    listing: Listing,
    previous: Sender,
    /// From the line that journalctl puts between two boots.
    boot: String,
    reboots: usize,
}

/// The sender of the last line, if it had one.
#[derive(Default)]
struct Sender {
    program: String,
    unit: String,
    pid: u32,
    uptime: Option<u64>,
    /// Whether any line so far has had one.
    has_been_known: bool,
}

impl Text {
    pub fn push(&mut self, line: &str, is_cut: bool, sink: &mut Sink<'_>) {
        if self.pieces.is_open() {
            let is_piece = self.is_piece(line);
            if !(is_piece && self.pieces.add(line)) {
                self.end_wrapped_line(sink);
            }
            if is_piece {
                return;
            }
        }
        let entry = prefix::parse(line);
        let has_prefix = entry.has_sender() || entry.has_stamp();
        if has_prefix {
            self.longest = self.longest.max(line.len());
        }
        let may_go_on = || {
            has_prefix
                || console::after_tag(line).is_some()
                || line.starts_with("http")
                || (self.longest == 0 && Line::is_ignitions(line))
        };
        if self.pieces.is_full(line) && self.longest <= line.len() + 1 && may_go_on() {
            self.is_wrapped_stamped = entry.has_stamp();
            self.pieces.add(line);
        } else {
            self.take_line(line, Entry { is_cut, ..entry }, sink);
        }
    }

    pub fn finish(&mut self, sink: &mut Sink<'_>) {
        self.end_wrapped_line(sink);
        let Self { listing, boot, .. } = self;
        listing.close(&mut |entry| sink(&Entry { boot, ..*entry }));
    }

    fn is_piece(&self, line: &str) -> bool {
        let entry = prefix::parse(line);
        let is_own_line = entry.has_stamp()
            || (entry.has_sender() && !self.is_wrapped_stamped)
            || (self.longest == 0 && Line::is_ignitions(line))
            || line.starts_with(&LEAST_INDENT[..8])
            || line.starts_with("-- ")
            || console::after_tag(line).is_some();
        !is_own_line
    }

    fn end_wrapped_line(&mut self, sink: &mut Sink<'_>) {
        if self.pieces.is_open() {
            let (line, is_cut) = self.pieces.take();
            self.take_line(
                &line,
                Entry {
                    is_cut,
                    ..prefix::parse(&line)
                },
                sink,
            );
        }
    }

    /// Splits a console's line where other messages have broken into it.
    fn take_line(&mut self, line: &str, entry: Entry<'_>, sink: &mut Sink<'_>) {
        let is_from_journal = entry.has_sender() && entry.uptime.is_none() && entry.wall.is_some();
        // A line of Ignition's dump may quote anything.
        let is_quoting = entry.has_sender() && entry.message.trim_ascii_start().starts_with('"');
        if is_quoting || (is_from_journal && !entry.message.ends_with(['m', ')', 'M'])) {
            return self.take_message(line.len(), entry, sink);
        }
        let line = console::without_colours(line);
        let mut rest = &*line;
        loop {
            let mut next = prefix::parse(rest);
            let Some(at) = console::find_interruption(next.message) else {
                next.is_cut = entry.is_cut;
                return self.take_message(rest.len(), next, sink);
            };
            (next.message, rest) = next.message.split_at(at);
            next.is_cut = true;
            self.take_message(0, next, sink);
        }
    }

    fn take_message(&mut self, line_length: usize, mut entry: Entry<'_>, sink: &mut Sink<'_>) {
        entry.message = entry.message.trim_ascii_end();
        // journalctl's pager marks so a line that is wider than the screen.
        if let Some(kept) = entry.message.strip_suffix('>')
            && line_length >= 80
            && !kept.rsplit(' ').next().unwrap_or("").contains('<')
        {
            (entry.message, entry.is_cut) = (kept, true);
        }
        if !entry.has_sender()
            && !entry.has_stamp()
            && self.take_journalctls_own(entry.message, sink)
        {
            return;
        }
        let Self {
            listing,
            previous,
            boot,
            ..
        } = self;
        let sink = &mut |entry: &Entry<'_>| sink(&Entry { boot, ..*entry });
        if entry.has_sender() {
            listing.before(&entry, sink);
            previous.remember(&entry);
            return pass_on(entry, listing, sink);
        }
        let is_further_line = match entry.uptime {
            // The kernel stamps each line of one message alike.
            Some(_) => entry.uptime == previous.uptime,
            None => entry.message.starts_with(LEAST_INDENT),
        };
        if is_further_line && previous.is_known() {
            let entry = Entry {
                program: &previous.program,
                unit: &previous.unit,
                pid: previous.pid,
                message: entry.message.trim_ascii_start(),
                is_continuation: true,
                ..entry
            };
            return pass_on(entry, listing, sink);
        }
        let has_had_sender = previous.has_been_known;
        previous.remember(&entry);
        if listing.take_plain(entry.message, sink) {
            return;
        }
        let message = entry.message;
        match console::message_of_systemd(message) {
            Some(failed) if message.starts_with("[FAILED]") => {
                listing.close(sink);
                *listing = Listing::FailedLine(failed.into());
            }
            Some(message) => sink(&Entry {
                program: SYSTEMD,
                pid: 1,
                message,
                ..entry
            }),
            None if has_had_sender && entry.uptime.is_some() => sink(&Entry {
                program: KERNEL,
                ..entry
            }),
            None => {
                // In a log with prefixes, a line with none may be a piece whose start is lost.
                let is_piece =
                    self.longest > 0 && !entry.has_stamp() && !message.contains(" login:");
                let shown = is_piece.then(|| masked(message, 0, ""));
                sink(&Entry {
                    wall: entry.wall.or_else(|| time::of_klog(message)),
                    message: shown.as_deref().unwrap_or(message),
                    ..entry
                });
            }
        }
    }

    /// Takes the lines between boots, and the explanations that `journalctl -x` adds.
    fn take_journalctls_own(&mut self, line: &str, sink: &mut Sink<'_>) -> bool {
        let line = line.trim_ascii_start();
        let id = line
            .strip_prefix("-- Boot ")
            .and_then(|it| it.strip_suffix(" --"));
        if id.is_some() || line == "-- Reboot --" {
            self.finish(sink);
            self.reboots += 1;
            self.boot = id.map_or_else(|| self.reboots.to_string(), String::from);
        }
        line.starts_with("-- ") || line == "--" || line.starts_with('\u{2591}')
    }
}

/// Passes on a program's line, with what the list that it stands in says of it.
fn pass_on<'a>(mut entry: Entry<'a>, listing: &'a Listing, sink: &mut Sink<'_>) {
    let is_of_a_unit = entry.wall.is_some() && !entry.is_from_systemd() && entry.program != KERNEL;
    if is_of_a_unit && entry.unit.is_empty() {
        entry.unit = listing.unit();
    }
    let message = entry.message;
    let gap = match listing.shortens_lines() {
        true => message
            .trim_end_matches('.')
            .find("...")
            .or(message.find('\u{2026}')),
        false => None,
    };
    let shown =
        (gap.or(entry.is_cut.then_some(message.len()))).map(|seam| masked(message, seam, ""));
    sink(&Entry {
        message: shown.as_deref().unwrap_or(message),
        ..entry
    });
}

impl Sender {
    fn remember(&mut self, entry: &Entry<'_>) {
        entry.program.clone_into(&mut self.program);
        entry.unit.clone_into(&mut self.unit);
        (self.pid, self.uptime) = (entry.pid, entry.uptime);
        self.has_been_known |= entry.has_sender();
    }

    fn is_known(&self) -> bool {
        !self.program.is_empty() || !self.unit.is_empty()
    }
}
