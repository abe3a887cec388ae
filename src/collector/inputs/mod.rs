//! Whatever an operator gives `decode`: logs, log bundles, must-gathers and a cluster's objects.
//!
//! | Module | Job |
//! |---|---|
//! | `walk`, `layout` | The files of an archive or a directory; which of them are needed |
//! | `twins` | Which logs are of one machine |
//! | `gathered` | One machine's files in a bundle |
//! | `reading` | Reads it all |

mod gathered;
mod layout;
mod reading;
mod twins;
mod walk;

pub use self::reading::Reading;
pub use self::twins::merge_twins;
