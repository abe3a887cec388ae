//! What holds a machine up, and the next step.

use std::hash::{Hash, Hasher};

use super::cluster::Standing;
use super::status::Fault;
use super::{Assessment, Flag, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause<'a> {
    NeverReported,
    Removed,
    Cluster(Standing),
    WentSilent {
        stage: &'a str,
    },
    Flagged {
        flag: Flag,
        pool: Option<&'a str>,
    },
    Fault(ByKey<'a>),
    /// Not well, with no code to say why.
    Unexplained {
        state: &'a str,
        stage: &'a str,
    },
    Progress(&'static str),
}

/// Faults with one key are one cause.
#[derive(Clone, Copy, Debug, Eq)]
pub struct ByKey<'a>(&'a Fault);

impl PartialEq for ByKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Hash for ByKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}

impl Assessment {
    pub fn cause(&self) -> Cause<'_> {
        match self.standing {
            Some(Standing::Joined | Standing::Coming) if self.flags().next().is_some() => {}
            Some(Standing::NoNode) if self.flags().any(|flag| flag == Flag::NoConfig) => {
                return Cause::Flagged {
                    flag: Flag::NoConfig,
                    pool: self.pool(),
                };
            }
            Some(Standing::Joined) => return Cause::Progress(self.progress()),
            Some(standing) => return Cause::Cluster(standing),
            None => {}
        }
        let Some(status) = self.status() else {
            return if self.was_removed {
                Cause::Removed
            } else {
                Cause::NeverReported
            };
        };
        let flagged = |flag| Cause::Flagged {
            flag,
            pool: self.pool().filter(|_| flag != Flag::SharedId),
        };
        let fault = self.fault().and_then(|status| status.fault.as_deref());
        match (self.flags().next(), fault) {
            // These two explain the code or the silence. Otherwise a flag only stands beside them.
            (Some(flag @ Flag::PoolNeverServed), _) | (Some(flag @ Flag::RebootLoop), None)
                if self.state != State::Failed =>
            {
                flagged(flag)
            }
            _ if self.state == State::Silent => Cause::WentSilent {
                stage: &status.stage,
            },
            (_, Some(fault)) => Cause::Fault(ByKey(fault)),
            _ if !matches!(self.state, State::Running | State::Ok) => Cause::Unexplained {
                state: &status.state_name,
                stage: &status.stage,
            },
            (Some(flag), None) => flagged(flag),
            (None, None) => Cause::Progress(self.progress()),
        }
    }

    pub fn next_step(&self) -> Option<&str> {
        match self.cause() {
            Cause::Removed => Some(
                "If it is retired, take it off the --expect list too. Otherwise it shows again with its next report.",
            ),
            Cause::NeverReported | Cause::WentSilent { .. } | Cause::Cluster(Standing::Absent)
                if self.may_be_unheard =>
            {
                Some(
                    "The collector has been turning reports away, and this machine's may be among them. Mend that first.",
                )
            }
            Cause::NeverReported => Some(
                "Check that it is powered on, that it boots an image with ignfetch.report set, and that it can reach this collector. If it is retired, take it off the --expect list.",
            ),
            Cause::WentSilent { .. } => Some(
                "Look at its console. It may be switched off, hung, cut off from this collector, or booted into an image without ignfetch.",
            ),
            Cause::Cluster(standing) => standing.hint(),
            Cause::Flagged { flag, .. } => Some(flag.hint()),
            Cause::Fault(_) => self.fault()?.hint.as_deref(),
            Cause::Unexplained { .. } => self.status()?.hint.as_deref(),
            Cause::Progress(_) => None,
        }
    }
}

impl Cause<'_> {
    pub fn title(&self) -> String {
        match *self {
            Self::NeverReported => "Expected, but never reported".into(),
            Self::Removed => "Removed, but still on the list of expected machines".into(),
            Self::Cluster(standing) => standing.title().into(),
            Self::WentSilent { stage } => format!("Went silent in stage {stage}"),
            Self::Flagged { flag, .. } => flag.meaning().into(),
            Self::Fault(ByKey(fault)) => fault
                .known
                .map_or(&*fault.code, |code| code.meaning())
                .into(),
            Self::Unexplained { state, stage } => format!("Reports {state} in stage {stage}"),
            Self::Progress(progress) => progress[..1].to_uppercase() + &progress[1..],
        }
    }

    /// The code or flag, and where it applies. `None` where the title says it all.
    pub fn label(&self) -> Option<String> {
        match *self {
            Self::Flagged { flag, pool: None } => Some(flag.name().into()),
            Self::Flagged {
                flag,
                pool: Some(pool),
            } => Some(format!("{} for pool {pool}", flag.name())),
            Self::Fault(ByKey(fault)) => Some(fault.label.to_string()),
            _ => None,
        }
    }

    /// Tells this cause from every other, in words.
    pub fn key(&self) -> String {
        match self {
            Self::Fault(ByKey(fault)) => fault.key.to_string(),
            _ => self.label().unwrap_or_else(|| self.title()),
        }
    }
}
