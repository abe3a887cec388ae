//! Names the machines that logs are of, and makes reports of their boots.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use ignfetch::failure::{State, Value as Fact};
use serde_json::{Map, Value, json};

use super::boot::Stage;
use super::history::BootSummary;
use super::names::{self, Names};

const LONGEST_ID: usize = 128;
/// The end of the year 9999.
const LAST_DATE_MS: u64 = 253_402_300_799_000;

/// All that one machine's log says, apart from ignfetch's own reports.
pub struct Machine {
    /// What the operator or the cloud calls it.
    pub(super) given_name: Option<String>,
    /// Of its log. No other machine has the same.
    pub(super) file_name: String,
    pub(super) names: Names,
    pub(super) boots: Vec<BootSummary>,
    pub(super) is_empty: bool,
    /// Another machine goes by its host name.
    pub(super) has_shared_name: bool,
}

/// Keeps machines apart whose logs tell the same names, as clones and unnamed machines do.
pub fn keep_apart(machines: &mut [Machine]) {
    let mut claims = HashMap::<String, usize>::new();
    for machine in machines.iter().filter(|it| !it.is_named_by_ignfetch()) {
        let Names { hostname, macs, .. } = &machine.names;
        let label = machine.given_name.as_ref().unwrap_or(&machine.file_name);
        let label = Some(label).filter(|label| Some(*label) != hostname.as_ref());
        for name in hostname.iter().chain(macs).chain(label) {
            *claims.entry(name.clone()).or_default() += 1;
        }
    }
    for machine in machines.iter_mut().filter(|it| !it.is_named_by_ignfetch()) {
        machine
            .names
            .macs
            .retain(|mac| claims[mac] == 1 || machine.given_name.is_some());
        machine.has_shared_name = (machine.names.hostname.iter()).any(|name| claims[name] > 1);
    }
}

impl Machine {
    /// Whether ignfetch's own reports say who it is.
    pub fn is_named_by_ignfetch(&self) -> bool {
        self.boots.iter().any(|boot| boot.own.is_some())
    }

    /// Whether its log has text, but none that is known to be of a boot.
    pub fn has_no_boot(&self) -> bool {
        self.boots.is_empty()
    }

    pub fn has_empty_log(&self) -> bool {
        self.is_empty
    }

    pub fn is_journal(&self) -> bool {
        self.names.is_journal
    }

    pub fn given_name(&self) -> Option<&str> {
        self.given_name.as_deref()
    }

    pub fn file_name(&self) -> &str {
        &self.file_name
    }

    pub fn hostname(&self) -> Option<&str> {
        self.names.hostname.as_deref()
    }

    pub fn addresses(&self) -> &[String] {
        &self.names.addresses
    }

    /// Adds what is known of it from elsewhere.
    pub fn learn(&mut self, name: Option<&str>, hostname: Option<&str>, addresses: &[String]) {
        self.given_name = self.given_name.take().or(name.map(Into::into));
        self.names.hostname = self.names.hostname.take().or(hostname.map(Into::into));
        for address in addresses {
            names::add(&mut self.names.addresses, Some(address.clone()));
        }
    }

    /// Without a name of the operator's or the cloud's, it takes its file's if `is_known` says so.
    pub fn take_file_name(&mut self, is_known: impl Fn(&str) -> bool) {
        if self.given_name.is_none() && is_known(&self.file_name) {
            self.given_name = Some(self.file_name.clone());
        }
    }

    fn last_stages(&self) -> &[Stage] {
        self.boots.last().map_or(&[], |boot| &boot.stages)
    }

    pub fn is_faulty(&self) -> bool {
        self.last_stages().iter().any(Stage::is_faulty)
    }

    pub fn has_failed(&self) -> bool {
        (self.last_stages().iter()).any(|stage| stage.state == State::Failed)
    }

    pub fn unit_at_fault(&self) -> Option<&str> {
        self.last_stages().iter().find(|it| it.is_faulty())?.unit()
    }

    pub fn has_reached_goal(&self) -> bool {
        (self.last_stages().iter()).any(|stage| stage.state == State::Ok && !stage.has_more)
    }

    fn id<'a>(&'a self, hostname: Option<&'a String>) -> &'a str {
        let hostname = hostname.filter(|_| !self.has_shared_name);
        let name = self
            .given_name
            .as_ref()
            .or(hostname)
            .unwrap_or(&self.file_name);
        // Paths differ at their ends.
        &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_ID))..]
    }

    /// As JSON: one for where each stage of each boot stands at the end of the log.
    pub fn reports(&self) -> Vec<String> {
        let Names {
            hostname,
            addresses,
            macs,
            ..
        } = &self.names;
        let named = json!({"id": self.id(hostname.as_ref()), "hostname": hostname, "addresses": addresses, "macs": macs});
        let own = self.boots.iter().find_map(|boot| boot.own.as_ref());
        let machine = own.map_or(&named, |own| &own.machine);
        let mut reports = Vec::new();
        for (index, boot) in self.boots.iter().enumerate() {
            // Two boots of one image may well give Ignition the same process id.
            let twins = self.boots[..index]
                .iter()
                .filter(|it| it.mark == boot.mark)
                .count();
            let owner = own.and_then(|own| own.machine["id"].as_str());
            let owner = owner.unwrap_or(self.id(boot.marked_as.as_ref()));
            let (id, mut uptime, mut seq) = match &boot.own {
                Some(own) => (own.boot_id.clone(), own.uptime, own.seq),
                None => (format!("log-{owner}-{}-{twins}", boot.mark), 0, 0),
            };
            // Both grow with the log, so that a later copy supersedes an earlier one.
            seq += boot.entries;
            for stage in &boot.stages {
                (uptime, seq) = (stage.at.max(uptime + 1), seq + 1);
                let mut report = json!({"v": 1, "boot_id": id, "seq": seq, "uptime_ms": uptime, "machine": machine,
                    "live": boot.is_live.then_some(true), "logged_at": boot.date.and_then(rfc3339)});
                describe(stage, &mut report);
                reports.push(without_nulls(report).to_string());
            }
        }
        reports
    }
}

fn rfc3339(date: i64) -> Option<String> {
    let date = u64::try_from(date)
        .ok()
        .filter(|&date| date <= LAST_DATE_MS)?;
    Some(humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(date)).to_string())
}

fn describe(stage: &Stage, report: &mut Value) {
    let event = match stage.state {
        _ if stage.is_warning() => "warning",
        State::Ok | State::Failed => "done",
        State::Running => "start",
        State::Waiting | State::Stuck => "failure",
    };
    let target = stage.target.as_deref();
    let url = target.map(|target| target.url.as_str());
    let evidence: Map<_, _> = stage.evidence.iter().map(fact).collect();
    for (key, value) in [
        ("event", json!(event)),
        ("state", json!(stage.state.name())),
        ("stage", json!(stage.name)),
        (
            "more",
            json!((stage.state == State::Ok).then_some(stage.has_more)),
        ),
        ("code", json!(stage.code.map(|code| code.name()))),
        (
            "attempt",
            json!((stage.attempt > 0).then_some(stage.attempt)),
        ),
        ("for_ms", json!(stage.at.saturating_sub(stage.since))),
        ("url", json!(url.filter(|url| !url.is_empty()))),
        (
            "pool",
            json!(target.and_then(|target| target.pool.as_deref())),
        ),
        ("evidence", evidence.into()),
        ("hint", json!(stage.hint)),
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
