//! Judges machines at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::flags::{Finding, Flag};
use super::lists::Expected;
use super::names::comparable;
use super::{Fleet, Slot, State, Status, Summary};
use crate::time::{self, Millis};

#[derive(Clone)]
pub struct Rules {
    /// Configs served this close together should be the same.
    pub drift_window: Duration,
    /// `None` for logs, whose end says nothing about what the machine did next.
    pub silence: Option<SilenceRules>,
}

#[derive(Clone)]
pub struct SilenceRules {
    /// How long a machine may be quiet where a reboot or an installer is due.
    pub reboot_grace: Duration,
    /// From when the collector was last known to listen until it started again.
    pub away: std::ops::Range<Millis>,
    /// When it last turned a report away, if that was lately.
    pub last_refusal: Option<Millis>,
}

/// It borrows nothing, so that the fleet is free again while a page is written.
pub struct Assessment {
    /// `None` for an expected machine that never spoke.
    pub machine: Option<Arc<Summary>>,
    pub listed: Option<Arc<Expected>>,
    pub state: State,
    pub since: Option<Millis>,
    findings: Vec<Finding>,
    pub(super) has_shared_id: bool,
    /// It is expected, and an admin deleted its reports.
    pub(super) was_removed: bool,
    /// It is quiet, but the collector has been turning reports away.
    pub(super) may_be_unheard: bool,
}

impl Fleet {
    /// In no order.
    pub fn assess(&self, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let mut all = Vec::with_capacity(self.len());
        let slots = (0..self.slots.len()).filter(|&slot| self.slots[slot].is_some());
        all.extend(slots.map(|slot| self.assess_one(slot, rules, now)));
        let missing = (0..self.heard_as.len()).filter(|&listed| self.heard_as[listed] == 0);
        all.extend(missing.map(|listed| self.assess_missing(listed, rules)));
        all
    }

    /// The machines that have this id or, if none has, this boot or any other name. Worst first.
    pub fn find(&self, name: &str, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let key = comparable(name);
        let named = |key: &str| -> Vec<Slot> {
            let has_name = |slot: &Slot| {
                let machine = &self.entry(*slot).summary;
                let mut names = machine.names().chain(machine.identity.short_hostname());
                names.any(|known| comparable(known) == key)
            };
            self.index.get(key).filter(has_name).collect()
        };
        let mut slots = named(&key);
        let has_id = |slot: &Slot| *self.entry(*slot).summary.identity.id == *name;
        if slots.iter().any(has_id) {
            slots.retain(has_id);
        } else if let Some((slot, _)) = self.owner_of(name) {
            slots = vec![slot];
        } else if let Some(listed) = self.lists.entry_named(name).filter(|_| slots.is_empty()) {
            if self.heard_as[listed] == 0 {
                return vec![self.assess_missing(listed, rules)];
            }
            for name in &self.lists.expected[listed].names {
                let name = comparable(name);
                slots.extend(named(&name));
                slots.extend(
                    super::names::without_domain(&name)
                        .into_iter()
                        .flat_map(named),
                );
            }
            slots.retain(|&slot| self.entry(slot).listed.contains(&listed));
            slots.sort_unstable();
            slots.dedup();
        }
        let mut found: Vec<_> = slots
            .into_iter()
            .map(|slot| self.assess_one(slot, rules, now))
            .collect();
        found.sort_by(Assessment::worst_first);
        found
    }

    fn assess_one(&self, slot: Slot, rules: &Rules, now: Millis) -> Assessment {
        let entry = self.entry(slot);
        let machine = &entry.summary;
        let silence = rules
            .silence
            .as_ref()
            .filter(|silence| silence.is_overdue(machine, now));
        let (state, since) = match silence {
            Some(_) => (State::Silent, machine.heard),
            None => (machine.state, machine.since),
        };
        Assessment {
            machine: Some(machine.clone()),
            listed: entry
                .listed
                .first()
                .map(|&listed| self.lists.expected[listed].clone()),
            state,
            since: Some(since),
            findings: self.findings(slot, state, rules, now),
            has_shared_id: self.others_with_id(&machine.identity.id).is_some(),
            was_removed: false,
            may_be_unheard: silence
                .is_some_and(|silence| silence.last_refusal >= Some(machine.heard)),
        }
    }

