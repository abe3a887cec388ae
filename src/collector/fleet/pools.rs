//! What the servers have handed out, kept in order as reports arrive. One machine is compared with
//! all the others by a few look-ups, whatever their number.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use foldhash::HashMap;

use super::index::Slot;
use super::status::{Delivery, Text};
use super::summary::Summary;
use crate::time::Millis;

/// The only pools that the bootstrap server answers.
const BOOTSTRAP_POOLS: [&str; 2] = ["master", "arbiter"];
/// More than any cluster has. It bounds the search among pools that a sender makes up.
const POOLS_SEARCHED: usize = 64;

/// A moment, and the machine that it belongs to.
pub type Event = (Millis, Slot);

/// By server and then by name. Every cluster has a `worker`, so the name alone is not enough.
#[derive(Default)]
pub struct Pools(HashMap<Option<Text>, BTreeMap<Text, Pool>>);

#[derive(Default)]
pub struct Pool {
    served: BTreeSet<Event>,
    /// The machines that it is refused to, each with the time when it will count as silent.
    refused: BTreeSet<Event>,
    pub rendered: Runs,
    pub specs: Runs,
}

impl Pool {
    pub fn was_served(&self) -> bool {
        !self.served.is_empty()
    }
}

impl Pools {
    pub fn get(&self, server: &Option<Text>, pool: &Option<Text>) -> Option<&Pool> {
        self.0.get(server)?.get(pool.as_ref()?)
    }

    /// The first sign that bootstrap is over: when the server served a pool that the bootstrap
    /// server refuses, and which. A pool that it refuses again is no sign, because that is a new
    /// install under the old name.
    pub fn past_bootstrap(&self, server: &Option<Text>, now: Millis) -> Option<(Millis, &Text)> {
        let pools = self.0.get(server)?.iter().take(POOLS_SEARCHED);
        let signs = pools.filter_map(|(name, pool)| {
            let is_refused = pool.refused.last().is_some_and(|(until, _)| *until >= now);
            let is_sign = !BOOTSTRAP_POOLS.contains(&&**name) && !is_refused;
            Some((pool.served.first().filter(|_| is_sign)?.0, name))
        });
        signs.min()
    }

    /// Enters or withdraws all that one machine adds.
    pub fn set(&mut self, slot: Slot, machine: &Summary, is_present: bool) {
        let toggle = |events: &mut BTreeSet<Event>, at| match is_present {
            true => events.insert((at, slot)),
            false => events.remove(&(at, slot)),
        };
        for (at, delivery) in &machine.served {
            self.change(&delivery.server, &delivery.pool, |pool| {
                _ = toggle(&mut pool.served, *at)
            });
        }
        if machine.is_refused_its_pool() {
            let (status, until) = (&machine.status, machine.heard + machine.longest_quiet);
            self.change(&status.server, &status.pool, |pool| {
                _ = toggle(&mut pool.refused, until)
            });
        }
        if let Some((at, delivery)) = &machine.delivery {
            let Delivery {
                server,
                pool,
                rendered,
                spec,
                ..
            } = &**delivery;
            self.change(server, pool, |pool| {
                pool.rendered
                    .set((*at, slot), rendered.clone().filter(|_| is_present));
                pool.specs
                    .set((*at, slot), spec.clone().filter(|_| is_present));
            });
        }
    }

    fn change(
        &mut self,
        server: &Option<Text>,
        name: &Option<Text>,
        change: impl FnOnce(&mut Pool),
    ) {
        let Some(name) = name else { return };
        let pools = self.0.entry(server.clone()).or_default();
        let pool = pools.entry(name.clone()).or_default();
        change(pool);
        let has_values = !pool.rendered.values.is_empty() || !pool.specs.values.is_empty();
        if pool.served.is_empty() && pool.refused.is_empty() && !has_values {
            pools.remove(name);
        }
        if pools.is_empty() {
            self.0.remove(server);
        }
    }
}

/// Values in time order, in which equal ones form runs.
#[derive(Default)]
pub struct Runs {
    values: BTreeMap<Event, Text>,
    /// The start of each run but the first, and the end of the run before it.
    borders: BTreeMap<Event, Event>,
}

impl Runs {
    fn set(&mut self, event: Event, value: Option<Text>) {
        match value {
            Some(value) => self.values.insert(event, value),
            None => self.values.remove(&event),
        };
        self.borders.remove(&event);
        for (start, value) in self.values.range(event..).take(2) {
            match self.values.range(..start).next_back() {
                Some((end, before)) if before != value => self.borders.insert(*start, *end),
                _ => self.borders.remove(start),
            };
        }
    }

    /// The machine nearest in time whose value differs, if that is within `window`. It lies just
    /// outside the event's own run.
    pub fn nearest_differing(&self, event: Event, window: Millis) -> Option<Slot> {
        if self.borders.is_empty() {
            return None;
        }
        let before = self.borders.range(..=event).next_back().map(|(_, end)| end);
        let after = self
            .borders
            .range((Excluded(event), Unbounded))
            .next()
            .map(|(start, _)| start);
        let gap = |other: &&Event| (other.0 - event.0).abs();
        let nearest = before.into_iter().chain(after).min_by_key(gap)?;
        (gap(&nearest) <= window).then_some(nearest.1)
    }
}
