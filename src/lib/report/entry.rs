//! A report on its way to a sink: the JSON, and what the queue and the courier go by.

use super::format::{Event, Json, Report, field};
use crate::failure::State;
use crate::stage::FIRSTBOOT;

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
        Some(Self {
            seq: field(json, "seq")?.parse().ok()?,
            event: Event::from_name(field(json, "event")?)?,
            state: State::from_name(field(json, "state")?)?,
            has_code: field(json, "code").is_some(),
            machine_id: field(json, "id")?.try_into().unwrap_or_default(),
            json: json.try_into().ok()?,
        })
    }

    /// Whether this ends first boot on a machine that has yet to join.
    pub(super) fn leads_to_join(&self) -> bool {
        field(&self.json, "more") == Some("true") && field(&self.json, "stage") == Some(FIRSTBOOT)
    }

    pub(super) fn is_failure(&self) -> bool {
        self.event == Event::Failure || (self.event == Event::Done && self.has_code)
    }
}
