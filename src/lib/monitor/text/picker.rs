//! Finds the cause among a unit's lines: the first error of its latest try, with the lines that
//! explain it.

use core::time::Duration;

use super::error::ErrorText;
use super::line::{Kind, Line};
use crate::time::Instant;

/// Lines that are further apart belong to different tries.
const ONE_TRY: Duration = Duration::from_secs(3);
/// What fits one value of the evidence. A later error must not push the first one out of it.
const ROOM: usize = 240;
/// Enough for a list of causes or mirrors, and too few for a stack trace.
const MOST_FURTHER_LINES: u8 = 4;
/// A shorter line was not broken for its length.
const WRAPPED_FROM: usize = 55;
const CAUSED_BY: &str = "Caused by:";

#[derive(Default)]
pub struct Picker {
    error: Option<ErrorText>,
    state: State,
    /// The last thing that the unit said, which may span lines.
    paragraph: Option<ErrorText>,
    is_paragraph_open: bool,
    /// Of the last line that is part of `error` or `paragraph`.
    at: Instant,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// The next error begins another try.
    #[default]
    BetweenTries,
    /// The line before is part of the error.
    InError {
        further_lines: u8,
        takes_any_line: bool,
    },
    /// Other lines have followed the error, but the try goes on.
    AfterError,
    /// The try has failed, and later errors are its consequences.
    CleaningUp,
}

impl Picker {
    pub fn feed(&mut self, line: &Line<'_>, kind: Kind, is_continuation: bool, at: Instant) {
        if kind == Kind::Noise {
            return;
        }
        let is_close = at - self.at < ONE_TRY;
        self.at = at;
        if !is_close && self.state != State::CleaningUp {
            self.state = State::BetweenTries;
        }
        if self.continues_error(line, kind, is_continuation) {
            return;
        }
        match kind {
            Kind::Error => self.take_error(line),
            Kind::Summary => {
                // It still is better than an error from long before.
                if self.error.is_none() || self.state == State::BetweenTries {
                    self.error = Some(ErrorText::of(line));
                }
                self.state = State::AfterError;
            }
            Kind::Cleanup => self.state = State::CleaningUp,
            Kind::Retry => self.state = State::BetweenTries,
            Kind::Milestone => self.forget_error(),
            Kind::Plain | Kind::Noise => {
                if let State::InError { .. } = self.state {
                    self.state = State::AfterError;
                }
            }
        }
        if matches!(kind, Kind::Plain | Kind::Retry) && self.state != State::CleaningUp {
            self.take_plain(line, is_close);
        }
    }

    fn continues_error(&mut self, line: &Line<'_>, kind: Kind, is_continuation: bool) -> bool {
        let (
            State::InError {
                further_lines,
                takes_any_line,
            },
            Some(error),
        ) = (self.state, &mut self.error)
        else {
            return false;
        };
        let is_called_for =
            takes_any_line || error.is_unfinished() || line.text.starts_with([' ', '\t']);
        let is_own_message = line.level.is_some()
            || matches!(kind, Kind::Retry | Kind::Cleanup | Kind::Milestone)
            || line.text.starts_with("goroutine ");
        let continues = further_lines < MOST_FURTHER_LINES
            && (is_continuation || line.text == CAUSED_BY || (is_called_for && !is_own_message));
        if continues {
            error.append(line);
            self.state = State::InError {
                further_lines: further_lines + 1,
                takes_any_line,
            };
        }
        continues
    }

    fn take_error(&mut self, line: &Line<'_>) {
        // klog's entries each tell a whole story, and curl makes one try in each run.
        let stands_alone = line.level.is_some() || line.text.starts_with("curl: (");
        let is_first = self.state == State::BetweenTries || stands_alone;
        match &mut self.error {
            Some(_) if self.state == State::CleaningUp => return,
            Some(error) if !is_first && !error.has(line.text) => {
                // One failed command makes those after it in a pipe fail too.
                if self.state == State::AfterError || error.len() + line.text.len() >= ROOM {
                    self.state = State::AfterError;
                    return;
                }
                error.append(line);
            }
            _ => self.error = Some(ErrorText::of(line)),
        }
        // The journal makes an entry of each line of a klog message, and only the first has a header.
        self.state = State::InError {
            further_lines: 0,
            takes_any_line: line.level.is_some(),
        };
    }

