//! The units of one boot that matter just now, and how one's failure led to others'.

use core::time::Duration;
use std::prelude::v1::*;

use super::input::{Job, Snapshot};
use super::systemd::Change;
use super::unit::{Phase, Unit};
use crate::time::Instant;
use crate::unit::Role;

/// Bounds the memory. A real root has hundreds of units, and few of them ever matter.
const MOST: usize = 40;
/// Before its shell opens, an emergency may wait 90 s for each of two units to stop.
const EMERGENCY_FOLLOWS_WITHIN: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Units {
    /// In the order in which they were first seen.
    all: Vec<Unit>,
    last_failed: Option<String>,
    /// The last unit that failed before systemd first acted on an `OnFailure=`, and when it did so.
    /// Earlier failures did no harm, and later ones are of units that the emergency stopped.
    trigger: Option<(String, Instant)>,
    /// When the present emergency began.
    pub emergency: Option<Instant>,
    pub earlier_emergencies: u32,
}

impl Units {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Unit> + Clone {
        self.all.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Unit> {
        self.iter().find(|unit| unit.name == name)
    }

    pub fn find(&self, is_wanted: impl Fn(&Unit) -> bool) -> Option<&Unit> {
        self.iter().find(|unit| is_wanted(unit))
    }

    pub fn get_or_add(&mut self, name: &str, at: Instant) -> &mut Unit {
        let known = self.all.iter().position(|unit| unit.name == name);
        let index = known.unwrap_or_else(|| {
            if self.all.len() == MOST {
                self.drop_dullest();
            }
            self.all.push(Unit::new(name, at));
            self.all.len() - 1
        });
        &mut self.all[index]
    }

    pub fn remove(&mut self, name: &str) {
        self.all.retain(|unit| unit.name != name);
    }

    fn drop_dullest(&mut self) {
        let interest = |unit: &Unit| {
            let is_trigger = self
                .trigger
                .as_ref()
                .is_some_and(|(name, _)| *name == unit.name);
            (
                is_trigger || unit.role.is_of_openshift() || unit.role == Role::UpdateCheck,
                unit.is_starting() || unit.phase == Phase::Failed,
                unit.heard.unwrap_or(unit.since),
            )
        };
        let dullest = (0..self.all.len()).min_by_key(|&index| interest(&self.all[index]));
        self.all.remove(dullest.unwrap_or(0));
    }

    pub fn on_change(&mut self, name: &str, change: Change<'_>, message: &str, at: Instant) {
        let cause = self.last_failed.clone();
        let unit = self.get_or_add(name, at);
        unit.on_change(change, message, at);
        let is_shell = unit.role == Role::EmergencyShell;
        match change {
            Change::Starting | Change::Started if is_shell => self.set_emergency(true, at),
            Change::Finished | Change::Stopped if is_shell => self.set_emergency(false, at),
            Change::Failed(_) | Change::JobFailed(_) => self.last_failed = Some(name.into()),
            Change::DependencyFailed => unit.failed_dependency = cause,
            Change::TriggersOnFailure => {
                let is_stale =
                    |(_, since): &mut (_, Instant)| at - *since > EMERGENCY_FOLLOWS_WITHIN;
                self.trigger
                    .take_if(|it| self.emergency.is_none() && is_stale(it));
                self.trigger = self.trigger.take().or(cause.map(|cause| (cause, at)));
            }
            _ => {}
        }
    }

    pub fn on_snapshot(&mut self, snapshot: &Snapshot, now: Instant) {
        for unit in &mut self.all {
            let had_job = matches!(unit.phase, Phase::Queued | Phase::Starting);
            if had_job && snapshot.get(&unit.name).is_none() {
                unit.enter(Phase::Ended, now);
            }
        }
        let mut has_shell = false;
        for state in &snapshot.units {
            let role = Role::of(&state.name);
            let is_followed =
                role.is_of_openshift() || matches!(role, Role::UpdateCheck | Role::EmergencyShell);
            if is_followed || state.job != Some(Job::Waiting) {
                let unit = self.get_or_add(&state.name, now);
                unit.on_state(state, now);
                has_shell |= role == Role::EmergencyShell
                    && matches!(unit.phase, Phase::Queued | Phase::Starting | Phase::Up);
            }
        }
        self.set_emergency(has_shell, now);
    }

    fn set_emergency(&mut self, is_on: bool, at: Instant) {
        if is_on {
            self.emergency.get_or_insert(at);
        } else if self.emergency.take().is_some() {
            self.trigger = None;
            self.earlier_emergencies = self.earlier_emergencies.saturating_add(1);
        }
    }

    /// The unit whose failure made systemd start the present emergency.
    pub fn trigger(&self) -> Option<&Unit> {
        let (name, at) = self.trigger.as_ref()?;
        self.get(name).filter(|_| {
            self.emergency
                .is_some_and(|began| began - *at <= EMERGENCY_FOLLOWS_WITHIN)
        })
    }

    /// What is ordered before the kubelet is over once that runs, even where a log lacks the line.
    pub fn end_those_before_kubelet(&mut self, at: Instant) {
        for unit in &mut self.all {
            if unit.phase == Phase::Starting
                && (unit.role.precedes_kubelet() || unit.role == Role::Update)
            {
                unit.enter(Phase::Ended, at);
            }
        }
    }
}
