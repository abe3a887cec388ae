//! The last lines of a log, as they may be reported.

use std::prelude::v1::*;

use super::line::{LONGEST, is_data};
use crate::redact::redacted;

const MOST_LINES: usize = 20;

#[derive(Default)]
pub struct Tail {
    lines: Vec<String>,
    /// The journal breaks a very long line, which is data, into several.
    may_be_within_line: bool,
}

impl Tail {
    pub fn add(&mut self, line: &str, is_cut: bool) {
        let is_cut = is_cut || line.len() >= LONGEST;
        let was_within_line = core::mem::replace(&mut self.may_be_within_line, is_cut);
        if is_cut || was_within_line || is_data(line) {
            return;
        }
        // A brace starts a piece of a config, as JSON or as Go prints it.
        let text = line.split('{').next().unwrap_or("");
        if self.lines.len() == MOST_LINES {
            self.lines.remove(0);
        }
        self.lines.push(redacted(text, text.len() < line.len()));
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail(log: &str) -> Tail {
        let mut tail = Tail::default();
        log.lines().for_each(|line| tail.add(line, false));
        tail
    }

    #[test]
    fn data_is_left_out() {
        let long = "SECRET".repeat(900);
        let log = format!(
            "got {{SECRET}}\n+ curl -u a:SECRET\n{{\n  \"a\": \"SECRET\"\n}}\n{long}\nSECRET\nGET http://u:SECRET@h/a?SECRET\n\
            GET http://u:SECRET{{@h/"
        );
        assert_eq!(
            tail(&log).lines(),
            ["got", "GET http://h/a", "GET http:[hidden]"]
        );
    }

    #[test]
    fn only_the_last_twenty_lines_are_kept() {
        let log: String = (1..=50).map(|number| format!("{number}\n")).collect();
        let expected: Vec<_> = (31..=50).map(|number| number.to_string()).collect();
        assert_eq!(tail(&log).lines(), expected);
    }
}
