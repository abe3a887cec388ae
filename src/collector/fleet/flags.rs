//! Faults that show only when boots or machines are compared.

use std::sync::Arc;

use ignfetch::config::Spec;
use ignfetch::failure::Code;
use smallvec::SmallVec;

use super::pools::{Pool, Runs};
use super::status::{Delivery, Text};
use super::summary::Summary;
use super::{Fleet, Rules, Slot, State};
use crate::time::{self, DAY, MINUTE, Millis};

/// A finished machine's flags lapse, so that a fault that was dealt with stops alerting.
const FLAG_LIFETIME: Millis = DAY;
/// Time for a machine to retry once the cluster's own server has come up.
const RETRY_GRACE: Millis = MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Flag {
    PoolNeverServed,
    RebootLoop,
    ConfigDrift,
    SpecSkew,
    SharedId,
    NoConfig,
}

impl Flag {
    pub const ALL: [Self; 6] = [
        Self::PoolNeverServed,
        Self::RebootLoop,
        Self::ConfigDrift,
        Self::SpecSkew,
        Self::SharedId,
        Self::NoConfig,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::PoolNeverServed => "pool-never-served",
            Self::RebootLoop => "reboot-loop",
            Self::ConfigDrift => "config-drift",
            Self::SpecSkew => "spec-skew",
            Self::SharedId => "shared-id",
            Self::NoConfig => "no-config",
        }
    }

    pub const fn meaning(self) -> &'static str {
        match self {
            Self::PoolNeverServed => "The server has never served this pool",
            Self::RebootLoop => "Rebooting without getting further",
            Self::ConfigDrift => "The pool's rendered config is in doubt",
            Self::SpecSkew => "The boot image's spec is behind the cluster's",
            Self::SharedId => "Several machines report under one id",
            Self::NoConfig => "The machine booted with no config",
        }
    }

    pub const fn hint(self) -> &'static str {
        match self {
            Self::PoolNeverServed => {
                "Compare the pool in the pointer's URL with `oc get machineconfigpools`. If it is there, read the MCS's log."
            }
            Self::RebootLoop => {
                "Watch the console through one boot. If the installer runs again and again, put the disk first in the boot order."
            }
            Self::ConfigDrift => {
                "Check that the bootstrap server is out of the load balancer, and that `oc get machineconfigs` lists each name. A node whose config the cluster lacks stays degraded."
            }
            Self::NoConfig => Code::ConfigAbsent.hint(),
            Self::SpecSkew => "Use the boot image of the cluster's release.",
            Self::SharedId => {
                "If they are clones, give each its own MAC. If the id is a BMC's USB NIC, update ignfetch in the boot image. If it is one machine that was renamed, remove the old entry."
            }
        }
    }
}

/// What was seen. It is put into words only when it is shown.
#[derive(Clone)]
pub enum Finding {
    /// With a pool that the server does serve, if that is the sign.
    PoolNeverServed(Option<Text>),
    RebootLoop(usize),
    UnlistedConfig,
    OtherConfig(Arc<Summary>),
    NewerInnerSpec,
    NoCommonSpec,
    OlderSpec(Arc<Summary>),
    /// With the number of other machines.
    SharedId(usize),
    NoConfig,
}

/// A fault often gives a whole fleet the same one.
pub type Findings = SmallVec<[Finding; 1]>;

impl Finding {
    pub fn flag(&self) -> Flag {
        match self {
            Self::PoolNeverServed(_) => Flag::PoolNeverServed,
            Self::RebootLoop(_) => Flag::RebootLoop,
            Self::UnlistedConfig | Self::OtherConfig(_) => Flag::ConfigDrift,
            Self::NewerInnerSpec | Self::NoCommonSpec | Self::OlderSpec(_) => Flag::SpecSkew,
            Self::SharedId(_) => Flag::SharedId,
            Self::NoConfig => Flag::NoConfig,
        }
    }

    /// Whether it explains a fault, and so ends with it.
    pub fn is_about_failing(&self) -> bool {
        matches!(
            self,
            Self::PoolNeverServed(_) | Self::RebootLoop(_) | Self::NoCommonSpec
        )
    }

