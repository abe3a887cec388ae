//! Reports in words, for a screen of 80 columns.

use core::fmt::{self, Display, Write};
use core::time::Duration;

use super::format::{Event, News};
use crate::failure::{Printable, State};

/// Some terminals add a blank line after one that fills the last column.
const WIDTH: usize = 79;
const INDENT: &str = "    ";

/// What happened, the evidence, and what to do.
pub fn explanation(news: News<'_>) -> impl Display {
    fmt::from_fn(move |f| {
        headline(news).fmt(f)?;
        if let Some(code) = news.code {
            paragraph(format_args!("  {}.", code.meaning())).fmt(f)?;
        }
        if !news.target.url.is_empty() {
            paragraph(format_args!("  From: {}", news.target.url)).fmt(f)?;
        }
        if !news.evidence.is_empty() {
            paragraph(format_args!("  Seen: {}", news.evidence)).fmt(f)?;
        }
        if !news.hint.is_empty() {
            paragraph(format_args!("  What to do: {}", news.hint)).fmt(f)?;
        }
        Ok(())
    })
}

/// Alone, this is a heartbeat.
pub fn headline(news: News<'_>) -> impl Display {
    paragraph(fmt::from_fn(move |f| {
        let span = Elapsed(Duration::from_millis(news.for_ms));
        write!(f, "ignfetch: {} ", news.stage)?;
        f.write_str(match (news.event, news.state) {
            (Event::Start, _) => "started",
            (Event::Warning, _) => "warning",
            (Event::Done, State::Ok) => "done: ok",
            (_, State::Stuck) => "STUCK",
            (_, State::Failed) => "FAILED",
            (_, state) => state.name(),
        })?;
        if let Some(code) = news.code {
            write!(f, ": {code}")?;
        }
        match news.event {
            Event::Start | Event::Warning => return Ok(()),
            _ if news.for_ms < 1000 && news.event != Event::Heartbeat => {}
            Event::Done => write!(f, " after {span}")?,
            Event::Failure | Event::Heartbeat => write!(f, " for {span}")?,
        }
        match news.attempt {
            0 | 1 => Ok(()),
            attempt => write!(f, ", attempt {attempt}"),
        }
    }))
}

/// `text` as printable ASCII, broken into lines that fit.
pub fn paragraph(text: impl Display) -> impl Display {
    fmt::from_fn(move |f| wrap(f, &text))
}

fn wrap(out: &mut dyn Write, text: &dyn Display) -> fmt::Result {
    let mut lines = Lines {
        out,
        line: heapless::String::new(),
    };
    write!(Printable(&mut lines), "{text}")?;
    writeln!(lines.out, "{}", lines.line)
}

struct Lines<'a> {
    out: &'a mut dyn Write,
    line: heapless::String<{ WIDTH + 1 }>,
}

impl Lines<'_> {
    /// Breaks between facts or else at the last blank, unless that would leave the line mostly empty.
    fn break_line(&mut self) -> fmt::Result {
        let full = core::mem::take(&mut self.line);
        let is_late = |at: &usize| *at > WIDTH / 4;
        let between_facts = full.rfind("; ").map(|at| at + 1).filter(is_late);
        let blank = between_facts.or(full.rfind(' ').filter(is_late));
        let (line, rest) = full.split_at(blank.unwrap_or(WIDTH));
        writeln!(self.out, "{line}")?;
        write!(self.line, "{INDENT}{}", rest.trim_start())
    }
}

impl Write for Lines<'_> {
    fn write_str(&mut self, ascii: &str) -> fmt::Result {
        ascii.chars().try_for_each(|c| {
            self.line.write_char(c)?;
            if self.line.len() > WIDTH {
                self.break_line()?;
            }
            Ok(())
        })
    }
}

/// A length of time in its two largest units, such as `1m28s`.
pub struct Elapsed(pub Duration);

impl Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        match seconds {
            0 => write!(f, "{}ms", self.0.subsec_millis()),
            1..60 => write!(f, "{seconds}s"),
            60..3600 => write!(f, "{}m{:02}s", seconds / 60, seconds % 60),
            _ => write!(f, "{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        }
    }
}