    fn take_plain(&mut self, line: &Line<'_>, is_close: bool) {
        match &mut self.paragraph {
            Some(paragraph)
                if is_close
                    && self.is_paragraph_open
                    && line.level.is_none()
                    && paragraph.len() < ROOM =>
            {
                paragraph.append(line);
            }
            _ => self.paragraph = Some(ErrorText::of(line)),
        }
        let text = line.text.trim_ascii();
        let is_wrapped = text.len() >= WRAPPED_FROM && !text.ends_with(['.', '!', '?', ')']);
        self.is_paragraph_open = line.level.is_none() && (is_wrapped || text.ends_with(':'));
    }

    /// For a unit that has got past it.
    pub fn forget_error(&mut self) {
        (self.error, self.state) = (None, State::BetweenTries);
    }

    pub fn error(&self) -> Option<&ErrorText> {
        self.error.as_ref()
    }

    pub fn last_words(&self) -> Option<&ErrorText> {
        self.paragraph.as_ref()
    }

    /// For a unit that has failed: its last words are its error, whatever they look like.
    pub fn cause(&self) -> Option<&ErrorText> {
        self.error().or(self.last_words())
    }
}

#[cfg(test)]
mod tests {
    use std::prelude::v1::*;

    use super::*;

    /// An empty line stands for a pause of ten seconds.
    fn cause(log: &str) -> Option<String> {
        let (mut picker, mut at) = (Picker::default(), Instant::default());
        for text in log.lines() {
            at = at + Duration::from_secs(if text.is_empty() { 10 } else { 0 });
            let line = Line::new(text, false);
            picker.feed(&line, line.kind(), false, at);
        }
        picker.cause().map(ErrorText::shown)
    }

    #[test]
    fn the_cause_is_the_first_error_of_the_last_try_with_what_explains_it() {
        for (log, expected) in [
            (
                "curl: (7) refused\ncurl: (22) 404\nError: input ended\nCheck the URL.",
                "curl: (22) 404 Error: input ended",
            ),
            (
                "Installing\nError: opening sdb\n \nCaused by:\n    No such file\nBye",
                "Error: opening sdb Caused by: No such file",
            ),
            ("Error: no DNS\n\nError: refused", "Error: refused"),
            (
                "Error: no DNS\nPull failed. Retrying\nError: refused",
                "Error: refused",
            ),
            (
                "Error: bad type\nRolling back\nError: no such link",
                "Error: bad type",
            ),
            (
                "Error: bad type\n+ handle_exit\n\nError: no link\n\nERROR: x exited with error: 2",
                "Error: bad type",
            ),
            (
                "Error: once\n\nError: timed out waiting for the condition",
                "Error: timed out waiting for the condition",
            ),
            (
                "E0303 1 a.go:1] rebase: exited\nsetpriv: bad\nI0303 1 a.go:2] Again",
                "rebase: exited setpriv: bad",
            ),
            (
                "F0303 1 a.go:1] no config\ngoroutine 1 [running]:\n\tmain.go:4",
                "no config",
            ),
            (
                "Error: once\nWriting manifest\nExpected one ref, found:\na b",
                "Expected one ref, found: a b",
            ),
            (
                "Starting\nNo image was found. Change the configuration to add one as a\nsecond initrd.",
                "No image was found. Change the configuration to add one as a second initrd.",
            ),
        ] {
            assert_eq!(cause(log).as_deref(), Some(expected), "{log}");
        }
        assert_eq!(cause("+ curl -u a:SECRET\n  \"a\": \"SECRET\""), None);
    }
}
