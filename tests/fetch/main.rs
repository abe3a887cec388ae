//! `ignfetch fetch` from end to end, against the MCS stand-in and real servers.

mod configs;
mod mcs;
mod peers;
mod saved_files;
mod settings;
mod specs;
