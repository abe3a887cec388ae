//! Picks Ignition's errors out of what it prints and logs. Only known kinds of line are taken, so
//! the config that a failing stage dumps is never among them.

use crate::host::redacted;
use crate::host::tool::LONGEST_LINE;

/// How Go and its `flag` package start their last words, which bypass Ignition's log.
const CRASHES: [&str; 5] = [
    "panic: ",
    "fatal error: ",
    "flag provided but",
    "invalid value ",
    "'--",
];
const LAST_WORDS: [&str; 3] = [
    "reading state: ",
    "writing state: ",
    "failed to generate fetcher: ",
];
const LEVELS: [&str; 5] = ["CRITICAL", "ERROR", "WARNING", "INFO", "DEBUG"];

enum Entry<'a> {
    /// Why Ignition exits.
    Fatal(&'a str),
    /// A step went wrong. Old releases say no more than this.
    Error(&'a str),
    /// Where and how a config breaks its spec.
    Invalid(&'a str),
    /// A download begins.
    Attempt,
    /// A download that failed, or with `None` one that worked.
    Download(Option<&'a str>),
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        if line.starts_with([' ', '\t', '{', '}', '"']) {
            return None;
        }
        let leveled = line
            .split_once(": ")
            .map(|(level, text)| (level.trim_end(), text));
        let (level, text) = leveled
            .filter(|(level, _)| LEVELS.contains(level))
            .unwrap_or(("", line));
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        if let Some(cause) = text.strip_prefix("Ignition failed: ") {
            Some(Self::Fatal(cause))
        } else if starts_with_any(&CRASHES) || starts_with_any(&LAST_WORDS) {
            Some(Self::Fatal(text))
        } else if text.starts_with("error at ") {
            // A third part would quote the config.
            let end = text
                .match_indices(": ")
                .nth(1)
                .map_or(text.len(), |(at, _)| at);
            Some(Self::Invalid(&text[..end]))
        } else if level == "CRITICAL" || (level.is_empty() && text.starts_with("failed to ")) {
            Some(Self::Error(text))
        } else if text.contains("GET ") && text.contains(": attempt #") {
            Some(Self::Attempt)
        } else {
            let download = &text[text.find("GET error: ").or(text.find("GET result: "))?..];
            Some(Self::Download(
                (download != "GET result: OK").then_some(download),
            ))
        }
    }
}

/// Whether the worker has a use for this line.
pub fn is_notable(line: &[u8]) -> bool {
    is_log_line(line) || Entry::parse(&String::from_utf8_lossy(line)).is_some()
}

/// Whether Ignition has printed this as part of its log, and at a level above debug.
pub fn is_log_line(line: &[u8]) -> bool {
    (LEVELS[..4].iter()).any(|level| line.starts_with(level.as_bytes()))
}

/// What has gone wrong for Ignition so far, free of secrets.
#[derive(Default)]
pub struct Errors {
    fatal: Option<String>,
    last: Option<String>,
    invalid: Option<String>,
    download: Option<String>,
    pub has_begun_download: bool,
}

impl Errors {
    pub fn note(&mut self, line: &[u8]) {
        let shown = |text| redacted(text, line.len() >= LONGEST_LINE);
        match Entry::parse(&String::from_utf8_lossy(line)) {
            Some(Entry::Fatal(text)) => self.fatal = Some(shown(text)),
            Some(Entry::Error(text)) => self.last = Some(shown(text)),
            Some(Entry::Invalid(text)) => drop(self.invalid.get_or_insert_with(|| shown(text))),
            Some(Entry::Download(text)) => self.download = text.map(shown),
            Some(Entry::Attempt) => self.has_begun_download = true,
            None => {}
        }
    }

    /// The one line that says why Ignition failed.
    pub fn cause(&self) -> Option<&str> {
        self.fatal.as_deref().or(self.last.as_deref())
    }

    /// What "config is not valid" or "unable to fetch resource in time" leave unsaid.
    pub fn detail(&self) -> Option<&str> {
        self.invalid.as_deref().or(self.failing_download())
    }

    /// Whether the failing download got as far as an HTTP status.
    pub fn was_answered(&self) -> bool {
        (self.failing_download()).is_some_and(|error| error.starts_with("GET result: "))
    }

    pub fn failing_download(&self) -> Option<&str> {
        self.download.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tool::Lines;

    fn errors_in(log: &str) -> Errors {
        let (mut lines, mut errors) = (Lines::default(), Errors::default());
        for piece in log.as_bytes().chunks(7) {
            lines.feed(piece, &mut |line| errors.note(line));
        }
        errors
    }

    #[test]
    fn the_dump_is_never_taken_for_an_error() {
        let errors = errors_in(concat!(
            "CRITICAL : files: op(1): [failed]   writing file\n",
            "CRITICAL : Ignition failed: failed to create files: no space\n",
            "files failed\nFull config:\n{\n",
            "  \"contents\": \"CRITICAL : Ignition failed: SECRET GET error: SECRET\"\n}\n",
        ));
        assert_eq!(errors.cause(), Some("failed to create files: no space"));
        assert_eq!(errors.detail(), None);
    }

    #[test]
    fn journal_lines_have_no_level() {
        let errors = errors_in(concat!(
            "error at $.systemd.units.0.contents, line 1 col 9: invalid unit content: SECRET\n",
            "failed to acquire config: config is not valid\n",
            "Ignition failed: config is not valid\n",
        ));
        assert_eq!(errors.cause(), Some("config is not valid"));
        let detail = "error at $.systemd.units.0.contents, line 1 col 9: invalid unit content";
        assert_eq!(errors.detail(), Some(detail));
    }

    #[test]
    fn a_download_fails_until_one_works() {
        let failing = "INFO     : files: op(1): GET result: Internal Server Error\n";
        assert_eq!(
            errors_in(failing).failing_download(),
            Some("GET result: Internal Server Error")
        );
        let mended = format!("{failing}INFO     : GET result: OK\n");
        assert_eq!(errors_in(&mended).failing_download(), None);
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_read() {
        let long = format!("Ignition failed: https://{}@host/\n", "SECRET".repeat(9000));
        assert_eq!(errors_in(&long).cause(), Some("https:[hidden]"));
        assert_eq!(
            errors_in(&format!("{long}panic: nil\n")).cause(),
            Some("panic: nil")
        );
    }
}
