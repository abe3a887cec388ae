//! What must hold for any input to each parser. A target panics when it does not.
//!
//! The fuzzer, the replay of the corpus and the property tests all call these.

#![forbid(unsafe_code)]

mod canned;
pub mod codecs;
pub mod fetch;
pub mod json;
mod link;
mod log;
mod netlink;
mod network;
mod split;
mod stock;
mod text;
mod tls;

pub type Target = fn(&[u8]);

/// Each has a directory of its name in `corpus`.
pub const TARGETS: &[(&str, Target)] = &[
    ("advert", network::advert),
    ("certificate", codecs::certificate),
    ("cmdline", text::cmdline),
    ("config", |input| drop(fetch::config(input))),
    ("data-url", |input| drop(codecs::data_url(input))),
    ("dhcp", network::dhcp),
    ("dns", network::dns),
    ("frames", network::frames),
    ("gzip", |input| drop(codecs::gzip(input))),
    ("http", |input| drop(fetch::http(input))),
    ("json", |input| _ = json::scanner(input)),
    ("link", link::heard),
    ("log", |input| drop(log(input))),
    ("netlink", netlink::reply),
    ("pem", |input| drop(codecs::pem(input))),
    ("settings", text::settings),
    ("stock", stock::console),
    ("tftp", |input| drop(fetch::tftp(input))),
    ("tls", tls::handshake),
    ("url", text::url),
];

pub use log::log;

/// Stands between the documents, replies or packets of an input that holds several.
pub const SEPARATOR: &[u8] = b"\n====\n";

fn parts(input: &[u8]) -> Vec<&[u8]> {
    let (mut parts, mut rest) = (Vec::new(), input);
    while let Some(at) = rest
        .windows(SEPARATOR.len())
        .position(|bytes| bytes == SEPARATOR)
    {
        parts.push(&rest[..at]);
        rest = &rest[at + SEPARATOR.len()..];
    }
    parts.push(rest);
    parts
}

/// What people are shown can neither move the cursor nor forge a line.
#[track_caller]
fn assert_printable(shown: impl std::fmt::Display) {
    let shown = shown.to_string();
    assert!(
        shown.bytes().all(|byte| matches!(byte, b' '..=b'~')),
        "{shown:?}"
    );
}
