//! One cluster at one moment, and which of its members a machine's reports are from.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use foldhash::HashMap;

use super::home::Home;
use super::member::{Hardware, MachineObject, Member};
use super::refusal::Refusal;
use super::rendered::RenderedConfigs;
use crate::fleet::goal::Goal;
use crate::fleet::item::SharedList;
use crate::fleet::names::{as_mac, comparable, without_domain};
use crate::fleet::summary::Summary;
use crate::logs::mcs::Requests;
use crate::time::{DAY, MINUTE, Millis};

/// How far the cluster's clock may be from the collector's.
pub const CLOCK_SLACK: Millis = MINUTE;
/// A view of the cluster that is older than this is no longer being refreshed.
pub const STALE_AFTER: Millis = 10 * MINUTE;
/// A fetch asks every few seconds, so an older refusal is not the one that it gets now.
const REFUSAL_LIFETIME: Millis = 10 * MINUTE;

#[derive(Default)]
pub struct Cluster {
    pub home: Home,
    pub members: SharedList<Member>,
    /// The two maps keep hashes, since the names would take a quarter of a view's memory.
    hasher: RandomState,
    /// `None` where several members have the name.
    by_name: HashMap<u64, Option<u32>>,
    by_machine: HashMap<u64, u32>,
    /// When it was true. `None` until a cluster has answered.
    pub saved: Option<Millis>,
    /// Whether a Machine that it lacks has been deleted.
    pub has_all_machines: bool,
    /// How long a machine may take to become a Ready node.
    pub join_within: Millis,
    /// The real time, when reports come from logs and so have no dates.
    pub logs_read_at: Option<Millis>,
    pub requests: Requests,
    /// For each pool whose last request was refused.
    refusals: HashMap<Arc<str>, Arc<Refusal>>,
    pub rendered: RenderedConfigs,
}

impl Cluster {
    pub fn new(mut members: Vec<Member>) -> Self {
        let mut cluster = Self::default();
        members.shrink_to_fit();
        for (index, member) in (0..).zip(&members) {
            let short = member.names.iter().filter_map(|name| without_domain(name));
            for name in member.names().chain(member.addresses()).chain(short) {
                let hash = cluster.hash(&comparable(name));
                let known = cluster.by_name.entry(hash).or_insert(Some(index));
                *known = known.filter(|known| *known == index);
            }
            if let Some(object) = &member.machine {
                cluster.by_machine.insert(cluster.hash(&object.name), index);
            }
        }
        cluster.members = members.into();
        cluster
    }

    fn hash(&self, name: &str) -> u64 {
        self.hasher.hash_one(name)
    }

    pub fn machine_named(&self, name: &str) -> Option<&MachineObject> {
        let index = *self.by_machine.get(&self.hash(name))?;
        self.members[index as usize].machine.as_ref()
    }

    pub fn set_requests(&mut self, requests: Requests) {
        let mut oldest_first: Vec<_> = requests.by_address.values().collect();
        oldest_first.sort_by_key(|request| request.at);
        let newest = oldest_first.last().map_or(0, |request| request.at);
        for request in oldest_first {
            match Refusal::of(request).filter(|_| newest - request.at < REFUSAL_LIFETIME) {
                Some(refusal) => self.refusals.insert(request.pool.clone(), refusal),
                None => self.refusals.remove(&request.pool),
            };
        }
        self.requests = requests;
    }

    /// Why the MCS refuses a machine that has reported a bare status. Behind a balancer, only the pool tells.
    pub(in crate::fleet) fn refusal_of(&self, machine: &Summary) -> Option<Arc<Refusal>> {
        if self.requests.by_address.is_empty() {
            return None;
        }
        let pool = machine.status.pool.as_ref()?;
        let by_address = |address: &str| self.requests.by_address.get(&address.parse().ok()?);
        let own = (machine.addresses().filter_map(by_address)).find(|it| it.pool == *pool);
        match own {
            Some(request) => Refusal::of(request),
            None => self.refusals.get(pool).cloned(),
        }
    }

