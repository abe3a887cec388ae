//! Whether Ignition reaches a server without a proxy. Its log does not say, and it keeps a platform's
//! pointer to itself, so that must be shown some other way before the probe may follow it.

use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use ignfetch::failure::{Failure, Layer, Value};
use ignfetch::fetch::Source;
use ignfetch::json::{Scanner, Token, Trail};
use ignfetch::progress::Target;
use ignfetch::url::Url;

use crate::host::read_fact;
use crate::ignition::search;

const POINTER_KEYS: &[&str] = &["ignition", "proxy", "config", "source"];

pub enum Direct {
    /// Ignition connects to whatever the URL's name leads to.
    Certainly,
    /// Ignition has connected to this address.
    To(SocketAddr),
    /// Ignition has connected to one of the peers in this copy of the kernel's tables of sockets.
    Among(String),
}

impl Direct {
    /// `None` if nothing shows that no proxy is in use.
    pub fn shown_for(fault: &Failure, url: &Url<'_>) -> Option<Self> {
        let text = |key| match fault.evidence().get(key) {
            Some(Value::Text(text)) => text,
            _ => "",
        };
        if fault.code().layer() == Layer::Proxy {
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
    let is_it = |text: &str| {
        Url::parse(text).is_ok_and(|given| Target::of_url(&given) == Target::of_url(url))
    };
    let pointer = match search::find() {
        Ok(Source::Url(text)) => return is_it(text),
        Ok(Source::Path(path)) => read_fact(path).unwrap_or_default(),
        _ => return false,
    };
    let (mut scanner, mut trail) = (Scanner::default(), Trail::new(POINTER_KEYS));
    let (mut names_it, mut may_have_proxy) = (false, false);
    let scanned = scanner.feed(pointer.as_bytes(), &mut |event| {
        match (trail.follow(&event), event.token) {
            (["ignition", "proxy", ..], token) => may_have_proxy |= token.is_scalar(),
            (["ignition", "config", .., "source"], Token::String(source)) => {
                let is_it = source.text().is_some_and(|text| is_it(&text));
                // Any other document could set a proxy before this one is fetched.
                (names_it, may_have_proxy) = (names_it || is_it, may_have_proxy || !is_it);
            }
            _ => {}
        }
    });
    scanned.is_ok() && scanner.finish().is_ok() && names_it && !may_have_proxy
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
