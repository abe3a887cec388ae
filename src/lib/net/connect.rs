//! From a name to a connection, or to the lowest layer that is broken.

use core::fmt::{self, Display};
use core::future::poll_fn;
use core::net::{IpAddr, SocketAddr};
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use heapless::Vec;

use super::diagnosis::{describe_path, local_fault, no_route};
use super::dns::{self, Addresses, SearchedName, ServerOrder};
use super::socket::TcpStream;
use crate::failure::{Clue, Code, Fact, Failure, Layer};
use crate::host::{Host, NetError, Network};
use crate::time::{Instant, before, sleep};
use crate::trace::Trace;

/// How often a stack that is still starting is asked again. Asking sends nothing.
const STARTING_POLL: Duration = Duration::from_millis(10);
/// How many addresses are tried at once.
const MOST_AT_ONCE: usize = 8;
/// The head start of each address over the next (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);
/// Just over the three seconds that it takes to find that a neighbour does not answer.
const TIMEOUT: Duration = Duration::from_millis(3500);
/// TCP repeats a SYN after one second and after three. A second socket fills the gap.
const SECOND_SOCKET_AFTER: Duration = Duration::from_secs(2);
/// An address that has failed is tried again this often while another keeps us waiting.
const REDIAL_AFTER: Duration = Duration::from_secs(1);

/// The addresses of `name` that have a route. `name` may be an IP literal without brackets. Never
/// empty. Whichever DNS server answers first is believed.
pub async fn resolve(host: Host<'_>, name: &str) -> Result<Addresses, Failure> {
    resolve_with(
        host,
        name,
        ServerOrder::FirstToAnswer,
        &mut SearchedName::new(),
    )
    .await
}

async fn resolve_with(
    host: Host<'_>,
    name: &str,
    order: ServerOrder,
    searched: &mut SearchedName,
) -> Result<Addresses, Failure> {
    loop {
        let found = pin!(dns::lookup(host, name, order, searched)).await;
        match found.and_then(|addresses| keep_routable(host.net, addresses)) {
            Err(failure) if is_local(failure.code()) && host.net.is_starting() => {}
            outcome => return outcome,
        }
        sleep(host.clock, STARTING_POLL).await;
    }
}

/// [`resolve`] as one layer of a fetch, which believes the DNS servers in their order.
pub async fn resolve_before(
    host: Host<'_>,
    name: &str,
    deadline: Instant,
    trace: Trace<'_>,
) -> Result<Addresses, Failure> {
    resolve_layer(
        host,
        name,
        ServerOrder::AsListed,
        deadline,
        trace,
        &mut SearchedName::new(),
    )
    .await
}

pub(crate) async fn resolve_layer(
    host: Host<'_>,
    name: &str,
    order: ServerOrder,
    deadline: Instant,
    trace: Trace<'_>,
    searched: &mut SearchedName,
) -> Result<Addresses, Failure> {
    let resolved = before(
        host.clock,
        deadline,
        pin!(resolve_with(host, name, order, searched)),
    )
    .await;
    let addresses = resolved.unwrap_or_else(|| {
        let fault = host.net.status().and_then(|status| status.fault());
        Err(fault.unwrap_or_else(|| Failure::new(Code::DnsTimeout).text("name", name)))
    })?;
    trace.passed(Layer::Dns, |facts| {
        facts.text("name", &name);
        if !searched.is_empty() {
            facts.text(Fact::ResolvedAs.key(), searched);
        }
        facts.list("addresses", &addresses);
        if let Some(route) = host.net.route(addresses[0]) {
            facts.text("route", &route);
        }
    });
    Ok(addresses)
}

/// Tries every address that [`resolve`] gave. The failure names the lowest broken layer.
pub async fn connect<'a>(
    host: Host<'a>,
    addresses: &Addresses,
    port: u16,
) -> Result<TcpStream<'a>, Failure> {
    let mut telling: Option<Failure> = None;
    for batch in addresses.chunks(MOST_AT_ONCE) {
        let mut race = Race::new(host, batch, port);
        if let Some(winner) = poll_fn(|_| race.poll()).await {
            return Ok(winner);
        }
        telling = telling.filter(|earlier| earlier.code() == Code::TcpRefused);
        telling.get_or_insert_with(|| race.failure());
    }
    Err(telling.unwrap_or_else(|| Failure::new(Code::TcpUnreachable)))
}

fn is_local(code: Code) -> bool {
    matches!(
        code,
        Code::NetNoDevice
            | Code::NetNoCarrier
            | Code::NetNoAddress
            | Code::NetNoRoute
            | Code::NetArgsUnmet
            | Code::DnsNoResolver
    )
}

