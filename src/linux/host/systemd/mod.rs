//! Asks systemd and reads its journal. No answer is an error, never an empty one.
//!
//! | Module | Job |
//! |---|---|
//! | `export` | The journal's export format |
//! | `journal`, `units` | `journalctl`; `systemctl` |

mod export;
mod journal;
mod units;

pub use journal::{Cursor, newest_entry, read_journal, sync_journal, tail};
pub use units::{exec_start, snapshot};
