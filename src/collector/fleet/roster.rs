//! All machines, with the indexes and counts that must stay in step with them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::boot::{Boot, Owner};
use super::index::{Index, Slot};
use super::interner::Interner;
use super::lists::{Entries, Lists};
use super::machine::Machine;
use super::names::comparable;
use super::pools::Pools;
use super::status::Text;
use super::summary::Summary;
use super::views::{Place, Views};
use crate::time::Millis;

#[derive(Default)]
pub struct Fleet {
    pub(super) slots: Vec<Option<Entry>>,
    pub(super) free: Vec<Slot>,
    /// By boot id, and by every name in its comparable form.
    pub(super) index: Index,
    /// How many machines have each id, where that is several.
    pub(super) shared_ids: HashMap<Box<str>, usize>,
    pub(super) pools: Pools,
    pub(super) lists: Lists,
    /// For each expected machine, how many have reported under its names.
    pub(super) heard_as: Vec<u32>,
    pub(super) views: Views,
    /// The ids of expected machines whose reports were deleted.
    pub(super) removed: HashSet<Box<str>>,
    pub(super) interner: Interner,
    /// From when the collector was last known to listen until it started again.
    pub downtime: Range<Millis>,
    /// Oldest first, until the database has them.
    pub unsaved: Vec<Knowledge>,
}

/// What the fleet knows that no report says, and so must be stored beside them.
#[derive(Clone)]
pub enum Knowledge {
    /// This boot's node was seen Ready, since then.
    Ready(Box<str>, Millis),
    /// This boot was that Machine's, or has turned out to be none's.
    Owner(Box<str>, Option<Arc<Owner>>),
    /// Whether the reports of the expected machine with this id were deleted.
    Removed(Box<str>, bool),
}

pub(super) struct Entry {
    pub(super) machine: Machine,
    pub(super) summary: Arc<Summary>,
    /// What it is in the index under.
    hashes: Box<[u32]>,
    /// Its entries among the expected machines.
    pub(super) listed: Entries,
    pub(super) place: Place,
}

/// The rows of the database that hold one machine's reports.
pub struct Holdings {
    pub machine_ids: Vec<Box<str>>,
    /// Those of other machines that have one of these ids.
    pub other_boots: HashSet<Box<str>>,
}

impl Fleet {
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Gives back the lists that it had.
    pub fn set_lists(&mut self, lists: Lists) -> Lists {
        let old = std::mem::replace(&mut self.lists, lists);
        self.heard_as = vec![0; self.lists.expected.len()];
        for slot in 0..self.slots.len() {
            let Some(entry) = &mut self.slots[slot] else {
                continue;
            };
            entry.listed = self.lists.entries_for(&entry.summary);
            for &listed in &entry.listed {
                self.heard_as[listed] += 1;
            }
            self.find_place(slot);
        }
        let is_over =
            |id: &str| (self.lists.entry_named(id)).is_none_or(|listed| self.heard_as[listed] > 0);
        let over = self.removed.extract_if(|id| is_over(id));
        (self.unsaved).extend(over.map(|id| Knowledge::Removed(id, false)));
        old
    }

    /// Takes it in, and keeps it for the database.
    pub(super) fn learn(&mut self, knowledge: Knowledge) {
        self.recall(&knowledge);
        self.unsaved.push(knowledge);
    }

    /// For what many pieces of knowledge have in common.
    pub fn shared_text(&mut self, text: &str) -> Text {
        self.interner.text(text)
    }

    pub fn recall(&mut self, knowledge: &Knowledge) {
        let mut change_boot = |id: &str, change: &dyn Fn(&mut Boot)| {
            if let Some((slot, _)) = self.owner_of(id) {
                self.change(slot, |machine, _| machine.boot_mut(id).map(change));
            }
        };
        match knowledge {
            Knowledge::Ready(id, since) => change_boot(id, &|it| it.ready_since = Some(*since)),
            Knowledge::Owner(id, owner) => change_boot(id, &|it| it.owner.clone_from(owner)),
            Knowledge::Removed(id, true) => _ = self.removed.insert(id.clone()),
            Knowledge::Removed(id, false) => _ = self.removed.remove(id),
        }
    }

    /// Keeps every age as it is when the collector's clock has been set by `step`.
    pub fn follow_clock(&mut self, step: Millis, now: Millis) {
        let moved = |at: Millis| match step > 0 || at > now {
            true => now.min(at + step),
            false => at,
        };
        self.downtime = moved(self.downtime.start)..moved(self.downtime.end);
        for slot in 0..self.slots.len() {
            if self.slots[slot].is_some() {
                self.change(slot, |machine, _| {
                    machine
                        .boots_mut()
                        .for_each(|boot| boot.follow_clock(step, now));
                });
            }
        }
    }

