//! Reads what clusters know, from files and from their APIs, and makes views of it.
//!
//! | Module | Job |
//! |---|---|
//! | `contents`, `provider` | A MachineConfig as digests; the few facts of a providerSpec |
//! | `objects` | As much of each kind as is read |
//! | `documents`, `members`, `asked` | JSON and YAML; the objects of one machine; what the MCS's log says of each |
//! | `snapshot`, `packed` | All that is known of one cluster at one moment; its objects in little memory |
//! | `api` | Requests to a live cluster, which only read |
//! | `watch` | Keeps a snapshot current |
//! | `sources` | The options that name clusters |

mod api;
mod asked;
mod contents;
pub mod documents;
mod members;
mod objects;
mod packed;
mod provider;
mod snapshot;
mod sources;
mod watch;

pub use self::snapshot::Snapshot;
pub use self::sources::{ClusterSources, News};
