//! A report as JSON, cut until it fits one datagram.

use core::fmt::{self, Display};
use core::net::IpAddr;

use heapless::{String, Vec};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::failure::{Code, Evidence, State, Value};
use crate::host::Switches;
use crate::progress::Target;

pub const LONGEST: usize = 1400;
/// Each sink's own count of lost reports is added as the report leaves.
const ROOM: usize = LONGEST - r#","dropped":4294967295"#.len();
const CUT_MARK: &str = "...";

pub type Json = String<LONGEST>;

/// All text is printable ASCII, and empty where it is not known.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub id: String<64>,
    pub arch: &'static str,
    pub os: String<48>,
    pub ignition: String<32>,
    pub hostname: String<128>,
    pub addresses: Vec<IpAddr, 8>,
    pub macs: Vec<String<17>, 16>,
    pub serial: String<64>,
    pub switches: Switches,
    pub uuid: String<36>,
    /// A cloud's id for it, where the firmware has that.
    pub instance: String<24>,
    /// Whether this is the boot of a live installer.
    pub live: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start,
    Failure,
    Heartbeat,
    Warning,
    Done,
}

impl Event {
    /// From the least needed to the most.
    pub(super) const ALL: [Self; 5] = [
        Self::Heartbeat,
        Self::Failure,
        Self::Start,
        Self::Warning,
        Self::Done,
    ];

    pub(super) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|event| event.name() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Failure => "failure",
            Self::Heartbeat => "heartbeat",
            Self::Warning => "warning",
            Self::Done => "done",
        }
    }
}

/// What a report says.
#[derive(Clone, Copy)]
pub struct News<'a> {
    pub event: Event,
    pub state: State,
    pub stage: &'a str,
    pub code: Option<Code>,
    /// 0 where there are no attempts.
    pub attempt: u32,
    pub for_ms: u64,
    pub target: &'a Target,
    pub evidence: &'a Evidence,
    pub hint: &'a str,
}

pub(super) struct Report<'a> {
    pub boot_id: &'a str,
    pub seq: u64,
    pub uptime_ms: u64,
    pub heartbeat_s: u64,
    pub machine: &'a Identity,
    pub news: News<'a>,
    /// Whether another stage follows the one that has just succeeded.
    pub more: Option<bool>,
}

/// The most that is kept of each part that may be cut.
#[derive(Clone, Copy)]
struct Limits {
    url: usize,
    list_items: usize,
    other_text: usize,
    evidence_entries: usize,
}

impl Limits {
    const ALL: usize = usize::MAX;
    /// Tried in turn. The last one fits whatever the report holds.
    const STEPS: [Self; 10] = [
        Self::new(Self::ALL, Self::ALL, Self::ALL, Self::ALL),
        Self::new(256, Self::ALL, Self::ALL, Self::ALL),
        Self::new(160, Self::ALL, Self::ALL, Self::ALL),
        Self::new(100, Self::ALL, Self::ALL, Self::ALL),
        Self::new(100, 4, Self::ALL, Self::ALL),
        Self::new(100, 2, Self::ALL, Self::ALL),
        Self::new(64, 1, 120, Self::ALL),
        Self::new(32, 0, 32, Self::ALL),
        Self::new(16, 0, 16, 3),
        Self::new(8, 0, 8, 0),
    ];

    /// Advice that is cut misleads, so it outlasts the lists.
    fn hint(&self) -> usize {
        if self.list_items > 0 { 256 } else { self.url }
    }

    const fn new(url: usize, items: usize, other_text: usize, entries: usize) -> Self {
        Self {
            url,
            list_items: items,
            other_text,
            evidence_entries: entries,
        }
    }
}

impl Report<'_> {
    pub(super) fn json(&self) -> Json {
        let mut buffer = [0; ROOM];
        let length = Limits::STEPS.iter().enumerate().find_map(|(step, limits)| {
            let trimmed = step > 0 || self.news.evidence.is_trimmed();
            serde_json_core::to_slice(&Cut((self, trimmed), limits), &mut buffer).ok()
        });
        let json = str::from_utf8(&buffer[..length.unwrap_or(0)]);
        json.unwrap_or("").try_into().unwrap_or_default()
    }
}

struct Cut<'a, T>(T, &'a Limits);

