//! Judges every machine at one moment.

use std::time::Duration;

use super::flags::{self, Finding};
use super::lists::Expected;
use super::{Fleet, Lists, Machine, State};
use crate::report::Report;
use crate::time::{self, Millis};

const MISSED_HEARTBEATS: Millis = 3;

pub struct Rules {
    /// Configs served this close together should be the same.
    pub drift_window: Duration,
    /// `None` for logs, whose end says nothing about what the machine did next.
    pub silence: Option<SilenceRules>,
}

pub struct SilenceRules {
    /// How long a machine may be quiet where a reboot or an installer is due.
    pub reboot_grace: Duration,
    /// The collector was away, at the most, from its last stored report until it started again.
    pub away: std::ops::Range<Millis>,
}

pub struct Assessment<'a> {
    pub id: &'a str,
    /// `None` for an expected machine that never spoke.
    pub machine: Option<&'a Machine>,
    pub name: Option<&'a str>,
    pub pool: Option<&'a str>,
    pub state: State,
    pub since: Option<Millis>,
    pub findings: Vec<Finding>,
}

impl Fleet {
    /// Worst first, and among equals the one that has been so for longest.
    pub fn assess<'a>(
        &'a self,
        lists: &'a Lists,
        rules: &Rules,
        now: Millis,
    ) -> Vec<Assessment<'a>> {
        let mut spoke = vec![false; lists.expected.len()];
        let mut all = Vec::with_capacity(self.len());
        for machine in self.machines() {
            let entries = lists.entries_for(machine);
            entries.iter().for_each(|&entry| spoke[entry] = true);
            let listed = entries.first().map(|&entry| &lists.expected[entry]);
            all.push(Assessment::of(machine, listed, rules, now));
        }
        flags::raise(&mut all, lists, rules, now);
        let missing = lists.expected.iter().zip(spoke).filter(|(_, spoke)| !spoke);
        all.extend(missing.map(|(expected, _)| Assessment::missing(expected)));
        all.sort_by_cached_key(|one| (one.severity(), one.since.unwrap_or(now)));
        all
    }
}

impl<'a> Assessment<'a> {
    fn of(machine: &'a Machine, listed: Option<&'a Expected>, rules: &Rules, now: Millis) -> Self {
        let boot = &machine.current;
        let state = match State::from_name(&boot.latest.state) {
            Some(State::Ok) if !boot.is_finished() => State::Running,
            state => state.unwrap_or(State::Unknown),
        };
        let overdue = |silence: &SilenceRules| silence.is_overdue(machine, state, now);
        let (state, since) = if rules.silence.as_ref().is_some_and(overdue) {
            (State::Silent, boot.heard)
        } else {
            (state, boot.since())
        };
        Self {
            id: &machine.identity().id,
            machine: Some(machine),
            name: machine.hostname().or_else(|| listed?.name.as_deref()),
            pool: machine.pool().or_else(|| listed?.pool.as_deref()),
            state,
            since: Some(since),
            findings: Vec::new(),
        }
    }

    fn missing(expected: &'a Expected) -> Self {
        Self {
            id: &expected.id,
            machine: None,
            name: expected.name.as_deref(),
            pool: expected.pool.as_deref(),
            state: State::Silent,
            since: None,
            findings: Vec::new(),
        }
    }

    pub fn latest(&self) -> Option<&'a Report> {
        Some(&self.machine?.current.latest)
    }

    pub fn code(&self) -> Option<&'a str> {
        self.latest()?.fault()
    }

    pub fn needs_attention(&self) -> bool {
        self.state <= State::Silent || !self.findings.is_empty()
    }

    /// Lower is worse.
    pub fn severity(&self) -> (bool, bool, State) {
        (!self.needs_attention(), self.state == State::Ok, self.state)
    }

    /// How far the machine has really come, which a stage's `ok` alone would overstate.
    pub fn progress(&self) -> &'static str {
        let Some(boot) = self.machine.map(|machine| &machine.current) else {
            return "never reported";
        };
        match (boot.latest.stage.as_str(), boot.latest.is_ok()) {
            _ if boot.live => "installing",
            ("fetch", false) => "fetching config",
            ("files", true) => "config applied",
            ("fetch" | "kargs" | "disks" | "mount" | "files", _) => "config delivered",
            ("firstboot", false) => "in first boot",
            ("firstboot", true) => "first boot done",
            (_, false) => "in another stage",
            (_, true) => "another stage done",
        }
    }
}

impl SilenceRules {
    fn is_overdue(&self, machine: &Machine, state: State, now: Millis) -> bool {
        let boot = &machine.current;
        if matches!(state, State::Ok | State::Failed) {
            return false;
        }
        let missed = MISSED_HEARTBEATS * boot.latest.heartbeat();
        let may_be_rebooting = match boot.latest.stage.as_str() {
            "fetch" | "disks" | "mount" => false,
            "files" => boot.live && boot.latest.is_ok(),
            // Also a unit that reports through `ignfetch report`, which has no heartbeats.
            _ => state == State::Running,
        };
        let grace = if may_be_rebooting {
            time::span(self.reboot_grace)
        } else {
            0
        };
        let mut due = boot.heard + missed.max(grace);
        if due > self.away.start {
            // It may have spoken while nobody listened.
            due = due.max(self.away.end + missed);
        }
        now > due
    }
}
