//! Gathers machines by their cause, so that one dead balancer reads as one problem.

use foldhash::HashMap;

use super::assessment::Assessment;
use super::cause::Cause;
use super::flags::Flag;
use super::state::State;
use crate::time::Millis;

/// How many of a group's worst members are kept in order.
const FEW: usize = 8;

/// What a card shows is counted as members are added, since each later pass misses the cache.
pub struct Group<'a> {
    pub cause: Cause<'a>,
    /// In no order, since most views show only a few.
    pub members: Vec<&'a Assessment>,
    /// How many are in each of [`State::ALL`].
    pub states: [usize; State::ALL.len()],
    /// For each of [`Flag::ALL`], an example and how many have it.
    pub flagged: [Option<(&'a Assessment, usize)>; Flag::ALL.len()],
    pub with_csr: Vec<&'a Assessment>,
    pub oldest: Option<Millis>,
    /// The members that others wait for.
    roots: Vec<&'a Assessment>,
    /// Never empty.
    worst: Vec<&'a Assessment>,
}

impl<'a> Group<'a> {
    fn new(cause: Cause<'a>) -> Self {
        Self {
            cause,
            members: Vec::new(),
            states: Default::default(),
            flagged: Default::default(),
            with_csr: Vec::new(),
            oldest: None,
            roots: Vec::new(),
            worst: Vec::new(),
        }
    }

    fn add(&mut self, one: &'a Assessment) {
        self.members.push(one);
        self.states[one.state as usize] += 1;
        for flag in one.flags() {
            self.flagged[flag as usize].get_or_insert((one, 0)).1 += 1;
        }
        if one.gist.has_csr {
            self.with_csr.push(one);
        }
        self.roots.extend((one.holds_up() > 0).then_some(one));
        self.oldest = self.oldest.into_iter().chain(one.since).min();
        keep_worst(&mut self.worst, one, FEW);
    }

    pub fn worst(&self) -> &'a Assessment {
        self.worst[0]
    }

    /// The worst `count` members, in order.
    pub fn first(&self, count: usize) -> Vec<&'a Assessment> {
        if count <= FEW {
            return self.worst.iter().copied().take(count).collect();
        }
        let mut first = self.members.clone();
        if count < first.len() {
            first.select_nth_unstable_by(count, |one, other| one.worst_first(other));
            first.truncate(count);
        }
        first.sort_by(|one, other| one.worst_first(other));
        first
    }
}

/// Offers a machine to a short list in order, which keeps the worst `count`.
pub fn keep_worst<'a>(worst: &mut Vec<&'a Assessment>, one: &'a Assessment, count: usize) {
    let is_before = |known: &&Assessment| known.worst_first(one).is_lt();
    if worst.len() < count || !worst.last().is_some_and(is_before) {
        worst.insert(worst.partition_point(is_before), one);
        worst.truncate(count);
    }
}

/// Worst first, and among equals the largest. Machines that only wait follow their root cause.
pub fn group<'a>(machines: impl IntoIterator<Item = &'a Assessment>) -> Vec<Group<'a>> {
    let mut by_cause = HashMap::default();
    for one in machines {
        let group = by_cause.entry(one.cause());
        group
            .or_insert_with_key(|&cause| Group::new(cause))
            .add(one);
    }
    let mut groups: Vec<_> = by_cause.into_values().collect();
    let rank = |group: &Group| (group.worst().severity(), usize::MAX - group.members.len());
    groups.sort_by(|one, other| {
        rank(one)
            .cmp(&rank(other))
            .then_with(|| one.worst().worst_first(other.worst()))
    });
    let place_of_root = |(own, group): (usize, &Group)| {
        let awaited = group.worst().waits_for();
        let has_root = |other: &Group| {
            (other.roots.iter()).any(|root| awaited.is_some_and(|it| *it.key == *root.key()))
        };
        awaited
            .and_then(|_| groups.iter().position(has_root))
            .unwrap_or(own)
    };
    let places: Vec<_> = groups.iter().enumerate().map(place_of_root).collect();
    let mut placed: Vec<_> = places.into_iter().zip(groups).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, group)| group).collect()
}
