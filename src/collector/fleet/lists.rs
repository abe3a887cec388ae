//! What the operator knows and the reports cannot tell: which machines should come, and which
//! MachineConfigs the cluster has.

use std::collections::{HashMap, HashSet};

use anyhow::{bail, ensure};

use super::Machine;

#[derive(Default)]
pub struct Lists {
    pub expected: Vec<Expected>,
    /// Indexes into `expected`.
    by_name: HashMap<String, usize>,
    machine_configs: Option<HashSet<String>>,
}

pub struct Expected {
    pub id: String,
    /// The first of its names that is not a MAC.
    pub name: Option<String>,
    pub pool: Option<String>,
}

impl Lists {
    /// Adds one machine for each line, which holds any of its names and perhaps `pool=NAME`.
    pub fn expect(&mut self, text: &str) -> anyhow::Result<()> {
        for (number, words) in lines(text) {
            let mut names = Vec::new();
            let mut pool = None;
            for word in words {
                match word.split_once('=') {
                    None => names.push(word),
                    Some(("pool", name)) if !name.is_empty() => pool = Some(name.into()),
                    Some(_) => bail!("line {number}: {word} is neither a name nor pool=NAME"),
                }
            }
            ensure!(!names.is_empty(), "line {number} names no machine");
            let index = self.expected.len();
            for name in &names {
                let listed = *self.by_name.entry(comparable(name)).or_insert(index);
                ensure!(listed == index, "line {number}: {name} is listed twice");
            }
            self.expected.push(Expected {
                id: as_mac(names[0]).unwrap_or_else(|| names[0].into()),
                name: names
                    .iter()
                    .find(|name| as_mac(name).is_none())
                    .map(|&name| name.into()),
                pool,
            });
        }
        Ok(())
    }

    /// Takes the output of `oc get machineconfigs`, with or without `-o name`.
    pub fn set_machine_configs(&mut self, text: &str) -> anyhow::Result<()> {
        let names: HashSet<_> = lines(text)
            .filter_map(|(_, words)| words[0].rsplit('/').next())
            .map(String::from)
            .collect();
        // An empty file is what a failed `oc` leaves, and would flag every machine.
        let has_rendered = names.iter().any(|name| name.starts_with("rendered-"));
        ensure!(
            has_rendered,
            "no line starts with a rendered MachineConfig's name"
        );
        self.machine_configs = Some(names);
        Ok(())
    }

    pub fn lacks_machine_config(&self, name: &str) -> bool {
        self.machine_configs
            .as_ref()
            .is_some_and(|names| !names.contains(name))
    }

    /// The entries of `expected` that name this machine. One without a domain matches any.
    pub fn entries_for(&self, machine: &Machine) -> Vec<usize> {
        if self.expected.is_empty() {
            return Vec::new();
        }
        let short = machine
            .hostname()
            .and_then(|name| Some(name.split_once('.')?.0));
        let names = machine.names().chain(short);
        names
            .filter_map(|name| self.by_name.get(&comparable(name)).copied())
            .collect()
    }
}

/// The numbered lines that have words outside a `#` comment.
fn lines(text: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let words = text.trim_start_matches('\u{feff}').lines().map(|line| {
        let line = line.split_once('#').map_or(line, |(before, _)| before);
        let words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>()
    });
    (1..).zip(words).filter(|(_, words)| !words.is_empty())
}

fn comparable(name: &str) -> String {
    as_mac(name).unwrap_or_else(|| name.to_ascii_lowercase())
}

fn as_mac(name: &str) -> Option<String> {
    let fits = |(index, byte): (usize, u8)| match index % 3 {
        2 => matches!(byte, b':' | b'-'),
        _ => byte.is_ascii_hexdigit(),
    };
    (name.len() == 17 && name.bytes().enumerate().all(fits))
        .then(|| name.to_ascii_lowercase().replace('-', ":"))
}
