//! Works out an assessment's [`Gist`].

use super::assessment::{Assessment, Gist};
use super::cluster::Verdict;
use super::goal::{Goal, Progress};
use super::stage::Step;
use super::state::State;

impl Assessment {
    /// The last step in making one.
    pub(super) fn set_gist(&mut self) {
        let (machine, member) = (self.machine.as_deref(), self.member.as_deref());
        let pool = (machine.and_then(|machine| machine.pool.as_ref()))
            .or_else(|| self.listed.as_ref()?.pool.as_ref())
            .or_else(|| member?.pool.as_ref());
        let is_current = self.verdict.is_none() && self.state != State::Retired;
        let (progress, passed) = match (self.verdict, machine) {
            (Some(Verdict::Joined), _) => (Progress::Joined, Some(Step::Ready)),
            (_, Some(machine)) => (machine.progress, machine.passed),
            (_, None) => (Progress::NeverReported, None),
        };
        let node = member.and_then(|member| member.node.as_ref());
        self.gist = Gist {
            pool: pool.cloned(),
            fault: (machine.filter(|_| is_current)).and_then(|machine| machine.fault.clone()),
            progress,
            passed,
            has_csr: member.is_some_and(|member| member.csr.is_some()),
            is_master: matches!(pool.map(AsRef::as_ref), Some("master" | "arbiter"))
                || node.is_some_and(|node| node.is_master),
            // One that is stuck before it has its config can be told only by its name.
            is_bootstrap: machine.is_some_and(|machine| {
                machine.goal == Some(Goal::Bootstrap)
                    || (machine.pool.is_none()
                        && self.state.is_faulty()
                        && machine.names().any(|name| name.contains("bootstrap")))
            }),
        };
    }
}
