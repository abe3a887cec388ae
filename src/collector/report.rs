//! One report, as any release of the fetcher may send it. Names that newer releases may add to
//! (events, states, stages, codes) stay text, and unknown fields are kept.

use std::time::Duration;

use anyhow::{bail, ensure};
use ignfetch::failure::{Code, Failure, Topic};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::time::{self, Millis};

/// Several times what a fetcher sends, to leave room for a log pipeline's additions.
pub const LARGEST: usize = 8192;
pub const LONGEST_NAME: usize = 256;
const LONGEST_URL: usize = 2048;
pub const LONGEST_LIST: usize = 64;
/// How many arrays and objects may lie within each other in one field.
const DEEPEST: usize = 8;
const DEFAULT_HEARTBEAT_S: u64 = 30;

#[derive(Debug, Deserialize)]
#[serde(expecting = "a report object")]
pub struct Report {
    #[serde(rename = "v")]
    _version: Option<u64>,
    pub boot_id: String,
    pub seq: i64,
    #[serde(default)]
    uptime_ms: u64,
    heartbeat_s: Option<u64>,
    pub machine: Sender,
    pub event: String,
    pub state: String,
    pub stage: String,
    #[serde(default)]
    pub live: bool,
    pub code: Option<String>,
    pub attempt: Option<u64>,
    for_ms: Option<u64>,
    pub url: Option<String>,
    pub pool: Option<String>,
    #[serde(default)]
    pub evidence: Map<String, Value>,
    pub hint: Option<String>,
    #[serde(skip)]
    pub known_code: Option<Code>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with the machine's id")]
pub struct Sender {
    pub id: String,
    pub hostname: Option<String>,
    pub serial: Option<String>,
    /// A string, but a report that has something else here was always taken.
    #[serde(default)]
    pub uuid: Value,
    #[serde(default)]
    pub instance: Value,
    /// A list of strings, likewise.
    #[serde(default)]
    pub switches: Value,
    #[serde(default)]
    pub addresses: Vec<String>,
    #[serde(default)]
    pub macs: Vec<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Sender {
    /// As much as a report tells of its boot image.
    pub fn image(&self) -> Option<String> {
        let [os, ignition] = ["os", "ignition"].map(|key| self.other.get(key)?.as_str());
        Some(format!("{} with Ignition {}", os?, ignition?))
    }
}

impl Report {
    pub fn parse(json: &str) -> anyhow::Result<Self> {
        let mut report: Self = match serde_json::from_str(json) {
            Ok(report) => report,
            Err(error) => bail!("{}", name_the_field(json, &error)),
        };
        ensure!(report.seq >= 0, "seq must not be negative");
        for (field, name) in [
            ("boot_id", &report.boot_id),
            ("machine.id", &report.machine.id),
            ("event", &report.event),
            ("state", &report.state),
            ("stage", &report.stage),
        ] {
            let fits = (1..=LONGEST_NAME).contains(&name.len());
            ensure!(fits, "{field} must be 1 to {LONGEST_NAME} bytes long");
        }
        report.known_code = report.code.as_deref().and_then(Code::from_name);
        Ok(report)
    }

    /// Holds a new report to the limits. Stored ones are read without, since they may be older
    /// than a limit.
    pub fn check_limits(&self) -> anyhow::Result<()> {
        let machine = &self.machine;
        for (field, names) in [
            ("code", self.code.as_slice()),
            ("pool", self.pool.as_slice()),
            ("machine.hostname", machine.hostname.as_slice()),
            ("machine.serial", machine.serial.as_slice()),
            ("machine.addresses", &machine.addresses),
            ("machine.macs", &machine.macs),
        ] {
            let fits = names.iter().all(|name| name.len() <= LONGEST_NAME);
            ensure!(fits, "{field} may have at most {LONGEST_NAME} bytes");
            let fits = names.len() <= LONGEST_LIST;
            ensure!(fits, "{field} may have at most {LONGEST_LIST} items");
        }
        let fits = self.url.as_ref().is_none_or(|url| url.len() <= LONGEST_URL);
        ensure!(fits, "url may have at most {LONGEST_URL} bytes");
        for (path, fields) in [
            ("", &self.other),
            ("machine.", &machine.other),
            ("evidence.", &self.evidence),
        ] {
            if let Some((key, _)) = fields.iter().find(|(_, value)| is_too_deep(value)) {
                bail!("{path}{key} may be nested at most {DEEPEST} deep");
            }
        }
        Ok(())
    }

