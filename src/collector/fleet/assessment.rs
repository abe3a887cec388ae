//! How one machine stands, from its reports, the operator's list and the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{Csr, Member, Standing};
use super::flags::{Findings, Flag};
use super::lists::Listed;
use super::status::Text;
use super::{State, Status, Summary};
use crate::time::Millis;

/// It borrows nothing, so that the fleet is free again while a page is written.
pub struct Assessment {
    /// `None` for an expected machine that never spoke.
    pub machine: Option<Arc<Summary>>,
    pub listed: Option<Listed>,
    pub member: Option<Arc<Member>>,
    /// The cluster's word, where that and not a report gives the state.
    pub standing: Option<Standing>,
    pub state: State,
    pub since: Option<Millis>,
    pub(super) findings: Findings,
    /// Among equals: by the id, or without reports by the line in the list.
    pub(super) order: u128,
    /// Copied from the summary. A view goes through the fleet several times, and summaries lie too
    /// far apart for the processor's cache.
    pub(super) status: Option<Arc<Status>>,
    pub(super) fault: Option<Arc<Status>>,
    pub(super) reported_pool: Option<Text>,
    pub(super) progress: &'static str,
    pub(super) has_shared_id: bool,
    /// It is expected, and an admin deleted its reports.
    pub(super) was_removed: bool,
    /// It is quiet, but the collector has been turning reports away.
    pub(super) may_be_unheard: bool,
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
        let wanted = self
            .member
            .as_ref()
            .and_then(|member| member.machine.as_ref());
        // A cloud's host names say nothing, and the operator knows the Machine's name.
        let name = distinction.or(wanted.map(|wanted| &*wanted.name));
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
        self.member.as_ref()?.csr.as_ref()
    }

    pub fn pool(&self) -> Option<&str> {
        (self.reported_pool.as_deref())
            .or_else(|| self.listed.as_ref()?.pool.as_deref())
            .or_else(|| self.member.as_ref()?.pool.as_deref())
    }

    pub fn status(&self) -> Option<&Status> {
        self.status.as_deref()
    }

    /// The report of its fault, unless the cluster has later news.
    pub fn fault(&self) -> Option<&Status> {
        self.fault.as_deref()
    }

    pub fn code(&self) -> Option<&str> {
        self.fault()?.code()
    }

    pub fn has_joined(&self) -> bool {
        self.standing == Some(Standing::Joined)
    }

    pub fn progress(&self) -> &'static str {
        if self.has_joined() {
            return "joined";
        }
        self.progress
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
        for (finding, machine) in self.findings.iter().zip(self.machine.iter().cycle()) {
            details
                .entry(finding.flag())
                .or_default()
                .push(finding.describe(machine));
        }
        details
            .into_iter()
            .map(|(flag, sentences)| (flag, sentences.join(" ")))
            .collect()
    }

    pub fn needs_attention(&self) -> bool {
        self.state <= State::Silent || !self.findings.is_empty()
    }

    /// Lower is worse.
    pub fn severity(&self) -> (bool, (bool, State)) {
        (!self.needs_attention(), self.state.severity())
    }

    /// Among equals, the one that has been so for longest comes first.
    pub fn worst_first(&self, other: &Self) -> std::cmp::Ordering {
        let rank = |one: &Self| (one.severity(), one.since.unwrap_or(Millis::MAX), one.order);
        (rank(self).cmp(&rank(other))).then_with(|| self.key().cmp(other.key()))
    }
}