    pub fn boot(&self, id: &str) -> Option<&Boot> {
        Some(self.owner_of(id)?.1)
    }

    /// Those of the machine that has this boot, newest first.
    pub fn boots_beside(&self, boot_id: &str) -> Vec<Boot> {
        let slots = self.owner_of(boot_id).into_iter();
        slots
            .flat_map(|(slot, _)| self.entry(slot).machine.boots())
            .cloned()
            .collect()
    }

    /// Whether a report that came before `cutoff` must be kept all the same: its machine is listed
    /// and quiet, or the state of a boot that stays rests on it.
    pub fn keeps(&self, boot_id: &str, seq: i64, cutoff: Millis) -> bool {
        self.owner_of(boot_id).is_some_and(|(slot, boot)| {
            let entry = self.entry(slot);
            entry.is_kept_as_listed(cutoff) || (entry.keeps(boot, cutoff) && boot.rests_on(seq))
        })
    }

    /// Whether this boot's machine has finished without a fault and is not expected, and so the least loss.
    pub fn can_spare(&self, boot_id: &str) -> bool {
        self.owner_of(boot_id).is_some_and(|(slot, _)| {
            let entry = self.entry(slot);
            (entry.summary.state.is_settled() || entry.retired_at().is_some())
                && entry.listed.is_empty()
        })
    }

    /// Of the machine that has this boot.
    pub fn holdings(&self, boot_id: &str) -> Option<Holdings> {
        let (slot, _) = self.owner_of(boot_id)?;
        let boots = self.entry(slot).machine.boots();
        let mut machine_ids: Vec<_> = boots.flat_map(|boot| boot.ids().cloned()).collect();
        machine_ids.sort();
        machine_ids.dedup();
        let others = machine_ids
            .iter()
            .flat_map(|id| self.index.get(&comparable(id)));
        let others = others
            .filter(|&other| other != slot)
            .flat_map(|other| self.entry(other).machine.boots());
        let other_boots = others.map(|boot| boot.id.clone()).collect();
        Some(Holdings {
            machine_ids,
            other_boots,
        })
    }

    /// Forgets the machine that has this boot.
    pub fn forget(&mut self, boot_id: &str) {
        let Some((slot, _)) = self.owner_of(boot_id) else {
            return;
        };
        let listed = self.entry(slot).listed.iter();
        let ids: Vec<_> = listed
            .map(|&listed| self.lists.expected[listed].id().into())
            .collect();
        for id in ids {
            self.learn(Knowledge::Removed(id, true));
        }
        self.change(slot, |machine, _| machine.retain(|_| false));
    }

    /// Drops the boots last heard before `cutoff` from a part of the fleet, and the machines left
    /// with none. Gives where to go on.
    pub fn forget_before(&mut self, cutoff: Millis, from: usize, count: usize) -> Option<usize> {
        let end = (from + count).min(self.slots.len());
        for slot in from..end {
            let Some(entry) = &self.slots[slot] else {
                continue;
            };
            let expired = entry
                .machine
                .boots()
                .filter(|boot| !entry.keeps(boot, cutoff));
            let expired: Vec<_> = expired.map(|boot| boot.id.clone()).collect();
            if !expired.is_empty() && !entry.is_kept_as_listed(cutoff) {
                self.change(slot, |machine, _| {
                    machine.retain(|boot| !expired.contains(&boot.id))
                });
            }
        }
        (end < self.slots.len()).then_some(end)
    }

    pub(super) fn entry(&self, slot: Slot) -> &Entry {
        self.slots[slot]
            .as_ref()
            .expect("the indexes name only slots in use")
    }

    pub(super) fn owner_of(&self, boot_id: &str) -> Option<(Slot, &Boot)> {
        self.index.get(boot_id).find_map(|slot| {
            let mut boots = self.entry(slot).machine.boots();
            Some((slot, boots.find(|boot| *boot.id == *boot_id)?))
        })
    }

    pub(super) fn others_with_id(&self, id: &str) -> Option<usize> {
        self.shared_ids.get(id).map(|count| count - 1)
    }

    /// Finds the machine again among the clusters' members, and takes what they say of it.
    pub(super) fn find_place(&mut self, slot: Slot) {
        if let Some(entry) = &mut self.slots[slot] {
            self.views.leave(&entry.place);
            entry.place = self.views.enter(&entry.summary, &entry.listed, &self.lists);
            self.learn_from_views(slot);
        }
    }

