//! Test equipment: an HTTP(S) [`Server`] that follows a [`Script`] of faults, an [`Mcs`] for it to
//! serve, and the certificates and pointer that OpenShift's installer would make for them.

#![forbid(unsafe_code)]

mod connection;
mod listener;
mod mcs;
pub mod pki;
mod request;
mod response;
mod script;
mod server;
mod tls;

pub use mcs::{Mcs, Release, pointer};
pub use request::Request;
pub use response::Response;
pub use script::{Behaviour, Script};
pub use server::Server;
pub use tls::{Tls, TlsVersion};
