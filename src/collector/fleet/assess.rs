//! Judges machines at one moment.

use std::sync::Arc;

use super::assessment::{Assessment, Gist};
use super::cluster::Verdict;
use super::dependence;
use super::flags::{Finding, Findings};
use super::goal::Cutoff;
use super::index::Slot;
use super::item::Item;
use super::names::{comparable, without_domain};
use super::roster::{Entry, Fleet};
use super::rules::Rules;
use super::state::State;
use super::views::Seat;
use crate::time::Millis;

impl Fleet {
    /// In no order.
    pub fn assess(&self, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let mut all = Vec::with_capacity(self.len());
        let slots = (0..self.slots.len()).filter(|&slot| self.slots[slot].is_some());
        all.extend(slots.map(|slot| self.assess_one(slot, rules, now)));
        let mut heard_as: Vec<_> = self
            .views
            .all
            .iter()
            .map(|it| it.heard_as.clone())
            .collect();
        for listed in (0..self.heard_as.len()).filter(|&listed| self.heard_as[listed] == 0) {
            let seat = self.views.seat_of_listed(&self.lists.expected[listed]);
            all.push(self.assess_missing(listed, seat, rules, now));
            seat.inspect(|seat| heard_as[seat.view][seat.member] += 1);
        }
        for (view, heard_as) in heard_as.iter().enumerate() {
            let unheard = (0..heard_as.len()).filter(|&member| heard_as[member] == 0);
            let seats = unheard.map(|member| Seat { view, member });
            all.extend(seats.filter_map(|seat| self.assess_stranger(seat, false, rules, now)));
        }
        dependence::link(&mut all, rules.silence.is_some());
        all
    }

    /// The machines that have this id or, if none has, this boot or any other name. Worst first.
    pub fn find(&self, name: &str, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let mut found = self.find_alone(name, rules, now);
        if found.iter().any(dependence::may_be_linked) && self.has_install_under_way() {
            let mut all = self.assess(rules, now);
            all.retain(|one| found.iter().any(|wanted| wanted.key() == one.key()));
            found = all;
        }
        found.sort_by(Assessment::worst_first);
        found
    }

    /// Whether any machine may be one that others wait for. It spares the page of one machine a
    /// view of the whole fleet.
    fn has_install_under_way(&self) -> bool {
        let mut machines = self.slots.iter().flatten().map(|entry| &entry.summary);
        let is_worker = |pool: &str| !matches!(pool, "master" | "arbiter");
        !self.views.all.is_empty() || machines.any(|it| !it.pool.as_deref().is_some_and(is_worker))
    }

    fn find_alone(&self, name: &str, rules: &Rules, now: Millis) -> Vec<Assessment> {
        let key = comparable(name);
        let named = |key: &str| -> Vec<Slot> {
            let has_name = |slot: &Slot| {
                let machine = &self.entry(*slot).summary;
                let mut names = machine.names().chain(machine.identity.short_hostname());
                names.any(|known| comparable(known) == key)
            };
            self.index.get(key).filter(has_name).collect()
        };
        let mut slots = named(&key);
        let has_id = |slot: &Slot| *self.entry(*slot).summary.identity.id == *name;
        if slots.iter().any(has_id) {
            slots.retain(has_id);
        } else if let Some((slot, _)) = self.owner_of(name) {
            slots = vec![slot];
        } else if let Some(listed) = self.lists.entry_named(name).filter(|_| slots.is_empty()) {
            if self.heard_as[listed] == 0 {
                let seat = self.views.seat_of_listed(&self.lists.expected[listed]);
                return vec![self.assess_missing(listed, seat, rules, now)];
            }
            for name in &self.lists.expected[listed].names {
                let name = comparable(name);
                slots.extend(named(&name));
                slots.extend(without_domain(&name).into_iter().flat_map(named));
            }
            slots.retain(|&slot| self.entry(slot).listed.contains(&listed));
            slots.sort_unstable();
            slots.dedup();
        } else if slots.is_empty() {
            let views = self.views.all.iter().enumerate();
            let seats = views.filter_map(|(view, it)| {
                let member = it.cluster.member_by_key(&key)?;
                Some(Seat { view, member })
            });
            let in_one = |seat| self.assess_seat(seat, rules, now);
            return seats.flat_map(in_one).collect();
        }
        let assess = |slot| self.assess_one(slot, rules, now);
        slots.into_iter().map(assess).collect()
    }

