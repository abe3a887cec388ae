//! The views of all clusters, and where each machine belongs among them.

use std::sync::Arc;

use foldhash::HashMap;

use super::boot::Owner;
use super::churn::Departures;
use super::cluster::{Cluster, MachineObject, Member};
use super::lists::{Expected, Lists};
use super::names::{cluster_of, comparable, domain};
use super::status::Text;
use super::summary::Summary;

#[derive(Default)]
pub struct Views {
    pub all: Vec<View>,
    /// What stands in for the view of a cluster that has none.
    pub unknown: Cluster,
    /// The clusters that machines are in, and how many each has.
    names: HashMap<Text, usize>,
}

#[derive(Default)]
pub struct View {
    pub cluster: Arc<Cluster>,
    pub name: Text,
    /// The name is that of an MCS which one of its machines asked.
    pub has_learnt_name: bool,
    /// For each member, how many machines have reported as it.
    pub heard_as: Vec<u32>,
    pub departures: Departures,
}

/// One member of one view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Seat {
    pub view: usize,
    pub member: usize,
}

#[derive(Default)]
pub struct Place {
    pub cluster: Option<Text>,
    /// The view that is likely its cluster's, though that may not hold it.
    pub view: Option<usize>,
    pub seat: Option<Seat>,
    /// Any of several views may come to hold it.
    pub is_in_doubt: bool,
}

impl Views {
    pub fn member(&self, seat: Option<Seat>) -> Option<(&Cluster, &Member)> {
        let cluster = &self.all[seat?.view].cluster;
        Some((cluster, &cluster.members[seat?.member]))
    }

    pub fn is_heard(&self, seat: Seat) -> bool {
        self.all[seat.view].heard_as[seat.member] > 0
    }

    /// The cluster that has this host name's domain.
    pub fn cluster_of_host(&self, name: &str) -> Option<Text> {
        let domain = domain(name)?;
        let mut of_views = self.all.iter().map(|view| &view.name);
        let known = self.names.get_key_value(domain).map(|(name, _)| name);
        known
            .or_else(|| of_views.find(|it| ***it == *domain))
            .cloned()
    }

    /// The one member of any cluster that goes by this name.
    pub fn seat_named(&self, name: &str) -> Option<Seat> {
        let key = comparable(name);
        only(self.all.iter().enumerate().filter_map(|(view, it)| {
            let member = it.cluster.member_by_key(&key)?;
            Some(Seat { view, member })
        }))
    }

    pub fn seat_of_listed(&self, listed: &Expected) -> Option<Seat> {
        let names = listed.names.iter().filter(|_| !self.all.is_empty());
        names.into_iter().find_map(|name| self.seat_named(name))
    }

    /// Counts the machine in. [`Self::leave`] undoes it.
    pub fn enter(&mut self, machine: &Summary, listed: &[usize], lists: &Lists) -> Place {
        let by_mcs = machine.mcs.as_deref().map(cluster_of);
        let with_verdict = |verdict| {
            let all = 0..self.all.len();
            let has_mcs =
                |view: &View| (view.cluster.home).has_mcs(machine.mcs.as_ref()?, by_mcs.as_ref()?);
            all.filter(|&view| has_mcs(&self.all[view]) == verdict)
                .collect::<Vec<_>>()
        };
        let sure = with_verdict(Some(true));
        let is_sure = !sure.is_empty();
        let candidates = if is_sure { sure } else { with_verdict(None) };
        let seats =
            (candidates.iter()).filter_map(|&view| self.seat_in(view, machine, listed, lists));
        let seat = only(seats);
        let is_in_doubt = candidates.len() > 1;
        let view = seat.map(|seat| seat.view).or(only(candidates.into_iter()));
        if let Some(seat) = seat {
            let view = &mut self.all[seat.view];
            view.heard_as[seat.member] += 1;
            if let Some(name) = &by_mcs
                && view.cluster.home.domain.is_none()
                && !std::mem::replace(&mut view.has_learnt_name, true)
            {
                view.name = name.as_str().into();
            }
        }
        let of_view = view.filter(|_| is_sure || seat.is_some());
        let name = (of_view.map(|view| &*self.all[view].name))
            .or(machine.owner.as_ref().map(|owner| &*owner.cluster))
            .or(by_mcs.as_deref());
        let cluster = name.map(|name| match self.names.get_key_value(name) {
            Some((known, _)) => known.clone(),
            None => name.into(),
        });
        if let Some(name) = &cluster {
            *self.names.entry(name.clone()).or_default() += 1;
        }
        Place {
            cluster,
            view,
            seat,
            is_in_doubt,
        }
    }

    pub fn leave(&mut self, place: &Place) {
        if let Some(seat) = place.seat {
            self.all[seat.view].heard_as[seat.member] -= 1;
        }
        if let Some(name) = &place.cluster
            && let Some(count) = self.names.get_mut(name)
        {
            *count -= 1;
            if *count == 0 {
                self.names.remove(name);
            }
        }
    }

    /// The list can supply a name that the reports lack.
    fn seat_in(
        &self,
        view: usize,
        machine: &Summary,
        listed: &[usize],
        lists: &Lists,
    ) -> Option<Seat> {
        let cluster = &self.all[view].cluster;
        let names = listed
            .iter()
            .flat_map(|&listed| &lists.expected[listed].names);
        let member =
            cluster.member_for(machine, names.filter_map(|it| cluster.member_named(it)))?;
        // The next Machine on the same host, or at the same address, has no part in this boot.
        let is_successor = (machine.owner.as_deref())
            .filter(|owner| owner.source == cluster.home.source)
            .filter(|owner| cluster.has_all_machines && living(cluster, owner).is_none())
            .zip(cluster.members[member].machine.as_ref())
            .is_some_and(|(owner, object)| {
                (&object.name, object.created) != (&owner.name, owner.created)
            });
        (!is_successor).then_some(Seat { view, member })
    }

    /// Whose the machine's boot is by these views, and whether that Machine has been deleted.
    pub fn owner_of(&self, machine: &Summary, place: &Place) -> Option<Arc<Owner>> {
        let known = machine.owner.as_ref();
        let seated = self.member(place.seat).zip(place.cluster.as_ref());
        let (cluster, mut owner) = match (seated, known) {
            (Some(((cluster, member), name)), _) if let Some(object) = &member.machine => {
                let owner = Owner {
                    source: cluster.home.source.clone(),
                    cluster: name.clone(),
                    name: object.name.clone(),
                    created: object.created,
                    deleted: None,
                };
                (cluster, owner)
            }
            (_, None) => return None,
            (_, Some(known)) => {
                let mut clusters = self.all.iter().map(|view| &*view.cluster);
                match clusters.find(|it| it.home.source == known.source && it.has_all_machines) {
                    // It is there, and nothing connects it with this boot any more.
                    Some(cluster) if living(cluster, known).is_some() => return None,
                    Some(cluster) => (cluster, Owner::clone(known)),
                    None => return Some(known.clone()),
                }
            }
        };
        if living(cluster, &owner).is_none() {
            owner.deleted = known.and_then(|known| known.deleted).or(cluster.saved);
        }
        Some(
            known
                .filter(|known| ***known == owner)
                .cloned()
                .unwrap_or_else(|| owner.into()),
        )
    }
}

/// The Machine, unless it is gone or going.
fn living<'a>(cluster: &'a Cluster, owner: &Owner) -> Option<&'a MachineObject> {
    let object = cluster.machine_named(&owner.name)?;
    (object.created == owner.created && !object.is_being_deleted).then_some(object)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
