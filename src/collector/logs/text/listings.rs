//! Lists of units and their states, as the messages that systemd logged on the way to those states.
//! They come from `systemctl status` and `systemctl --failed`, and from CoreOS at a login and before
//! its emergency shell.

use super::super::entry::{Entry, Sink, Wall, is_unit};
use super::super::time;

/// Bounds what a list can make the reader hold.
const MOST_UNITS: usize = 32;

#[derive(Default)]
pub enum Listing {
    #[default]
    None,
    Status(Status),
    /// The line `Failed Units: 2`, and then a name on each line.
    FailedUnits,
    /// `Displaying logs from failed units:` with their names, and then the last lines of each.
    FailedLogs {
        /// Those whose failure systemd's lines have not told yet.
        untold: Vec<String>,
        has_lines: bool,
    },
    /// A console's `[FAILED]` line, whose next line may give the unit's whole name.
    FailedLine(String),
}

/// One unit's part of the output of `systemctl status`.
pub struct Status {
    unit: String,
    /// `UNIT - DESCRIPTION`.
    title: String,
    /// What follows `Active:`.
    state: String,
    /// When the command was run.
    until: Option<Wall>,
    has_lines: bool,
    has_told_end: bool,
}

impl Listing {
    /// The unit that a line logged now belongs to.
    pub fn unit(&self) -> &str {
        match self {
            Self::Status(status) => &status.unit,
            Self::FailedLogs { untold, .. } => untold.first().map_or("", String::as_str),
            _ => "",
        }
    }

    /// Whether long lines have lost their middle to an ellipsis.
    pub fn shortens_lines(&self) -> bool {
        matches!(self, Self::Status(_))
    }

    /// Takes a line with no sender, and says whether it was part of a list.
    pub fn take_plain(&mut self, line: &str, sink: &mut Sink<'_>) -> bool {
        let text = line.trim_ascii();
        if self.go_on(line, text, sink) {
            return true;
        }
        if !matches!(self, Self::FailedLogs { .. }) || is_prompt(text) {
            self.close(sink);
        }
        let next = if text.starts_with("Failed Units: ") {
            Self::FailedUnits
        } else if let Some(names) = text.strip_prefix("Displaying logs from failed units:") {
            let names = names.split(' ').filter(|name| is_unit(name));
            Self::FailedLogs {
                untold: names.take(MOST_UNITS).map(String::from).collect(),
                has_lines: false,
            }
        } else if let Some((unit, rest)) = leading_unit(text) {
            match rest.split_ascii_whitespace().take(2).collect::<Vec<_>>()[..] {
                ["loaded", "failed"] => tell_failure(unit, sink),
                [] | ["-", _] if text.len() > unit.len() => {
                    self.close(sink);
                    *self = Self::Status(Status::new(unit, rest));
                }
                _ => return false,
            }
            return true;
        } else {
            return false;
        };
        self.close(sink);
        *self = next;
        true
    }

    fn go_on(&mut self, line: &str, text: &str, sink: &mut Sink<'_>) -> bool {
        match self {
            Self::Status(status) => {
                if let Some(state) = text.strip_prefix("Active: ") {
                    status.begin(state, sink);
                }
                // The other fields hold command lines, which may hold secrets.
                let is_field = line.starts_with(' ') || text.contains(": ") || !text.is_ascii();
                return !status.has_lines
                    && is_field
                    && leading_unit(text).is_none()
                    && !is_prompt(text);
            }
            Self::FailedUnits if is_unit(text) => tell_failure(text, sink),
            Self::FailedLogs { untold, has_lines } if !*has_lines && is_unit(text) => {
                untold.extend((untold.len() < MOST_UNITS).then(|| text.into()));
            }
            Self::FailedLine(message) => {
                let named = text
                    .strip_prefix("See ")
                    .and_then(|it| it.split(['\'', '"']).nth(1));
                let unit = named.and_then(|command| command.strip_prefix("systemctl status "));
                let Some(unit) = unit.filter(|unit| is_unit(unit)) else {
                    return false;
                };
                let verb = if message.starts_with("Failed to mount ") {
                    "mount"
                } else {
                    "start"
                };
                let subject = message.splitn(4, ' ').last().unwrap_or("");
                let description = subject.split_once(" - ").map_or(subject, |(_, it)| it);
                *message = format!("Failed to {verb} {unit} - {description}");
                self.close(sink);
            }
            _ => return false,
        }
        true
    }

