//! Ignition configs: what makes one valid, and what its `ignition` section asks for.

mod hash;
mod outline;
mod parse;
mod section;
pub mod sniff;
mod spec;
mod validate;

pub use hash::{Digest, Fingerprint, Hasher};
pub use outline::{Outline, Outliner};
pub(crate) use section::Path as FieldPath;
pub use section::{
    Entry, EntryId, List, MOST_AUTHORITIES, MOST_DOCUMENTS, Section, TOO_MANY_DOCUMENTS,
    TOO_MANY_ROOTS,
};
pub use spec::Spec;
pub use validate::{LONGEST_LIST, NO_PROXY_TOO_LONG};

use crate::failure::{Code, Failure};

/// `path` is written as Ignition writes it, such as `$.ignition.config.merge.0.source`.
pub fn invalid(path: impl core::fmt::Display, rule: &'static str) -> Failure {
    Failure::new(Code::ConfigInvalid)
        .text("path", path)
        .text("rule", rule)
}
