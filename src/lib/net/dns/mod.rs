//! The resolver, which is the same on every stack. It keeps nothing between look-ups.

mod exchange;
pub mod files;
pub mod message;
mod server;

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use core::pin::pin;
use core::time::Duration;

use super::diagnosis::{describe_path, local_fault, no_route};
use crate::failure::{Clue, Code, Fact, Failure};
use crate::host::{self, Host};
use crate::time::Instant;
use exchange::{Lead, Outcome, Plan, Refusal};
use files::Options;
use message::domain_name;

pub const PORT: u16 = 53;
pub const MOST_ADDRESSES: usize = 64;
/// The timeout for the other search domains, once the servers have been silent about one name.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);
/// Aliases that need a query of their own.
const MOST_ALIASES: usize = 8;

pub type Addresses = heapless::Vec<IpAddr, MOST_ADDRESSES>;

/// The name that had the addresses, if a search domain made it. Otherwise it is empty.
pub(crate) type SearchedName = message::DomainName;

/// Whose answer counts when there are several servers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ServerOrder {
    /// Each is awaited until its timeout, so that a name leads where it leads Ignition.
    AsListed,
    /// For what must not be held up, such as a last report.
    FirstToAnswer,
}

/// The addresses of `name`, which may be an IP literal without brackets. Never empty.
pub(super) async fn lookup(
    host: Host<'_>,
    name: &str,
    order: ServerOrder,
    searched: &mut SearchedName,
) -> Result<Addresses, Failure> {
    let began = host.clock.now();
    let bare = name.strip_suffix('.').unwrap_or(name);
    if let Some(addresses) = local_addresses(host, bare) {
        return Ok(addresses);
    }
    let (resolvers, options) = usable_resolvers(host, name)?;
    let mut plan = Plan {
        servers: &resolvers.servers,
        timeout: options.timeout,
        only_tcp: options.only_tcp,
        order,
    };
    let mut candidates = suffixes(&resolvers, name).filter_map(|suffix| domain_name(bare, suffix));
    let (mut first_lead, mut first_refusal, mut aliases) = (None, None, 0);
    let refusal = loop {
        // Leads wait until every search domain has been tried.
        let candidate = match candidates.next() {
            Some(candidate) => candidate,
            None => match first_lead.take() {
                Some(Lead::SecondOpinion(addresses)) => return Ok(addresses),
                Some(Lead::Alias(target)) if aliases < MOST_ALIASES => {
                    (aliases, first_refusal) = (aliases + 1, None);
                    target
                }
                Some(Lead::Alias(_)) => break Some(alias_loop(plan.servers[0])),
                None => break first_refusal,
            },
        };
        let outcome = pin!(exchange::ask(host, plan, &candidate)).await;
        match outcome {
            Outcome::Addresses(addresses) => {
                if aliases == 0 && candidate.len() > bare.len() {
                    *searched = candidate;
                }
                return Ok(addresses);
            }
            Outcome::Lead(lead) => first_lead = first_lead.or(Some(lead)),
            Outcome::Refusal(refusal) => {
                if refusal.code == Code::DnsTimeout {
                    plan.timeout = SHORT_TIMEOUT;
                }
                first_refusal.get_or_insert(refusal);
            }
        }
    };
    Err(failure(host, name, &resolvers, refusal, began))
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
fn usable_resolvers(host: Host<'_>, name: &str) -> Result<(host::Resolvers, Options), Failure> {
    let (mut resolvers, options) = files::resolv_conf(host.files);
    host.net.add_resolvers(&mut resolvers);
    if resolvers.search.iter().next().is_none() {
        files::add_own_domain(host.files, &mut resolvers.search);
    }
    let Some(&first) = resolvers.servers.first() else {
        let failure = Failure::new(Code::DnsNoResolver).text("name", name);
        return Err(match host.net.status() {
            Some(status) => status.cause_of(failure),
            None => failure,
        });
    };
    resolvers
        .servers
        .retain(|server| host.net.route(*server).is_some());
    if resolvers.servers.is_empty() {
        return Err(no_route(host.net, first));
    }
    Ok((resolvers, options))
}

/// What to append to `name`, in the order to try it. One of them is empty.
fn suffixes<'a>(resolvers: &'a host::Resolvers, name: &str) -> impl Iterator<Item = &'a str> {
    let is_absolute = name.ends_with('.');
    let alone_first = name.matches('.').count() >= resolvers.ndots;
    let search = resolvers.search.iter().filter(move |_| !is_absolute);
    let (before, after) = (alone_first.then_some(""), (!alone_first).then_some(""));
    before.into_iter().chain(search).chain(after)
}

fn alias_loop(server: IpAddr) -> Refusal {
    Refusal {
        code: Code::DnsServfail,
        server,
        answer: Some("CNAME loop"),
    }
}

fn failure(
    host: Host<'_>,
    name: &str,
    resolvers: &host::Resolvers,
    refusal: Option<Refusal>,
    began: Instant,
) -> Failure {
    let Some(Refusal {
        code,
        server,
        answer,
    }) = refusal
    else {
        return Failure::new(Code::DnsNxdomain)
            .text("name", name)
            .noting(Clue::InvalidName);
    };
    if code == Code::DnsTimeout
        && let Some(fault) = local_fault(host.net, server)
    {
        return fault;
    }
    let mut failure = Failure::new(code)
        .text("name", name)
        .text(Fact::Server.key(), server);
    if let Some(answer) = answer {
        failure = failure.text("answer", answer);
    }
    if resolvers.servers.len() > 1 {
        failure = failure.list("servers", &resolvers.servers);
    }
    if resolvers.search.iter().next().is_some() {
        failure = failure.list("search", resolvers.search.iter());
    }
    describe_path(host.net, (server, PORT).into(), began, &mut failure);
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
