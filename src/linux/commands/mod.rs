//! The commands. Each gives the process's exit status.

pub mod check;
pub mod fetch;
pub mod firstboot;
pub mod init;
pub mod report;
pub mod stage;
pub mod verify;
