//! The ways in which Ignition's fetch succeeds, and yet drops the config that was meant.

use super::line::Line;
use crate::failure::{Code, Evidence, Fact, Failure, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    /// It found no config, or one document of the tree had no bytes.
    Everything,
    /// It passed over this list of references, which the document's spec calls otherwise.
    References(&'static str),
}

const NO_CONFIG: &str = "no_config";
const APPEND: &str = "$.ignition.config.append";
const MERGE: &str = "$.ignition.config.merge";

/// How the lines start, by release: spec 2's names only the key.
const LINES: [(&str, Omission); 4] = [
    ("not a config (empty): ", Omission::Everything),
    (
        "warning at $.ignition.config.append,",
        Omission::References(APPEND),
    ),
    (
        "warning at $.ignition.config.append:",
        Omission::References(APPEND),
    ),
    (
        "Config has unrecognized key: merge",
        Omission::References(MERGE),
    ),
];

impl Omission {
    pub const ALL: [Self; 3] = [
        Self::Everything,
        Self::References(APPEND),
        Self::References(MERGE),
    ];

    pub fn in_line(line: &str) -> Option<Self> {
        let (_, text) = Line::split(line)?;
        let (_, omission) = LINES.iter().find(|(start, _)| text.starts_with(start))?;
        Some(*omission)
    }

    /// By the evidence of a fetch that has succeeded.
    pub fn in_evidence(evidence: &Evidence) -> Option<Self> {
        if let Some(Value::List(fields)) = evidence.get(Fact::Ignored.key())
            && let Some(path) = [APPEND, MERGE]
                .into_iter()
                .find(|path| fields.iter().any(|it| it == *path))
        {
            return Some(Self::References(path));
        }
        evidence.get(NO_CONFIG).map(|_| Self::Everything)
    }

    pub fn add_to(self, evidence: &mut Evidence) {
        match self {
            Self::Everything => evidence.flag(NO_CONFIG, true),
            Self::References(path) => evidence.list(Fact::Ignored.key(), [path]),
        }
    }

    /// The warning that a fetch of our own gives. `had_source` tells an empty config from none.
    pub fn warning(self, had_source: bool) -> Failure {
        match self {
            Self::Everything if had_source => Failure::new(Code::ConfigEmpty),
            Self::Everything => Failure::new(Code::ConfigAbsent),
            Self::References(path) => {
                Failure::new(Code::SpecFieldIgnored).list(Fact::Fields.key(), [path])
            }
        }
    }
}
