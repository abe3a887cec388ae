//! Says in our own terms how a fetch by stock Ignition is going. The boot program reads its lines as
//! they come, and the collector reads them from a console log.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | `line`, `cause` | The kinds of line that Ignition logs; Go's errors and statuses as codes |
//! | `service` | Telling the platform's own service from a config's server |
//! | `log`, `retry_clock` | What one run has said so far; when waiting becomes stuck |
//! | `probe`, `cache` | The evidence that Go omits; the MCS's facts in Ignition's cache |
//! | `omission`, `fips` | A fetch that passes without the config; a config that turns FIPS mode on |

mod cache;
mod cause;
mod fips;
mod line;
mod log;
mod omission;
mod probe;
mod retry_clock;
mod service;

pub use cache::cached_facts;
pub use fips::turns_fips_on;
pub use line::Line;
pub use log::Log;
pub use omission::Omission;
pub use probe::{Dialled, probe};
pub use retry_clock::{RetryClock, least_time_before};
pub use service::is_platform_service;

/// The flag in the evidence of all that is known only through Ignition.
pub const DELEGATED: &str = "delegated";
/// The flag of an error that a console has cut short before its cause.
pub const ERROR_CUT: &str = "error_cut";
