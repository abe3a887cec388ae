//! What the reports say about the fleet. This is derived state: replaying the stored reports
//! rebuilds it. It does no I/O and reads no clock, so tests run hours in milliseconds.
//!
//! A report changes its [`Boot`]. The boot's identity decides which machine it belongs to, and the
//! machine's boots give its [`Summary`]. A view holds summaries against the clock, the cluster and
//! each other, which makes [`Assessment`]s, and gathers those by [`Cause`].
//!
//! | Module | Job |
//! |---|---|
//! | `names`, `state`, `stage`, `goal`, `fault`, `index` | The words and keys that the rest uses |
//! | `identity`, `status` | Who sent one report, and what it says |
//! | `interner`, `item` | One copy of what many machines say; one item of a shared list |
//! | `stages` | Which stage gives a boot its state |
//! | `boot` | One boot |
//! | `machine` | Which boot gives a machine its state |
//! | `rollout` | How long each phase of an install took |
//! | `summary` | Whether a machine's reports prove its goal |
//! | `cluster`, `flags`, `looks`, `pools`, `rules` | What a summary is held against |
//! | `lists`, `churn` | The operator's files; MachineSets that keep replacing machines |
//! | `views` | All clusters, and each machine's place in them |
//! | `roster`, `assessment` | All machines; one machine at one moment |
//! | `gist` | What every view asks of that |
//! | `placement`, `findings`, `cause` | Which machine a report is from; its flags; what holds it up |
//! | `dependence`, `contrast`, `group` | Who only waits for whom; what stuck machines share; one problem's machines |
//! | `assess`, `row` | Views of the fleet |
//! | `refresh` | A new view of one cluster |

mod assess;
mod assessment;
mod boot;
mod cause;
mod churn;
pub mod cluster;
mod contrast;
mod dependence;
mod fault;
mod findings;
mod flags;
mod gist;
mod goal;
mod group;
mod identity;
mod index;
mod interner;
mod item;
mod lists;
mod looks;
mod machine;
pub mod names;
mod placement;
mod pools;
mod refresh;
pub mod rollout;
mod roster;
mod row;
mod rules;
mod stage;
mod stages;
mod state;
mod status;
mod summary;
#[cfg(test)]
mod tests;
mod views;

pub use assessment::Assessment;
pub use boot::{Boot, Owner};
pub use cause::Cause;
pub use contrast::Healthy;
pub use fault::BEFORE_HINT;
pub use flags::Flag;
pub use goal::{Goal, Progress};
pub use group::{Group, group, keep_worst};
pub use interner::shared;
pub use lists::{BadEntry, Lists};
pub use looks::looks;
pub use roster::{Fleet, Holdings, Knowledge};
pub use row::Row;
pub use rules::{Rules, SilenceRules};
pub use stage::Step;
pub use stages::Position;
pub use state::State;
pub use status::Status;
pub use summary::Summary;
