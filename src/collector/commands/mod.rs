//! One module for each subcommand, and what they share.

pub mod backup;
mod client;
pub mod decode;
mod send;
pub mod serve;
pub mod status;
mod table;
mod wait;
