//! Goes the way that Ignition's request went, to see what Go's error leaves out. It sends no request,
//! and where it meets something else than Ignition did, it keeps quiet.

use core::net::SocketAddr;
use core::time::Duration;

use crate::failure::{Code, Evidence, Failure, Layer};
use crate::host::{Host, is_link_local};
use crate::net::{self, dns::Addresses};
use crate::time::before;
use crate::tls::{self, Certificate};
use crate::trace::Trace;
use crate::url::Url;

/// The first report of a fault waits for the probe.
const LONGEST: Duration = Duration::from_secs(12);

/// Whether Ignition is known to have connected to this address itself, and so not through a proxy.
pub type Dialled<'a> = &'a dyn Fn(SocketAddr) -> bool;

/// `fault`'s code with the evidence and clues that agree with it. Without `buffers` there is no TLS.
pub async fn probe(
    host: Host<'_>,
    fault: &Failure,
    url: &Url<'_>,
    dialled: Dialled<'_>,
    buffers: Option<&mut tls::Buffers>,
) -> Failure {
    let (deadline, port) = (host.clock.now() + LONGEST, url.web_port());
    let mut seen = Failure::new(fault.code());
    let addresses = match net::resolve_before(host, url.host, deadline, Trace::default()).await {
        Ok(addresses) if leads_the_same_way(fault, &addresses, port, dialled) => addresses,
        Err(failure) if failure.code() == fault.code() => return failure,
        _ => return seen,
    };
    let buffers =
        buffers.filter(|_| fault.code().is_about_certificate() && host.entropy.is_seeded());
    if fault.code().layer() == Layer::Tcp || buffers.is_some() {
        let connecting = async {
            match (net::connect(host, &addresses, port).await, buffers) {
                (Err(failure), _) if failure.code() == fault.code() => seen = failure,
                (Ok(mut tcp), Some(buffers)) => {
                    let (peer, now) = (tcp.peer(), host.clock.unix_time().unsigned_abs());
                    tls::look_at_certificate(&mut tcp, url.host, buffers, &mut |leaf| {
                        if is_at_fault(leaf, fault.code(), url.host, now) {
                            describe(leaf, peer, seen.evidence_mut());
                        }
                    })
                    .await;
                }
                _ => {}
            }
        };
        before(host.clock, deadline, connecting).await;
    }
    seen.evidence_mut().list("addresses", &addresses);
    if let Some(route) = host.net.route(addresses[0]) {
        seen.evidence_mut().text("route", &route);
    }
    seen
}

fn leads_the_same_way(
    fault: &Failure,
    addresses: &Addresses,
    port: u16,
    dialled: Dialled<'_>,
) -> bool {
    fault.code().layer() >= Layer::Tcp
        && !addresses.iter().any(|address| is_link_local(*address))
        && (addresses.iter()).any(|address| dialled(SocketAddr::new(*address, port)))
}

/// Another server behind the same balancer may have answered us, or the fault may lie with a CA.
fn is_at_fault(leaf: &Certificate<'_>, code: Code, name: &str, now: u64) -> bool {
    match code {
        Code::CertNameMismatch => !leaf.is_for(name),
        Code::CertExpired => leaf.not_after.0 < now,
        Code::CertNotYetValid => leaf.not_before.0 > now,
        _ => true,
    }
}

fn describe(leaf: &Certificate<'_>, peer: SocketAddr, seen: &mut Evidence) {
    seen.text("issuer", &leaf.issuer);
    seen.text("subject", &leaf.subject);
    seen.list("sans", leaf.names());
    seen.text("not_before", &leaf.not_before);
    seen.text("not_after", &leaf.not_after);
    seen.text("peer", &peer);
}
