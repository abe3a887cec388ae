//! Gives each report to its boot, and each boot to its machine. An id alone does not settle that:
//! machines can share one, and one machine can have several.

use super::boot::Boot;
use super::identity::Likeness;
use super::index::Slot;
use super::machine::Machine;
use super::names::comparable;
use super::roster::Fleet;
use crate::report::Report;
use crate::time::Millis;

/// Bounds the search when a whole fleet shares one name.
const CANDIDATES_FOR_A_NAME: usize = 64;

impl Fleet {
    /// Whether the report is from a machine that is in the fleet.
    pub fn knows(&mut self, report: &Report, received: Millis) -> bool {
        self.owner_of(&report.boot_id).is_some() || {
            let boot = Boot::new(report, received, &mut self.interner);
            self.interner.sweep();
            !self.machines_for(&boot).is_empty()
        }
    }

    pub fn record(&mut self, report: &Report, received: Millis) {
        let id = &report.boot_id;
        let boot = match self.owner_of(id) {
            None => Some(Boot::new(report, received, &mut self.interner)),
            Some((slot, _)) => self.change(slot, |machine, interner| {
                let is_renamed = machine.boot_mut(id)?.record(report, received, interner);
                // A straggler must not make its boot the newest by what it adds to its names.
                let is_newest = machine.boots().next().is_some_and(|boot| *boot.id == **id);
                let must_move =
                    (is_renamed && (is_newest || machine.disowns(id))) || machine.is_back(id);
                must_move.then(|| machine.take(id))?
            }),
        };
        if let Some(boot) = boot {
            self.place(boot);
        }
        if let Some((slot, _)) = self.owner_of(id) {
            self.learn_from_views(slot);
        }
        self.interner.sweep();
    }

    fn place(&mut self, boot: Boot) {
        let mut slots = self.machines_for(&boot).into_iter();
        let slot = slots.next().or_else(|| self.free.pop()).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        for other in slots {
            let other = self.change(other, |machine, _| std::mem::take::<Machine>(machine));
            self.change(slot, |machine, interner| machine.absorb(other, interner));
        }
        self.change(slot, |machine, interner| machine.push(boot, interner));
    }

    /// The machine that the boot belongs to; or several, if it shows that they are one.
    fn machines_for(&self, boot: &Boot) -> Vec<Slot> {
        let named = |name| {
            self.index
                .get(&comparable(name))
                .take(CANDIDATES_FOR_A_NAME)
        };
        let mut slots: Vec<_> = boot.identity.names().flat_map(named).collect();
        slots.sort_unstable();
        slots.dedup();
        let rated = slots
            .into_iter()
            .map(|slot| (self.entry(slot).machine.likeness(boot), slot));
        let mut rated: Vec<_> = rated
            .filter(|(likeness, _)| *likeness > Likeness::None)
            .collect();
        rated.sort_by_key(|&(likeness, slot)| {
            (std::cmp::Reverse(likeness), -self.entry(slot).summary.heard)
        });
        match rated[..] {
            [] => Vec::new(),
            // It could be any of them. It stands alone until it tells more.
            [(Likeness::SameId, _), _, ..] => Vec::new(),
            [(_, best), ref others @ ..] => {
                let mut one = vec![best];
                for &(likeness, other) in others {
                    let can_join =
                        |&slot: &Slot| self.entry(slot).machine.may_be(&self.entry(other).machine);
                    let is_sure = likeness >= Likeness::SharedMac
                        || self.others_with_id(&boot.identity.id).is_none();
                    if is_sure && one.iter().all(can_join) {
                        one.push(other);
                    }
                }
                one
            }
        }
    }
}
