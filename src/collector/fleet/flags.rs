//! Faults that show only when boots or machines are compared.

use std::sync::Arc;

use ignfetch::failure::Code;
use smallvec::SmallVec;

use super::status::Text;
use super::summary::Summary;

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
    /// By `--machine-configs`, or by the reason for which the node is degraded.
    MissingConfig(Box<str>),
    OtherConfig(Arc<Summary>),
    /// What the two configs of a drift differ in.
    Differences(Box<str>),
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
            Self::MissingConfig(_) | Self::OtherConfig(_) | Self::Differences(_) => {
                Flag::ConfigDrift
            }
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

    pub fn describe(&self, machine: Option<&Summary>) -> String {
        let served = |machine, pick| Summary::served_fact(machine, pick).unwrap_or_default();
        match (self, machine) {
            (Self::MissingConfig(name), _) => {
                format!("{name} is not among the cluster's MachineConfigs.")
            }
            (Self::Differences(sentence), _) => sentence.to_string(),
            // The others come only from reports.
            (_, None) => String::new(),
            (Self::PoolNeverServed(other), Some(machine)) => {
                let pool = machine.status.pool.as_deref().unwrap_or_default();
                let other = other.as_ref();
                let sign = other.map(|other| format!(", though this server serves pool {other}"));
                format!(
                    "No machine has been given pool {pool}{}.",
                    sign.unwrap_or_default()
                )
            }
            (Self::RebootLoop(reboots), Some(machine)) if machine.live => {
                format!(
                    "The live installer has booted {} times in a row.",
                    reboots + 1
                )
            }
            (Self::RebootLoop(reboots), _) => {
                format!("{reboots} reboots in a row got no further than the boot before them.")
            }
            (Self::OtherConfig(other), Some(machine)) => {
                let both = [machine, other];
                let no_proxy = match both.map(|one| served(one, |got| &got.no_proxy_digest)) {
                    ["", ""] => "Neither sets NO_PROXY.",
                    [ours, theirs] if ours == theirs => "NO_PROXY is the same in both.",
                    _ => "NO_PROXY differs between the two.",
                };
                let [ours, theirs] = both.map(|one| served(one, |got| &got.rendered));
                format!(
                    "It was served {ours} while {} got {theirs}. {no_proxy}",
                    other.name()
                )
            }
            (Self::NewerInnerSpec, Some(machine)) => format!(
                "It was served spec {}, around a MachineConfig of spec {}.",
                served(machine, |got| &got.spec),
                served(machine, |got| &got.inner_spec)
            ),
            (Self::NoConfig, _) => "Ignition found no config, so it applied nothing.".into(),
            (Self::NoCommonSpec, _) => {
                "It and the server share no spec, while others of its pool were served.".into()
            }
            (Self::OlderSpec(other), Some(machine)) => format!(
                "It was served spec {} while others of its pool got {}.",
                served(machine, |got| &got.spec),
                served(other, |got| &got.spec)
            ),
            (Self::SharedId(others), Some(machine)) => {
                let (identity, count) = (&machine.identity, others + 1);
                let own = identity.distinction();
                let own = own.map(|name| format!(" This one is {name}."));
                format!(
                    "{count} machines report as {}.{}",
                    identity.id,
                    own.unwrap_or_default()
                )
            }
        }
    }
}
