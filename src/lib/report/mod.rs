//! Telling people how a stage is going: on the console, and to every sink.
//!
//! The [`Reporter`] decides what is worth a report. Each one is written once as JSON, shown through
//! the [`Outlet`], and put in each sink's [`Outbox`], from which delivery takes it in its own time.

mod console;
mod courier;
mod entry;
mod format;
mod history;
mod line;
mod outbox;
mod placeholder;
mod queue;
mod reporter;
mod sink;
#[cfg(test)]
mod tests;

use core::fmt::Display;

pub use console::{Elapsed, paragraph};
pub use courier::{Access, deliver};
pub use format::{Event, Identity, Json, LONGEST, News};
pub use outbox::{Outbox, PendingStore, Retries};
pub use placeholder::is_placeholder;
pub use queue::Queue;
pub use reporter::Reporter;
pub use sink::{MOST_SINKS, Sink};

/// The reporter's view of the process it runs in.
pub trait Outlet {
    fn boot_id(&self) -> &str;

    /// Counts from 1, and never repeats within a `boot_id`.
    fn next_seq(&self) -> u64;

    /// Asked for each report, since addresses and names arrive late.
    fn machine(&self) -> Identity;

    /// Hears what each report says, before anyone is shown it.
    fn observe(&self, _news: News<'_>) {}

    /// Takes each report as bare JSON, heartbeats included.
    fn record(&self, json: &str);

    /// Shows whole lines to people. It must not block.
    fn show(&self, lines: &dyn Display);

    /// Shows a report. An outlet that has a screen makes use of its parts.
    fn show_report(&self, report: Shown<'_>) {
        self.show(&format_args!("{}{}", report.line, report.words));
    }
}

/// A report as consoles get it.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// The JSON line, for logs that may be decoded. It is empty for a heartbeat.
    pub line: &'a dyn Display,
    pub words: &'a dyn Display,
    pub banner: Banner<'a>,
}

/// What a screen should keep in view from now on.
#[derive(Clone, Copy)]
pub enum Banner<'a> {
    /// The explanation of what is wrong.
    Fault(&'a dyn Display),
    Cleared,
    /// Only this process's own fault is over. A stage that runs beside it may still show one.
    Withdrawn,
    /// A warning has no bearing on it.
    Unchanged,
}
