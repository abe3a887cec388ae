//! Thousands of machines often say the same, and share one copy of it.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use ignfetch::failure::Code;
use serde_json::Value;

use super::fault::Fault;
use super::stage::{StageKind, Step};
use super::state::State;
use super::status::{Delivery, Status, Text};
use crate::report::{self, LONGEST_LIST, LONGEST_NAME, Report};
use crate::text::{escape_controls, shortened};

/// Hands out one copy of each value.
#[derive(Default)]
pub struct Interner {
    texts: HashSet<Text>,
    faults: HashSet<Arc<Fault>>,
    statuses: HashSet<Arc<Status>>,
    deliveries: HashSet<Arc<Delivery>>,
    size_after_sweep: usize,
}

impl Interner {
    pub fn text(&mut self, text: &str) -> Text {
        shared(&mut self.texts, text)
    }

    pub fn name(&mut self, name: Option<&str>) -> Option<Text> {
        name.map(|name| self.text(&shortened(name, LONGEST_NAME)))
    }

    /// A list of strings as one text, unless it has none.
    pub fn lines(&mut self, list: &Value) -> Option<Text> {
        let items = list.as_array()?.iter().filter_map(Value::as_str);
        let lines: Vec<_> = items.take(LONGEST_LIST).map(escape_controls).collect();
        (!lines.is_empty()).then(|| self.text(&lines.join("\n")))
    }

    pub fn status(&mut self, report: &Report) -> Arc<Status> {
        // Only a report that was stored before there was a limit can be too deep.
        let evidence =
            report
                .evidence
                .iter()
                .map(|(key, value)| match report::is_too_deep(value) {
                    true => (key.clone(), value.to_string().into()),
                    false => (key.clone(), value.clone()),
                });
        let evidence = Value::Object(evidence.collect()).to_string();
        let state = State::from_name(&report.state).unwrap_or(State::Unknown);
        let status = Status {
            stage: self.text(&report.stage),
            kind: StageKind::of(&report.stage),
            state: match state {
                // A warning ends no stage, and only the collector gives the other states.
                State::Ok if report.is_warning() => State::Running,
                State::Silent | State::Unconfirmed | State::Retired => State::Unknown,
                state => state,
            },
            state_name: self.text(&report.state),
            more: report.more(),
            switches_root: report.says("switch_root"),
            was_stopped: report.fact("signal") == Some("SIGTERM")
                || report.fact("cause") == Some("stopped by SIGTERM"),
            step_of_unit: report.fact("unit").and_then(step_of_unit),
            unfollowed: self.name(report.fact("unfollowed")),
            heartbeat: report.heartbeat(),
            url: report.url.as_deref().map(|url| self.text(url)),
            server: self.name(report.server_and_path().unzip().0),
            pool: self.name(report.pool.as_deref()),
            hint: report.advice().map(|hint| self.text(hint)),
            fault: report
                .fault()
                .map(|code| shared(&mut self.faults, Fault::of(code, report))),
            evidence: self.text(&evidence),
        };
        shared(&mut self.statuses, status)
    }

    /// The report as a failure with this code, though the machine only warned and went on.
    pub fn status_as_failure(&mut self, report: &Report, code: Code) -> Arc<Status> {
        let told = self.status(report);
        let failed = Status {
            state: State::Failed,
            hint: (told.hint.clone()).or_else(|| Some(self.text(code.hint()))),
            fault: Some(shared(&mut self.faults, Fault::of(code.name(), report))),
            ..Status::clone(&told)
        };
        shared(&mut self.statuses, failed)
    }

    pub fn without_evidence(&mut self, status: &Status) -> Arc<Status> {
        let bare = Status {
            evidence: self.text("{}"),
            ..status.clone()
        };
        shared(&mut self.statuses, bare)
    }

    pub fn delivery(&mut self, report: &Report) -> Arc<Delivery> {
        let delivery = Delivery {
            server: self.name(report.server_and_path().unzip().0),
            pool: self.name(report.pool.as_deref()),
            rendered: self.name(report.fact("rendered")),
            spec: self.name(report.fact("spec")),
            inner_spec: self.name(report.fact("inner_spec")),
            no_proxy_digest: self.name(report.fact("no_proxy_digest")),
        };
        shared(&mut self.deliveries, delivery)
    }

    /// Drops what nobody uses, each time the whole has grown by a quarter.
    pub fn sweep(&mut self) {
        if self.size() < 1024 + self.size_after_sweep * 5 / 4 {
            return;
        }
        self.statuses.retain(|value| Arc::strong_count(value) > 1);
        self.deliveries.retain(|value| Arc::strong_count(value) > 1);
        self.faults.retain(|value| Arc::strong_count(value) > 1);
        self.texts.retain(|value| Arc::strong_count(value) > 1);
        self.size_after_sweep = self.size();
    }

    fn size(&self) -> usize {
        self.texts.len() + self.statuses.len() + self.deliveries.len()
    }
}

/// For one of Ignition's own units, such as `ignition-fetch-offline.service`.
fn step_of_unit(unit: &str) -> Option<Step> {
    Step::from_name(unit.strip_prefix("ignition-")?.split(['-', '.']).next()?)
}

/// The one copy of this value.
pub fn shared<T: Eq + Hash + ?Sized>(
    known: &mut HashSet<Arc<T>>,
    value: impl Borrow<T> + Into<Arc<T>>,
) -> Arc<T> {
    known.get(value.borrow()).cloned().unwrap_or_else(|| {
        let value = value.into();
        known.insert(value.clone());
        value
    })
}
