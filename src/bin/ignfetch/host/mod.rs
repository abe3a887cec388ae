//! The machine, as Linux shows it.

mod entropy;
mod errors;
mod poller;

pub use entropy::SystemEntropy;
pub use errors::{error_words, file_error};
pub use poller::Poller;