    /// To be called before an entry with a sender is passed on.
    pub fn before(&mut self, entry: &Entry<'_>, sink: &mut Sink<'_>) {
        let is_failure =
            || entry.is_from_systemd() && entry.message.contains(": Failed with result ");
        match self {
            Self::None => {}
            // These lists show the journal's lines, and the console's own come between them.
            Self::Status(status) if entry.wall.is_some() => {
                status.has_lines = true;
                status.has_told_end =
                    is_failure() || (status.has_told_end && entry.is_from_systemd());
            }
            Self::FailedLogs { untold, has_lines } => {
                *has_lines = true;
                if is_failure() {
                    untold.retain(|unit| !entry.message.starts_with(unit));
                }
            }
            _ => self.close(sink),
        }
    }

    /// Ends the list, and tells the failures that its lines have not.
    pub fn close(&mut self, sink: &mut Sink<'_>) {
        match std::mem::take(self) {
            Self::None | Self::FailedUnits => {}
            Self::Status(status) => status.end(sink),
            Self::FailedLogs { untold, .. } => {
                untold.iter().for_each(|unit| tell_failure(unit, sink));
                sink(&Entry::of_systemd(
                    "Reached target emergency.target - Emergency Mode.",
                ));
            }
            Self::FailedLine(message) => sink(&Entry::of_systemd(&message)),
        }
    }
}

impl Status {
    fn new(unit: &str, rest: &str) -> Self {
        Self {
            unit: unit.into(),
            title: format!("{unit}{rest}"),
            state: String::new(),
            until: None,
            has_lines: false,
            has_told_end: false,
        }
    }

    /// `state` is such as `activating (start) since Tue 2026-03-03 10:00:00 UTC; 2h 3min ago`.
    fn begin(&mut self, state: &str, sink: &mut Sink<'_>) {
        self.state = state.into();
        let since = state
            .split_once(" since ")
            .and_then(|(_, it)| time::wall_of_status(it));
        let ago = state
            .rsplit_once("; ")
            .and_then(|(_, it)| time::span(it.strip_suffix(" ago")?));
        self.until = since.zip(ago).map(|(since, ago)| Wall {
            millis: since.millis + ago as i64,
            ..since
        });
        let is_running = state.starts_with("active (running)");
        if state.starts_with("inactive") {
            return;
        }
        // For a unit that has ended, `since` is the time of its end.
        let wall = since.filter(|_| is_running || state.starts_with("activating (start"));
        let mut tell = |message: String| {
            sink(&Entry {
                wall,
                ..Entry::of_systemd(&message)
            })
        };
        tell(format!("Starting {}...", self.title));
        if is_running {
            tell(format!("Started {}.", self.title));
        }
    }

    fn end(self, sink: &mut Sink<'_>) {
        let Self {
            unit, title, state, ..
        } = &self;
        let mut tell = |message: String| sink(&Entry::of_systemd(&message));
        let result = state
            .split_once("(Result: ")
            .and_then(|(_, it)| it.split_once(')'));
        if let Some((result, _)) = result.filter(|_| !self.has_told_end) {
            tell(format!("{unit}: Failed with result '{result}'."));
        }
        if state.starts_with("activating (auto-restart)") {
            tell(format!(
                "{unit}: Scheduled restart job, restart counter is at 1."
            ));
        } else if state.starts_with("active (exited)") {
            tell(format!("Finished {title}."));
        }
        sink(&Entry {
            wall: self.until,
            ..Entry::default()
        });
    }
}

fn tell_failure(unit: &str, sink: &mut Sink<'_>) {
    sink(&Entry::of_systemd(&format!("Failed to start {unit}.")));
}

/// The unit that a line starts with, perhaps after systemctl's dot, and the rest of the line.
fn leading_unit(text: &str) -> Option<(&str, &str)> {
    let first = text.split(' ').next()?;
    let is_dot = first.len() <= 9 && !first.contains(|c: char| c.is_ascii_alphanumeric());
    let text = text[if is_dot { first.len() } else { 0 }..].trim_ascii_start();
    let (unit, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    is_unit(unit).then_some((unit, rest))
}

fn is_prompt(text: &str) -> bool {
    let first = text.split_inclusive(['$', '#']).next().unwrap_or("");
    first.ends_with(['$', '#']) && (first.len() == 1 || first.contains('@') || !first.contains(' '))
}
