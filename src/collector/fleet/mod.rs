//! What the reports say about the fleet. This is derived state: replaying the stored reports
//! rebuilds it. It does no I/O and reads no clock, so tests run hours in milliseconds.

mod assess;
mod cause;
mod flags;
mod lists;
mod machine;
mod row;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use assess::{Assessment, Rules, SilenceRules};
pub use cause::{Cause, Group, group};
pub use flags::Flag;
pub use lists::Lists;
pub use machine::{Boot, Machine};
pub use row::Row;
pub use state::State;

use crate::report::Report;
use crate::time::Millis;

/// Cheap to clone, so that a reader takes a copy and never holds up the writer.
#[derive(Clone, Default)]
pub struct Fleet {
    machines: BTreeMap<Arc<str>, Arc<Machine>>,
}

impl Fleet {
    pub fn len(&self) -> usize {
        self.machines.len()
    }

    pub fn contains(&self, id: &str) -> bool {
        self.machines.contains_key(id)
    }

    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.machines.values().map(Arc::as_ref)
    }

    pub fn record(&mut self, report: Report, received: Millis) {
        let report = Arc::new(report);
        let id = report.machine.id.as_str();
        if let Some(machine) = self.machines.get_mut(id) {
            Arc::make_mut(machine).record(&report, received);
        } else {
            let machine = Machine::new(&report, received);
            self.machines.insert(id.into(), machine.into());
        }
    }

    pub fn forget(&mut self, id: &str) -> bool {
        self.machines.remove(id).is_some()
    }

    /// Drops the boots last heard before `cutoff`, and the machines left with none.
    pub fn forget_before(&mut self, cutoff: Millis, is_kept: impl Fn(&str) -> bool) {
        self.machines.retain(|id, machine| {
            if is_kept(id) || machine.boots().all(|boot| boot.heard >= cutoff) {
                return true;
            }
            Arc::make_mut(machine).forget_before(cutoff)
        });
    }
}
