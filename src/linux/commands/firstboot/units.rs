//! What systemd says of the units that matter.

use std::path::Path;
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
pub const KUBELET: &str = "kubelet.service";
/// Only a bootstrap machine has it.
pub const BOOTKUBE: &str = "bootkube.service";
pub const DEFAULT_TARGET: &str = "default.target";
/// Asked for last, so that a unit which the shutdown has killed is never seen without it.
const SHUTDOWN: &str = "shutdown.target";
/// Only a bootstrap machine has this. A single node has a unit of the same name, for other work.
const BOOTKUBE_SCRIPT: &str = "/usr/local/bin/bootkube.sh";
const PROPERTIES: &str = "--property=LoadState,ActiveState,SubState,Job,Result,ExecMainStatus,\
    NRestarts,UnitFileState,ConditionTimestampMonotonic,InactiveExitTimestampMonotonic";
/// How many units a search for one that holds up another may ask about.
const MOST_SEARCHED: usize = 200;

#[derive(Clone, Default)]
pub struct Unit {
    pub name: &'static str,
    pub is_loaded: bool,
    pub is_enabled: bool,
    pub is_queued: bool,
    /// Whether its turn has come in this boot, even if a condition then had it skipped.
    pub had_its_turn: bool,
    pub has_started: bool,
    pub active_state: String,
    pub sub_state: String,
    pub result: String,
    /// An exit status or a signal's number, as `result` tells.
    pub status: u8,
    pub restarts: u32,
    /// Those that it requires or comes after, where that was asked.
    pub others: String,
}

pub struct Units {
    pub workers: Vec<Unit>,
    pub kubelet: Unit,
    pub bootkube: Unit,
    pub default_target: Unit,
    pub shutdown: Unit,
}

impl Unit {
    pub fn is_running(&self) -> bool {
        self.active_state.ends_with("activating") || self.sub_state == "running"
    }

    pub fn is_between_runs(&self) -> bool {
        self.sub_state.starts_with("auto-restart")
    }

    pub fn has_failed(&self) -> bool {
        self.active_state == "failed" && !self.is_queued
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
            "NRestarts" => self.restarts = value.parse().unwrap_or(0),
            "UnitFileState" => self.is_enabled = value == "enabled",
            "Requires" | "After" => self.others = value.into(),
            _ => {}
        }
    }
}

impl Units {
    pub async fn ask(poller: &Poller) -> Option<Self> {
        let names = [&WORKERS[..], &[KUBELET, BOOTKUBE, DEFAULT_TARGET, SHUTDOWN]].concat();
        let mut units = show(poller, &names, "").await?;
        for (unit, name) in units.iter_mut().zip(names) {
            unit.name = name;
        }
        Some(Self {
            shutdown: units.pop()?,
            default_target: units.pop()?,
            bootkube: Some(units.pop()?)
                .filter(|_| Path::new(BOOTKUBE_SCRIPT).exists())
                .unwrap_or_default(),
            kubelet: units.pop()?,
            workers: units,
        })
    }

    /// A kubelet that is merely installed makes no node.
    pub fn will_join(&self) -> bool {
        let kubelet = &self.kubelet;
        let is_wanted = kubelet.is_enabled || kubelet.is_queued || kubelet.has_started;
        self.bootkube.is_loaded || (kubelet.is_loaded && is_wanted)
    }

    /// The unit whose work ends the stage `join`.
    pub fn awaited(&self) -> &Unit {
        if self.bootkube.is_loaded {
            &self.bootkube
        } else {
            &self.kubelet
        }
    }

    pub fn is_shutting_down(&self) -> bool {
        self.shutdown.is_queued || self.shutdown.has_started
    }
}

/// `None` unless systemd answers for every unit, which it may not while it reloads.
async fn show(poller: &Poller, names: &[&str], more_properties: &str) -> Option<Vec<Unit>> {
    let mut units = vec![Unit::default(); names.len()];
    let mut systemctl = Command::new("systemctl");
    let properties = [PROPERTIES, more_properties].concat();
    systemctl.args(["show", &properties]).args(names);
    let mut at = 0;
    let note = &mut |line: &[u8]| match units.get_mut(at) {
        Some(unit) if !line.is_empty() => unit.note(&String::from_utf8_lossy(line)),
        _ => at += 1,
    };
    tool::run(poller, &mut systemctl, note).await;
    let is_whole = units.iter().all(|unit| !unit.active_state.is_empty());
    is_whole.then_some(units)
}

/// The nearest unit that is to blame for `awaited` not running. If that is queued, it is one that
/// comes before it and is still starting; if not, one that it requires and that has failed.
pub async fn blocker_of(poller: &Poller, awaited: &Unit) -> Option<(String, Unit)> {
    let is_queued = awaited.is_queued;
    let relation = if is_queued { ",After" } else { ",Requires" };
    let (mut names, mut asked) = (vec![awaited.name.to_owned()], 0);
    while asked < names.len() {
        let round: Vec<_> = names[asked..].iter().map(String::as_str).collect();
        for unit in show(poller, &round, relation).await? {
            let is_active = unit.active_state == "active";
            let (is_to_blame, leads_on) = if is_queued {
                (unit.is_queued && unit.is_running(), unit.is_queued)
            } else {
                let keeps_failing = unit.restarts > 0 && unit.is_running() && !is_active;
                (unit.has_failed() || keeps_failing, !is_active)
            };
            if is_to_blame && asked > 0 {
                return Some((names.swap_remove(asked), unit));
            }
            asked += 1;
            if leads_on {
                add_new_names(&unit.others, &mut names);
            }
        }
    }
    None
}

fn add_new_names(words: &str, names: &mut Vec<String>) {
    // This leaves out `-.mount`, which looks like an option, and names in quotes.
    let plain = |name: &&str| name.starts_with(|c: char| c.is_ascii_alphanumeric());
    for name in words.split(' ').filter(plain) {
        if names.len() < MOST_SEARCHED && names.iter().all(|known| known != name) {
            names.push(name.into());
        }
    }
}