impl Serialize for Cut<'_, (&Report<'_>, bool)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self((report, trimmed), limits) = *self;
        let News { target, .. } = report.news;
        let news = &report.news;
        let mut object = serializer.serialize_struct("", 0)?;
        object.serialize_field("v", &1u64)?;
        object.serialize_field("boot_id", report.boot_id)?;
        object.serialize_field("seq", &report.seq)?;
        object.serialize_field("uptime_ms", &report.uptime_ms)?;
        object.serialize_field("heartbeat_s", &report.heartbeat_s)?;
        object.serialize_field("version", env!("CARGO_PKG_VERSION"))?;
        object.serialize_field("machine", &Cut(report.machine, limits))?;
        object.serialize_field("event", news.event.name())?;
        object.serialize_field("state", news.state.name())?;
        object.serialize_field("stage", news.stage)?;
        if let Some(more) = report.more {
            object.serialize_field("more", &more)?;
        }
        if report.machine.live {
            object.serialize_field("live", &true)?;
        }
        let code = news.code.map_or("", Code::name);
        text_field(&mut object, "code", code, Limits::ALL)?;
        if news.attempt > 0 {
            object.serialize_field("attempt", &u64::from(news.attempt))?;
        }
        object.serialize_field("for_ms", &news.for_ms)?;
        text_field(&mut object, "url", &target.url, limits.url)?;
        let pool = target.pool.as_deref().unwrap_or("");
        text_field(&mut object, "pool", pool, Limits::ALL)?;
        if news.code.is_some() || !news.evidence.is_empty() {
            object.serialize_field("evidence", &Cut(news.evidence, limits))?;
        }
        text_field(&mut object, "hint", news.hint, limits.hint())?;
        if trimmed {
            object.serialize_field("trimmed", &true)?;
        }
        object.end()
    }
}

impl Serialize for Cut<'_, &Identity> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(machine, limits) = *self;
        let mut object = serializer.serialize_struct("", 0)?;
        object.serialize_field("id", machine.id.as_str())?;
        object.serialize_field("arch", machine.arch)?;
        text_field(&mut object, "os", &machine.os, limits.other_text)?;
        text_field(&mut object, "ignition", &machine.ignition, Limits::ALL)?;
        text_field(
            &mut object,
            "hostname",
            &machine.hostname,
            limits.other_text,
        )?;
        list_field(&mut object, "addresses", &machine.addresses, limits)?;
        list_field(&mut object, "macs", &machine.macs, limits)?;
        list_field(&mut object, "switches", &machine.switches, limits)?;
        // Cut short, any of these would name another machine.
        for (name, text) in [
            ("serial", &*machine.serial),
            ("uuid", &*machine.uuid),
            ("instance", &*machine.instance),
        ] {
            if text.len() <= limits.other_text {
                text_field(&mut object, name, text, Limits::ALL)?;
            }
        }
        object.end()
    }
}

impl Serialize for Cut<'_, &Evidence> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(evidence, limits) = *self;
        let entries = evidence.iter().take(limits.evidence_entries);
        serializer.collect_map(entries.map(|(key, value)| (key, Cut(value, limits))))
    }
}

impl Serialize for Cut<'_, Value<'_>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Text(text) if holds_hash(text) => serializer.serialize_str(text),
            Value::Text(text) => Text(&shortened(text, self.1.other_text)).serialize(serializer),
            Value::Number(number) => serializer.serialize_i64(number),
            Value::Flag(flag) => serializer.serialize_bool(flag),
            Value::List(items) => serializer.collect_seq(items.iter().take(self.1.list_items)),
        }
    }
}

struct Text<'a>(&'a dyn Display);

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self.0)
    }
}

struct List<'a, T>(&'a [T]);

impl<T: Display> Serialize for List<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|item| Text(item)))
    }
}

fn text_field<O: SerializeStruct>(
    object: &mut O,
    name: &'static str,
    text: &str,
    limit: usize,
) -> Result<(), O::Error> {
    match text {
        "" => Ok(()),
        _ => object.serialize_field(name, &Text(&shortened(text, limit))),
    }
}

fn list_field<O: SerializeStruct>(
    object: &mut O,
    name: &'static str,
    items: &[impl Display],
    limits: &Limits,
) -> Result<(), O::Error> {
    match &items[..items.len().min(limits.list_items)] {
        [] => Ok(()),
        kept => object.serialize_field(name, &List(kept)),
    }
}

fn shortened(text: &str, limit: usize) -> impl Display {
    fmt::from_fn(move |f| {
        if text.len() <= limit {
            return f.write_str(text);
        }
        f.write_str(&text[..text.floor_char_boundary(limit - CUT_MARK.len())])?;
        f.write_str(CUT_MARK)
    })
}

/// Digests, fingerprints and the names of rendered configs, which are of no use when cut.
fn holds_hash(text: &str) -> bool {
    let mut runs = text.split(|c: char| !c.is_ascii_hexdigit() && c != ':');
    runs.any(|run| run.len() >= 32)
}