    /// The same for a report of one boot and its repeats. `seq` alone does not tell: it starts again on a
    /// machine whose `/run` is full.
    pub fn fingerprint(&self) -> u64 {
        let Self {
            seq,
            uptime_ms,
            event,
            state,
            stage,
            code,
            ..
        } = self;
        let facts = serde_json::json!([seq, uptime_ms, event, state, stage, code]);
        let digest = Sha256::digest(facts.to_string());
        u64::from_be_bytes(std::array::from_fn(|index| digest[index]))
    }

    pub fn uptime(&self) -> Millis {
        time::span(Duration::from_millis(self.uptime_ms))
    }

    /// How long the fault has lasted.
    pub fn lasted(&self) -> Option<Millis> {
        self.for_ms.map(Duration::from_millis).map(time::span)
    }

    pub fn heartbeat(&self) -> Millis {
        let seconds = self.heartbeat_s.unwrap_or(DEFAULT_HEARTBEAT_S);
        time::span(Duration::from_secs(seconds.max(1)))
    }

    /// Whether another stage follows. Release 0.1.0 and `ignfetch report` do not say.
    pub fn more(&self) -> Option<bool> {
        self.other.get("more")?.as_bool()
    }

    pub fn is_from_log(&self) -> bool {
        self.other.get("from_log") == Some(&Value::Bool(true))
    }

    /// Whether the evidence has this flag.
    pub fn says(&self, key: &str) -> bool {
        self.evidence.get(key) == Some(&Value::Bool(true))
    }

    pub fn is_warning(&self) -> bool {
        self.event == "warning"
    }

    /// Whether its evidence is some lines of a unit's log.
    pub fn is_unit_log(&self) -> bool {
        self.known_code == Some(Code::UnitLog)
    }

    pub fn is_heartbeat(&self) -> bool {
        self.event == "heartbeat"
    }

    pub fn is_ok(&self) -> bool {
        self.state == "ok"
    }

    /// The code, unless it is only a warning's.
    pub fn fault(&self) -> Option<&str> {
        let code = self.code.as_deref()?;
        let is_well = self.state == "running" && self.known_code.is_some_and(Code::is_warning);
        let warns = self.is_warning() || is_well;
        (!warns && !self.is_ok()).then_some(code)
    }

    /// What the code means, if this release knows it.
    pub fn meaning(&self) -> Option<&'static str> {
        self.known_code.map(Code::meaning)
    }

    /// A boot image lives for years, so this release's hint for a unit's error comes first. Then comes
    /// the fetcher's own guess or, where that was trimmed, the code's usual one.
    pub fn advice(&self) -> Option<&str> {
        let sent = self.hint.as_deref().filter(|hint| !hint.is_empty());
        (self.advice_from_error().or(sent)).or_else(|| self.known_code.map(Code::hint))
    }

    fn advice_from_error(&self) -> Option<&'static str> {
        let mut failure = Failure::new(
            self.known_code
                .filter(|code| code.topic() == Topic::Stage)?,
        );
        for fact in Failure::FACTS_BEHIND_ADVICE {
            let (key, evidence) = (fact.key(), failure.evidence_mut());
            match self.evidence.get(key) {
                Some(Value::String(text)) => evidence.text(key, text),
                Some(Value::Array(items)) => evidence.list(key, items),
                Some(other) => evidence.text(key, other),
                None => {}
            }
        }
        failure.advice_from_error()
    }

    pub fn fact(&self, key: &str) -> Option<&str> {
        self.evidence.get(key)?.as_str()
    }

    /// The host and port of `url`, which tell one cluster from another, and then its path.
    pub fn server_and_path(&self) -> Option<(&str, &str)> {
        let (_, rest) = self.url.as_deref()?.split_once(':')?;
        let rest = rest.strip_prefix("//")?;
        Some(rest.split_at(rest.find('/').unwrap_or(rest.len())))
    }
}

pub fn is_too_deep(value: &Value) -> bool {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    depth(value) > DEEPEST
}

/// Parses again with the slower reader that tracks where it is.
fn name_the_field(json: &str, error: &serde_json::Error) -> String {
    let reader = &mut serde_json::Deserializer::from_str(json);
    match serde_path_to_error::deserialize::<_, Report>(reader) {
        Err(located) if error.is_data() => located.to_string(),
        _ => format!("bad JSON: {error}"),
    }
}
