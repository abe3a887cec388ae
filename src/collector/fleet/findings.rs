//! Compares a machine with the others, which raises its flags.

use ignfetch::config::Spec;

use super::flags::{Finding, Findings};
use super::goal::Progress;
use super::index::Slot;
use super::names::comparable;
use super::pools::{Pool, Runs};
use super::roster::{Entry, Fleet};
use super::rules::Rules;
use super::state::State;
use super::summary::Summary;
use crate::time::{self, DAY, MINUTE, Millis};

/// A finished machine's flags lapse, so that a fault that was dealt with stops alerting.
const FLAG_LIFETIME: Millis = DAY;
/// Time for a machine to retry once the cluster's own server has come up.
const RETRY_GRACE: Millis = MINUTE;
/// With more, the id is plainly shared, and comparing each pair would take too long.
const MOST_NAMESAKES_COMPARED: usize = 256;

impl Fleet {
    /// In the order of [`Flag`].
    pub(super) fn findings(
        &self,
        slot: Slot,
        state: State,
        rules: &Rules,
        now: Millis,
    ) -> Findings {
        let entry = self.entry(slot);
        let machine = &*entry.summary;
        let mut found = Findings::new();
        if state == State::Retired || (state.is_settled() && now - machine.since > FLAG_LIFETIME) {
            return found;
        }
        found.extend(self.pool_never_served(machine, state, now));
        found.extend(machine.reboots.map(Finding::RebootLoop));
        let served = (machine.delivery.as_ref())
            .and_then(|(at, got)| Some((*at, self.pools.get(&got.server, &got.pool)?)));
        let differing = |runs: fn(&Pool) -> &Runs| {
            let (at, pool) = served?;
            let other = runs(pool).nearest_differing((at, slot), time::span(rules.drift_window))?;
            Some(&self.entry(other).summary)
        };
        if let Some(rendered) = machine.served_fact(|got| &got.rendered) {
            let is_unlisted = self.lists.lacks_machine_config(rendered);
            found.extend(is_unlisted.then(|| Finding::MissingConfig(rendered.into())));
            let other = differing(|pool| &pool.rendered);
            found.extend(other.cloned().map(Finding::OtherConfig));
        }
        let fault = machine.status.fault.as_ref();
        if machine.has_newer_inner_spec {
            found.extend(Some(Finding::NewerInnerSpec));
        } else if fault.is_some_and(|fault| fault.is_about_spec) && self.was_served(machine) {
            found.extend(Some(Finding::NoCommonSpec));
        }
        if machine.served_fact(|got| &got.spec).is_some() {
            let newer =
                differing(|pool| &pool.specs).filter(|other| has_older_spec(machine, other));
            found.extend(newer.cloned().map(Finding::OlderSpec));
        }
        found.extend(self.namesakes(slot).map(Finding::SharedId));
        found.extend((machine.progress == Progress::NoConfig).then_some(Finding::NoConfig));
        found
    }

    /// How many other machines have its id now, in its own cluster.
    fn namesakes(&self, slot: Slot) -> Option<usize> {
        let ours = self.entry(slot);
        let id = &ours.summary.identity.id;
        let count = self.others_with_id(id)?;
        if count > MOST_NAMESAKES_COMPARED {
            return Some(count);
        }
        let created = |entry: &Entry| Some(entry.summary.owner.as_ref()?.created);
        let is_before = |one: &Entry, other: &Entry| {
            one.summary.owner.is_none() && Some(one.summary.heard) < created(other)
        };
        let is_rival = |other: &&Entry| {
            let clusters = ours
                .place
                .cluster
                .as_ref()
                .zip(other.place.cluster.as_ref());
            other.summary.identity.id == *id
                && other.retired_at().is_none()
                && clusters.is_none_or(|(ours, theirs)| ours == theirs)
                && !is_before(ours, other)
                && !is_before(other, ours)
        };
        let others = self
            .index
            .get(&comparable(id))
            .filter(|&other| other != slot);
        let rivals = others.map(|other| self.entry(other)).filter(is_rival);
        Some(rivals.count()).filter(|&count| count > 0)
    }

    fn was_served(&self, machine: &Summary) -> bool {
        let pool = self.pools.get(&machine.status.server, &machine.status.pool);
        pool.is_some_and(|pool| pool.was_served())
    }

    fn pool_never_served(&self, machine: &Summary, state: State, now: Millis) -> Option<Finding> {
        let is_refused = machine.is_refused_its_pool() && machine.status.pool.is_some();
        if !is_refused || state == State::Silent || self.was_served(machine) {
            return None;
        }
        match self.pools.past_bootstrap(&machine.status.server, now) {
            Some((at, other)) if now - at.max(machine.since) > RETRY_GRACE => {
                Some(Finding::PoolNeverServed(Some(other.clone())))
            }
            _ => (state <= State::Stuck).then_some(Finding::PoolNeverServed(None)),
        }
    }
}

fn has_older_spec(ours: &Summary, theirs: &Summary) -> bool {
    let spec = |machine: &Summary| Spec::parse(machine.served_fact(|got| &got.spec)?);
    spec(ours).zip(spec(theirs)).is_some_and(|(ours, theirs)| {
        ours.major() < theirs.major() || (ours != theirs && theirs.accepts(ours))
    })
}
