//! Finds machines by name. It keeps short hashes and not names, so whoever asks checks what it finds.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

/// A machine's place in the fleet.
pub type Slot = usize;

#[derive(Default)]
pub struct Index {
    hasher: RandomState,
    entries: BTreeSet<(u32, u32)>,
}

impl Index {
    pub fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    /// The most recently added machines first, as a rule.
    pub fn get(&self, name: &str) -> impl Iterator<Item = Slot> + use<'_> {
        let hash = self.hash(name);
        let entries = self.entries.range((hash, 0)..=(hash, u32::MAX));
        entries.rev().map(|&(_, slot)| slot as Slot)
    }

    pub fn replace(&mut self, slot: Slot, old: &[u32], new: &[u32]) {
        for hash in old.iter().filter(|hash| !new.contains(hash)) {
            self.entries.remove(&(*hash, slot as u32));
        }
        let added = new.iter().filter(|hash| !old.contains(hash));
        self.entries.extend(added.map(|&hash| (hash, slot as u32)));
    }
}
