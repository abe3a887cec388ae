//! JSON read as a stream, by the rules of Go's `encoding/json`, which Ignition uses.

mod scanner;
mod string;
mod trail;

pub use scanner::{MAX_DEPTH, Scanner, SyntaxError};
pub use string::{Short, Unescape, Utf8Repair};
pub use trail::{ELEMENT, Trail};

/// A range of bytes in a document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn len(self) -> u32 {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The inside of a quoted string.
    pub fn unquoted(self) -> Self {
        Self {
            start: self.start + 1,
            end: self.end - 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    pub token: Token<'a>,
    /// The whole token, quotes included.
    pub span: Span,
    /// How many objects and arrays are around the token. A bracket is outside its own container.
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    OpenObject,
    OpenArray,
    Close,
    Key(Short<'a>),
    String(Short<'a>),
    Number(Short<'a>),
    Bool(bool),
    Null,
}

impl Token<'_> {
    /// Whether this is a value that says something, unlike `null` and empty containers.
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::String(_) | Self::Number(_) | Self::Bool(_))
    }
}
