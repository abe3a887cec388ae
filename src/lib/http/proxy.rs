//! Which requests go through a proxy, by Go's rules, and the way through one.

use core::net::IpAddr;

use super::exchange::{Connection, exchange};
use super::request::{self, Request};
use crate::failure::{Clue, Code, Fact, Failure, Layer, State};
use crate::host::{Cidr, Host};
use crate::tls;
use crate::url::Url;

/// Reads a proxy's URL. The error is the rule that it breaks.
pub fn parse(text: &str) -> Result<Url<'_>, &'static str> {
    Url::parse(text)
        .ok()
        .filter(Url::is_web)
        .ok_or("a proxy must be an http:// or https:// URL")
}

/// Reads the URL of a proxy that will be used. Ignition lets an unused one lack a host.
pub fn parse_usable(text: &str) -> Result<Url<'_>, &'static str> {
    Some(parse(text)?)
        .filter(|proxy| !proxy.host.is_empty())
        .ok_or("a proxy's URL must name a host after ://")
}

/// Whether `url` is fetched directly whatever proxy is set. `no_proxy` is separated by commas.
pub fn is_bypassed(url: &Url<'_>, no_proxy: &str) -> bool {
    url.host == "localhost"
        || url.ip().is_some_and(|ip| ip.to_canonical().is_loopback())
        || no_proxy.split(',').any(|entry| matches(entry.trim(), url))
}

fn matches(entry: &str, url: &Url<'_>) -> bool {
    let ip = url.ip().map(|ip| ip.to_canonical());
    if entry == "*" {
        return true;
    }
    if let Some((network, prefix)) = entry.split_once('/') {
        let network = network.parse::<IpAddr>().ok().zip(prefix.parse().ok());
        let network = network.and_then(|(address, length)| Cidr::new(address, length));
        return network
            .zip(ip)
            .is_some_and(|(network, ip)| network.contains(ip));
    }
    let (host, port) = split_port(entry);
    if !port.is_empty() && port.parse() != Ok(url.web_port()) {
        return false;
    }
    match host.parse::<IpAddr>() {
        Ok(listed) => ip == Some(listed.to_canonical()),
        Err(_) => ip.is_none() && is_in_domain(url.host, host),
    }
}

fn split_port(entry: &str) -> (&str, &str) {
    let bracketed = entry
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("]:"));
    bracketed
        .or(entry
            .split_once(':')
            .filter(|(_, port)| !port.contains(':')))
        .unwrap_or((entry, ""))
}

fn is_in_domain(name: &str, entry: &str) -> bool {
    let subdomains_only = entry.strip_prefix("*.").or(entry.strip_prefix('.'));
    let domain = subdomains_only.unwrap_or(entry);
    let split = name
        .len()
        .checked_sub(domain.len())
        .and_then(|start| name.split_at_checked(start));
    !entry.is_empty()
        && split.is_some_and(|(labels, suffix)| {
            suffix.eq_ignore_ascii_case(domain)
                && (labels.ends_with('.') || (labels.is_empty() && subdomains_only.is_none()))
        })
}

/// Makes a connection to `proxy` ready to carry `request`.
pub(super) async fn open<'a>(
    host: Host<'_>,
    proxy: &Url<'_>,
    request: &Request<'_>,
    connection: &mut Connection<'a>,
    buffer: &mut [u8],
    tls_buffers: &'a mut tls::Buffers,
) -> Result<(), Failure> {
    let Request {
        url,
        trust,
        deadline,
        trace,
        ..
    } = *request;
    if proxy.is_https() {
        let secured = connection
            .inner_mut()
            .secure(host, proxy.host, trust, deadline, trace, tls_buffers)
            .await;
        secured.map_err(|failure| failure.text("proxy", proxy.redacted()))?;
    }
    if url.is_https() {
        let length = request::write_connect(&url, proxy, buffer)?;
        let reply = exchange(host, request, connection, buffer, length, None).await;
        let (head, _) = reply
            .map_err(|failure| (failure.text("proxy", proxy.redacted())).noting(Clue::NoTunnel))?;
        if !(200..300).contains(&head.status) {
            return Err(refusal(proxy, head.status));
        }
    }
    trace.passed(Layer::Proxy, |facts| facts.text("proxy", &proxy.redacted()));
    Ok(())
}

pub(super) fn refusal(proxy: &Url<'_>, status: u16) -> Failure {
    let mut failure = failure_of(status);
    if failure.code() == Code::ProxyAuthRequired {
        failure = failure.flag("credentials_sent", proxy.userinfo.is_some());
    }
    (failure.text("proxy", proxy.redacted())).flag("no_proxy_matched", false)
}

/// For a proxy's own status.
pub(crate) fn failure_of(status: u16) -> Failure {
    let failure = match status {
        // tinyproxy answers a wrong password with 401.
        401 | 407 => Failure::new(Code::ProxyAuthRequired),
        500.. => Failure::new(Code::ProxyDenied).starting_as(State::Waiting),
        _ => Failure::new(Code::ProxyDenied),
    };
    failure.with(Fact::Status, status)
}

/// Faults in DNS or the link stay what they are, being the lower layer.
pub(super) fn unreachable(proxy: &Url<'_>, mut failure: Failure) -> Failure {
    if matches!(
        failure.code(),
        Code::TcpRefused | Code::TcpTimeout | Code::TcpUnreachable
    ) {
        let cause = failure.code();
        failure.evidence_mut().text("cause", &cause);
        failure = failure.recoded(Code::ProxyUnreachable);
    }
    failure.text("proxy", proxy.redacted())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_as_in_go() {
        for (url, no_proxy, direct) in [
            ("http://localhost/", "", true),
            ("http://127.0.0.9/", "", true),
            ("http://a.test/", "", false),
            ("http://a.test/", "b.test, *", true),
            ("http://A.test/", "etcd-0.,,a.TEST", true),
            ("http://x.a.test/", "a.test", true),
            ("http://xa.test/", "a.test", false),
            ("http://a.test/", ".a.test,*.a.test", false),
            ("http://x.a.test/", "*.a.test", true),
            ("https://a.test/", "a.test:443", true),
            ("https://a.test:22623/", "a.test:443", false),
            ("http://192.0.2.5/", "192.0.2.0/24", true),
            ("http://192.0.3.5/", "192.0.2.0/24,0.0.0.0/33,.5", false),
            ("http://a.test/", "0.0.0.0/0", false),
            ("http://[2001:db8::5]/", "2001:db8::/32", true),
            ("http://[2001:db8::5]/", "2001:db8:0::5", true),
            ("http://[2001:db8::5]/", "[2001:db8::5]:80", true),
            ("http://[2001:db8::5]/", "[2001:db8::5]:81", false),
        ] {
            assert_eq!(
                is_bypassed(&Url::parse(url).unwrap(), no_proxy),
                direct,
                "{url} with {no_proxy}"
            );
        }
    }
}
