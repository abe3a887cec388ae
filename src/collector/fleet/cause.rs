//! Gathers machines by what holds them up, so that one dead balancer reads as one problem.

use std::collections::HashMap;

use ignfetch::failure::Code;

use super::{Assessment, Flag, State};
use crate::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause<'a> {
    NeverReported,
    WentSilent {
        stage: &'a str,
    },
    Flagged {
        flag: Flag,
        pool: Option<&'a str>,
    },
    Fault {
        code: &'a str,
        place: Place<'a>,
    },
    /// Not well, with no code to say why.
    Unexplained {
        state: &'a str,
        stage: &'a str,
    },
    Progress(&'static str),
}

/// As much of where a fault happened as bears on its cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place<'a> {
    server: Option<&'a str>,
    pool: Option<&'a str>,
    stage: Option<&'a str>,
}

impl<'a> Place<'a> {
    fn of(code: &str, report: &'a Report) -> Self {
        let (server, pool) = (report.server(), report.pool.as_deref());
        let nowhere = Self::default();
        match code.split('_').next() {
            Some("NET" | "HOST" | "INTERNAL") => nowhere,
            Some("STAGE") => Self {
                stage: Some(&report.stage),
                ..nowhere
            },
            // Below HTTP the server cannot know which pool is wanted.
            Some("DNS" | "TCP" | "PROXY" | "TLS" | "CERT") => Self { server, ..nowhere },
            _ => Self {
                server,
                pool,
                ..nowhere
            },
        }
    }
}

impl<'a> Assessment<'a> {
    pub fn cause(&self) -> Cause<'a> {
        let Some(report) = self.latest() else {
            return Cause::NeverReported;
        };
        let (state, stage) = (report.state.as_str(), report.stage.as_str());
        let flagged = |flag| Cause::Flagged {
            flag,
            pool: self.pool,
        };
        match (
            self.findings.first().map(|finding| finding.flag),
            report.fault(),
        ) {
            // These explain the code or the silence; the other flags only stand beside them.
            (Some(flag @ (Flag::PoolNeverServed | Flag::RebootLoop)), _) => flagged(flag),
            _ if self.state == State::Silent => Cause::WentSilent { stage },
            (_, Some(code)) => Cause::Fault {
                code,
                place: Place::of(code, report),
            },
            _ if !matches!(self.state, State::Running | State::Ok) => {
                Cause::Unexplained { state, stage }
            }
            (Some(flag), None) => flagged(flag),
            (None, None) => Cause::Progress(self.progress()),
        }
    }

    pub fn next_step(&self) -> Option<&'a str> {
        match self.cause() {
            Cause::NeverReported => Some(
                "Check that it is powered on, that it boots an image with ignfetch.report set, and that it can reach this collector.",
            ),
            Cause::WentSilent { .. } => Some(
                "Look at its console. It may be switched off, hung, cut off from this collector, or booted into an image without ignfetch.",
            ),
            Cause::Flagged { flag, .. } => Some(flag.hint()),
            Cause::Fault { .. } | Cause::Unexplained { .. } => self.latest()?.advice(),
            Cause::Progress(_) => None,
        }
    }
}

impl Cause<'_> {
    pub fn title(&self) -> String {
        match *self {
            Self::NeverReported => "Expected, but never reported".into(),
            Self::WentSilent { stage } => format!("Went silent in stage {stage}"),
            Self::Flagged { flag, .. } => flag.meaning().into(),
            Self::Fault { code, .. } => Code::from_name(code)
                .map_or(code, |code| code.meaning())
                .into(),
            Self::Unexplained { state, stage } => format!("Reports {state} in stage {stage}"),
            Self::Progress(progress) => progress[..1].to_uppercase() + &progress[1..],
        }
    }

    /// The code or flag, and where it applies. Empty where the title says it all.
    pub fn label(&self) -> String {
        let (name, place) = match *self {
            Self::Flagged { flag, pool } => (
                flag.name(),
                Place {
                    pool,
                    ..Place::default()
                },
            ),
            Self::Fault { code, place } => (code, place),
            _ => return String::new(),
        };
        let parts = [
            (" at ", place.server),
            (" for pool ", place.pool),
            (" in stage ", place.stage),
        ];
        let known = parts
            .into_iter()
            .filter_map(|(lead, part)| Some([lead, part?]));
        std::iter::once(name).chain(known.flatten()).collect()
    }

    /// Tells this cause from every other, in words.
    pub fn key(&self) -> String {
        Some(self.label())
            .filter(|label| !label.is_empty())
            .unwrap_or_else(|| self.title())
    }
}

pub struct Group<'s, 'a> {
    pub cause: Cause<'a>,
    /// Worst first, and never empty.
    pub members: Vec<&'s Assessment<'a>>,
}

impl<'s, 'a> Group<'s, 'a> {
    pub fn worst(&self) -> &'s Assessment<'a> {
        self.members[0]
    }
}

/// Worst first, and among equals the largest.
pub fn group<'s, 'a>(
    worst_first: impl IntoIterator<Item = &'s Assessment<'a>>,
) -> Vec<Group<'s, 'a>> {
    let mut groups = Vec::new();
    let mut positions = HashMap::new();
    for one in worst_first {
        let position = *positions.entry(one.cause()).or_insert_with_key(|&cause| {
            groups.push(Group {
                cause,
                members: Vec::new(),
            });
            groups.len() - 1
        });
        groups[position].members.push(one);
    }
    groups.sort_by_key(|group| (group.worst().severity(), usize::MAX - group.members.len()));
    groups
}