    /// `key` is a name in its comparable form.
    pub fn member_by_key(&self, key: &str) -> Option<usize> {
        let find = |key| {
            let found = self.by_name.get(&self.hash(key))?;
            Some(found.map(|index| index as usize))
        };
        let by_label = || {
            let index = find(without_domain(key)?)??;
            let is_ours = !self.home.is_foreign_host(key) && self.members[index].answers_to(key);
            is_ours.then_some(index)
        };
        find(key).unwrap_or_else(by_label)
    }

    pub fn member_named(&self, name: &str) -> Option<usize> {
        self.member_by_key(&comparable(name))
    }

    /// Whether most of the masters are Ready.
    pub fn has_control_plane(&self) -> bool {
        let nodes = self.members.iter().filter_map(|it| it.node.as_ref());
        let masters = nodes.filter(|node| node.is_master);
        let (ready, others): (Vec<_>, Vec<_>) = masters.partition(|node| node.is_ready);
        ready.len() > others.len()
    }

    /// Hardware settles it. A name or an address counts only if nothing speaks against it.
    pub(in crate::fleet) fn member_for(
        &self,
        machine: &Summary,
        by_list: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        // A bootstrap machine is no node, though one may take over its address.
        if self.members.is_empty() || machine.goal == Some(Goal::Bootstrap) {
            return None;
        }
        let identity = &machine.identity;
        let ids = identity.uuid.as_deref().into_iter();
        let ids = ids.chain(identity.lasting_macs()).chain(instance(machine));
        let by_hardware = ids.filter_map(|id| self.member_named(id));
        let names = machine.names().filter(|name| as_mac(name).is_none());
        let by_name = names.chain(machine.addresses());
        let by_name = by_name.filter_map(|name| self.member_named(name));
        let by_name = by_name.chain(by_list);
        let may_be = |index: &usize| self.may_be(&self.members[*index], machine);
        // A Machine goes before the Node that an earlier install left behind.
        let found = by_hardware.chain(by_name.filter(may_be));
        found.min_by_key(|&index| self.members[index].machine.is_none())
    }

    fn may_be(&self, member: &Member, machine: &Summary) -> bool {
        let (ours, theirs) = (&member.hardware, &machine.identity);
        let differ = |ours: &[Box<str>], theirs: &[&str]| {
            let is_ours = |one: &&str| ours.iter().any(|our| our.eq_ignore_ascii_case(one));
            !ours.is_empty() && !theirs.is_empty() && !theirs.iter().any(is_ours)
        };
        let is_other_hardware = differ(ours.instance.as_slice(), instance(machine).as_slice())
            || differ(&ours.uuids, theirs.uuid.as_deref().as_slice())
            || differ(&ours.macs, &theirs.lasting_macs().collect::<Vec<_>>());
        let has_name = |name: &str| member.answers_to(name);
        let is_other_node =
            member.node.is_some() && theirs.hostname.is_some() && !machine.names().any(has_name);
        // A replacement often gets the address of the machine before it, and with that its name.
        let born = match (&member.machine, &member.node) {
            (Some(object), None) => Some(object.created),
            // The first masters are older than their Machines.
            (_, Some(node)) => Some(node.created - DAY),
            (None, None) => None,
        };
        let was_before = born.is_some_and(|born| !self.was_heard_since(machine, born));
        !is_other_hardware && !is_other_node && !was_before
    }

    pub(super) fn was_heard_since(&self, machine: &Summary, at: Millis) -> bool {
        self.logs_read_at.is_some() || machine.heard + CLOCK_SLACK >= at
    }
}

/// A console log of AWS's has the instance for its id.
fn instance(machine: &Summary) -> Option<&str> {
    let identity = &machine.identity;
    let id = Some(&*identity.id).filter(|id| Hardware::is_instance(id));
    identity.instance.as_deref().or(id)
}
