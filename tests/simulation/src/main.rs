//! Whole boots in virtual time. The `machine` is the real library: settings, fetch, reporter and
//! delivery on the smoltcp back end, with a talc arena for its heap. Its one NIC leads to a simulated
//! `world`, which a `scenario` fills with documents and faults.

mod arena;
mod fault;
mod machine;
mod scenario;
mod tests;
mod world;
