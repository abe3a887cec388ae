//! A fault as a value: what was observed, the evidence, and a guess at what to do.

mod code;
mod evidence;
mod fact;
mod layer;

use core::fmt::{self, Display};

pub use code::{Code, State, Topic};
pub use evidence::{Evidence, Items, MARK, Printable, Value};
pub use fact::Fact;
pub use layer::Layer;

/// A failure or a warning. The console text and the report are both made from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub code: Code,
    /// The state this fault starts in. Time and local input can make it worse.
    pub state: State,
    pub evidence: Evidence,
    pub hint: &'static str,
}

impl Failure {
    #[inline(never)]
    pub fn new(code: Code) -> Self {
        Self {
            code,
            state: code.first_state(),
            evidence: Evidence::new(),
            hint: code.hint(),
        }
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

    pub(crate) fn has_status(&self, status: u16) -> bool {
        self.evidence.get(Fact::Status.key()) == Some(Value::Number(status.into()))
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

    /// Replaces the code's usual hint with a better guess.
    #[must_use]
    pub fn hint(mut self, hint: &'static str) -> Self {
        self.hint = hint;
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
