//! Holds what the cluster says of a machine against what the machine says of itself. A view
//! of the cluster counts only for the time at which it was taken, and only for the boot that ran then.

use super::member::{Asked, Member};
use super::view::{CLOCK_SLACK, Cluster, STALE_AFTER};
use crate::fleet::goal::{Cutoff, Goal};
use crate::fleet::stage::{StageKind, Step};
use crate::fleet::state::State;
use crate::fleet::summary::Summary;
use crate::time::{DAY, MINUTE, Millis};

/// The cluster's own approver takes seconds, so after this a person is needed.
const CSR_STUCK_AFTER: Millis = 5 * MINUTE;
/// A new pool's config takes a moment to be rendered.
const REFUSED_STUCK_AFTER: Millis = 5 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Failed,
    Degraded,
    NoHost,
    /// These three are by the MCS's log, for a machine that has neither a node nor reports.
    Refused,
    NeverAsked,
    Served,
    /// Overdue, and no report has come since its Machine was made.
    Absent,
    /// Overdue, though its reports tell of no fault.
    NoNode,
    NotReady,
    CsrPending,
    /// Nothing but the request itself says that there is such a machine.
    UnknownCsr,
    Coming,
    Joined,
}

/// A state and when it began.
pub type Held = (State, Millis);

impl Verdict {
    pub fn title(self) -> &'static str {
        match self {
            Self::Failed => "Its Machine has failed",
            Self::Degraded => "Its node is degraded",
            Self::NoHost => "Its Machine waits for a host, and no free one works",
            Self::Refused => "The MCS refuses its request",
            Self::NeverAsked => "Has never asked the MCS for its config",
            Self::Served => "Was served its config, and not heard of since",
            Self::UnknownCsr => "A CSR matches no known machine",
            Self::Absent => "Has a Machine, but no node and no report",
            Self::NoNode => "Reported no fault, but has no node",
            Self::NotReady => "Its node has not become Ready",
            Self::CsrPending => "A CSR waits for approval",
            Self::Coming => "Not yet a Ready node",
            Self::Joined => "Joined",
        }
    }

    pub fn hint(self) -> Option<&'static str> {
        Some(match self {
            Self::Failed => {
                "Mend what the error names. Then delete the Machine, and its MachineSet makes another."
            }
            Self::Degraded => {
                "Mend what the error names. The log of the node's `machine-config-daemon` pod has the rest."
            }
            Self::NoHost => {
                "Mend what the host's error names, or add a host. `oc get baremetalhosts -n openshift-machine-api` lists them."
            }
            Self::NeverAsked => {
                "It has not booted yet, has no network or pointer, or cannot reach port 22623 of `api-int`. Its console log tells which."
            }
            Self::Served => {
                "It is applying the config or pulling the cluster's OS, which takes some minutes. If it stays so, its console log or its journal has the cause."
            }
            Self::UnknownCsr => {
                "Anyone who has the bootstrap credential can ask under any name. Approve it with `oc adm certificate approve NAME` only if you know the machine."
            }
            Self::Absent => {
                "If its phase is Provisioned, save its console log and give that to `ignfetch-collector decode`. If there is no instance or no log, read `oc describe machines.machine.openshift.io -n openshift-machine-api`."
            }
            Self::NoNode => {
                "See how far its timeline goes. If it has applied its config, read its journal from `machine-config-daemon-firstboot` and `kubelet`, and look for its request in `oc get csr`."
            }
            Self::NotReady => {
                "Read `oc describe node`, and look at the network's pods on it. If it is retired, delete the node."
            }
            Self::CsrPending => {
                "Check that the request is this machine's, and approve it. A new node makes two, one after the other."
            }
            Self::Refused | Self::Coming | Self::Joined => return None,
        })
    }
}

/// The cluster's verdict if that is the cause, and the machine's state.
type Judged = (Option<Verdict>, Held);

impl Cluster {
    /// For a machine that has no reports. `None` if it is no concern of provisioning.
    pub(in crate::fleet) fn judge_alone(
        &self,
        member: &Member,
        is_wanted: bool,
        now: Millis,
    ) -> Option<(Verdict, Held)> {
        let real_now = self.logs_read_at.unwrap_or(now);
        let by_objects = self.verdict_on(member, None, real_now);
        let (verdict, (state, since)) = self.with_requests(member, by_objects)?;
        let created = member.node.as_ref().map_or(since, |node| node.created);
        let has_ended = match member.degraded() {
            // A node whose first config is missing has never been finished.
            Some(degraded) if verdict == Verdict::Degraded => degraded.missing_config.is_none(),
            _ => verdict == Verdict::Joined,
        };
        let is_old = has_ended && real_now - created > DAY;
        (is_wanted || !is_old).then_some((verdict, (state, since + now - real_now)))
    }

