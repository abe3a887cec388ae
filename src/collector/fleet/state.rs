//! The states a machine is shown in.

use serde::{Deserialize, Serialize};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Failed,
    Stuck,
    Silent,
    Waiting,
    Running,
    /// No fault is known, the goal was not seen reached, and no more will be heard.
    Unconfirmed,
    Ok,
    /// The cluster has deleted its Machine.
    Retired,
    /// A state from a newer release.
    #[serde(other)]
    Unknown,
}

impl State {
    pub const ALL: [Self; 9] = [
        Self::Failed,
        Self::Stuck,
        Self::Silent,
        Self::Waiting,
        Self::Running,
        Self::Unconfirmed,
        Self::Ok,
        Self::Retired,
        Self::Unknown,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Stuck => "stuck",
            Self::Silent => "silent",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Unconfirmed => "unconfirmed",
            Self::Ok => "ok",
            Self::Retired => "retired",
            Self::Unknown => "unknown",
        }
    }

    /// Whether something is known to be wrong.
    pub fn is_faulty(self) -> bool {
        self <= Self::Waiting
    }

    /// Whether provisioning has ended with no fault that still matters.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Ok | Self::Unconfirmed | Self::Retired)
    }

    /// Lower is worse. A state that is not known is not `ok`.
    pub fn severity(self) -> (bool, Self) {
        (matches!(self, Self::Ok | Self::Retired), self)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == name)
    }
}
