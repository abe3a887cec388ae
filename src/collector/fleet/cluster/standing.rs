//! Holds what the cluster says of a machine against what the machine says of itself.

use super::{Cluster, Member, Summary};
use crate::fleet::State;
use crate::time::{DAY, MINUTE, Millis};

/// The cluster's own approver takes seconds, so after this a person is needed.
const CSR_PATIENCE: Millis = 5 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    Failed,
    /// Overdue, and no report has come since its Machine was made.
    Absent,
    /// Overdue, though its reports tell of no fault.
    NoNode,
    NotReady,
    CsrPending,
    Coming,
    Joined,
}

/// A state and when it began.
type Held = (State, Millis);

impl Standing {
    pub fn title(self) -> &'static str {
        match self {
            Self::Failed => "Its Machine has failed",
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
            Self::Coming | Self::Joined => return None,
        })
    }
}

impl Cluster {
    /// For a machine that has no reports. `None` if it is no concern of provisioning.
    pub(in crate::fleet) fn judge_alone(
        &self,
        member: &Member,
        is_wanted: bool,
        now: Millis,
    ) -> Option<(Standing, Held)> {
        let real_now = self.logs_read_at.unwrap_or(now);
        let (standing, (state, since)) = self.own_view(member, real_now)?;
        let created = member.node.as_ref().map_or(since, |node| node.created);
        let is_old = standing == Standing::Joined && real_now - created > DAY;
        (is_wanted || !is_old).then_some((standing, (state, since + now - real_now)))
    }

    /// The state of a machine that has reported, and the cluster's word if that is the cause. A
    /// reported fault stays the cause, since it says more.
    pub(in crate::fleet) fn judge(
        &self,
        member: &Member,
        machine: &Summary,
        reported: Held,
        now: Millis,
    ) -> (Option<Standing>, Held) {
        let (now, real_now) = match self.logs_read_at {
            Some(real_now) => (machine.heard, real_now),
            None => (now, now),
        };
        let Some((standing, (state, since))) = self.own_view(member, real_now) else {
            return (None, reported);
        };
        let held = (state, since + now - real_now);
        match (standing, reported.0) {
            (Standing::Joined, _) if self.has_moved_on(machine, reported.0, since) => {
                (Some(standing), held)
            }
            (Standing::Joined, _) | (Standing::Coming, State::Running) => (None, reported),
            // Between the rounds of a loop it runs, and the loop says more.
            (Standing::Absent, State::Running) if machine.reboots.is_some() => (None, held),
            (Standing::Absent, State::Ok | State::Running)
                if self.was_heard_since(machine, since) =>
            {
                (Some(Standing::NoNode), held)
            }
            (_, State::Ok | State::Running) | (Standing::Failed, State::Silent) => {
                (Some(standing), held)
            }
            // It has got further than its last report.
            (Standing::CsrPending | Standing::NotReady, State::Silent)
                if self.was_silent_before(machine, since) =>
            {
                (Some(standing), held)
            }
            (_, State::Silent) => (None, reported),
            _ => (None, (reported.0.min(state), reported.1)),
        }
    }

    /// Whether a node that has been Ready from `ready` on is newer news than the reports. One that
    /// was Ready before may be an earlier install's.
    fn has_moved_on(&self, machine: &Summary, state: State, ready: Millis) -> bool {
        let is_own_stage = machine.status.rank.is_none() && !machine.status.is_watchers();
        match state {
            State::Ok => true,
            State::Silent | State::Running => !is_own_stage && ready > machine.since,
            _ => !is_own_stage && self.was_silent_before(machine, ready),
        }
    }

    fn was_silent_before(&self, machine: &Summary, at: Millis) -> bool {
        self.logs_read_at.is_none() && machine.heard < at
    }

    fn own_view(&self, member: &Member, now: Millis) -> Option<(Standing, Held)> {
        let awaited = |overdue, since| match now - since > self.patience {
            true => (overdue, (State::Stuck, since)),
            false => (Standing::Coming, (State::Running, since)),
        };
        if let Some(csr) = &member.csr {
            let is_overdue = now - csr.since > CSR_PATIENCE;
            let state = [State::Waiting, State::Stuck][usize::from(is_overdue)];
            return Some((Standing::CsrPending, (state, csr.since)));
        }
        match (&member.machine, &member.node) {
            (_, Some(node)) if node.is_ready => Some((Standing::Joined, (State::Ok, node.since))),
            (Some(wanted), _) if &*wanted.phase == "Deleting" => None,
            // A node that breaks after its first day is the cluster's own monitoring's to tell of.
            (_, Some(node)) => {
                (node.since - node.created < DAY).then(|| awaited(Standing::NotReady, node.since))
            }
            (Some(wanted), None) if &*wanted.phase == "Failed" => {
                Some((Standing::Failed, (State::Failed, wanted.created)))
            }
            (Some(wanted), None) if !wanted.has_node => {
                Some(awaited(Standing::Absent, wanted.created))
            }
            _ => None,
        }
    }
}
