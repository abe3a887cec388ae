//! A unit's own lines: which of them is its error, and what of that may be shown.
//!
//! | Module | Job |
//! |---|---|
//! | `line` | What kind one line is |
//! | `error`, `tail` | An error as evidence; the last lines of a log |
//! | `picker` | Finding the cause among many lines |

mod error;
mod line;
mod picker;
mod tail;

pub use error::ErrorText;
pub use line::{Kind, Line};
pub use picker::Picker;
pub use tail::Tail;
