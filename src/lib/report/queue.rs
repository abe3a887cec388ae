//! The reports that one sink has not taken yet.

use core::fmt::{self, Display, Write};

use super::entry::Entry;
use super::format::{Event, LONGEST};
use super::line;

/// Room for all that a boot reports, with some faults and the log of a failed unit.
const CAPACITY: usize = 64;
const DROPPED: &str = "dropped ";

/// In order of `seq`. It always keeps the first failure and the latest state.
#[derive(Default)]
pub struct Queue {
    reports: heapless::Vec<Entry, CAPACITY>,
    dropped: u32,
    /// The report that is on its way, and so is not to be dropped.
    in_transit: u64,
}

impl Queue {
    /// The most bytes that its [`Display`] gives.
    pub const LONGEST_TEXT: usize = CAPACITY * (LONGEST + 32);

    pub const fn new() -> Self {
        Self {
            reports: heapless::Vec::new(),
            dropped: 0,
            in_transit: 0,
        }
    }

    pub(super) fn clear(&mut self) {
        self.reports.clear();
        (self.dropped, self.in_transit) = (0, 0);
    }

    pub(super) fn len(&self) -> usize {
        self.reports.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.reports.is_empty()
    }

    pub(super) fn push(&mut self, entry: &Entry) {
        let Err(at) = self.find(entry.seq) else {
            return;
        };
        let _ = self.reports.insert(at, entry.clone());
        // A heartbeat says nothing that a later report of the state does not.
        while let Some(stale) = self.expendable(Event::Heartbeat) {
            self.drop_at(stale);
        }
        if self.reports.is_full() {
            let mut events = Event::ALL.into_iter();
            self.drop_at(events.find_map(|event| self.expendable(event)).unwrap_or(1));
        }
    }

    /// Lends the oldest report, or the newest, until [`settle`](Self::settle) is called.
    pub(super) fn take(&mut self, newest: bool) -> Option<Entry> {
        let at = if newest {
            self.len().checked_sub(1)?
        } else {
            0
        };
        let mut entry = self.reports.get(at)?.clone();
        self.in_transit = entry.seq;
        if self.dropped > 0 {
            entry.json.pop();
            let _ = write!(entry.json, r#","dropped":{}}}"#, self.dropped);
        }
        Some(entry)
    }

    pub(super) fn settle(&mut self, fate: Fate) {
        let lent = core::mem::take(&mut self.in_transit);
        match (self.find(lent), fate) {
            (Ok(at), Fate::Delivered) => drop(self.reports.remove(at)),
            (Ok(at), Fate::Dropped) => self.drop_at(at),
            _ => {}
        }
    }

    /// Takes over one line of what another queue has shown as its [`Display`].
    pub(super) fn restore(&mut self, line: &str) {
        if let Some(entry) = line::unframed(line).and_then(Entry::parse) {
            self.push(&entry);
        } else if let Some(count) = line.strip_prefix(DROPPED) {
            self.dropped = self.dropped.saturating_add(count.parse().unwrap_or(0));
        }
    }

    pub(super) fn has_nothing_to_keep(&self) -> bool {
        self.is_empty() && self.dropped == 0
    }

    fn find(&self, wanted: u64) -> Result<usize, usize> {
        self.reports
            .binary_search_by_key(&wanted, |entry| entry.seq)
    }

    fn expendable(&self, event: Event) -> Option<usize> {
        let kept = [
            self.reports.iter().position(Entry::is_failure),
            (self.reports.iter()).rposition(|entry| entry.event != Event::Warning),
            self.find(self.in_transit).ok(),
        ];
        (0..self.len()).find(|at| self.reports[*at].event == event && !kept.contains(&Some(*at)))
    }

    fn drop_at(&mut self, at: usize) {
        self.reports.remove(at);
        self.dropped = self.dropped.saturating_add(1);
    }
}

#[derive(Clone, Copy)]
pub(super) enum Fate {
    Delivered,
    Dropped,
    Kept,
}

impl Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{DROPPED}{}", self.dropped)?;
        let mut reports = self.reports.iter();
        reports.try_for_each(|entry| line::framed(&entry.json).fmt(f))
    }
}