    /// The MCS's log says more of a machine that has no node than its objects do.
    fn with_requests(
        &self,
        member: &Member,
        by_objects: Option<(Verdict, Held)>,
    ) -> Option<(Verdict, Held)> {
        let held = match by_objects {
            Some((Verdict::Absent | Verdict::Coming, held)) => Some(held),
            None if member.machine.is_none() => None,
            _ => return by_objects,
        };
        let state = held.map_or(State::Unconfirmed, |(state, _)| state);
        Some(match member.asked.as_ref() {
            Some(&Asked::Refused(since, ref refusal)) => {
                let is_over = self.saved? - since > REFUSED_STUCK_AFTER;
                let own = match is_over && !refusal.is_by_bootstrap() {
                    true => State::Stuck,
                    false => State::Waiting,
                };
                (Verdict::Refused, (state.min(own), since))
            }
            Some(&Asked::Served(at)) => (Verdict::Served, (state, at)),
            Some(Asked::Never) => (Verdict::NeverAsked, held?),
            _ => return by_objects,
        })
    }

    /// When the member's node became Ready, if that proves the goal of the machine's latest install.
    /// A node that was Ready before the machine booted is an earlier install's.
    pub(in crate::fleet) fn proof_for(&self, member: &Member, machine: &Summary) -> Option<Millis> {
        let since = member.node.as_ref().filter(|node| node.is_ready)?.since;
        let saved = self.saved?;
        let is_current = match (self.logs_read_at, machine.kubelet_boot.started) {
            (Some(now), _) => self.is_fresh(now),
            (None, Some(started)) => since >= started,
            (None, None) => saved + CLOCK_SLACK >= machine.heard,
        };
        let has_failed = (member.machine.as_ref()).is_some_and(|object| object.has_failed);
        (is_current && !has_failed && member.degraded().is_none()).then_some(since)
    }

    /// For a machine that has reported. A reported fault stays the cause, since it says more.
    pub(in crate::fleet) fn judge(
        &self,
        member: Option<&Member>,
        machine: &Summary,
        reported: Held,
        now: Millis,
    ) -> Judged {
        let (now, real_now) = match self.logs_read_at {
            Some(real_now) => (machine.heard, real_now),
            None => (now, now),
        };
        let ready = (machine.kubelet_boot.ready_since)
            .filter(|&ready| self.is_newer_than_reports(ready, machine));
        let own = ready.map_or((None, reported), |ready| {
            (Some(Verdict::Joined), (State::Ok, ready + now - real_now))
        });
        let (_, (own_state, own_since)) = own;
        let is_fresh = self.is_fresh(real_now);
        let coming = (Some(Verdict::Coming), (State::Running, own_since));
        let Some((member, (verdict, (state, since)))) = member
            .and_then(|member| Some((member, self.verdict_on(member, Some(machine), real_now)?)))
        else {
            // Without a Machine, the cluster knows nothing of a node until its kubelet asks to join.
            let is_awaited = own_state == State::Unconfirmed
                && machine.goal == Some(Goal::Node)
                && self.logs_read_at.is_none()
                && machine.cutoff != Some(Cutoff::EndOfLog)
                && is_fresh
                && now - own_since <= self.join_within;
            return if is_awaited { coming } else { own };
        };
        let by_cluster = (Some(verdict), (state, since + now - real_now));
        let is_ready_by_report =
            ready.is_none() && own_state == State::Ok && machine.goal == Some(Goal::Node);
        let is_view_older = self.logs_read_at.is_none() && self.saved < Some(machine.since);
        let has_got_further = || {
            let changed = member.node.as_ref().map_or(since, |node| node.since);
            self.is_newer_than_reports(changed, machine)
        };
        match (verdict, own_state) {
            (Verdict::Joined, _) | (Verdict::Coming, State::Running) => own,
            (Verdict::Failed, State::Silent) => by_cluster,
            (
                Verdict::Failed | Verdict::Degraded,
                State::Ok | State::Unconfirmed | State::Running,
            ) => by_cluster,
            // The next view tells whether the node is degraded.
            _ if is_ready_by_report && is_view_older => match is_fresh {
                true => coming,
                false => own,
            },
            (Verdict::CsrPending, State::Ok) => by_cluster,
            // What becomes of a node after it was Ready is the cluster's own monitoring's to tell.
            _ if ready.is_some() || is_ready_by_report => own,
            (Verdict::Coming, _) if !is_fresh => own,
            // Between the rounds of a loop it runs, and the loop says more.
            (Verdict::Absent, State::Running) if machine.reboots.is_some() => (None, by_cluster.1),
            (Verdict::Absent, State::Ok | State::Unconfirmed | State::Running)
                if self.was_heard_since(machine, since) =>
            {
                (Some(Verdict::NoNode), by_cluster.1)
            }
            (_, State::Ok | State::Unconfirmed | State::Running) => by_cluster,
            (Verdict::Degraded, _) if has_got_further() => by_cluster,
            (Verdict::CsrPending | Verdict::NotReady, State::Silent)
                if self.was_silent_before(machine, since) =>
            {
                by_cluster
            }
            (_, State::Silent) => own,
            _ => (None, (own_state.min(state), own_since)),
        }
    }

