//! What systemd says of the units that matter.

use std::process::Command;

use crate::host::Poller;
use crate::host::tool;

/// In the order in which they run. The last three belong to OpenShift 4.5 and older.
pub const WORKERS: [&str; 5] = [
    "machine-config-daemon-pull.service",
    MAIN_WORKER,
    "machine-config-daemon-firstboot-v42.service",
    "machine-config-daemon-host.service",
    "pivot.service",
];
pub const MAIN_WORKER: &str = "machine-config-daemon-firstboot.service";
pub const DEFAULT_TARGET: &str = "default.target";
/// Asked for last, so that a unit which the shutdown has killed is never seen without it.
const SHUTDOWN: &str = "shutdown.target";
const PROPERTIES: &str = "--property=LoadState,ActiveState,SubState,Job,Result,ExecMainStatus,\
    ConditionTimestampMonotonic,InactiveExitTimestampMonotonic";
const MOST_JOBS: usize = 6;

#[derive(Clone, Default)]
pub struct Unit {
    pub name: &'static str,
    pub is_loaded: bool,
    pub is_queued: bool,
    /// Whether its turn has come in this boot, even if a condition then had it skipped.
    pub had_its_turn: bool,
    pub has_started: bool,
    pub active_state: String,
    pub sub_state: String,
    pub result: String,
    /// An exit status or a signal's number, as `result` tells.
    pub status: u8,
}

pub struct Units {
    pub workers: Vec<Unit>,
    pub default_target: Unit,
    pub shutdown: Unit,
}

impl Unit {
    pub fn is_running(&self) -> bool {
        self.active_state.ends_with("activating") || self.sub_state == "running"
    }

    fn note(&mut self, line: &str) {
        let (property, value) = line.split_once('=').unwrap_or_default();
        let is_set = !matches!(value, "" | "0");
        match property {
            "LoadState" => self.is_loaded = value == "loaded",
            "Job" => self.is_queued = is_set,
            "ConditionTimestampMonotonic" => self.had_its_turn = is_set,
            "InactiveExitTimestampMonotonic" => self.has_started = is_set,
            "ActiveState" => self.active_state = value.into(),
            "SubState" => self.sub_state = value.into(),
            "Result" => self.result = value.into(),
            "ExecMainStatus" => self.status = value.parse().unwrap_or(0),
            _ => {}
        }
    }
}

impl Units {
    /// `None` unless systemd answers for every unit, which it may not while it reloads.
    pub async fn ask(poller: &Poller) -> Option<Self> {
        let names = || WORKERS.into_iter().chain([DEFAULT_TARGET, SHUTDOWN]);
        let mut units: Vec<_> = names()
            .map(|name| Unit {
                name,
                ..Unit::default()
            })
            .collect();
        let mut systemctl = Command::new("systemctl");
        systemctl.args(["show", PROPERTIES]).args(names());
        let mut at = 0;
        tool::run(
            poller,
            &mut systemctl,
            &mut |line| match units.get_mut(at) {
                Some(unit) if !line.is_empty() => unit.note(&String::from_utf8_lossy(line)),
                _ => at += 1,
            },
        )
        .await;
        let is_whole = units.iter().all(|unit| !unit.active_state.is_empty());
        let (shutdown, default_target) = (units.pop()?, units.pop()?);
        is_whole.then_some(Self {
            workers: units,
            default_target,
            shutdown,
        })
    }

    pub fn is_shutting_down(&self) -> bool {
        self.shutdown.is_queued || self.shutdown.has_started
    }
}

/// The units whose start is under way, and which all queued ones are waiting for.
pub async fn running_jobs(poller: &Poller) -> Vec<String> {
    let mut systemctl = Command::new("systemctl");
    systemctl.args(["list-jobs", "--no-legend", "--full"]);
    let mut jobs = Vec::new();
    tool::run(poller, &mut systemctl, &mut |line| {
        let line = String::from_utf8_lossy(line);
        let words: Vec<_> = line.split_whitespace().collect();
        if let (&[_, unit, _, "running"], ..MOST_JOBS) = (&words[..], jobs.len()) {
            jobs.push(unit.to_owned());
        }
    })
    .await;
    jobs
}