    pub fn describe(&self, machine: &Summary) -> String {
        let pool = machine.status.pool.as_deref().unwrap_or_default();
        let rendered = |machine| fact(machine, |got| &got.rendered).unwrap_or_default();
        let spec = |machine| fact(machine, |got| &got.spec).unwrap_or_default();
        match self {
            Self::PoolNeverServed(None) => format!("No machine has been given pool {pool}."),
            Self::PoolNeverServed(Some(other)) => format!(
                "No machine has been given pool {pool}, though this server serves pool {other}."
            ),
            Self::RebootLoop(reboots) if machine.live => {
                format!(
                    "The live installer has booted {} times in a row.",
                    reboots + 1
                )
            }
            Self::RebootLoop(reboots) => {
                format!("{reboots} reboots in a row got no further than the boot before them.")
            }
            Self::UnlistedConfig => {
                format!(
                    "{} is not among the cluster's MachineConfigs.",
                    rendered(machine)
                )
            }
            Self::OtherConfig(other) => {
                let no_proxy =
                    match [machine, other].map(|one| fact(one, |got| &got.no_proxy_digest)) {
                        [None, None] => "Neither sets NO_PROXY.",
                        [ours, theirs] if ours == theirs => "NO_PROXY is the same in both.",
                        _ => "NO_PROXY differs between the two.",
                    };
                let (ours, name, theirs) = (rendered(machine), other.name(), rendered(other));
                format!("It was served {ours} while {name} got {theirs}. {no_proxy}")
            }
            Self::NewerInnerSpec => format!(
                "It was served spec {}, around a MachineConfig of spec {}.",
                spec(machine),
                fact(machine, |got| &got.inner_spec).unwrap_or_default()
            ),
            Self::NoConfig => "Ignition found no config, so it applied nothing.".into(),
            Self::NoCommonSpec => {
                "It and the server share no spec, while others of its pool were served.".into()
            }
            Self::OlderSpec(other) => format!(
                "It was served spec {} while others of its pool got {}.",
                spec(machine),
                spec(other)
            ),
            Self::SharedId(others) => {
                let identity = &machine.identity;
                let own = identity
                    .distinction()
                    .map(|name| format!(" This one is {name}."));
                format!(
                    "{} machines report as {}.{}",
                    others + 1,
                    identity.id,
                    own.unwrap_or_default()
                )
            }
        }
    }
}

fn fact(machine: &Summary, pick: fn(&Delivery) -> &Option<Text>) -> Option<&str> {
    pick(&machine.delivery.as_ref()?.1).as_deref()
}

impl Fleet {
    /// In the order of [`Flag`].
    pub(super) fn findings(
        &self,
        slot: Slot,
        state: State,
        rules: &Rules,
        now: Millis,
    ) -> Findings {
        let entry = self.entry(slot);
        let machine = &*entry.summary;
        let mut found = Findings::new();
        if state == State::Ok && now - machine.since > FLAG_LIFETIME {
            return found;
        }
        let mut note = |finding: Option<Finding>| {
            if let Some(finding) = finding {
                found.push(finding);
            }
        };
        note(self.pool_never_served(machine, state, now));
        note(machine.reboots.map(Finding::RebootLoop));
        let served = (machine.delivery.as_ref())
            .and_then(|(at, got)| Some((*at, self.pools.get(&got.server, &got.pool)?)));
        let differing = |runs: fn(&Pool) -> &Runs| {
            let (at, pool) = served?;
            let other = runs(pool).nearest_differing((at, slot), time::span(rules.drift_window))?;
            Some(&self.entry(other).summary)
        };
        if let Some(rendered) = fact(machine, |got| &got.rendered) {
            let is_unlisted = self.lists.lacks_machine_config(rendered);
            note(is_unlisted.then_some(Finding::UnlistedConfig));
            let other = differing(|pool| &pool.rendered);
            note(other.cloned().map(Finding::OtherConfig));
        }
        let fault = machine.status.fault.as_ref();
        if machine.has_newer_inner_spec {
            note(Some(Finding::NewerInnerSpec));
        } else if fault.is_some_and(|fault| fault.is_about_spec) && self.was_served(machine) {
            note(Some(Finding::NoCommonSpec));
        }
        if fact(machine, |got| &got.spec).is_some() {
            let newer =
                differing(|pool| &pool.specs).filter(|other| has_older_spec(machine, other));
            note(newer.cloned().map(Finding::OlderSpec));
        }
        let others = self.others_with_id(&machine.identity.id);
        note(others.map(Finding::SharedId));
        note(machine.has_no_config.then_some(Finding::NoConfig));
        found
    }

    fn was_served(&self, machine: &Summary) -> bool {
        let pool = self.pools.get(&machine.status.server, &machine.status.pool);
        pool.is_some_and(|pool| pool.was_served())
    }

    fn pool_never_served(&self, machine: &Summary, state: State, now: Millis) -> Option<Finding> {
        let is_refused = machine.is_refused_its_pool() && machine.status.pool.is_some();
        if !is_refused || state == State::Silent || self.was_served(machine) {
            return None;
        }
        match self.pools.past_bootstrap(&machine.status.server, now) {
            Some((at, other)) if now - at.max(machine.since) > RETRY_GRACE => {
                Some(Finding::PoolNeverServed(Some(other.clone())))
            }
            _ => (state <= State::Stuck).then_some(Finding::PoolNeverServed(None)),
        }
    }
}

fn has_older_spec(ours: &Summary, theirs: &Summary) -> bool {
    let spec = |machine| Spec::parse(fact(machine, |got| &got.spec)?);
    spec(ours).zip(spec(theirs)).is_some_and(|(ours, theirs)| {
        ours.major() < theirs.major() || (ours != theirs && theirs.accepts(ours))
    })
}