    /// The machines that have reported as this member, or else the member alone.
    pub(super) fn assess_seat(&self, seat: Seat, rules: &Rules, now: Millis) -> Vec<Assessment> {
        if !self.views.is_heard(seat) {
            return Vec::from_iter(self.assess_stranger(seat, true, rules, now));
        }
        let is_seated = |entry: &Entry| entry.place.seat == Some(seat);
        let all = 0..self.slots.len();
        let seated = all.filter(|&slot| self.slots[slot].as_ref().is_some_and(is_seated));
        seated
            .map(|slot| self.assess_one(slot, rules, now))
            .collect()
    }

    fn assess_one(&self, slot: Slot, rules: &Rules, now: Millis) -> Assessment {
        let entry = self.entry(slot);
        let machine = &entry.summary;
        let overdue = (rules.silence.as_ref())
            .filter(|silence| silence.is_overdue(machine, &self.downtime, now));
        let (reported, cutoff) = match (machine.state, machine.cutoff) {
            (State::Running | State::Unconfirmed, _) if rules.silence.is_none() => {
                ((State::Unconfirmed, machine.since), Some(Cutoff::EndOfLog))
            }
            (state, cutoff) if overdue.is_none() => ((state, machine.since), cutoff),
            (State::Running, Some(cutoff)) => ((State::Unconfirmed, machine.heard), Some(cutoff)),
            _ => ((State::Silent, machine.heard), None),
        };
        let view = entry.place.view.map(|view| &self.views.all[view]);
        let member = (entry.place.seat)
            .map(|seat| Item::new(&self.views.all[seat.view].cluster.members, seat.member));
        let (verdict, (state, since)) = match (entry.retired_at(), view) {
            (Some(at), _) => (None, (State::Retired, at)),
            (_, Some(view)) => (view.cluster).judge(member.as_deref(), machine, reported, now),
            (_, None) => self.views.unknown.judge(None, machine, reported, now),
        };
        let mut findings = self.findings(slot, state, rules, now);
        let fault = machine
            .status
            .fault
            .as_ref()
            .filter(|_| verdict.is_none() && state <= State::Waiting);
        let refusal = view.filter(|_| fault.is_some_and(|fault| fault.is_bare_status));
        let refusal = refusal.and_then(|view| view.cluster.refusal_of(machine));
        findings.retain(|it| (verdict.is_none() && refusal.is_none()) || !it.is_about_failing());
        let by_hostname = || {
            self.views
                .cluster_of_host(machine.identity.hostname.as_ref()?)
        };
        let mut one = Assessment {
            machine: Some(machine.clone()),
            cluster: entry.place.cluster.clone().or_else(by_hostname),
            view: view.map(|view| view.cluster.clone()),
            member,
            refusal,
            churn: None,
            dependence: None,
            verdict,
            listed: (entry.listed.first()).map(|&listed| Item::new(&self.lists.expected, listed)),
            state,
            since: Some(since),
            cutoff: cutoff.filter(|_| state == State::Unconfirmed),
            findings,
            gist: Gist::default(),
            order: machine.id_order,
            has_shared_id: self.others_with_id(&machine.identity.id).is_some(),
            was_removed: false,
            may_be_unheard: overdue
                .is_some_and(|silence| silence.last_refusal >= Some(machine.heard)),
        };
        self.add_clusters_findings(&mut one, entry.place.view);
        one.set_gist();
        one
    }

