//! The resolver, which is the same on every stack. It keeps nothing between look-ups.

mod exchange;
pub mod files;
pub mod message;

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use core::time::Duration;

use super::connect::{local_fault, no_route};
use crate::failure::{Code, Failure};
use crate::host::{self, Host};
use exchange::{Outcome, Refusal};
use message::{DomainName, domain_name};

#[doc(hidden)]
pub use crate::released::dns::*;

pub const MOST_ADDRESSES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(4);
/// For the other search domains, once the servers have been silent about one name.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);
/// Aliases that need a query of their own.
const MOST_ALIASES: usize = 8;

pub type Addresses = heapless::Vec<IpAddr, MOST_ADDRESSES>;

/// The addresses of `name`, which may be an IP literal without brackets. Never empty.
pub async fn lookup(host: Host<'_>, name: &str) -> Result<Addresses, Failure> {
    let bare = name.strip_suffix('.').unwrap_or(name);
    if let Some(addresses) = local_addresses(host, bare) {
        return Ok(addresses);
    }
    let resolvers = usable_resolvers(host, name)?;
    let mut timeout = TIMEOUT;
    let mut first_refusal = None;
    for suffix in suffixes(&resolvers, name) {
        let Some(candidate) = domain_name(bare, suffix) else {
            continue;
        };
        match follow_aliases(host, &resolvers.servers, candidate, timeout).await {
            Ok(addresses) => return Ok(addresses),
            Err(refusal) => {
                if refusal.code == Code::DnsTimeout {
                    timeout = SHORT_TIMEOUT;
                }
                first_refusal.get_or_insert(refusal);
            }
        }
    }
    Err(failure(host, name, &resolvers, first_refusal))
}

fn local_addresses(host: Host<'_>, name: &str) -> Option<Addresses> {
    if let Ok(literal) = name.parse::<IpAddr>() {
        return Some(Addresses::from_array([literal.to_canonical()]));
    }
    let listed = files::hosts(host.files, name);
    if !listed.is_empty() {
        return Some(listed);
    }
    // An initramfs may have no hosts file (RFC 6761 section 6.3).
    let loopback = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let last_label = name.rsplit('.').next()?;
    last_label
        .eq_ignore_ascii_case("localhost")
        .then(|| Addresses::from_array(loopback))
}

/// With at least one server, and a route to each.
fn usable_resolvers(host: Host<'_>, name: &str) -> Result<host::Resolvers, Failure> {
    let mut resolvers = host::Resolvers::read(host.files);
    host.net.add_resolvers(&mut resolvers);
    let Some(&first) = resolvers.servers.first() else {
        let status = host.net.status();
        let fault = status.and_then(|status| status.fault().or(status.obstacle));
        return Err(fault.unwrap_or_else(|| Failure::new(Code::DnsNoResolver).text("name", name)));
    };
    resolvers
        .servers
        .retain(|server| host.net.route(*server).is_some());
    if resolvers.servers.is_empty() {
        return Err(no_route(host.net, first));
    }
    Ok(resolvers)
}

/// What to append to `name`, in the order to try it. One of them is empty.
fn suffixes<'a>(resolvers: &'a host::Resolvers, name: &str) -> impl Iterator<Item = &'a str> {
    let is_absolute = name.ends_with('.');
    let alone_first = name.matches('.').count() >= resolvers.ndots;
    let search = resolvers.search.iter().filter(move |_| !is_absolute);
    let (before, after) = (alone_first.then_some(""), (!alone_first).then_some(""));
    before.into_iter().chain(search).chain(after)
}

async fn follow_aliases(
    host: Host<'_>,
    servers: &[IpAddr],
    mut name: DomainName,
    timeout: Duration,
) -> Result<Addresses, Refusal> {
    for _ in 0..MOST_ALIASES {
        match exchange::ask(host, servers, &name, timeout).await? {
            Outcome::Addresses(addresses) => return Ok(addresses),
            Outcome::Alias(target) => name = target,
        }
    }
    Err(Refusal {
        code: Code::DnsServfail,
        server: servers[0],
        answer: Some("CNAME loop"),
    })
}

fn failure(
    host: Host<'_>,
    name: &str,
    resolvers: &host::Resolvers,
    refusal: Option<Refusal>,
) -> Failure {
    let Some(Refusal {
        code,
        server,
        answer,
    }) = refusal
    else {
        return Failure::new(Code::DnsNxdomain)
            .text("name", name)
            .hint("This is not a valid DNS name. Correct the name in the URL.");
    };
    if code == Code::DnsTimeout
        && let Some(fault) = local_fault(host.net, server)
    {
        return fault;
    }
    let mut failure = Failure::new(code).text("name", name).text("server", server);
    if let Some(answer) = answer {
        failure = failure.text("answer", answer);
    }
    if resolvers.servers.len() > 1 {
        failure = failure.list("servers", &resolvers.servers);
    }
    if resolvers.search.iter().next().is_some() {
        failure = failure.list("search", resolvers.search.iter());
    }
    failure
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_decide_whether_the_search_domains_come_first() {
        let mut resolvers = host::Resolvers::default();
        resolvers.apply_line("search a.test b.test");
        assert!(suffixes(&resolvers, "mcs").eq(["a.test", "b.test", ""]));
        assert!(suffixes(&resolvers, "mcs.lab").eq(["", "a.test", "b.test"]));
        assert!(suffixes(&resolvers, "mcs.").eq([""]));
        resolvers.apply_line("options ndots:2");
        assert!(suffixes(&resolvers, "mcs.lab").eq(["a.test", "b.test", ""]));
    }
}
