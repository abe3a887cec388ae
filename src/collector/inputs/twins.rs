//! Makes one machine of a console and a journal that are both its own.

use std::collections::HashMap;

use crate::logs::Machine;

/// `ties` gives what else identifies a machine, such as its Machine. Two logs are one machine's if
/// they alone share such a thing or an address, and only one of them is a journal.
pub fn merge_twins(machines: Vec<Machine>, ties: impl Fn(&Machine) -> Vec<String>) -> Vec<Machine> {
    let mut holders = HashMap::<_, Vec<_>>::new();
    for (index, machine) in machines.iter().enumerate() {
        let mut keys = [ties(machine), machine.addresses().to_vec()].concat();
        keys.sort();
        keys.dedup();
        keys.into_iter()
            .for_each(|key| holders.entry(key).or_default().push(index));
    }
    let is_pair = |both: &[usize; 2]| {
        let [one, other] = both.map(|index| &machines[index]);
        one.is_journal() != other.is_journal()
    };
    let mut pairs: Vec<[usize; 2]> = holders
        .into_values()
        .filter_map(|it| it.try_into().ok())
        .filter(is_pair)
        .collect();
    pairs.sort_unstable();
    let mut machines: Vec<_> = machines.into_iter().map(Some).collect();
    for [one, other] in pairs {
        if let Ok([ours @ Some(_), theirs @ Some(_)]) = machines.get_disjoint_mut([one, other]) {
            *ours = ours.take().zip(theirs.take()).map(merged);
        }
    }
    machines.into_iter().flatten().collect()
}

/// A journal goes further than a console, but cannot hold what ended the machine.
fn merged((one, other): (Machine, Machine)) -> Machine {
    let (journal, console) = if one.is_journal() {
        (one, other)
    } else {
        (other, one)
    };
    let has_more = match (
        console.is_named_by_ignfetch(),
        journal.is_named_by_ignfetch(),
    ) {
        (true, false) => true,
        (false, true) => false,
        _ => console.has_failed() && !journal.is_faulty() && !journal.has_reached_goal(),
    };
    let (mut kept, other) = if has_more {
        (console, journal)
    } else {
        (journal, console)
    };
    kept.learn(other.given_name(), other.hostname(), other.addresses());
    kept
}
