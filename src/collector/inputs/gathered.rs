//! One machine's files in a log bundle. They come in any order, so each is read by itself, and the
//! one that tells most is kept.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::layout::Part;
use crate::logs::Machine;

#[derive(Default)]
pub struct Gathered {
    /// By each part and its file's name.
    pub logs: BTreeMap<(Part, String), Machine>,
    pub hostname: Option<String>,
    pub addresses: Vec<String>,
}

impl Gathered {
    pub fn has_journal(&self) -> bool {
        (self.logs.iter()).any(|((part, _), log)| {
            *part == Part::Journal && !log.has_no_boot() && !log.has_empty_log()
        })
    }

    /// From the output of `ip addr`. The first is the machine's own; the rest may be virtual, or of pods.
    pub fn take_address(&mut self, listing: &str) {
        let lines = listing.lines().filter(|line| line.contains("scope global"));
        let mut addresses = lines.filter_map(|line| {
            line.split([' ', '/'])
                .find_map(|it| it.parse::<IpAddr>().ok())
        });
        self.addresses
            .extend(addresses.next().map(|it| it.to_string()));
    }

    /// `directory` is `bootstrap`, or a master's address.
    pub fn into_machine(mut self, directory: &str) -> Option<Machine> {
        self.logs
            .retain(|_, log| !log.has_no_boot() && !log.has_empty_log());
        let logs = || self.logs.iter();
        let journal = logs().find(|((part, _), _)| *part == Part::Journal);
        // The journal shows which unit the others followed from, and that unit's records name its step.
        let first_fault = || {
            let unit = journal.and_then(|(_, log)| log.unit_at_fault());
            let of_unit = |((part, _), log): &(&(Part, _), &Machine)| {
                *part == Part::Records && unit.is_some() && log.unit_at_fault() == unit
            };
            logs()
                .find(of_unit)
                .or(logs().find(|(_, log)| log.is_faulty()))
        };
        let chosen = (journal.filter(|(_, log)| log.is_named_by_ignfetch()))
            .or(logs().find(|(_, log)| log.has_reached_goal()))
            .or_else(first_fault)
            .or(journal)
            .or(logs().next_back());
        let key = chosen?.0.clone();
        let mut machine = self.logs.remove(&key)?;
        self.addresses
            .splice(..0, directory.parse::<IpAddr>().map(|it| it.to_string()));
        machine.learn(None, self.hostname.as_deref(), &self.addresses);
        for other in self.logs.values() {
            machine.learn(None, other.hostname(), other.addresses());
        }
        Some(machine)
    }
}