    fn is_fresh(&self, now: Millis) -> bool {
        self.saved.is_some_and(|saved| now - saved <= STALE_AFTER)
    }

    /// Whether what happened to a node at this time says more than the machine's reports do.
    fn is_newer_than_reports(&self, at: Millis, machine: &Summary) -> bool {
        match machine.state {
            State::Ok | State::Unconfirmed => true,
            // The cluster knows nothing of a site's own stages.
            _ if machine.status.kind == StageKind::Custom => false,
            State::Running => true,
            _ => self.was_silent_before(machine, at),
        }
    }

    fn was_silent_before(&self, machine: &Summary, at: Millis) -> bool {
        self.logs_read_at.is_none() && machine.heard < at
    }

    /// What the view says of the member, less what is left from before the machine's present boot.
    fn verdict_on(
        &self,
        member: &Member,
        machine: Option<&Summary>,
        now: Millis,
    ) -> Option<(Verdict, Held)> {
        let saved = self.saved?.min(now);
        let dated = machine.filter(|_| self.logs_read_at.is_none());
        let booted = dated.and_then(|machine| machine.kubelet_boot.started);
        let booted = booted.unwrap_or(0);
        let (object, node) = (member.machine.as_ref(), member.node.as_ref());
        if saved + CLOCK_SLACK < booted {
            return None;
        }
        let is_being_deleted = object.is_some_and(|object| object.is_being_deleted);
        if let Some(object) = object.filter(|object| object.has_failed) {
            return Some((Verdict::Failed, (State::Failed, object.created)));
        }
        if let Some(object) = object.filter(|_| member.lacks_host) {
            return Some((Verdict::NoHost, (State::Stuck, object.created)));
        }
        let has_registered = machine.is_some_and(|machine| machine.passed >= Some(Step::Join));
        if let Some(node) = node.filter(|node| node.degraded.is_some() && !is_being_deleted)
            && (node.since >= booted || has_registered)
        {
            return Some((Verdict::Degraded, (State::Stuck, node.since.max(booted))));
        }
        if dated.is_some_and(|machine| saved + CLOCK_SLACK < machine.since) {
            return None;
        }
        if let Some(csr) = (member.csr.as_ref()).filter(|csr| csr.created + CLOCK_SLACK >= booted) {
            let since = csr.since.max(booted);
            let state = match saved - since > CSR_STUCK_AFTER {
                true => State::Stuck,
                false => State::Waiting,
            };
            return Some((Verdict::CsrPending, (state, since)));
        }
        let awaited = |overdue, since| match saved - since > self.join_within {
            true => (overdue, (State::Stuck, since)),
            false => (Verdict::Coming, (State::Running, since)),
        };
        match (object, node) {
            (_, Some(node)) if node.is_ready => {
                (node.since >= booted).then_some((Verdict::Joined, (State::Ok, node.since)))
            }
            _ if is_being_deleted => None,
            // A node that breaks after its first day is no matter of provisioning.
            (_, Some(node)) => (node.since - node.created.max(booted) < DAY)
                .then(|| awaited(Verdict::NotReady, node.since.max(booted))),
            (Some(object), None) if !object.has_node => {
                Some(awaited(Verdict::Absent, object.created))
            }
            _ => None,
        }
    }
}
