//! What two rendered MachineConfigs differ in. Only digests are kept, since the contents are secret.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::time::Millis;

const MOST_NAMED: usize = 20;

pub struct Rendered {
    /// When the cluster made it. `None` for one that was only found on a machine.
    pub created: Option<Millis>,
    /// By a file's path, a unit's name or another field's.
    pub digests: BTreeMap<Box<str>, u64>,
}

#[derive(Default)]
pub struct RenderedConfigs(pub HashMap<Box<str>, Rendered>);

impl RenderedConfigs {
    /// The cluster's newest for the pool of `name`, which is `rendered-POOL-HASH`.
    pub fn counterpart(&self, name: &str) -> Option<&str> {
        let pool = |name| str::rsplit_once(name, '-').map(|(pool, _)| pool);
        let others = (self.0.iter()).filter(|(other, config)| {
            ***other != *name && pool(other) == pool(name) && config.created.is_some()
        });
        Some(
            others
                .max_by_key(|(name, config)| (config.created, *name))?
                .0,
        )
    }

    /// A sentence, if both are at hand.
    pub fn differences(&self, one: &str, other: &str) -> Option<String> {
        let (ours, theirs) = (&self.0.get(one)?.digests, &self.0.get(other)?.digests);
        let all = ours.keys().chain(theirs.keys());
        let differing: BTreeSet<_> = all
            .filter(|key| ours.get(*key) != theirs.get(*key))
            .collect();
        let named = differing.iter().take(MOST_NAMED).map(|name| &***name);
        let mut names = named.collect::<Vec<_>>().join(", ");
        match differing.len() {
            0 => return Some(format!("{one} and {other} have the same files and units.")),
            1..=MOST_NAMED => {}
            all => names += &format!(" and {} more", all - MOST_NAMED),
        }
        Some(format!("{one} and {other} differ in {names}."))
    }
}
