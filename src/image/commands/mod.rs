//! One module for each command.

pub mod embed;
pub mod overlay;
pub mod show;