fn keep_routable(net: &dyn Network, mut addresses: Addresses) -> Result<Addresses, Failure> {
    let first = addresses[0];
    addresses.retain(|address| net.route(*address).is_some());
    if addresses.is_empty() {
        return Err(no_route(net, first));
    }
    Ok(addresses)
}

struct Race<'a> {
    host: Host<'a>,
    dialers: Vec<Dialer<'a>, MOST_AT_ONCE>,
    began: Instant,
    ends_at: Instant,
}

struct Dialer<'a> {
    peer: SocketAddr,
    sockets: [Option<TcpStream<'a>>; 2],
    dial_at: Instant,
    error: Option<NetError>,
}

impl<'a> Race<'a> {
    fn new(host: Host<'a>, addresses: &[IpAddr], port: u16) -> Self {
        let now = host.clock.now();
        let dialer = |(address, place): (&IpAddr, u32)| Dialer {
            peer: SocketAddr::new(*address, port),
            sockets: [None, None],
            dial_at: now + STAGGER * place,
            error: None,
        };
        let dialers: Vec<_, _> = addresses.iter().zip(0..).map(dialer).collect();
        let ends_at = dialers.last().map_or(now, |last| last.dial_at) + TIMEOUT;
        Self {
            host,
            dialers,
            began: now,
            ends_at,
        }
    }

    fn poll(&mut self) -> Poll<Option<TcpStream<'a>>> {
        let now = self.host.clock.now();
        let mut all_failed = true;
        for dialer in &mut self.dialers {
            if all_failed && dialer.is_untried() {
                dialer.dial_at = now;
            }
            if let Some(stream) = dialer.poll(self.host, now) {
                return Poll::Ready(Some(stream));
            }
            all_failed &= dialer.error.is_some();
        }
        if all_failed || now >= self.ends_at {
            return Poll::Ready(None);
        }
        self.host.clock.wake_at(self.ends_at);
        Poll::Pending
    }

    /// A refusal says most, because it shows that a host is there.
    fn failure(&self) -> Failure {
        let net = self.host.net;
        let first_with = |code| self.dialers.iter().find(|dialer| dialer.code() == code);
        let telling = first_with(Code::TcpRefused)
            .or_else(|| first_with(Code::TcpTimeout))
            .unwrap_or(&self.dialers[0]);
        let (code, peer) = (telling.code(), telling.peer);
        if code != Code::TcpRefused
            && let Some(fault) = local_fault(net, peer.ip())
        {
            return fault;
        }
        let is_own = net.route(peer.ip()).is_some_and(|route| route.is_own);
        let mut failure = Failure::new(code)
            .text(Fact::Peer.key(), peer)
            .list("tried", &self.dialers)
            .flag("own_address", is_own);
        failure.note(Clue::OwnAddress, is_own && !peer.ip().is_loopback());
        describe_path(net, peer, self.began, &mut failure);
        failure
    }
}

impl<'a> Dialer<'a> {
    fn is_untried(&self) -> bool {
        self.error.is_none() && self.sockets.iter().all(Option::is_none)
    }

    fn poll(&mut self, host: Host<'a>, now: Instant) -> Option<TcpStream<'a>> {
        if now >= self.dial_at {
            self.dial(host.net, now);
        }
        for socket in &mut self.sockets {
            match socket.as_ref().map(TcpStream::poll_connected) {
                Some(Poll::Ready(Ok(()))) => return socket.take(),
                Some(Poll::Ready(Err(error))) => {
                    *socket = None;
                    self.error = Some(error);
                    self.dial_at = now + REDIAL_AFTER;
                }
                Some(Poll::Pending) | None => {}
            }
        }
        host.clock.wake_at(self.dial_at);
        None
    }

    fn dial(&mut self, net: &'a dyn Network, now: Instant) {
        self.dial_at = now + SECOND_SOCKET_AFTER;
        let is_first = self.is_untried();
        if let Some(free) = self.sockets.iter_mut().find(|socket| socket.is_none()) {
            match TcpStream::open(net, self.peer) {
                Ok(stream) => *free = Some(stream),
                Err(error) if is_first => self.error = Some(error),
                Err(_) => {}
            }
        }
    }

    fn outcome(&self) -> NetError {
        self.error.unwrap_or(NetError::TimedOut)
    }

    fn code(&self) -> Code {
        match self.outcome() {
            NetError::Refused => Code::TcpRefused,
            NetError::TimedOut => Code::TcpTimeout,
            _ => Code::TcpUnreachable,
        }
    }
}

impl Display for Dialer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.peer, self.outcome())
    }
}
