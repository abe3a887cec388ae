//! Whether Ignition reaches a server without a proxy. Its log does not say, and it keeps a platform's
//! pointer to itself, so that must be shown some other way before the probe may follow it.

use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use ignfetch::failure::{Failure, Value};
use ignfetch::fetch::Source;
use ignfetch::url::Url;

use crate::host::read_fact;
use crate::ignition::search;

pub enum Direct {
    /// Whatever the name leads to.
    Certainly,
    /// If the name leads here.
    To(SocketAddr),
    /// If it leads to a peer of these, the kernel's tables of sockets.
    Among(String),
}

impl Direct {
    /// `None` if nothing shows it.
    pub fn shown_for(fault: &Failure, url: &Url<'_>) -> Option<Self> {
        let text = |key| match fault.evidence().get(key) {
            Some(Value::Text(text)) => text,
            _ => "",
        };
        if text("error").starts_with("proxyconnect") {
            return None;
        }
        if text("name") == url.host || is_in_pointer_without_proxy(url) {
            return Some(Self::Certainly);
        }
        if let Ok(peer) = text("peer").parse::<SocketAddr>() {
            return (peer.port() == url.web_port()).then_some(Self::To(peer));
        }
        // A connection that Ignition has closed stays there for a minute.
        let table = |path| read_fact(path).unwrap_or_default();
        let sockets = table("/proc/net/tcp") + &table("/proc/net/tcp6");
        let port = format!(":{:04X}", url.web_port());
        has_peer(&sockets, &port).then_some(Self::Among(sockets))
    }

    pub fn includes(&self, address: SocketAddr) -> bool {
        match self {
            Self::Certainly => true,
            Self::To(peer) => *peer == address,
            Self::Among(sockets) => has_peer(sockets, &as_in_table(address)),
        }
    }
}

fn is_in_pointer_without_proxy(url: &Url<'_>) -> bool {
    let pointer = match search::find() {
        Ok(Source::Url(text)) => Some(text.into()),
        Ok(Source::Path(path)) => read_fact(path).filter(|text| text.ends_with('}')),
        _ => None,
    };
    // Any other document that is fetched first could set a proxy.
    let place = [url.authority, url.path].concat();
    pointer.is_some_and(|text| {
        text.contains(&place) && text.matches("://").count() == 1 && !text.contains("roxy")
    })
}

fn has_peer(sockets: &str, end: &str) -> bool {
    let mut peers = (sockets.lines()).filter_map(|line| line.split_ascii_whitespace().nth(2));
    peers.any(|peer| peer.ends_with(end))
}

/// The address is printed as words in the machine's byte order.
fn as_in_table(address: SocketAddr) -> String {
    let bytes: &[u8] = match address.ip() {
        IpAddr::V4(ip) => &ip.octets(),
        IpAddr::V6(ip) => &ip.octets(),
    };
    let mut text = String::new();
    for word in bytes.as_chunks().0 {
        let _ = write!(text, "{:08X}", u32::from_ne_bytes(*word));
    }
    let _ = write!(text, ":{:04X}", address.port());
    text
}
