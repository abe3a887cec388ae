//! What one report says of its stage. Thousands of machines often say the same, and share one copy.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ignfetch::failure::{Code, Topic};
use ignfetch::stage;
use serde_json::{Map, Value};

use super::State;
use crate::report::{self, LONGEST_LIST, LONGEST_NAME, Report, stage_rank};
use crate::text::{escape_controls, shortened};
use crate::time::Millis;

pub type Text = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Status {
    pub stage: Text,
    pub rank: Option<usize>,
    pub state: State,
    /// As sent, for a state that this release does not know.
    pub state_name: Text,
    /// Another stage follows.
    pub has_more: bool,
    /// It ends the work of a bootstrap machine, which joins no cluster.
    pub is_of_bootstrap: bool,
    pub heartbeat: Millis,
    pub url: Option<Text>,
    pub server: Option<Text>,
    pub pool: Option<Text>,
    pub hint: Option<Text>,
    pub fault: Option<Arc<Fault>>,
    /// JSON, which takes a fraction of a parsed map's memory.
    evidence: Text,
}

/// A code, and as much of where it happened as bears on its cause.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub code: Box<str>,
    pub known: Option<Code>,
    /// Such as `HTTP_5XX at api-int.demo.test:22623 for pool worker`.
    pub label: Box<str>,
    /// The label and the gist of the error, which together tell this cause from every other.
    pub key: Box<str>,
    /// Whether the file that was asked for matters.
    pub is_about_file: bool,
    /// An MCS answers 500, and the bootstrap server sometimes 404, for a pool it does not have.
    pub may_be_unknown_pool: bool,
    pub is_about_spec: bool,
}

/// What a server handed out.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Delivery {
    pub server: Option<Text>,
    pub pool: Option<Text>,
    pub rendered: Option<Text>,
    pub spec: Option<Text>,
    pub inner_spec: Option<Text>,
    pub no_proxy_digest: Option<Text>,
}

impl Status {
    pub fn evidence(&self) -> Map<String, Value> {
        serde_json::from_str(&self.evidence).unwrap_or_default()
    }

    pub fn code(&self) -> Option<&str> {
        Some(&self.fault.as_ref()?.code)
    }

    pub fn is_ok(&self) -> bool {
        self.state == State::Ok
    }

    /// `ignfetch check` and `verify` try something out, and say nothing of how provisioning goes.
    pub fn is_trial(&self) -> bool {
        matches!(&*self.stage, stage::CHECK | stage::VERIFY)
    }

    /// The watcher speaks for the units around the usual stages.
    pub fn is_watchers(&self) -> bool {
        matches!(&*self.stage, stage::INITRAMFS | stage::INSTALL)
    }

    /// The URL, where machines that failed on different ones have different things to mend.
    pub fn file(&self) -> Option<&str> {
        let matters = self.fault.as_ref()?.is_about_file;
        self.url.as_deref().filter(|_| matters)
    }

    /// Equal for two faults that read the same to an operator.
    pub fn appearance(&self) -> (Option<&str>, Option<&str>, &str, Option<&str>) {
        (
            self.code(),
            self.file(),
            &self.evidence,
            self.hint.as_deref(),
        )
    }
}

impl Hash for Fault {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl Fault {
    fn of(code: &str, report: &Report) -> Self {
        let known = report.known_code;
        let topic = known.map_or(Topic::Other, Code::topic);
        let (server, path) = report.server_and_path().unzip();
        let pool = report.pool.as_deref();
        let is_about_file = matches!(topic, Topic::Http | Topic::Tftp | Topic::Content)
            && known.is_some_and(|code| code.first_state() != ignfetch::failure::State::Waiting)
            && pool.is_none();
        let path = path.filter(|_| is_about_file).map(gist);
        let places = match topic {
            Topic::Link | Topic::Address | Topic::Machine => vec![],
            Topic::Stage => vec![(" in stage ", Some(report.stage.as_str()))],
            // Below HTTP the server cannot know which pool is wanted.
            Topic::Dns | Topic::Tcp | Topic::Proxy | Topic::Tls | Topic::Certificate => {
                vec![(" at ", server)]
            }
            _ => vec![
                (" at ", server),
                (" for pool ", pool),
                (" for ", path.as_deref()),
            ],
        };
        let mut label = String::from(shortened(code, LONGEST_NAME));
        for (lead, place) in places {
            label.extend(place.map(|place| format!("{lead}{}", shortened(place, LONGEST_NAME))));
        }
        let error = ["mirror_error", "error", "message"]
            .into_iter()
            .find_map(|key| report.fact(key));
        let key =
            match error.filter(|_| matches!(topic, Topic::Stage | Topic::Machine | Topic::Other)) {
                Some(error) => format!("{label}: {}", shortened(&gist(error), LONGEST_NAME)),
                None => label.clone(),
            };
        let is_500 = report
            .evidence
            .get("status")
            .is_none_or(|status| status == 500);
        Self {
            code: shortened(code, LONGEST_NAME).into(),
            known,
            label: label.into(),
            key: key.into(),
            is_about_file,
            may_be_unknown_pool: known == Some(Code::HttpNotFound)
                || (known == Some(Code::Http5xx) && is_500),
            is_about_spec: matches!(
                known,
                Some(Code::SpecAcceptRejected | Code::SpecUnsupported)
            ),
        }
    }
}

/// Puts `*` for numbers, addresses and hashes, so that `node-7.ign` and `node-8.ign` are one
/// problem, and `/dev/sdb` and a tang server are two.
fn gist(text: &str) -> String {
    let is_apart = |character: char| !character.is_ascii_alphanumeric();
    let mut gist = String::new();
    for piece in text.split_inclusive(is_apart) {
        let word = piece.trim_end_matches(is_apart);
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_number = is_hex
            && (word.contains(char::is_numeric) || (word.len() == 2 && gist.ends_with([':', '-'])));
        for (at, character) in piece.char_indices() {
            if !(character.is_ascii_digit() || (is_number && at < word.len())) {
                gist.push(character);
            } else if !gist.ends_with('*') {
                gist.push('*');
            }
        }
    }
    gist
}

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
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Text::from(text);
            self.texts.insert(text.clone());
            text
        })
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
            rank: stage_rank(&report.stage),
            state: match state {
                // A warning ends no stage, and only the collector may call a machine silent.
                State::Ok if report.is_warning() => State::Running,
                State::Silent => State::Unknown,
                state => state,
            },
            state_name: self.text(&report.state),
            has_more: report.has_more(),
            is_of_bootstrap: report.evidence.contains_key("bootstrap"),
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

fn shared<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        known.insert(value.clone());
        value
    })
}
