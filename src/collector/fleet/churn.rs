//! MachineSets whose Machines are replaced before they get a node. A health check does that after ten
//! minutes, so none of them lives long enough to count as stuck.

use std::sync::Arc;

use foldhash::HashMap;

use super::cluster::{Cluster, Member};
use crate::text::counted;
use crate::time::{HOUR, Millis};

/// Once may be a scale-down, or a person's second try.
const LEAST_ROUNDS: usize = 2;
const FORGOTTEN_AFTER: Millis = 2 * HOUR;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Churn {
    pub set: Box<str>,
    pub last: Departure,
    machines: usize,
    /// In how many views a Machine was missed.
    rounds: usize,
    pub since: Millis,
}

/// A Machine that was deleted before it had a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Departure {
    pub name: Box<str>,
    pub created: Millis,
    pub at: Millis,
    /// What held it up, and the next step.
    pub cause: String,
    pub hint: Option<String>,
    pub is_explained: bool,
}

/// Of one cluster, by MachineSet.
#[derive(Default)]
pub struct Departures(HashMap<Box<str>, Arc<Churn>>);

impl Departures {
    pub fn add(&mut self, set: &str, departure: Departure) {
        let first = || Churn {
            set: set.into(),
            last: departure.clone(),
            machines: 0,
            rounds: 1,
            since: departure.created,
        };
        let churn = Arc::make_mut(self.0.entry(set.into()).or_insert_with(|| first().into()));
        churn.machines += 1;
        churn.rounds += usize::from(departure.at != churn.last.at);
        if departure.is_explained || !churn.last.is_explained {
            churn.last = departure;
        } else {
            (churn.last.at, churn.last.created) = (departure.at, departure.created);
        }
    }

    /// A MachineSet is over it once one of the replacements has a node.
    pub fn forget_mended(&mut self, cluster: &Cluster) {
        let now = cluster.saved.unwrap_or(0);
        self.0.retain(|set, churn| {
            let has_come = |member: &Member| {
                let object = member
                    .machine
                    .as_ref()
                    .filter(|it| it.has_node || member.node.is_some());
                member.placement.set.as_ref() == Some(set)
                    && object.is_some_and(|it| it.created > churn.last.created)
            };
            now - churn.last.at < FORGOTTEN_AFTER && !cluster.members.iter().any(has_come)
        });
    }

    /// If this member is the next in such a row.
    pub fn churn_of(&self, member: &Member) -> Option<&Arc<Churn>> {
        let churn = self.0.get(member.placement.set.as_ref()?)?;
        let is_next = member.awaited_machine()?.created >= churn.last.created;
        (is_next && churn.rounds >= LEAST_ROUNDS && member.csr.is_none()).then_some(churn)
    }
}

impl Churn {
    pub fn describe(&self) -> String {
        format!(
            "MachineSet {} has replaced {} that never got a node. The last cause, on {}: {}",
            self.set,
            counted(self.machines, "Machine"),
            self.last.name,
            self.last.cause
        )
    }
}
