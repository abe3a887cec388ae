//! Makes reports of stock Ignition's own lines, for a machine that has no ignfetch: one for where
//! each stage of each boot stands at the end of the log.
//!
//! | Module | Job |
//! |---|---|
//! | `message` | One line |
//! | `names`, `run` | Whose log it is; one process of Ignition |
//! | `boot` | One boot |

mod boot;
mod message;
mod names;
mod run;

use std::collections::VecDeque;

use ignfetch::failure::{Evidence, State, Value as Fact};
use ignfetch::stage::FILES;
use ignfetch::stock::DELEGATED;
use serde_json::{Map, Value, json};

use self::boot::Boot;
use self::message::Message;
use self::names::Names;
use self::run::Standing;

/// The latest are kept.
const MOST_BOOTS: usize = 16;
const WRAP_WIDTHS: [usize; 2] = [80, 132];
const LONGEST_JOINED: usize = 4096;

#[derive(Default)]
pub struct Reader {
    machine: Names,
    earlier: VecDeque<Boot>,
    boot: Boot,
    /// A line that may go on in the next.
    wrapped: Option<String>,
    has_begun: bool,
}

impl Reader {
    pub fn new(given_name: Option<String>, file_name: String) -> Self {
        let mut reader = Self::default();
        (reader.machine.given_name, reader.machine.file_name) = (given_name, file_name);
        reader
    }

    pub fn push(&mut self, line: &[u8]) {
        let is_full = WRAP_WIDTHS.contains(&line.len());
        let mut line = String::from_utf8_lossy(line).into_owned();
        if !std::mem::replace(&mut self.has_begun, true) {
            self.machine.learn_from_first_line(&line);
        }
        match self.wrapped.take() {
            Some(start) if Message::parse(&line).is_bare() => line = start + &line,
            Some(whole) => self.hear(&whole),
            None => {}
        }
        if is_full && line.len() < LONGEST_JOINED && Message::parse(&line).is_from("ignition") {
            self.wrapped = Some(line);
        } else {
            self.hear(&line);
        }
    }

    fn hear(&mut self, line: &str) {
        let message = Message::parse(line.trim_end());
        if self.boot.is_ended_by(&message) {
            let over = std::mem::take(&mut self.boot);
            if !over.has_ignfetch && !over.standings().is_empty() {
                self.earlier
                    .drain(..(self.earlier.len() + 1).saturating_sub(MOST_BOOTS));
                self.earlier.push_back(over);
            }
        }
        if !self.boot.is_dumping() {
            self.machine.learn(&message);
        }
        self.boot.hear(&message);
    }

    pub fn note_report_of_ignfetch(&mut self) {
        self.boot.has_ignfetch = true;
    }

    /// The reports, as JSON.
    pub fn finish(mut self) -> Vec<String> {
        if let Some(line) = self.wrapped.take() {
            self.hear(&line);
        }
        // They would come after that boot's own reports, and pass for the newer.
        if self.boot.has_ignfetch {
            return Vec::new();
        }
        let boots = self.earlier.iter().chain([&self.boot]);
        let (mut reports, mut marks) = (Vec::new(), Vec::new());
        for boot in boots {
            // Two boots of one image may well give Ignition the same process id.
            let twins = marks.iter().filter(|mark| **mark == boot.mark()).count();
            marks.push(boot.mark());
            let id = format!("log-{}-{}-{twins}", self.machine.id(), boot.mark());
            let mut uptime = 0;
            for standing in boot.standings() {
                // As `seq` too, so that a later copy of the log supersedes an earlier one.
                uptime = standing.at.max(uptime + 1);
                let mut report = json!({"v": 1, "boot_id": id, "seq": uptime, "uptime_ms": uptime,
                    "machine": self.machine.json(), "live": boot.is_live.then_some(true)});
                describe(&standing, &mut report);
                reports.push(without_nulls(report).to_string());
            }
        }
        reports
    }
}

fn describe(standing: &Standing, report: &mut Value) {
    let Standing { state, target, .. } = standing;
    let failure = standing.failure.as_ref();
    let mut evidence = failure.map_or_else(Evidence::new, |failure| failure.evidence().clone());
    if standing.stage == ignfetch::stage::FETCH {
        evidence.flag(DELEGATED, true);
    }
    let event = match state {
        State::Ok | State::Failed => "done",
        State::Running => "start",
        State::Waiting | State::Stuck => "failure",
    };
    for (key, value) in [
        ("event", json!(event)),
        ("state", json!(state.name())),
        ("stage", json!(standing.stage)),
        (
            "more",
            json!((*state == State::Ok).then_some(standing.stage != FILES)),
        ),
        ("code", json!(failure.map(|failure| failure.code().name()))),
        (
            "attempt",
            json!((standing.attempt > 0).then_some(standing.attempt)),
        ),
        ("for_ms", json!(standing.at.saturating_sub(standing.since))),
        (
            "url",
            json!((!target.url.is_empty()).then_some(target.url.as_str())),
        ),
        ("pool", json!(target.pool.as_deref())),
        (
            "evidence",
            evidence.iter().map(fact).collect::<Map<_, _>>().into(),
        ),
        ("hint", json!(failure.map(|failure| failure.advice()))),
    ] {
        report[key] = value;
    }
}

fn fact((key, value): (&str, Fact<'_>)) -> (String, Value) {
    let value = match value {
        Fact::Text(text) => text.into(),
        Fact::Number(number) => number.into(),
        Fact::Flag(flag) => flag.into(),
        Fact::List(items) => items.iter().collect(),
    };
    (key.into(), value)
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(fields) = value else {
        return value;
    };
    let known = fields.into_iter().filter(|(_, value)| !value.is_null());
    known
        .map(|(key, value)| (key, without_nulls(value)))
        .collect()
}
