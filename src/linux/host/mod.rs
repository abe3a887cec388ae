//! The machine, as Linux shows it.

mod console;
mod entropy;
mod errors;
mod facts;
mod files;
pub mod machine;
mod poller;
mod roots;
mod screen;
mod stream;
pub mod systemd;
pub mod tool;

pub use console::{Audience, Consoles, kernel_log};
pub use entropy::SystemEntropy;
pub use errors::{error_words, file_error};
pub use facts::{
    RUN_DIRECTORY, entries, in_initramfs, is_cmdline_cut, is_confidential, is_fips_kernel,
    kernel_cmdline, read_end, read_fact, read_start, variable,
};
pub use files::{LocalFiles, path_for_others, private_file};
pub use poller::Poller;
