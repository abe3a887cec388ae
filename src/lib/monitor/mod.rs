//! Follows the units around Ignition's stages, from the initramfs to a Ready node. It does no I/O:
//! it is given log entries, systemd's answers and the time, and gives back what to report.
//!
//! A journal's line goes to its unit in `units`. If it is systemd's, `systemd` reads it as a change of
//! state. If it is the unit's own, `text` picks the error and `stall` counts it as progress or not.
//! At each look a `policy` makes a verdict of the whole `boot`, and the `narrator` reports what is new.
//!
//! To teach it a unit, add a name in [`crate::unit`]. To teach it a message, add a row in `text::line`
//! or `kubelet`. To teach it an error's meaning, add a row in `failure::foreign`.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | `input`, `restarts`, `stall`, `systemd`, `text` | What it is told; restart loops; the stall clock; systemd's lines; a unit's lines |
//! | `bootkube`, `kubelet`, `unit` | What those two say of the cluster; one unit, with the gate for secrets |
//! | `units` | The units that matter, and the emergency |
//! | `boot` | All that is known |
//! | `policy` | How each stage stands |
//! | `narrator` | What of that is news |
//! | `live`, `replay` | The monitor on a machine, and on a saved log |

mod boot;
mod bootkube;
mod input;
mod kubelet;
mod live;
mod narrator;
mod policy;
mod replay;
mod restarts;
mod stall;
mod systemd;
mod text;
mod unit;
mod units;

pub use bootkube::{COMPLETE as BOOTKUBE_COMPLETE, Record};
pub use input::{Activity, Entry, Job, Options, SYSTEMD, Signs, Snapshot, UnitState, Words};
pub use live::Monitor;
pub use narrator::Update;
pub use policy::{Stage, Verdict};
pub use replay::Replay;
pub use text::Tail;
