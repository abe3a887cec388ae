//! An HTTP/1.1 client: one request on one connection, directly or through a proxy.

pub mod framing;
pub mod head;
pub mod proxy;
mod request;
mod response;

use core::fmt::Display;
use core::time::Duration;

use embedded_io_async::Write;

use crate::failure::{Clue, Code, Fact, Failure, Layer};
use crate::host::Host;
use crate::net::dns::{Patience, SearchedName};
use crate::net::{self, TcpStream};
use crate::time::{Instant, before, millis};
use crate::tls::{self, MaybeTls, Trust};
use crate::trace::Trace;
use crate::url::Url;

pub use request::{is_header_name, is_header_value, user_agent};
pub use response::Response;
pub(crate) use response::{closed_before_reply, failure_of};

/// TLS to the server, inside TLS to a proxy, inside TCP; either TLS may be absent.
type Connection<'a> = MaybeTls<'a, MaybeTls<'a, TcpStream<'a>>>;

/// Holds the longest request head, and then the response as it passes through.
const TRANSFER_BUFFER: usize = 48 * 1024;

/// All the memory of one request, apart from TLS's share of the heap. Keep it in a static: pages
/// that a small exchange never touches then cost nothing.
pub struct Buffers {
    transfer: [u8; TRANSFER_BUFFER],
    server_tls: tls::Buffers,
    proxy_tls: tls::Buffers,
    searched: SearchedName,
}

impl Buffers {
    #[expect(
        clippy::new_without_default,
        reason = "too large for anywhere but a static"
    )]
    pub const fn new() -> Self {
        Self {
            transfer: [0; TRANSFER_BUFFER],
            server_tls: tls::Buffers::new(),
            proxy_tls: tls::Buffers::new(),
            searched: SearchedName::new(),
        }
    }

    /// Adds the name that DNS answered for in the last request, if that was not `name`.
    pub(crate) fn describe_name(&self, name: &str, failure: &mut Failure) {
        if !self.searched.is_empty() {
            failure
                .evidence_mut()
                .text(Fact::ResolvedAs.key(), &self.searched);
            let is_full = name.contains('.') && self.searched.starts_with(name);
            failure.note(Clue::SearchedFullName, is_full);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its credentials are sent as Basic authorization.
    pub url: Url<'a>,
    /// Lines that each end in CRLF. `Host`, `Connection` and `Content-Length` are added.
    pub headers: &'a dyn Display,
    /// Makes the request a POST.
    pub body: Option<&'a [u8]>,
    /// Makes it a HEAD, whose response must not be read.
    pub is_head: bool,
    pub proxy: Option<Url<'a>>,
    pub trust: Trust<'a>,
    /// Which of the server's addresses gets the head start. One that accepts connections and
    /// serves nothing would otherwise win every time.
    pub turn: u32,
    /// How long the response head may take once connected.
    pub header_wait: Duration,
    /// Cuts every wait short, the body's too.
    pub deadline: Instant,
    pub trace: Trace<'a>,
}

/// Gives the response once its head has arrived, whatever its status.
pub async fn send<'a>(
    host: Host<'a>,
    request: &Request<'_>,
    buffers: &'a mut Buffers,
) -> Result<Response<'a>, Failure> {
    let first_hop = request.proxy.unwrap_or(request.url);
    if (request.url.is_https() || first_hop.is_https()) && !host.entropy.is_seeded() {
        return Err(Failure::new(Code::HostNoEntropy));
    }
    let tcp = connect(host, &first_hop, request, &mut buffers.searched)
        .await
        .map_err(|failure| match request.proxy {
            Some(proxy) => proxy::unreachable(&proxy, failure),
            None => failure,
        })?;
    let peer = tcp.peer();
    let Buffers {
        transfer,
        server_tls,
        proxy_tls,
        ..
    } = buffers;
    let mut connection = MaybeTls::new(MaybeTls::new(tcp));
    let exchanged = async {
        if let Some(proxy) = request.proxy {
            proxy::open(host, &proxy, request, &mut connection, transfer, proxy_tls).await?;
        }
        if request.url.is_https() {
            let Request {
                url,
                trust,
                deadline,
                trace,
                ..
            } = *request;
            connection
                .secure(host, url.host, trust, deadline, trace, server_tls)
                .await?;
        }
        let length = request::write_head(request, transfer)?;
        exchange(
            host,
            request,
            &mut connection,
            transfer,
            length,
            request.body,
        )
        .await
    };
    let (head, unread) = exchanged.await.map_err(|failure| {
        if failure.code() == Code::TlsStalled {
            connection.inner().inner().note_stall();
        }
        failure.text("peer", peer)
    })?;
    if head.status < 400 {
        request
            .trace
            .passed(Layer::Http, |facts| facts.number("status", head.status));
    }
    if let Some(proxy) = request.proxy.filter(|_| head.status == 407) {
        return Err(proxy::refusal(&proxy, head.status));
    }
    Ok(Response::new(
        host.clock,
        connection,
        head,
        transfer,
        unread,
        request.deadline,
    ))
}

async fn connect<'a>(
    host: Host<'a>,
    hop: &Url<'_>,
    request: &Request<'_>,
    searched: &mut SearchedName,
) -> Result<TcpStream<'a>, Failure> {
    let (clock, deadline) = (host.clock, request.deadline);
    // A report must not wait for a dead DNS server, until hasty answers may have led it astray.
    let patience = match request.body {
        Some(_) if request.turn % 4 < 3 => Patience::Brief,
        _ => Patience::Full,
    };
    searched.clear();
    let mut addresses =
        net::resolve_layer(host, hop.host, patience, deadline, request.trace, searched).await?;
    let first = request.turn as usize % addresses.len();
    addresses.rotate_left(first);
    let tcp = before(
        clock,
        deadline,
        net::connect(host, &addresses, hop.web_port()),
    )
    .await
    .unwrap_or_else(|| {
        let peer = core::net::SocketAddr::new(addresses[0], hop.web_port());
        let mut failure = Failure::new(Code::TcpTimeout)
            .text(Fact::Peer.key(), peer)
            .list("tried", &addresses);
        net::describe_path(host.net, peer, deadline, &mut failure);
        Err(failure)
    })?;
    if request.body.is_none() {
        host.net.stop_listening();
    }
    request
        .trace
        .passed(Layer::Tcp, |facts| facts.text("peer", &tcp.peer()));
    Ok(tcp)
}

/// Sends the first `length` bytes of `buffer` and the body, then reads a head into `buffer`.
/// Also gives the place of the bytes that came after the head.
async fn exchange(
    host: Host<'_>,
    request: &Request<'_>,
    connection: &mut Connection<'_>,
    buffer: &mut [u8],
    length: usize,
    body: Option<&[u8]>,
) -> Result<(head::Head, core::ops::Range<usize>), Failure> {
    let started = host.clock.now();
    let exchanging = async {
        for part in [&buffer[..length], body.unwrap_or_default()] {
            connection
                .write_all(part)
                .await
                .map_err(response::lost_before_head)?;
        }
        response::read_head(host.clock, connection, buffer).await
    };
    let deadline = request.deadline.min(started + request.header_wait);
    before(host.clock, deadline, exchanging)
        .await
        .unwrap_or_else(|| {
            // The first large packet of a plain reply holds its head, so an MTU black hole looks like this.
            connection.inner().inner().note_stall();
            Err(Failure::new(Code::HttpHeaderTimeout).number("wait_ms", millis(deadline - started)))
        })
}
