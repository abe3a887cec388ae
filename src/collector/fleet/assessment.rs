//! How one machine stands, from its reports, the operator's list and the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::churn::Churn;
use super::cluster::{Cluster, Csr, Member, Refusal, Verdict};
use super::flags::{Findings, Flag};
use super::goal::{Cutoff, Goal, Progress};
use super::item::Item;
use super::lists::Expected;
use super::rollout::{Passage, Passages};
use super::stage::Step;
use super::state::State;
use super::status::{Status, Text};
use super::summary::Summary;
use crate::time::Millis;

/// It borrows nothing, so that the fleet is free again while a page is written.
pub struct Assessment {
    /// `None` for an expected machine that never spoke.
    pub machine: Option<Arc<Summary>>,
    pub listed: Option<Item<Expected>>,
    pub cluster: Option<Text>,
    pub(super) view: Option<Arc<Cluster>>,
    pub member: Option<Item<Member>>,
    /// From the MCS's log.
    pub refusal: Option<Arc<Refusal>>,
    pub(super) churn: Option<Arc<Churn>>,
    pub dependence: Option<Dependence>,
    /// The cluster's, where that and not a report gives the state.
    pub verdict: Option<Verdict>,
    pub state: State,
    pub since: Option<Millis>,
    /// Why it is `unconfirmed`.
    pub(super) cutoff: Option<Cutoff>,
    pub(super) findings: Findings,
    pub(super) gist: Gist,
    /// Among equals: by the id, or without reports by the line in the list.
    pub(super) order: u128,
    pub(super) has_shared_id: bool,
    /// It is expected, and an admin deleted its reports.
    pub(super) was_removed: bool,
    /// It is quiet, but the collector has been turning reports away.
    pub(super) may_be_unheard: bool,
}

/// What views ask of every machine, again and again. It is worked out once, because in a large
/// fleet each further look at a summary or a member misses the cache.
#[derive(Default)]
pub(super) struct Gist {
    pub pool: Option<Text>,
    pub fault: Option<Arc<Status>>,
    pub progress: Progress,
    pub passed: Option<Step>,
    pub has_csr: bool,
    pub is_master: bool,
    pub is_bootstrap: bool,
}

pub enum Dependence {
    /// It is the root cause, and this many machines only wait for it.
    HoldsUp(usize),
    WaitsFor(Arc<Awaited>),
    /// It is a master that still needs the MCS of a bootstrap machine that has finished.
    BootstrapGone,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Awaited {
    pub key: Box<str>,
    pub name: Box<str>,
    pub need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    BootstrapMcs,
    ControlPlane,
}

impl Assessment {
    pub fn id(&self) -> &str {
        let reported = self.machine.as_ref().map(|machine| &*machine.identity.id);
        reported
            .or_else(|| Some(self.listed.as_ref()?.id()))
            .or_else(|| Some(self.member.as_ref()?.id()))
            .unwrap_or_default()
    }

    /// Names this machine and no other: its id or, if that is shared, its boot's.
    pub fn key(&self) -> &str {
        match &self.machine {
            Some(machine) if self.has_shared_id => &machine.boot_id,
            _ => self.id(),
        }
    }

    pub fn hostname(&self) -> Option<&str> {
        let reported = self
            .machine
            .as_ref()
            .and_then(|machine| machine.identity.hostname.as_deref());
        reported
            .or_else(|| self.listed.as_ref()?.name())
            .or_else(|| Some(self.member.as_ref()?.id()))
    }

    /// What to call it where there is room for one name.
    pub fn name(&self) -> &str {
        let machine = self.machine.as_ref().filter(|_| self.has_shared_id);
        let distinction = machine.and_then(|machine| machine.identity.distinction());
        let object = self
            .member
            .as_ref()
            .and_then(|member| member.machine.as_ref());
        // A cloud's host names say nothing, and the operator knows the Machine's name.
        let name = distinction.or(object.map(|object| &*object.name));
        name.or(self.hostname()).unwrap_or(self.id())
    }

    /// Every name that it has reported or is listed under.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let listed = self.listed.iter().flat_map(|listed| &listed.names);
        let reported = self.machine.iter().flat_map(|machine| machine.names());
        let in_cluster = self.member.iter().flat_map(|member| member.names());
        reported.chain(listed.map(AsRef::as_ref)).chain(in_cluster)
    }

