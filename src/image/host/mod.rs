//! The operator's machine: its files, its tools and its terminal.

pub mod files;
pub mod progress;
pub mod sparse;
pub mod tool;
