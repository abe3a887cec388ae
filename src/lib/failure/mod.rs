//! A fault as a value: what was observed, the evidence, and a guess at what to do.

mod code;
mod evidence;
mod fact;
mod foreign;
mod hints;
mod layer;
mod rules;
mod unit_hints;

use core::fmt::{self, Display};

pub use code::{Code, State, Topic};
pub use evidence::{Evidence, Items, MARK, Printable, Value};
pub use fact::{Clue, Fact};
pub use foreign::{ErrorKind, IgnoredField};
pub use layer::Layer;

/// A failure or a warning. The console text and the report are both made from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    code: Code,
    state: State,
    evidence: Evidence,
    /// A bit for each [`Clue`].
    clues: [u8; 16],
}

impl Failure {
    /// All that [`advice_from_error`](Self::advice_from_error) goes by, with the longest last.
    pub const FACTS_BEHIND_ADVICE: [Fact; 8] = [
        Fact::Unit,
        Fact::RunFree,
        Fact::RootFree,
        Fact::Network,
        Fact::DnsServers,
        Fact::Pod,
        Fact::MirrorError,
        Fact::Error,
    ];

    #[inline(never)]
    pub fn new(code: Code) -> Self {
        Self {
            code,
            state: code.first_state(),
            evidence: Evidence::new(),
            clues: [0; _],
        }
    }

    pub fn code(&self) -> Code {
        self.code
    }

    /// At first the code's own. Time and local input can make it worse.
    pub fn state(&self) -> State {
        self.state
    }

    pub fn set_state(&mut self, state: State) {
        self.state = state;
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    pub fn evidence_mut(&mut self) -> &mut Evidence {
        &mut self.evidence
    }

    /// Adds `evidence` after what it has.
    #[must_use]
    pub fn with_evidence(mut self, evidence: &Evidence) -> Self {
        self.evidence.append(evidence);
        self
    }

    /// A fixed limit was passed; `limit` names it, with its value.
    pub fn limit(limit: &'static str) -> Self {
        Self::new(Code::ConfigLimit).text(Fact::Limit.key(), limit)
    }

    #[must_use]
    pub fn text(mut self, key: &str, value: impl Display) -> Self {
        self.evidence.text(key, &value);
        self
    }

    #[must_use]
    pub fn number(mut self, key: &str, value: impl TryInto<i64>) -> Self {
        self.evidence.number(key, value);
        self
    }

    #[must_use]
    pub fn with(self, fact: Fact, value: impl TryInto<i64>) -> Self {
        self.number(fact.key(), value)
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.evidence.get(fact.key()).is_some()
    }

    /// 0 if there is none.
    pub(crate) fn status(&self) -> i64 {
        match self.evidence.get(Fact::Status.key()) {
            Some(Value::Number(status)) => status,
            _ => 0,
        }
    }

    pub fn text_of(&self, fact: Fact) -> Option<&str> {
        match self.evidence.get(fact.key())? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the fact's text, or one of its items, holds `words`.
    pub(crate) fn mentions(&self, fact: Fact, words: &str) -> bool {
        match self.evidence.get(fact.key()) {
            Some(Value::Text(text)) => text.contains(words),
            Some(Value::List(items)) => items.iter().any(|item| item.contains(words)),
            _ => false,
        }
    }

    /// Whether the fact is a list with something in it.
    fn lists(&self, fact: Fact) -> bool {
        self.mentions(fact, "")
    }

    #[must_use]
    pub fn noting(mut self, clue: Clue) -> Self {
        self.note(clue, true);
        self
    }

    pub fn note(&mut self, clue: Clue, holds: bool) {
        self.clues[clue as usize / 8] |= u8::from(holds) << (clue as u8 % 8);
    }

    pub fn shows(&self, clue: Clue) -> bool {
        self.clues[clue as usize / 8] >> (clue as u8 % 8) & 1 == 1
    }

    /// Adds the evidence and the clues of `other`.
    pub fn absorb(&mut self, other: &Self) {
        self.evidence.append(&other.evidence);
        for (own, other) in self.clues.iter_mut().zip(other.clues) {
            *own |= other;
        }
    }

    /// The best hint that the evidence allows. It is never stored, so it cannot go stale.
    pub fn advice(&self) -> &'static str {
        (self.advice_from_error().or_else(|| hints::best(self))).unwrap_or(self.code.hint())
    }

    /// What follows from a watched unit and its error alone.
    pub fn advice_from_error(&self) -> Option<&'static str> {
        let is_of_unit = self.has(Fact::Unit) || self.shows(Clue::InRealRoot);
        let is_fault = self.code.topic() == Topic::Stage && self.code != Code::UnitLog;
        (is_of_unit && is_fault).then(|| unit_hints::best(self))?
    }

    /// The same evidence under another code.
    #[must_use]
    pub fn recoded(mut self, code: Code) -> Self {
        (self.code, self.state) = (code, code.first_state());
        self
    }

    #[must_use]
    pub fn flag(mut self, key: &str, value: bool) -> Self {
        self.evidence.flag(key, value);
        self
    }

    #[must_use]
    pub fn list(mut self, key: &str, items: impl IntoIterator<Item: Display>) -> Self {
        self.evidence.list(key, items);
        self
    }

    #[must_use]
    pub fn starting_as(mut self, state: State) -> Self {
        self.state = state;
        self
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.code.meaning())?;
        if !self.evidence.is_empty() {
            write!(f, " ({})", self.evidence)?;
        }
        Ok(())
    }
}

impl core::error::Error for Failure {}

impl embedded_io::Error for Failure {
    fn kind(&self) -> embedded_io::ErrorKind {
        embedded_io::ErrorKind::Other
    }
}
