//! One module for each command.

pub mod config;
pub mod embed;
pub mod overlay;
pub mod show;
pub mod standalone;
