//! One report, as any release of the fetcher may send it. Names that newer releases may add to
//! (events, states, stages, codes) stay text, and unknown fields are kept.

use std::time::Duration;

use anyhow::{bail, ensure};
use ignfetch::failure::Code;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::time::{self, Millis};

/// Several times what a fetcher sends, to leave room for a log pipeline's additions.
pub const LARGEST: usize = 8192;
const LONGEST_NAME: usize = 256;
const DEFAULT_HEARTBEAT_S: u64 = 30;

/// In the order they run.
pub const STAGES: [&str; 6] = ["fetch", "kargs", "disks", "mount", "files", "firstboot"];

/// `None` for a stage from a newer fetcher or from `ignfetch report`.
pub fn stage_rank(stage: &str) -> Option<usize> {
    STAGES.iter().position(|known| *known == stage)
}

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
    pub machine: Identity,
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
    /// Looked up once, because every view of the fleet asks.
    #[serde(skip)]
    pub known_code: Option<Code>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with the machine's id")]
pub struct Identity {
    pub id: String,
    pub hostname: Option<String>,
    pub serial: Option<String>,
    #[serde(default)]
    pub addresses: Vec<String>,
    #[serde(default)]
    pub macs: Vec<String>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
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

    pub fn is_warning(&self) -> bool {
        self.event == "warning"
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
        let warns = self.is_warning() || self.known_code.is_some_and(Code::is_warning);
        (!warns && !self.is_ok()).then_some(code)
    }

    /// What the code means, if this release knows it.
    pub fn meaning(&self) -> Option<&'static str> {
        self.known_code.map(Code::meaning)
    }

    /// The fetcher's own guess or, where that was trimmed, the code's usual one.
    pub fn advice(&self) -> Option<&str> {
        let sent = self.hint.as_deref().filter(|hint| !hint.is_empty());
        sent.or_else(|| self.known_code.map(Code::hint))
    }

    pub fn fact(&self, key: &str) -> Option<&str> {
        self.evidence.get(key)?.as_str()
    }

    /// The host and port of `url`, which tell one cluster from another.
    pub fn server(&self) -> Option<&str> {
        let (_, rest) = self.url.as_deref()?.split_once(':')?;
        rest.strip_prefix("//")?.split('/').next()
    }
}

/// Parses again with the slower reader that tracks where it is.
fn name_the_field(json: &str, error: &serde_json::Error) -> String {
    let reader = &mut serde_json::Deserializer::from_str(json);
    match serde_path_to_error::deserialize::<_, Report>(reader) {
        Err(located) if error.is_data() => located.to_string(),
        _ => format!("bad JSON: {error}"),
    }
}
