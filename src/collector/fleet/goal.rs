//! What a machine must be seen to reach before it is `ok`, and how far it has come.

use serde::{Deserialize, Serialize};

/// Where a machine's reports point to several, the greatest holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// To leave the initramfs with a config applied.
    Boot,
    /// To be a Ready node.
    Node,
    /// To finish bootkube.
    Bootstrap,
    /// To write a disk. The boot from that disk has a goal of its own.
    Install,
    /// A goal of a newer release, which this one cannot see reached.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Progress {
    #[default]
    NeverReported,
    Booting,
    Installing,
    Fetching,
    ConfigDelivered,
    InInitramfs,
    NoConfig,
    ConfigIgnored,
    ConfigApplied,
    InFirstBoot,
    FirstBootDone,
    Joining,
    Joined,
    BecomingReady,
    BootstrapDone,
    InCustomStage,
    CustomStageDone,
}

impl Progress {
    pub const fn name(self) -> &'static str {
        match self {
            Self::NeverReported => "never reported",
            Self::Booting => "booting",
            Self::Installing => "installing",
            Self::Fetching => "fetching config",
            Self::ConfigDelivered => "config delivered",
            Self::InInitramfs => "in the initramfs",
            Self::NoConfig => "booted with no config",
            Self::ConfigIgnored => "part of the config ignored",
            Self::ConfigApplied => "config applied",
            Self::InFirstBoot => "in first boot",
            Self::FirstBootDone => "first boot done",
            Self::Joining => "joining",
            Self::Joined => "joined",
            Self::BecomingReady => "becoming ready",
            Self::BootstrapDone => "bootstrap done",
            Self::InCustomStage => "in another stage",
            Self::CustomStageDone => "another stage done",
        }
    }
}

/// Why no more will be heard of a machine that has not been seen to reach its goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cutoff {
    NoFollower,
    /// The machine has said so, for a reason that is in its report.
    Announced,
    Fips,
    /// The loader that a config gave it cannot get the program.
    NoProgram,
    EndOfLog,
}

impl Cutoff {
    /// It is followed by how far the machine came.
    pub fn title(self) -> &'static str {
        match self {
            Self::NoFollower | Self::Announced => "Not followed beyond",
            Self::Fips => "Cut off by FIPS mode after",
            Self::NoProgram => "Its loader cannot get the program",
            Self::EndOfLog => "The log ends at",
        }
    }

    /// How to see the rest.
    pub fn hint(self) -> &'static str {
        match self {
            Self::NoFollower => {
                "Its ignfetch is 0.2.0 or older, has firstboot=off, or found nothing more that it could follow. Look at the machine, or give the collector `--cluster` if it is to be a node."
            }
            Self::Announced => {
                "It can report no further to this collector; its timeline has the reason as `unfollowed`. Look at the machine, or give the collector `--cluster` if it is to be a node."
            }
            Self::Fips => {
                "In FIPS mode ignfetch sends nothing over HTTPS. Add a plain HTTP sink, or give the collector `--cluster` if it is to be a node."
            }
            Self::NoProgram => {
                "Its timeline has the `error`. Serve the program of the release that made its config, or make the config again with this one. The loader tries for two hours in each boot, and the install goes on."
            }
            Self::EndOfLog => {
                "The log shows no fault, and no proof of success. Save it again later, or decode the machine's whole journal. For a node, `--cluster` adds the cluster's view."
            }
        }
    }
}