    /// A node that was seen Ready has reached its goal, whatever later views say. A Machine is
    /// remembered, so that it is missed once it has been deleted.
    pub(super) fn learn_from_views(&mut self, slot: Slot) {
        let Entry { summary, place, .. } = self.entry(slot);
        let (boot, member) = (&summary.kubelet_boot, self.views.member(place.seat));
        let proof = member.and_then(|(cluster, member)| cluster.proof_for(member, summary));
        let ready = proof.filter(|_| proof > boot.ready_since);
        let owner = Some(self.views.owner_of(summary, place)).filter(|it| *it != summary.owner);
        let ready = ready.map(|since| Knowledge::Ready(boot.id.clone(), since));
        let owner = owner.map(|owner| Knowledge::Owner(boot.id.clone(), owner));
        ready.into_iter().chain(owner).for_each(|it| self.learn(it));
    }

    /// The one way to change a machine, which keeps all that is derived from it in step. A machine
    /// left without boots is gone.
    pub(super) fn change<T>(
        &mut self,
        slot: Slot,
        change: impl FnOnce(&mut Machine, &mut Interner) -> T,
    ) -> T {
        if let Some(entry) = &self.slots[slot] {
            self.views.leave(&entry.place);
        }
        let (mut machine, old, old_hashes, old_listed) = match self.slots[slot].take() {
            Some(entry) => (
                entry.machine,
                Some(entry.summary),
                entry.hashes,
                entry.listed,
            ),
            None => Default::default(),
        };
        let result = change(&mut machine, &mut self.interner);
        let new = (!machine.is_empty()).then(|| Arc::new(Summary::of(&machine)));
        let names = |summary: &Option<Arc<Summary>>| {
            let summary = summary.as_ref()?;
            Some((
                summary.identity.clone(),
                summary.former_names.clone(),
                summary.mcs.clone(),
            ))
        };
        let is_renamed = names(&old) != names(&new);

        let names = new
            .iter()
            .flat_map(|new| new.names().chain(new.identity.short_hostname()));
        let hashes: Box<[u32]> = (machine.boots().map(|boot| self.index.hash(&boot.id)))
            .chain(names.map(|name| self.index.hash(&comparable(name))))
            .collect();
        self.index.replace(slot, &old_hashes, &hashes);
        for (summary, is_present) in [(&old, false), (&new, true)] {
            summary
                .iter()
                .for_each(|summary| self.pools.set(slot, summary, is_present));
        }
        let mut listed = old_listed;
        if is_renamed {
            listed.iter().for_each(|&listed| self.heard_as[listed] -= 1);
            listed = new
                .as_ref()
                .map(|new| self.lists.entries_for(new))
                .unwrap_or_default();
            for &listed in &listed {
                self.heard_as[listed] += 1;
                let removed = self.removed.take(self.lists.expected[listed].id());
                (self.unsaved).extend(removed.map(|id| Knowledge::Removed(id, false)));
            }
            let [old_id, new_id] =
                [&old, &new].map(|summary| Some(&*summary.as_ref()?.identity.id));
            self.move_id(slot, old_id, new_id);
        }
        match new {
            Some(summary) => {
                let place = self.views.enter(&summary, &listed, &self.lists);
                self.slots[slot] = Some(Entry {
                    machine,
                    summary,
                    hashes,
                    listed,
                    place,
                })
            }
            None => self.free.push(slot),
        }
        result
    }

    fn move_id(&mut self, slot: Slot, old: Option<&str>, new: Option<&str>) {
        if old == new {
            return;
        }
        if let Some(id) = old
            && let Some(count) = self.shared_ids.get_mut(id)
        {
            *count -= 1;
            if *count == 1 {
                self.shared_ids.remove(id);
            }
        }
        let Some(id) = new else { return };
        let mut others = self
            .index
            .get(&comparable(id))
            .filter(|&other| other != slot);
        if others.any(|other| *self.entry(other).summary.identity.id == *id) {
            *self.shared_ids.entry(id.into()).or_insert(1) += 1;
        }
    }
}

impl Entry {
    pub(super) fn retired_at(&self) -> Option<Millis> {
        self.summary.retired_at
    }

    fn is_heard_since(&self, cutoff: Millis) -> bool {
        self.machine.boots().any(|boot| boot.heard >= cutoff)
    }

    /// Forgetting an expected machine would turn it into one that never reported.
    fn is_kept_as_listed(&self, cutoff: Millis) -> bool {
        !self.listed.is_empty() && !self.is_heard_since(cutoff)
    }

    /// While later runs are kept, so is the boot whose fault they have not cleared, or whose goal they have not reached.
    fn keeps(&self, boot: &Boot, cutoff: Millis) -> bool {
        let decides = [&self.summary.boot_id, &self.summary.kubelet_boot.id].contains(&&boot.id);
        boot.heard >= cutoff || (decides && self.is_heard_since(cutoff))
    }
}
