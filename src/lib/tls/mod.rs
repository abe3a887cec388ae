//! TLS 1.2 and 1.3 for clients. This is the only module that knows rustls.
//!
//! The handshake proves that the server holds its certificate's key. The certificate itself is
//! judged right after, before any request is sent, because rustls's verifier cannot borrow the
//! spool. That lets trusted roots be read one at a time, so that their number costs no memory.
//!
//! A type keeps that order: only a `Session` can encrypt, and only `Handshake::judge` makes one.

mod certificate;
mod chain;
mod p256;
mod provider;
mod session;
mod stream;
mod trust;
mod verify;

pub use certificate::Certificate;
pub(crate) use certificate::Utc;
pub use session::Buffers;
pub(crate) use stream::look_at_certificate;
pub use stream::{MaybeTls, StreamError};
pub use trust::{CaSetting, CertificateClock, Roots, Trust, count_certificates};
pub(crate) use verify::SHORT_GAP_S;
