//! Judges machines at one moment.

use super::assessment::Assessment;
use super::cluster::Verdict;
use super::flags::{Finding, Findings};
use super::goal::Cutoff;
use super::index::Slot;
use super::names::{comparable, without_domain};
use super::roster::{Entry, Fleet};
use super::rules::Rules;
use super::state::State;
use crate::time::Millis;

impl Fleet {
    /// In no order.
    pub fn assess(&self, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let mut all = Vec::with_capacity(self.len());
        let slots = (0..self.slots.len()).filter(|&slot| self.slots[slot].is_some());
        all.extend(slots.map(|slot| self.assess_one(slot, rules, now)));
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
                slots.extend(without_domain(&name).into_iter().flat_map(named));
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
        let overdue = (rules.silence.as_ref())
            .filter(|silence| silence.is_overdue(machine, &self.downtime, now));
        let (reported, cutoff) = match (machine.state, machine.cutoff) {
            (State::Running | State::Unconfirmed, _) if rules.silence.is_none() => {
                ((State::Unconfirmed, machine.since), Some(Cutoff::EndOfLog))
            }
            (state, cutoff) if overdue.is_none() => ((state, machine.since), cutoff),
            (State::Running, Some(cutoff)) => ((State::Unconfirmed, machine.heard), Some(cutoff)),
            _ => ((State::Silent, machine.heard), None),
        };
        let cluster = &self.lists.cluster;
        let member = entry.member.map(|member| &cluster.members[member]);
        let (verdict, (state, since)) =
            cluster.judge(member.map(AsRef::as_ref), machine, reported, now);
        let mut findings = self.findings(slot, state, rules, now);
        findings.retain(|finding| verdict.is_none() || !finding.is_about_failing());
        with_clusters_findings(Assessment {
            machine: Some(machine.clone()),
            member: member.cloned(),
            verdict,
            listed: (entry.listed.first()).map(|&listed| self.lists.expected[listed].clone()),
            state,
            since: Some(since),
            cutoff: cutoff.filter(|_| state == State::Unconfirmed),
            findings,
            order: machine.id_order,
            has_shared_id: self.others_with_id(&machine.identity.id).is_some(),
            was_removed: false,
            may_be_unheard: overdue
                .is_some_and(|silence| silence.last_refusal >= Some(machine.heard)),
        })
    }

    fn assess_missing(&self, listed: usize, rules: &Rules, now: Millis) -> Assessment {
        let expected = &self.lists.expected[listed];
        let member = self.lists.member_of(listed);
        let member = member.filter(|&member| self.heard_as_member[member] == 0);
        let known = member.and_then(|member| self.assess_member(member, true, rules, now));
        Assessment {
            listed: Some(expected.clone()),
            order: expected.line.into(),
            was_removed: self.removed.contains(expected.id()),
            ..known.unwrap_or_else(|| unheard(rules))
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
        let (verdict, (state, since)) = cluster.judge_alone(member, is_wanted, now)?;
        Some(with_clusters_findings(Assessment {
            member: Some(member.clone()),
            verdict: Some(verdict),
            state,
            since: Some(since),
            ..unheard(rules)
        }))
    }
}

fn with_clusters_findings(mut one: Assessment) -> Assessment {
    let member = (one.member.as_ref()).filter(|_| one.verdict == Some(Verdict::Degraded));
    if let Some(name) = member.and_then(|member| member.degraded()?.missing_config.clone()) {
        (one.findings).retain(|finding| !matches!(finding, Finding::MissingConfig(_)));
        one.findings.push(Finding::MissingConfig(name));
        one.findings.sort_by_key(Finding::flag);
    }
    one
}

fn unheard(rules: &Rules) -> Assessment {
    Assessment {
        machine: None,
        listed: None,
        member: None,
        verdict: None,
        state: State::Silent,
        since: None,
        cutoff: None,
        findings: Findings::new(),
        order: 0,
        has_shared_id: false,
        was_removed: false,
        may_be_unheard: (rules.silence.as_ref())
            .is_some_and(|silence| silence.last_refusal.is_some()),
    }
}