    /// As reported, or else as the cluster has them.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        let reported = || self.machine.iter().flat_map(|machine| machine.addresses());
        let member = self
            .member
            .iter()
            .filter(move |_| reported().next().is_none());
        reported().chain(member.flat_map(|member| member.addresses()))
    }

    /// Where its NICs are plugged in.
    pub fn switches(&self) -> impl Iterator<Item = &str> {
        let switches = self.machine.iter().flat_map(|machine| &machine.switches);
        switches.flat_map(|switches| switches.lines())
    }

    pub fn csr(&self) -> Option<&Csr> {
        self.member.as_ref()?.csr.as_deref()
    }

    pub fn pool(&self) -> Option<&str> {
        self.gist.pool.as_deref()
    }

    pub fn status(&self) -> Option<&Status> {
        Some(&self.machine.as_ref()?.status)
    }

    /// The report of its fault, unless the cluster has later news.
    pub fn fault(&self) -> Option<&Status> {
        self.gist.fault.as_deref()
    }

    /// What the cluster says is wrong.
    pub fn error(&self) -> Option<&str> {
        self.member.as_ref()?.complaint()
    }

    pub fn waits_for(&self) -> Option<&Awaited> {
        match self.dependence.as_ref()? {
            Dependence::WaitsFor(awaited) => Some(awaited),
            _ => None,
        }
    }

    /// How many machines only wait for this one.
    pub fn holds_up(&self) -> usize {
        match self.dependence {
            Some(Dependence::HoldsUp(count)) => count,
            _ => 0,
        }
    }

    /// The command that gets its log, if nothing has told why it does not come.
    pub fn log_command(&self) -> Option<String> {
        let member = self
            .member
            .as_ref()
            .filter(|it| it.awaited_machine().is_some())?;
        match self.verdict {
            Some(Verdict::NoNode) => member.journal_command(),
            Some(Verdict::Served) => member
                .console_command()
                .or_else(|| member.journal_command()),
            Some(Verdict::Absent | Verdict::NeverAsked) => member.console_command(),
            Some(Verdict::Coming) if self.churn.is_some() => member.console_command(),
            _ => member
                .console_command()
                .filter(|_| self.state == State::Silent),
        }
    }

    pub fn code(&self) -> Option<&str> {
        self.fault()?.code()
    }

    pub fn goal(&self) -> Option<Goal> {
        let reported = self.machine.as_ref().and_then(|machine| machine.goal);
        reported.or(self.member.as_ref().map(|_| Goal::Node))
    }

    pub fn progress(&self) -> Progress {
        self.gist.progress
    }

    /// The furthest step that it has got past.
    pub fn passed(&self) -> Option<Step> {
        self.gist.passed
    }

    /// With what the cluster knows of the last phases. `None` if nobody has heard from the machine.
    pub fn passages(&self) -> Option<Passages> {
        let reported = self.machine.as_ref().map(|machine| machine.passages);
        match (self.state, &self.member) {
            (State::Retired, _) => None,
            (_, Some(member)) => with_cluster(reported, member, self.verdict),
            (_, None) => reported,
        }
    }

    /// Each once, in their own order.
    pub fn flags(&self) -> impl Iterator<Item = Flag> {
        let by_flag = self
            .findings
            .chunk_by(|one, next| one.flag() == next.flag());
        by_flag.map(|findings| findings[0].flag())
    }

    /// What was seen, for each flag.
    pub fn findings(&self) -> BTreeMap<Flag, String> {
        let mut details = BTreeMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            details
                .entry(finding.flag())
                .or_default()
                .push(finding.describe(self.machine.as_deref()));
        }
        details
            .into_iter()
            .map(|(flag, sentences)| (flag, sentences.join(" ")))
            .collect()
    }

    pub fn needs_attention(&self) -> bool {
        self.state <= State::Silent || !self.findings.is_empty() || self.holds_up() > 0
    }

    /// Lower is worse. A root cause comes first, and then those that wait for one.
    pub fn severity(&self) -> (u8, (bool, State)) {
        let rank = match self.dependence {
            Some(Dependence::HoldsUp(_)) => 0,
            Some(Dependence::WaitsFor(_)) => 1,
            _ if self.needs_attention() => 2,
            _ => 3,
        };
        (rank, self.state.severity())
    }

    /// Among equals, the one that has been so for longest comes first.
    pub fn worst_first(&self, other: &Self) -> std::cmp::Ordering {
        let rank = |one: &Self| (one.severity(), one.since.unwrap_or(Millis::MAX), one.order);
        (rank(self).cmp(&rank(other))).then_with(|| self.key().cmp(other.key()))
    }
}

/// Adds what the cluster knows of the last two phases. Where no report tells when joining began,
/// that is the end of the phase before it, or else the Machine's creation.
fn with_cluster(
    reported: Option<Passages>,
    member: &Member,
    verdict: Option<Verdict>,
) -> Option<Passages> {
    let mut passages = reported.unwrap_or_default();
    let [earlier @ .., joining, becoming_ready] = &mut passages;
    let began = [&*joining]
        .into_iter()
        .chain(earlier.iter().rev())
        .find_map(|it| match *it {
            Passage::Unseen => None,
            Passage::Begun(at) | Passage::Done { at, .. } => Some(at),
        });
    let began = began.or(member.machine.as_ref().map(|object| object.created));
    let by_cluster = match (verdict, &member.node, &member.csr) {
        (Some(Verdict::Joined), Some(node), _) => [
            Passage::between(began, node.created),
            Passage::between(Some(node.created), node.since),
        ],
        (Some(Verdict::NotReady | Verdict::Degraded | Verdict::Coming), Some(node), _) => [
            Passage::between(began, node.created),
            Passage::Begun(node.created),
        ],
        (Some(Verdict::CsrPending | Verdict::UnknownCsr), _, Some(csr)) => {
            [Passage::Begun(began.unwrap_or(csr.since)), Passage::Unseen]
        }
        _ => return reported,
    };
    for (passage, known) in [joining, becoming_ready].into_iter().zip(by_cluster) {
        if !matches!(passage, Passage::Done { .. }) && known.is_seen() {
            *passage = known;
        }
    }
    Some(passages)
}
