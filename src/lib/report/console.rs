//! Reports in words, for a screen of 80 columns.

use core::fmt::{self, Display, Write};
use core::time::Duration;

use super::format::{Event, Identity, News};
use crate::failure::{Printable, State};

/// Some terminals add a blank line after one that fills the last column.
const WIDTH: usize = 79;
const INDENT: &str = "    ";
const CUT_MARK: &str = "...";
/// The most lines of an explanation. A screen of 24 keeps room for what else the boot has to say.
const TALLEST: usize = 20;
/// A name, an id and two addresses fit.
const MACHINE_LINES: usize = 2;
const URL_LINES: usize = 3;

/// What happened, to which machine, the evidence, and what to do. It fits one screen, and the
/// evidence is what gives way.
pub(super) fn explanation(news: News<'_>, machine: Option<&Identity>) -> impl Display {
    let opening = fmt::from_fn(move |f| {
        headline(news).fmt(f)?;
        if let Some(code) = news.code {
            paragraph(format_args!("  {}.", code.meaning())).fmt(f)?;
        }
        if let Some(machine) = machine {
            let names = names(machine);
            wrap(f, &format_args!("  Machine: {names}"), MACHINE_LINES)?;
        }
        match news.target.url.as_str() {
            "" => Ok(()),
            url => wrap(f, &format_args!("  From: {url}"), URL_LINES),
        }
    });
    let advice = fmt::from_fn(move |f| match news.hint {
        "" => Ok(()),
        hint => paragraph(format_args!("  What to do: {hint}")).fmt(f),
    });
    fmt::from_fn(move |f| {
        opening.fmt(f)?;
        if !news.evidence.is_empty() {
            let room = TALLEST.saturating_sub(height(&opening) + height(&advice));
            wrap(f, &format_args!("  Seen: {}", news.evidence), room.max(1))?;
        }
        advice.fmt(f)
    })
}

/// The id and the first address come first, since the host name can be long.
fn names(machine: &Identity) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(&machine.id)?;
        if machine.addresses.is_empty() {
            f.write_str("; no address")?;
        }
        for address in machine.addresses.iter().take(2) {
            write!(f, "; {address}")?;
        }
        match machine.hostname.as_str() {
            "" => Ok(()),
            name => write!(f, "; {name}"),
        }
    })
}

/// How many lines `text` has.
pub(super) fn height(text: &dyn Display) -> usize {
    struct Count(usize);
    impl Write for Count {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.bytes().filter(|byte| *byte == b'\n').count();
            Ok(())
        }
    }
    let mut count = Count(0);
    let _ = write!(count, "{text}");
    count.0
}

/// Alone, this is a heartbeat.
pub(super) fn headline(news: News<'_>) -> impl Display {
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
    fmt::from_fn(move |f| wrap(f, &text, usize::MAX))
}

fn wrap(out: &mut dyn Write, text: &dyn Display, most_lines: usize) -> fmt::Result {
    let mut lines = Lines {
        out,
        line: heapless::String::new(),
        breaks_left: most_lines - 1,
        is_cut: false,
    };
    write!(Printable(&mut lines), "{text}")?;
    writeln!(lines.out, "{}", lines.line)
}

struct Lines<'a> {
    out: &'a mut dyn Write,
    line: heapless::String<{ WIDTH + 1 }>,
    breaks_left: usize,
    is_cut: bool,
}

impl Lines<'_> {
    /// Breaks between facts or else at the last blank, unless that would leave the line mostly empty.
    fn break_line(&mut self) -> fmt::Result {
        if self.breaks_left == 0 {
            self.is_cut = true;
            self.line.truncate(WIDTH - CUT_MARK.len());
            return self.line.write_str(CUT_MARK);
        }
        self.breaks_left -= 1;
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
            if self.is_cut {
                return Ok(());
            }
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
