//! What holds a machine up, and the next step.

use std::hash::{Hash, Hasher};

use super::assessment::{Assessment, Awaited, Dependence, Need};
use super::churn::Churn;
use super::cluster::{Refusal, Verdict};
use super::fault::Fault;
use super::flags::Flag;
use super::goal::{Cutoff, Progress};
use super::state::State;
use super::status::Status;
use crate::text::capitalised;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause<'a> {
    NeverReported,
    Removed,
    Retired,
    WaitsFor(&'a Awaited),
    BootstrapGone,
    Replaced(&'a Churn),
    Refused(&'a Refusal),
    Cluster(Verdict),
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
    Unconfirmed {
        cutoff: Cutoff,
        progress: Progress,
        /// What `decode` made of the log's end.
        ending: Option<&'a str>,
    },
    Progress(Progress),
}

/// Faults with one key are one cause.
#[derive(Clone, Copy, Debug, Eq)]
pub struct ByKey<'a>(&'a Fault);

impl PartialEq for ByKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        // Most share one copy, which spares reading it.
        std::ptr::eq(self.0, other.0) || self.0.key == other.0.key
    }
}

impl Hash for ByKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}

impl Assessment {
    pub fn cause(&self) -> Cause<'_> {
        match (&self.dependence, &self.churn, &self.refusal) {
            _ if self.state == State::Retired => return Cause::Retired,
            (Some(Dependence::WaitsFor(awaited)), ..) => return Cause::WaitsFor(awaited),
            (Some(Dependence::BootstrapGone), ..) => return Cause::BootstrapGone,
            (_, Some(churn), _) => return Cause::Replaced(churn),
            (.., Some(refusal)) if self.state != State::Silent => return Cause::Refused(refusal),
            _ => {}
        }
        match self.verdict {
            Some(Verdict::Joined | Verdict::Coming) if self.flags().next().is_some() => {}
            Some(Verdict::Joined) => return Cause::Progress(self.progress()),
            Some(verdict) => return Cause::Cluster(verdict),
            None => {}
        }
        let Some(machine) = &self.machine else {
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
                stage: &machine.status.stage,
            },
            (_, Some(fault)) => Cause::Fault(ByKey(fault)),
            _ if !matches!(self.state, State::Running | State::Unconfirmed | State::Ok) => {
                Cause::Unexplained {
                    state: &machine.status.state_name,
                    stage: &machine.status.stage,
                }
            }
            (Some(flag), None) => flagged(flag),
            (None, None) => match self.cutoff {
                Some(cutoff) => Cause::Unconfirmed {
                    cutoff,
                    progress: self.progress(),
                    ending: self.end_of_log().and_then(|end| end.unfollowed.as_deref()),
                },
                None => Cause::Progress(self.progress()),
            },
        }
    }

    fn end_of_log(&self) -> Option<&Status> {
        let farewell = self.machine.as_ref()?.farewell.as_deref();
        farewell.filter(|_| self.cutoff == Some(Cutoff::EndOfLog))
    }

    pub fn next_step(&self) -> Option<&str> {
        match self.cause() {
            Cause::WaitsFor(_) => Some("Mend that first. These keep trying, and go on by themselves."),
            Cause::BootstrapGone => Some(
                "Bring the bootstrap machine's MCS back behind `api-int`, or check that port 22623 of the load balancer leads to the masters that are up.",
            ),
            Cause::Replaced(churn) => (churn.last.hint.as_deref()).filter(|_| churn.last.is_explained).or(Some(
                "Get the console log of one before it is replaced, and give it to `ignfetch-collector decode`. To keep one for longer, pause the MachineHealthCheck.",
            )),
            Cause::Refused(refusal) => Some(refusal.hint()),
            Cause::Removed => Some(
                "If it is retired, take it off the --expect list too. Otherwise it shows again with its next report.",
            ),
            Cause::NeverReported | Cause::WentSilent { .. } | Cause::Cluster(Verdict::Absent)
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
            Cause::Cluster(Verdict::Degraded)
                if self.flags().any(|flag| flag == Flag::ConfigDrift) =>
            {
                Some(Flag::ConfigDrift.hint())
            }
            Cause::Cluster(verdict) => verdict.hint(),
            Cause::Unconfirmed { cutoff, .. } => {
                (self.end_of_log().and_then(|end| end.hint.as_deref())).or(Some(cutoff.hint()))
            }
            Cause::Flagged { flag, .. } => Some(flag.hint()),
            Cause::Fault(_) => self.fault()?.hint.as_deref(),
            Cause::Unexplained { .. } => self.status()?.hint.as_deref(),
            Cause::Retired | Cause::Progress(_) => None,
        }
    }
}

impl Cause<'_> {
    pub fn title(&self) -> String {
        match *self {
            Self::NeverReported => "Expected, but never reported".into(),
            Self::Removed => "Removed, but still on the list of expected machines".into(),
            Self::Retired => "Its Machine was deleted".into(),
            Self::WaitsFor(Awaited { name, need, .. }) => match need {
                Need::BootstrapMcs => format!("Waiting for {name}, whose MCS serves nothing yet"),
                Need::ControlPlane => {
                    format!("Waiting for the control plane, which {name} holds up")
                }
            },
            Self::BootstrapGone => {
                "The bootstrap machine's MCS went before this master had its config".into()
            }
            Self::Replaced(churn) => {
                format!("MachineSet {} keeps replacing its machines", churn.set)
            }
            Self::Refused(refusal) => refusal.title().into(),
            Self::Cluster(verdict) => verdict.title().into(),
            Self::WentSilent { stage } => format!("Went silent in stage {stage}"),
            Self::Flagged { flag, .. } => flag.meaning().into(),
            Self::Fault(ByKey(fault)) => fault
                .known
                .map_or(&*fault.code, |code| code.meaning())
                .into(),
            Self::Unexplained { state, stage } => format!("Reports {state} in stage {stage}"),
            Self::Unconfirmed {
                cutoff,
                progress,
                ending,
            } => match ending {
                Some(ending) => format!("{} ({})", capitalised(ending), progress.name()),
                None => format!("{}: {}", cutoff.title(), progress.name()),
            },
            Self::Progress(progress) => capitalised(progress.name()),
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
            Self::Replaced(churn) => Some(churn.describe()),
            Self::Refused(refusal) => Some(refusal.label()),
            Self::Fault(ByKey(fault)) => Some(fault.label.to_string()),
            _ => None,
        }
    }

    /// Tells this cause from every other, in words.
    pub fn key(&self) -> String {
        match self {
            Self::Fault(ByKey(fault)) => fault.key.to_string(),
            Self::Replaced(_) => self.title(),
            _ => self.label().unwrap_or_else(|| self.title()),
        }
    }
}
