//! An HTTP/1.1 client: one request on one connection, directly or through a proxy.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | `faults`, `request` | Replies as failures; a request and its head |
//! | [`framing`] | Where a body ends |
//! | [`head`] | A reply's status and headers |
//! | `exchange` | Writing a request and reading a head, on an open connection |
//! | [`proxy`], `response` | The way through a proxy; a reply's body |

mod exchange;
mod faults;
pub mod framing;
pub mod head;
pub mod proxy;
mod request;
mod response;

use crate::failure::{Clue, Code, Fact, Failure, Layer};
use crate::host::Host;
use crate::net::dns::{SearchedName, ServerOrder};
use crate::net::{self, TcpStream};
use crate::time::before;
use crate::tls::{self, MaybeTls};
use crate::url::Url;
use exchange::exchange;

pub(crate) use faults::{closed_before_reply, failure_of};
pub use request::{Request, is_header_name, is_header_value, user_agent};
pub use response::Response;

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
            connection.inner().inner().mark_stalled();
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
    let order = match request.body {
        Some(_) if request.turn % 4 < 3 => ServerOrder::FirstToAnswer,
        _ => ServerOrder::AsListed,
    };
    searched.clear();
    let mut addresses =
        net::resolve_layer(host, hop.host, order, deadline, request.trace, searched).await?;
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
