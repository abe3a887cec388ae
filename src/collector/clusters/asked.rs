//! What the MCS's log says of each Machine that has no node.

use std::collections::HashMap;
use std::net::IpAddr;

use crate::fleet::cluster::{Asked, CLOCK_SLACK, Member, Refusal};
use crate::logs::mcs::{Request, Requests};
use crate::time::{Millis, rfc3339};

/// `servers` is how many the cluster runs.
pub fn explain(members: &mut [Member], requests: &Requests, servers: usize) {
    if requests.servers == 0 {
        return;
    }
    let strangers = strangers(members, requests);
    for member in members {
        let Some(created) = member.awaited_machine().map(|object| object.created) else {
            continue;
        };
        let addresses = member.addresses().filter_map(|it| it.parse().ok());
        let own = addresses.filter_map(|address: IpAddr| requests.by_address.get(&address));
        // An earlier request is that of the machine which had the address before.
        let own = own.filter(|it| it.at >= created).max_by_key(|it| it.at);
        let others = || strangers.iter().filter(|(_, it)| it.at >= created);
        let for_pool = others().filter(|(_, it)| member.pool.as_deref() == Some(&it.pool));
        // Through a balancer, the last answer for its pool is the one that it would get.
        let refused = for_pool.max_by_key(|(_, it)| it.at).map(|(_, it)| *it);
        let refused = refused.filter(|it| it.refusal.is_some() && member.csr.is_none());
        member.asked = Some(match own.or(refused) {
            Some(request) => answer(request, created),
            None if member.csr.is_some() => continue,
            None => doubt(
                requests,
                servers,
                created,
                others().next().map(|(from, _)| *from),
            )
            .map_or(Asked::Never, |why| Asked::Unknown(why.into())),
        });
    }
}

/// A member for each client that the log alone knows of.
pub fn clients(members: &[Member], requests: &Requests) -> Vec<Member> {
    // Any of them might be a balancer in front of such a Machine.
    if members
        .iter()
        .any(|member| member.awaited_machine().is_some())
    {
        return Vec::new();
    }
    let known = |address: &IpAddr| members.iter().any(|it| it.answers_to(&address.to_string()));
    let strangers = strangers(members, requests).into_iter();
    // Beside a cluster's objects, a client that was served is most likely a machine that has gone since.
    let of_note = strangers.filter(|(address, request)| {
        (members.is_empty() || request.refusal.is_some()) && !known(address)
    });
    let member = |(address, request): (IpAddr, &Request)| Member {
        names: vec![address.to_string().into()],
        addresses: vec![address.to_string().into()],
        pool: Some(&*request.pool)
            .filter(|it| !it.is_empty())
            .map(Into::into),
        asked: Some(answer(request, 0)),
        ..Member::default()
    };
    of_note.map(member).collect()
}

fn answer(request: &Request, created: Millis) -> Asked {
    match Refusal::of(request) {
        Some(refusal) => Asked::Refused(request.since.max(created), refusal),
        None => Asked::Served(request.at),
    }
}

/// The requests that no machine on its way to a node accounts for. A node has no need of the MCS,
/// so a request from one has passed through a balancer there.
fn strangers<'a>(members: &[Member], requests: &'a Requests) -> Vec<(IpAddr, &'a Request)> {
    let mut joined = HashMap::<IpAddr, Millis>::new();
    for member in members {
        let since = member
            .node
            .as_ref()
            .map_or(Millis::MAX, |node| node.created);
        for address in member.addresses().filter_map(|it| it.parse().ok()) {
            let known = joined.entry(address).or_insert(since);
            *known = since.max(*known);
        }
    }
    let all = requests
        .by_address
        .iter()
        .map(|(address, request)| (*address, request));
    let mut strangers: Vec<_> = all
        .filter(|(address, it)| {
            joined
                .get(address)
                .is_none_or(|since| it.at > since.saturating_add(CLOCK_SLACK))
        })
        .collect();
    strangers.sort_by_key(|(address, _)| *address);
    strangers
}

/// Why a machine that is not in the log may have asked all the same.
fn doubt(
    requests: &Requests,
    servers: usize,
    created: Millis,
    stranger: Option<IpAddr>,
) -> Option<String> {
    let (start, end) = requests.covered.unwrap_or((Millis::MAX, 0));
    Some(match stranger {
        Some(address) => format!("requests came from {address}, which may be a balancer"),
        None if requests.servers < servers => {
            format!(
                "that is the log of {} of {servers} servers",
                requests.servers
            )
        }
        None if start > created => format!("the log begins only at {}", rfc3339(start)),
        None if end + CLOCK_SLACK < created => "the log is older than its Machine".into(),
        None => return None,
    })
}
