//! What systemd's journal holds about a unit, free of secrets.

use std::process::Command;

use ignfetch::time::Instant;

use super::tool::{self, LONGEST_LINE};
use super::{Poller, is_confidential, redacted};

const MOST_LINES: usize = 20;
/// A unit that has said this much since its error has got past it.
const ERROR_WITHIN: usize = 8;

/// One entry. Its text is as the unit wrote it.
#[derive(Default)]
pub struct Entry {
    pub at: Instant,
    pub is_systemds: bool,
    /// The unit that systemd speaks of, and how that unit's job ended.
    pub unit: String,
    pub job_result: String,
    pub message: String,
    pub is_cut: bool,
}

/// Gives `visit` each entry of this boot that journalctl's `filters` select.
pub async fn read(poller: &Poller, filters: &[&str], visit: &mut dyn FnMut(Entry)) {
    let mut journalctl = Command::new("journalctl");
    journalctl.args(["--quiet", "--no-pager", "--boot", "--output=export"]);
    let mut entry = Entry::default();
    tool::run(poller, journalctl.args(filters), &mut |line| match line {
        [] => visit(std::mem::take(&mut entry)),
        _ => entry.note(line),
    })
    .await;
}

/// Waits until the journal has all that was written to it so far.
pub async fn sync(poller: &Poller) {
    tool::run(
        poller,
        Command::new("journalctl").arg("--sync"),
        &mut |_| {},
    )
    .await;
}

impl Entry {
    /// A message of several lines or with control characters has another form, and is left out.
    fn note(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        match text.split_once('=').unwrap_or_default() {
            ("__MONOTONIC_TIMESTAMP", micros) => {
                self.at = Instant::from_millis(micros.parse().unwrap_or(0u64) / 1000);
            }
            ("_PID", id) => self.is_systemds = id == "1",
            ("UNIT", unit) => self.unit = unit.into(),
            ("JOB_RESULT", result) => self.job_result = result.into(),
            ("MESSAGE", message) => {
                self.message = message.into();
                self.is_cut = line.len() >= LONGEST_LINE;
            }
            _ => {}
        }
    }
}

/// The last lines of a log, as they may be reported.
#[derive(Default)]
pub struct Tail {
    entries: Vec<Entry>,
    /// The journal breaks a very long line, which is data, into several.
    may_be_within_line: bool,
}

impl Tail {
    pub async fn of_unit(poller: &Poller, unit: &str) -> Self {
        Self::of(poller, &["--lines=60", "--unit", unit]).await
    }

    pub async fn of(poller: &Poller, filters: &[&str]) -> Self {
        let mut tail = Self::default();
        read(poller, filters, &mut |entry| tail.add(entry)).await;
        tail
    }

    /// For a line that did not come from the journal.
    pub fn add_line(&mut self, line: &[u8]) {
        self.add(Entry {
            message: String::from_utf8_lossy(line).into(),
            ..Entry::default()
        });
    }

    fn add(&mut self, mut entry: Entry) {
        let was_within_line = std::mem::replace(&mut self.may_be_within_line, entry.is_cut);
        // Quotes and brackets start the lines of a config in JSON, and a brace one as Go prints it.
        // A plus starts a shell's trace, which has each command's arguments.
        let text = entry.message.split('{').next().unwrap_or("").trim();
        let is_data = entry.is_cut || was_within_line || text.starts_with(['"', '}', ']', '+']);
        if is_data || text.is_empty() || is_confidential() {
            return;
        }
        entry.message = redacted(text, entry.message.contains('{'));
        if self.entries.len() == MOST_LINES {
            self.entries.remove(0);
        }
        self.entries.push(entry);
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.message)
    }

    /// The last line that is the unit's own.
    pub fn last(&self) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| !entry.is_systemds)
    }

    /// How systemd says that it ended, without its remark on what follows from that.
    pub fn last_of_systemd(&self) -> Option<&Entry> {
        let entries = self.entries.iter();
        entries.rev().find(|entry| !entry.job_result.is_empty())
    }

    /// The unit's latest error with the lines that explain it, and when it was logged.
    pub fn error(&self) -> Option<(String, Instant)> {
        let own: Vec<_> = self.entries.iter().filter(|it| !it.is_systemds).collect();
        let own = &own[own.len().saturating_sub(ERROR_WITHIN)..];
        let last = own.iter().rposition(|it| is_error(&it.message))?;
        // One failed command makes those after it in a pipe fail too.
        let follows = |at: &usize| {
            let (earlier, later) = (&own[at - 1].message, &own[*at].message);
            is_error(earlier) && program(earlier) != program(later)
        };
        let first = (1..=last).rev().take_while(follows).last();
        let mut end = last + 1;
        if own.get(end).is_some_and(|it| it.message == "Caused by:") {
            end = own.len();
        }
        let mut error = String::new();
        for entry in &own[first.map_or(last, |at| at - 1)..end] {
            error.extend([&entry.message, " "]);
        }
        Some((redacted(&error, false), own[last].at))
    }
}

fn is_error(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let starts = ["error", "fatal", "failed ", "curl: ("];
    starts.iter().any(|start| line.starts_with(start)) || line.contains(": error")
}

fn program(line: &str) -> Option<&str> {
    line.split(' ').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail(log: &str) -> Tail {
        let mut tail = Tail::default();
        for line in log.lines() {
            let mut entry = Entry::default();
            let field = format!("MESSAGE={line}");
            entry.note(&field.as_bytes()[..field.len().min(LONGEST_LINE)]);
            tail.add(entry);
        }
        tail
    }

    #[test]
    fn an_error_comes_with_its_causes_and_without_earlier_tries() {
        for (log, error) in [
            (
                "curl: (7) refused\ncurl: (22) 404\nError: input ended\nCheck the URL.",
                Some("curl: (22) 404 Error: input ended"),
            ),
            (
                "Installing\nError: opening sdb\n\nCaused by:\n    No such file",
                Some("Error: opening sdb Caused by: No such file"),
            ),
            ("Error: once\n1\n2\n3\n4\n5\n6\n7\n8", None),
            ("Copying without error", None),
        ] {
            let found = tail(log).error().map(|(text, _)| text);
            assert_eq!(found.as_deref(), error);
        }
    }

    #[test]
    fn data_is_left_out() {
        let long = "SECRET".repeat(900);
        let log = format!(
            "got {{SECRET}}\n+ curl -u a:SECRET\n{{\n  \"a\": \"SECRET\"\n}}\n{long}\nSECRET\nGET http://u:SECRET@h/a?SECRET\n\
            GET http://u:SECRET{{@h/"
        );
        assert_eq!(
            Vec::from_iter(tail(&log).lines()),
            ["got", "GET http://h/a", "GET http:[hidden]"]
        );
    }

    #[test]
    fn only_the_last_twenty_lines_are_kept() {
        let log: String = (1..=50).map(|number| format!("{number}\n")).collect();
        let expected: Vec<_> = (31..=50).map(|number| number.to_string()).collect();
        assert_eq!(Vec::from_iter(tail(&log).lines()), expected);
    }
}
