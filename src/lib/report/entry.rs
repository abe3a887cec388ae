//! A report on its way to a sink: the JSON, and what the queue and the courier go by.

use super::format::{Event, Json, Report};
use crate::failure::State;
use crate::json::{Scanner, Token, Trail};

#[derive(Clone)]
pub(super) struct Entry {
    pub seq: u64,
    pub event: Event,
    pub state: State,
    pub has_code: bool,
    pub machine_id: heapless::String<64>,
    pub json: Json,
}

impl Entry {
    pub(super) fn of(report: &Report<'_>) -> Self {
        Self {
            seq: report.seq,
            event: report.news.event,
            state: report.news.state,
            has_code: report.news.code.is_some(),
            machine_id: report.machine.id.clone(),
            json: report.json(),
        }
    }

    /// Reads back a report that an earlier process left undelivered.
    pub(super) fn parse(json: &str) -> Option<Self> {
        const KEYS: &[&str] = &["seq", "event", "state", "code", "machine", "id"];
        let (mut seq, mut event, mut state, mut has_code, mut id) = (None, None, None, false, None);
        let mut trail = Trail::new(KEYS);
        let scanned = Scanner::default().feed(json.as_bytes(), &mut |found| {
            let path = trail.follow(&found);
            let (Token::String(value) | Token::Number(value)) = found.token else {
                return;
            };
            let value = value.text().unwrap_or_default();
            match path {
                ["seq"] => seq = value.parse().ok(),
                ["event"] => event = Event::from_name(&value),
                ["state"] => state = State::from_name(&value),
                ["code"] => has_code = true,
                ["machine", "id"] => id = value.as_str().try_into().ok(),
                _ => {}
            }
        });
        scanned.ok()?;
        Some(Self {
            seq: seq?,
            event: event?,
            state: state?,
            has_code,
            machine_id: id.unwrap_or_default(),
            json: json.try_into().ok()?,
        })
    }

    pub(super) fn is_failure(&self) -> bool {
        self.event == Event::Failure || (self.event == Event::Done && self.has_code)
    }
}
