//! Takes a new view of one cluster.

use std::sync::Arc;

use super::churn::Departure;
use super::cluster::Cluster;
use super::roster::{Entry, Fleet};
use super::rules::Rules;
use super::state::State;
use super::views::{Seat, View};
use crate::time::Millis;

impl Fleet {
    /// Each cluster keeps its `index`. Gives back the view that it had.
    pub fn set_view(&mut self, index: usize, cluster: Cluster, rules: &Rules) -> Arc<Cluster> {
        if self.views.all.len() <= index {
            self.views.all.resize_with(index + 1, View::default);
        }
        self.count_departures(index, &cluster, rules);
        let view = &mut self.views.all[index];
        view.departures.forget_mended(&cluster);
        if cluster.home.domain.is_some() || !view.has_learnt_name {
            view.name = cluster.home.name().into();
        }
        view.heard_as = vec![0; cluster.members.len()];
        let old = std::mem::replace(&mut view.cluster, cluster.into());

        let is_another = old.saved.is_none() || old.home != view.cluster.home;
        let mut moved = Vec::new();
        for (slot, entry) in self.slots.iter_mut().enumerate() {
            let Some(Entry { place, .. }) = entry else {
                continue;
            };
            place.seat.take_if(|seat| seat.view == index);
            let may_come = place.seat.is_none() && (is_another || place.is_in_doubt);
            moved.extend((may_come || place.view == Some(index)).then_some(slot));
        }
        moved.into_iter().for_each(|slot| self.find_place(slot));
        old
    }

    /// Each cluster's name, and when its view was true.
    pub fn view_times(&self) -> impl Iterator<Item = (&str, Millis)> {
        (self.views.all.iter()).filter_map(|view| Some((&*view.name, view.cluster.saved?)))
    }

    /// While the old view still tells what held them up.
    fn count_departures(&mut self, view: usize, new: &Cluster, rules: &Rules) {
        let old = self.views.all[view].cluster.clone();
        let Some(now) = new.saved.filter(|_| new.has_all_machines) else {
            return;
        };
        for (index, member) in old.members.iter().enumerate() {
            let Some((object, set)) = member.awaited_machine().zip(member.placement.set.as_ref())
            else {
                continue;
            };
            if (new.machine_named(&object.name)).is_some_and(|it| !it.is_being_deleted) {
                continue;
            }
            let seat = Seat {
                view,
                member: index,
            };
            let Some(mut one) = self.assess_seat(seat, rules, now).into_iter().next() else {
                continue;
            };
            one.churn = None;
            // Its instance may have been stopped before its Machine was missed.
            if one.state == State::Silent && one.fault().is_some() {
                one.state = State::Stuck;
            }
            let departure = Departure {
                name: object.name.clone(),
                created: object.created,
                at: now,
                cause: one.cause().label().unwrap_or_else(|| one.cause().title())
                    + &one
                        .error()
                        .map_or(String::new(), |error| format!(": {error}")),
                hint: one.next_step().map(Into::into),
                is_explained: one.fault().is_some()
                    || one.refusal.is_some()
                    || one.error().is_some(),
            };
            self.views.all[view].departures.add(set, departure);
        }
    }
}
