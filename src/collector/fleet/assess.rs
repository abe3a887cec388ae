//! Judges machines at one moment.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use super::names::comparable;
use super::{Assessment, Entry, Fleet, Slot, State, Summary};
use crate::time::{self, Millis};

/// How many summaries are brought into the cache at once.
const BATCH: usize = 64;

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

impl Fleet {
    /// In no order.
    pub fn assess(&self, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let mut all = Vec::with_capacity(self.len());
        for (first, batch) in (0..).step_by(BATCH).zip(self.slots.chunks(BATCH)) {
            batch
                .iter()
                .flatten()
                .for_each(|entry| prefetch(&entry.summary));
            let slots = (first..).zip(batch).filter(|(_, entry)| entry.is_some());
            all.extend(slots.map(|(slot, _)| self.assess_one(slot, rules, now)));
        }
        let mut is_shown: Vec<_> = self.heard_as_member.iter().map(|&n| n > 0).collect();
        for listed in (0..self.heard_as.len()).filter(|&listed| self.heard_as[listed] == 0) {
            all.push(self.assess_missing(listed, rules, now));
            if let Some(member) = self.lists.member_of(listed) {
                is_shown[member] = true;
            }
        }
        let unheard = (0..is_shown.len()).filter(|&member| !is_shown[member]);
        all.extend(unheard.filter_map(|member| self.assess_member(member, false, rules, now)));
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
                return vec![self.assess_missing(listed, rules, now)];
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
        } else if let Some(member) =
            (self.lists.cluster.member_named(name)).filter(|_| slots.is_empty())
        {
            if self.heard_as_member[member] == 0 {
                return Vec::from_iter(self.assess_member(member, true, rules, now));
            }
            // Addresses have no index, and no link of the page's leads here.
            let is_member = |entry: &Entry| entry.member == Some(member);
            let all = 0..self.slots.len();
            slots.extend(all.filter(|&slot| self.slots[slot].as_ref().is_some_and(is_member)));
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
        let reported = match silence {
            Some(_) => (State::Silent, machine.heard),
            None => (machine.state, machine.since),
        };
        let cluster = &self.lists.cluster;
        let member = entry.member.map(|member| &cluster.members[member]);
        let (standing, (state, since)) = member.map_or((None, reported), |member| {
            cluster.judge(member, machine, reported, now)
        });
        let mut findings = self.findings(slot, state, rules, now);
        findings.retain(|finding| standing.is_none() || !finding.is_about_failing());
        Assessment {
            machine: Some(machine.clone()),
            member: member.cloned(),
            standing,
            listed: entry
                .listed
                .first()
                .map(|&listed| self.lists.listed(listed)),
            state,
            since: Some(since),
            findings,
            order: machine.id_order,
            status: Some(machine.status.clone()),
            fault: machine.fault.clone().filter(|_| standing.is_none()),
            reported_pool: machine.pool.clone(),
            progress: machine.progress,
            has_shared_id: self.others_with_id(&machine.identity.id).is_some(),
            was_removed: false,
            may_be_unheard: silence
                .is_some_and(|silence| silence.last_refusal >= Some(machine.heard)),
        }
    }

    fn assess_missing(&self, listed: usize, rules: &Rules, now: Millis) -> Assessment {
        let expected = &self.lists.expected[listed];
        let member = self.lists.member_of(listed);
        let member = member.filter(|&member| self.heard_as_member[member] == 0);
        let known = member.and_then(|member| self.assess_member(member, true, rules, now));
        Assessment {
            listed: Some(self.lists.listed(listed)),
            order: expected.line.into(),
            was_removed: self.removed.contains(expected.id()),
            ..known.unwrap_or_else(|| Assessment::unheard(rules))
        }
    }

    /// One that has no reports. A node that joined long ago is left out, unless it `is_wanted`.
    fn assess_member(
        &self,
        member: usize,
        is_wanted: bool,
        rules: &Rules,
        now: Millis,
    ) -> Option<Assessment> {
        let cluster = &self.lists.cluster;
        let member = &cluster.members[member];
        let (standing, (state, since)) = cluster.judge_alone(member, is_wanted, now)?;
        Some(Assessment {
            member: Some(member.clone()),
            standing: Some(standing),
            state,
            since: Some(since),
            ..Assessment::unheard(rules)
        })
    }
}

/// Summaries lie far apart in memory. The processor overlaps these plain reads, which it cannot do
/// between the atomic counts of an assessment.
fn prefetch(machine: &Arc<Summary>) {
    black_box(Arc::strong_count(machine));
    black_box((machine.state, machine.heard, machine.reboots));
    black_box((machine.id_order, machine.pool.is_some(), machine.progress));
    black_box((machine.delivery.is_some(), machine.status.fault.is_some()));
}

impl Assessment {
    fn unheard(rules: &Rules) -> Self {
        Self {
            machine: None,
            listed: None,
            member: None,
            standing: None,
            state: State::Silent,
            since: None,
            findings: Default::default(),
            order: 0,
            status: None,
            fault: None,
            reported_pool: None,
            progress: "never reported",
            has_shared_id: false,
            was_removed: false,
            may_be_unheard: (rules.silence.as_ref())
                .is_some_and(|silence| silence.last_refusal.is_some()),
        }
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