    fn assess_missing(&self, listed: usize, rules: &Rules) -> Assessment {
        let expected = &self.lists.expected[listed];
        Assessment {
            machine: None,
            listed: Some(expected.clone()),
            state: State::Silent,
            since: None,
            findings: Vec::new(),
            has_shared_id: false,
            was_removed: self.removed.contains(expected.id()),
            may_be_unheard: (rules.silence.as_ref())
                .is_some_and(|silence| silence.last_refusal.is_some()),
        }
    }
}

impl Assessment {
    pub fn id(&self) -> &str {
        let reported = self.machine.as_ref().map(|machine| &*machine.identity.id);
        reported
            .or_else(|| Some(self.listed.as_ref()?.id()))
            .unwrap_or_default()
    }

    /// Names this machine and no other: its id or, if that is shared, its boot's.
    pub fn key(&self) -> &str {
        match &self.machine {
            Some(machine) if self.has_shared_id => &machine.boot_id,
            _ => self.id(),
        }
    }

    pub fn hostname(&self) -> Option<&str> {
        let reported = self
            .machine
            .as_ref()
            .and_then(|machine| machine.identity.hostname.as_deref());
        reported.or_else(|| self.listed.as_ref()?.name())
    }

    /// What to call it where there is room for one name.
    pub fn name(&self) -> &str {
        let machine = self.machine.as_ref().filter(|_| self.has_shared_id);
        let distinction = machine.and_then(|machine| machine.identity.distinction());
        distinction.or(self.hostname()).unwrap_or(self.id())
    }

    /// Every name that it has reported or is listed under.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let listed = self.listed.iter().flat_map(|listed| &listed.names);
        let reported = self.machine.iter().flat_map(|machine| machine.names());
        reported.chain(listed.map(AsRef::as_ref))
    }

    pub fn pool(&self) -> Option<&str> {
        let reported = self
            .machine
            .as_ref()
            .and_then(|machine| machine.pool.as_deref());
        reported.or_else(|| self.listed.as_ref()?.pool.as_deref())
    }

    pub fn status(&self) -> Option<&Status> {
        Some(&self.machine.as_ref()?.status)
    }

    /// The report of its fault.
    pub fn fault(&self) -> Option<&Status> {
        self.machine.as_ref()?.fault.as_deref()
    }

    pub fn code(&self) -> Option<&str> {
        self.fault()?.code()
    }

    pub fn progress(&self) -> &'static str {
        self.machine
            .as_ref()
            .map_or("never reported", |machine| machine.progress)
    }

    /// Each once, in their own order.
    pub fn flags(&self) -> impl Iterator<Item = Flag> {
        let by_flag = self
            .findings
            .chunk_by(|one, next| one.flag() == next.flag());
        by_flag.map(|findings| findings[0].flag())
    }

    /// What was seen, for each flag.
    pub fn findings(&self) -> BTreeMap<Flag, String> {
        let mut details = BTreeMap::<_, Vec<_>>::new();
        for (finding, machine) in self.findings.iter().zip(self.machine.iter().cycle()) {
            details
                .entry(finding.flag())
                .or_default()
                .push(finding.describe(machine));
        }
        details
            .into_iter()
            .map(|(flag, sentences)| (flag, sentences.join(" ")))
            .collect()
    }

    pub fn needs_attention(&self) -> bool {
        self.state <= State::Silent || !self.findings.is_empty()
    }

    /// Lower is worse.
    pub fn severity(&self) -> (bool, (bool, State)) {
        (!self.needs_attention(), self.state.severity())
    }

    /// Among equals, the one that has been so for longest comes first.
    pub fn worst_first(&self, other: &Self) -> std::cmp::Ordering {
        let rank = |one: &Self| (one.severity(), one.since.unwrap_or(Millis::MAX));
        let line = |one: &Self| {
            one.listed
                .as_ref()
                .filter(|_| one.machine.is_none())
                .map(|listed| listed.line)
        };
        (rank(self).cmp(&rank(other)))
            .then_with(|| line(self).cmp(&line(other)))
            .then_with(|| self.key().cmp(other.key()))
    }
}

impl SilenceRules {
    fn is_overdue(&self, machine: &Summary, now: Millis) -> bool {
        if matches!(machine.state, State::Ok | State::Failed) {
            return false;
        }
        let grace = match machine.may_be_rebooting {
            true => time::span(self.reboot_grace),
            false => 0,
        };
        let mut due = machine.heard + machine.patience.max(grace);
        if due > self.away.start {
            // It may have spoken while nobody listened.
            due = due.max(self.away.end + machine.patience);
        }
        now > due
    }
}
