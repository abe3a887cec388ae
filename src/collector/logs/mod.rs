//! Reads a machine's logs, in any form and in bounded memory, and makes reports of them.
//!
//! ```text
//! bytes -> saved -> lines -> text, journal or records -> entries -> history -> boot -> machine -> reports
//!                     `----> own: the reports that ignfetch has printed itself
//! ```
//!
//! This module needs nothing else of the collector, so that a fuzz target can include it by path.
//!
//! | Module | Job |
//! |---|---|
//! | `entry`, `lines`, `own` | One line of any log; bytes into lines; ignfetch's own reports |
//! | `time` | Time stamps |
//! | `mcs` | The log of the Machine Config Server |
//! | `saved` | What a file is, and gzip, UTF-16 and the clouds' JSON |
//! | `text`, `journal`, `records` | The forms of log, as entries |
//! | `boot`, `files` | What one boot's entries say; which files are one machine's |
//! | `names` | Whose log it is |
//! | `history` | One machine's boots |
//! | `machine` | Its id and its reports |

mod boot;
mod entry;
pub mod files;
mod history;
mod journal;
mod lines;
mod machine;
pub mod mcs;
mod names;
mod own;
mod records;
pub mod saved;
mod text;
mod time;

use std::borrow::Cow;
use std::io::{self, BufRead, ErrorKind};

use ignfetch::monitor::Words;

use self::entry::Entry;
use self::history::History;
use self::journal::Json;
use self::lines::{Lines, Part};
pub use self::machine::{Machine, keep_apart};
use self::own::Finder;
pub use self::own::Found;
use self::saved::{Form, Saved};
use self::text::Text;

/// Reads the logs of one machine, oldest first.
pub struct Reader {
    lines: Lines,
    forms: Forms,
}

struct Forms {
    json: Json,
    text: Text,
    output: Output,
    has_text: bool,
}

struct Output {
    finder: Finder,
    found: Vec<Found>,
    history: History,
}

impl Reader {
    pub fn new(words: Words) -> Self {
        let output = Output {
            finder: Finder::default(),
            found: Vec::new(),
            history: History::new(words),
        };
        Self {
            lines: Lines::default(),
            forms: Forms {
                json: Json::default(),
                text: Text::default(),
                output,
                has_text: false,
            },
        }
    }

    /// For the output of `journalctl --unit`.
    pub fn expect_only(&mut self, unit: &str) {
        self.forms.output.history.only_unit = Some(unit.into());
    }

    /// Reads some more of `log`, and says whether it may have more still. `file_name` tells a
    /// bootstrap machine's records apart.
    pub fn read_some(&mut self, log: &mut Saved<'_>, file_name: &str) -> io::Result<bool> {
        let Self { lines, forms } = self;
        forms.has_text |= log.form != Form::Lines;
        let mut from_journal = |entry: &Entry<'_>| forms.output.take_journal_entry(entry);
        match log.form {
            Form::Records => {
                records::read(file_name, &mut log.content, &mut from_journal).map(|()| false)
            }
            Form::Export => {
                let fields = journal::read_exported(&mut log.content)?;
                Ok(fields
                    .map(|fields| fields.entries(&mut from_journal))
                    .is_some())
            }
            Form::Archive | Form::Objects | Form::Requests => {
                Err(io::Error::other("it is not one machine's log"))
            }
            Form::Lines => {
                let bytes = match log.content.fill_buf() {
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
                    read => read?,
                };
                let length = bytes.len();
                lines.push(bytes, &mut |line, part| forms.take_line(line, part));
                log.content.consume(length);
                Ok(length > 0)
            }
        }
    }

    /// ignfetch's own reports, as far as they have been read and not yet taken.
    pub fn take_found(&mut self) -> Vec<Found> {
        std::mem::take(&mut self.forms.output.found)
    }

    /// Also gives the last of ignfetch's own reports. What the log tells of the machine's name ranks
    /// between the two names given.
    pub fn finish(self, given_name: Option<String>, file_name: String) -> (Vec<Found>, Machine) {
        let Self {
            mut lines,
            mut forms,
        } = self;
        lines.push(b"\n", &mut |line, part| forms.take_line(line, part));
        let Forms {
            mut text,
            mut output,
            has_text,
            ..
        } = forms;
        text.finish(&mut |entry| output.history.feed(entry));
        output.find_own(Finder::finish);
        let (names, boots) = output.history.finish(!has_text);
        let machine = Machine {
            given_name,
            file_name,
            names,
            boots,
            is_empty: !has_text,
            has_shared_name: false,
        };
        (output.found, machine)
    }
}

impl Forms {
    fn take_line(&mut self, line: &[u8], part: Part) {
        let output = &mut self.output;
        self.has_text = self.has_text || !line.trim_ascii().is_empty();
        if self
            .json
            .push(line, &mut |entry| output.take_journal_entry(entry))
        {
            return;
        }
        // The rest of an overlong line may begin in the middle of a secret.
        if part != Part::Later {
            let text =
                str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
            self.text.push(&text, part == Part::First, &mut |entry| {
                output.history.feed(entry)
            });
        }
        output.search(line);
    }
}

impl Output {
    fn take_journal_entry(&mut self, entry: &Entry<'_>) {
        self.history.feed(entry);
        self.search(entry.message.as_bytes());
    }

    fn search(&mut self, line: &[u8]) {
        let mut has_marker = false;
        self.find_own(|finder, found| has_marker = finder.push(line, found));
        self.history.has_ignfetch |= has_marker;
    }

    fn find_own(&mut self, step: impl FnOnce(&mut Finder, &mut Vec<Found>)) {
        let known = self.found.len();
        step(&mut self.finder, &mut self.found);
        for found in &self.found[known..] {
            if let Found::Report(json) = found {
                self.history.feed_own_report(json);
            }
        }
    }
}
