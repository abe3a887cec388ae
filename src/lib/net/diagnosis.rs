//! Adds to a failure what the machine can see of the network around it. Nothing here waits.

use core::net::{IpAddr, SocketAddr};

use crate::failure::{Clue, Code, Fact, Failure, Value};
use crate::host::{IcmpMeaning, Network, NextHop, Nic, is_link_local};
use crate::time::Instant;

/// Stands for a fault in the evidence `network` while nothing has tried to set the network up.
pub(super) const NOT_STARTED: &str = "not started";

/// Whether a sound network shows `fault` too, until a network manager starts it.
pub(super) fn is_usual_before_start(fault: &Failure) -> bool {
    matches!(fault.code(), Code::NetNoCarrier | Code::NetNoAddress)
        || fault.shows(Clue::InterfaceNotMade)
}

/// Why nothing can be sent to `target`.
pub(super) fn no_route(net: &dyn Network, target: IpAddr) -> Failure {
    match net.status() {
        Some(status) => status.no_route(target),
        None => Failure::new(Code::NetNoRoute).text("target", target),
    }
}

/// The fault of this machine's own links that explains `peer`'s silence, if there is one. The
/// kernel keeps its routes over a link that has lost its carrier. A link-local source address can work,
/// but where it does not, it is most likely what a machine without a lease has fallen back on.
pub(super) fn local_fault(net: &dyn Network, peer: IpAddr) -> Option<Failure> {
    let Some(route) = net.route(peer) else {
        return Some(no_route(net, peer));
    };
    let status = net.status()?;
    let is_cut = |nic: &Nic| nic.name == route.interface && !nic.carrier;
    let is_makeshift = route.source.is_some_and(is_link_local) && !is_link_local(peer);
    if is_makeshift || status.nics.iter().any(is_cut) {
        return status.shortfall();
    }
    // The NIC that was asked for may well have handed its address to a bridge.
    let fault = status
        .is_aside(&route.interface)
        .then(|| status.shortfall())??;
    (fault.code() != Code::NetNoAddress).then(|| fault.text(Fact::Route.key(), route))
}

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

/// If nobody has answered a failed attempt, this adds the network arguments and what is heard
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

/// Adds the state of the network to another program's failure. Without an address,
/// this also listens on the link.
pub fn survey(net: &dyn Network, failure: &mut Failure) {
    let Some(status) = net.status() else { return };
    match status.fault() {
        Some(fault) => {
            let mut examined = failure.clone().text(Fact::Network.key(), fault.code());
            net.examine(&mut examined, None);
            if !examined.shows(Clue::NetworkStarted) && is_usual_before_start(&fault) {
                (failure.evidence_mut()).text(Fact::Network.key(), &NOT_STARTED);
            } else {
                *failure = examined;
            }
        }
        None => {
            let evidence = failure.evidence_mut();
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
