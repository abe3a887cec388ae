//! What the operator knows and the reports cannot tell: which machines should come, and which
//! MachineConfigs exist.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::cluster::are_siblings;
use super::item::SharedList;
use super::names::{as_mac, cluster_of, comparable, domain, without_domain};
use super::status::Text;
use super::summary::Summary;

#[derive(Default)]
pub struct Lists {
    pub expected: SharedList<Expected>,
    /// Indexes into `expected`.
    by_name: HashMap<Box<str>, usize>,
    /// The same for host names less their domains; `None` where that leaves two alike.
    by_short_name: HashMap<Box<str>, Option<usize>>,
    pub machine_configs: Option<HashSet<String>>,
}

/// Indexes into the expected machines. A machine seldom has more than one.
pub(super) type Entries = SmallVec<[usize; 1]>;

#[derive(Clone)]
pub struct Expected {
    /// Never empty. MACs are in their usual form.
    pub names: Box<[Box<str>]>,
    /// Which of them is the first that is not a MAC.
    name: Option<usize>,
    pub pool: Option<Text>,
    pub line: u64,
}

impl Expected {
    pub fn id(&self) -> &str {
        &self.names[0]
    }

    pub fn name(&self) -> Option<&str> {
        Some(&self.names[self.name?])
    }

    /// Whether only a short host name connects the two, and their domains are of two clusters.
    fn is_in_another_cluster(&self, machine: &Summary) -> bool {
        let domains = self.name().and_then(domain).zip(machine.mcs.as_deref());
        let is_ours = |name: &str| {
            self.names
                .iter()
                .any(|ours| comparable(ours) == comparable(name))
        };
        domains.is_some_and(|(ours, mcs)| are_siblings(&ours.to_lowercase(), &cluster_of(mcs)))
            && !machine.names().any(is_ours)
    }
}

#[derive(Debug)]
pub enum BadEntry {
    NoName,
    ListedTwice { name: String, first_line: u64 },
}

impl fmt::Display for BadEntry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoName => write!(out, "it names no machine"),
            Self::ListedTwice { name, first_line } => {
                write!(out, "{name} is listed twice, first in line {first_line}")
            }
        }
    }
}

impl std::error::Error for BadEntry {}

impl Lists {
    /// Adds one machine, by any of its names.
    pub fn expect(
        &mut self,
        names: &[&str],
        pool: Option<&str>,
        line: u64,
    ) -> Result<(), BadEntry> {
        if names.is_empty() {
            return Err(BadEntry::NoName);
        }
        let index = self.expected.len();
        for name in names {
            let key = comparable(name);
            if let Some(short) = without_domain(&key) {
                match self.by_short_name.entry(short.into()) {
                    Entry::Occupied(mut other) if *other.get() != Some(index) => {
                        _ = other.insert(None)
                    }
                    entry => _ = entry.or_insert(Some(index)),
                }
            }
            let listed = *self.by_name.entry(key.into()).or_insert(index);
            if listed != index {
                let (name, first_line) = ((*name).into(), self.expected[listed].line);
                return Err(BadEntry::ListedTwice { name, first_line });
            }
        }
        let spelt = |name: &&str| as_mac(name).map_or_else(|| (*name).into(), Box::from);
        Arc::make_mut(&mut self.expected).push(Expected {
            names: names.iter().map(spelt).collect(),
            name: names.iter().position(|name| as_mac(name).is_none()),
            pool: pool.map(Into::into),
            line,
        });
        Ok(())
    }

    pub fn lacks_machine_config(&self, name: &str) -> bool {
        (self.machine_configs.as_ref()).is_some_and(|names| !names.contains(name))
    }

    pub fn entry_named(&self, name: &str) -> Option<usize> {
        let name = comparable(name);
        let short = || *self.by_short_name.get(&*name)?;
        self.by_name.get(&*name).copied().or_else(short)
    }

    /// The entries of `expected` that name this machine. Either side may leave out the domain.
    pub(super) fn entries_for(&self, machine: &Summary) -> Entries {
        if self.expected.is_empty() {
            return Entries::new();
        }
        let short = machine.identity.short_hostname();
        let short = short.and_then(|short| self.by_name.get(&*comparable(short)).copied());
        let mut entries = Entries::new();
        for entry in machine
            .names()
            .filter_map(|name| self.entry_named(name))
            .chain(short)
        {
            if !entries.contains(&entry) && !self.expected[entry].is_in_another_cluster(machine) {
                entries.push(entry);
            }
        }
        entries
    }
}
