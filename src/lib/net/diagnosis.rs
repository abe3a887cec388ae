//! Adds to a failure what the machine can see of the network around it. Nothing here waits.

use core::net::{IpAddr, SocketAddr};

use crate::failure::{Clue, Code, Fact, Failure, Value};
use crate::host::{IcmpMeaning, Network, NextHop};
use crate::time::Instant;

/// Adds the route to `peer`, whether its next hop answers, and any ICMP error that has come `since`.
pub fn describe_path(net: &dyn Network, peer: SocketAddr, since: Instant, failure: &mut Failure) {
    let Some(path) = net.path(peer, since) else {
        return;
    };
    let route = &path.route;
    if !route.interface.is_empty() {
        failure.evidence_mut().text(Fact::Route.key(), route);
    }
    let (key, hop) = (Fact::NextHop.key(), route.gateway.unwrap_or(peer.ip()));
    let clues = match path.next_hop {
        NextHop::Unknown => None,
        NextHop::Silent => {
            let asking = if hop.is_ipv4() { "ARP" } else { "ND" };
            (failure.evidence_mut()).text(key, &format_args!("{hop} does not answer {asking}"));
            Some([Clue::PeerSilent, Clue::GatewaySilent])
        }
        NextHop::At(mac) => {
            failure
                .evidence_mut()
                .text(key, &format_args!("{hop} at {mac}"));
            Some([Clue::PeerPresent, Clue::GatewayPresent])
        }
    };
    if let Some(clues) = clues {
        failure.note(clues[usize::from(route.gateway.is_some())], true);
    }
    // The kernel tells itself by ICMP that a neighbour is silent.
    let is_news = |sender| route.is_own || Some(sender) != route.source;
    if let Some(icmp) = path.icmp.filter(|icmp| is_news(icmp.sender)) {
        failure.evidence_mut().text(Fact::Icmp.key(), &icmp);
        let clue = match icmp.meaning() {
            IcmpMeaning::Prohibited => Clue::Filtered,
            IcmpMeaning::NoPort => Clue::PortRejected,
            // A host that is there cannot be unreachable, so its firewall has chosen these words.
            _ if icmp.sender == peer.ip() => Clue::Filtered,
            IcmpMeaning::NoHost => Clue::HostAbsent,
            _ => Clue::NoWayOn,
        };
        failure.note(clue, true);
    }
}

/// For a failed attempt. If nobody answered it, this adds the network arguments and what is heard
/// on the link, and asks whether another host holds our address. True if it has asked, so that a
/// later call may have the answer.
pub fn investigate(net: &dyn Network, failure: &mut Failure) -> bool {
    let was_answered = matches!(
        failure.code(),
        Code::TcpRefused | Code::DnsNxdomain | Code::DnsServfail | Code::HostNoEntropy
    );
    if was_answered
        || !(failure.code().is_before_connection() || failure.code() == Code::TftpTimeout)
    {
        net.stop_listening();
        return false;
    }
    let route = peer_of(failure).and_then(|peer| net.route(peer));
    if route.as_ref().is_some_and(|route| route.is_own) {
        return false;
    }
    net.examine(failure, route.as_ref());
    if let Some(status) = net.status().filter(|_| route.is_some())
        && let [first, others @ ..] = &status.addresses[..]
        && others.iter().any(|it| it.interface != first.interface)
    {
        failure.evidence_mut().list("addresses", &status.addresses);
        failure.note(Clue::SeveralNics, true);
    }
    route.is_some()
}

/// For a failure that is not of our own connections: how the network stands. Without an address,
/// it also listens on the link.
pub fn survey(net: &dyn Network, failure: &mut Failure) {
    let Some(status) = net.status() else { return };
    let evidence = failure.evidence_mut();
    match status.fault() {
        Some(fault) => {
            evidence.text(Fact::Network.key(), &fault.code());
            net.examine(failure, None);
        }
        None => {
            evidence.list("addresses", status.addresses.iter().take(3));
            evidence.list("gateways", &status.gateways);
            net.stop_listening();
        }
    }
}

fn peer_of(failure: &Failure) -> Option<IpAddr> {
    let text = |fact: Fact| match failure.evidence().get(fact.key()) {
        Some(Value::Text(text)) => text,
        _ => "",
    };
    let peer = text(Fact::Peer).parse().map(|peer: SocketAddr| peer.ip());
    peer.or_else(|_| text(Fact::Server).parse()).ok()
}