    fn assess_missing(
        &self,
        listed: usize,
        seat: Option<Seat>,
        rules: &Rules,
        now: Millis,
    ) -> Assessment {
        let expected = &self.lists.expected[listed];
        let seat = seat.filter(|&seat| !self.views.is_heard(seat));
        let known = seat.and_then(|seat| self.assess_member(seat, true, rules, now));
        let mut one = Assessment {
            listed: Some(Item::new(&self.lists.expected, listed)),
            order: expected.line.into(),
            was_removed: self.removed.contains(expected.id()),
            ..known.unwrap_or_else(|| unheard(rules))
        };
        one.cluster = (one.cluster).or_else(|| self.views.cluster_of_host(expected.name()?));
        one.set_gist();
        one
    }

    /// A member that has neither reports nor a line in the list.
    fn assess_stranger(
        &self,
        seat: Seat,
        is_wanted: bool,
        rules: &Rules,
        now: Millis,
    ) -> Option<Assessment> {
        let mut one = self.assess_member(seat, is_wanted, rules, now)?;
        let is_known = (one.member.iter()).any(|it| it.machine.is_some() || it.node.is_some());
        if one.verdict == Some(Verdict::CsrPending) && !is_known {
            one.verdict = Some(Verdict::UnknownCsr);
        }
        one.set_gist();
        Some(one)
    }

    /// One that has no reports. A node that joined long ago is left out, unless it `is_wanted`.
    fn assess_member(
        &self,
        seat: Seat,
        is_wanted: bool,
        rules: &Rules,
        now: Millis,
    ) -> Option<Assessment> {
        let view = &self.views.all[seat.view];
        let member = &view.cluster.members[seat.member];
        let (verdict, (state, since)) = view.cluster.judge_alone(member, is_wanted, now)?;
        let mut one = Assessment {
            cluster: Some(view.name.clone()),
            view: Some(view.cluster.clone()),
            member: Some(Item::new(&view.cluster.members, seat.member)),
            refusal: member
                .refusal()
                .filter(|_| verdict == Verdict::Refused)
                .cloned(),
            verdict: Some(verdict),
            state,
            since: Some(since),
            ..unheard(rules)
        };
        self.add_clusters_findings(&mut one, Some(seat.view));
        Some(one)
    }

    fn add_clusters_findings(&self, one: &mut Assessment, view: Option<usize>) {
        let Some(view) = view.map(|view| &self.views.all[view]) else {
            return;
        };
        let member = one
            .member
            .as_deref()
            .filter(|_| one.state != State::Retired);
        if let Some(churn) = member.and_then(|member| view.departures.churn_of(member)) {
            (one.state, one.churn) = (one.state.min(State::Stuck), Some(Arc::clone(churn)));
        }
        let degraded = member.filter(|_| one.verdict == Some(Verdict::Degraded));
        if let Some(name) = degraded.and_then(|member| member.degraded()?.missing_config.clone()) {
            (one.findings).retain(|finding| !matches!(finding, Finding::MissingConfig(_)));
            one.findings.push(Finding::MissingConfig(name));
        }
        let configs = &view.cluster.rendered;
        let differences = one.findings.iter().find_map(|finding| match finding {
            Finding::MissingConfig(name) => configs.differences(name, configs.counterpart(name)?),
            Finding::OtherConfig(other) => {
                let ours = one.machine.as_ref()?.served_fact(|got| &got.rendered)?;
                configs.differences(ours, other.served_fact(|got| &got.rendered)?)
            }
            _ => None,
        });
        (one.findings).extend(differences.map(|text| Finding::Differences(text.into())));
        one.findings.sort_by_key(Finding::flag);
    }
}

fn unheard(rules: &Rules) -> Assessment {
    Assessment {
        machine: None,
        listed: None,
        cluster: None,
        view: None,
        member: None,
        refusal: None,
        churn: None,
        dependence: None,
        verdict: None,
        state: State::Silent,
        since: None,
        cutoff: None,
        findings: Findings::new(),
        gist: Gist::default(),
        order: 0,
        has_shared_id: false,
        was_removed: false,
        may_be_unheard: (rules.silence.as_ref())
            .is_some_and(|silence| silence.last_refusal.is_some()),
    }
}
