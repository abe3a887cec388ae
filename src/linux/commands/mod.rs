//! The commands. Each gives the process's exit status. Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`check`], [`fetch`], [`report`], [`verify`] | The commands for people and scripts |
//! | [`units`] | The monitor, connected to this machine |
//! | [`firstboot`] | Reporting from the real root |
//! | [`watch`] | Reporting on the other units of the initramfs, and on the installer |
//! | [`init`], [`stage`] | PID 1; the drop-in |

pub mod check;
pub mod fetch;
pub mod firstboot;
pub mod init;
pub mod report;
pub mod stage;
mod units;
pub mod verify;
pub mod watch;
