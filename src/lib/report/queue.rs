//! The reports that one sink has not taken yet.

use core::fmt::{self, Display, Write};

use super::format::{Event, Json, field};
use super::line;

const CAPACITY: usize = 16;
const DROPPED: &str = "dropped ";
/// What is given up first when there is no room.
const LEAST_NEEDED: [Event; 5] = [
    Event::Heartbeat,
    Event::Failure,
    Event::Start,
    Event::Warning,
    Event::Done,
];

/// In order of `seq`. It always keeps the first failure and the latest state.
#[derive(Default)]
pub struct Queue {
    reports: heapless::Vec<Json, CAPACITY>,
    dropped: u32,
    /// The report that is on its way, and so is not to be dropped.
    in_transit: u64,
}

impl Queue {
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

    pub(super) fn push(&mut self, json: &str) {
        let Ok(json) = Json::try_from(json) else {
            return;
        };
        let Err(at) = self.find(seq(&json)) else {
            return;
        };
        let _ = self.reports.insert(at, json);
        // A heartbeat says nothing that a later report of the state does not.
        while let Some(stale) = self.expendable(Event::Heartbeat) {
            self.drop_at(stale);
        }
        if self.reports.is_full() {
            let mut events = LEAST_NEEDED.into_iter();
            self.drop_at(events.find_map(|event| self.expendable(event)).unwrap_or(1));
        }
    }

    /// Lends the oldest report, or the newest, until [`settle`](Self::settle) is called.
    pub(super) fn take(&mut self, newest: bool) -> Option<Json> {
        let at = if newest {
            self.len().checked_sub(1)?
        } else {
            0
        };
        let mut json = self.reports.get(at)?.clone();
        self.in_transit = seq(&json);
        if self.dropped > 0 {
            json.pop();
            let _ = write!(json, r#","dropped":{}}}"#, self.dropped);
        }
        Some(json)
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
        if let Some(json) = line::unframed(line) {
            self.push(json);
        } else if let Some(count) = line.strip_prefix(DROPPED) {
            self.dropped = self.dropped.saturating_add(count.parse().unwrap_or(0));
        }
    }

    pub(super) fn has_nothing_to_keep(&self) -> bool {
        self.is_empty() && self.dropped == 0
    }

    fn find(&self, wanted: u64) -> Result<usize, usize> {
        self.reports.binary_search_by_key(&wanted, |json| seq(json))
    }

    fn expendable(&self, event: Event) -> Option<usize> {
        let is_state = |json: &Json| !is(json, Event::Warning);
        let is_failure = |json: &Json| {
            is(json, Event::Failure) || (is(json, Event::Done) && field(json, "code").is_some())
        };
        let kept = [
            self.reports.iter().position(is_failure),
            self.reports.iter().rposition(is_state),
            self.find(self.in_transit).ok(),
        ];
        (0..self.len()).find(|at| is(&self.reports[*at], event) && !kept.contains(&Some(*at)))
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
        reports.try_for_each(|json| line::framed(json).fmt(f))
    }
}

fn seq(json: &str) -> u64 {
    (field(json, "seq").and_then(|seq| seq.parse().ok())).unwrap_or(0)
}

fn is(json: &str, event: Event) -> bool {
    field(json, "event") == Some(event.name())
}
