//! What a cluster knows of its machines, and which reports are whose.
//!
//! | Module | Job |
//! |---|---|
//! | `home`, `refusal`, `rendered` | Which cluster it is; why its MCS refuses; what its configs hold |
//! | `member` | One machine's objects |
//! | `view` | One cluster at one moment |
//! | `commands`, `verdict` | Commands for the operator; what the cluster says against what a machine says |

mod commands;
mod home;
mod member;
mod refusal;
mod rendered;
mod verdict;
mod view;

pub use self::commands::{command_for_requests, plain_names};
pub use self::home::{Home, are_siblings};
pub use self::member::{Asked, Csr, Degraded, Hardware, MachineObject, Member, Node, Placement};
pub use self::refusal::Refusal;
pub use self::rendered::Rendered;
pub use self::verdict::Verdict;
pub use self::view::{CLOCK_SLACK, Cluster, STALE_AFTER};
