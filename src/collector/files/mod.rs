//! The files that an operator gives the collector.

mod lists;
pub mod tls;
mod token;

pub use lists::ListFiles;
pub use token::Token;
