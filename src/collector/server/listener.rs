//! Accepts connections, within limits on their number and on how long each may take.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::health::{Health, Rejection};
use super::refusal::Refusal;
use crate::text::log;

/// For each of the TLS handshake, a request's head and its body.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// After this a connection may only finish its request, so that none holds a place for ever.
const LIFETIME: Duration = Duration::from_secs(300);
const LARGEST_HEAD: usize = 32 * 1024;
/// Connections beyond the limit that are being told so. Still more wait in the kernel's backlog.
const OVERFLOW: usize = 256;
const BACKLOG: u32 = 4096;

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<RwLock<TlsAcceptor>>>,
    max_connections: usize,
    health: Arc<Health>,
}

impl Listener {
    pub async fn bind(
        listen: &str,
        tls: Option<Arc<RwLock<TlsAcceptor>>>,
        max_connections: u32,
        health: Arc<Health>,
    ) -> anyhow::Result<Self> {
        let socket = listen_on(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}"))?;
        // The usual soft limit of 1,024 open files is less than the default number of connections.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );
        Ok(Self {
            address: socket.local_addr()?,
            socket,
            tls,
            max_connections: max_connections as usize,
            health,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address)
    }

    /// Serves until `stop`, and then lets requests under way finish.
    pub async fn serve(self, router: Router, stop: impl Future<Output = ()>) {
        let (stopping, stopped) = watch::channel(());
        let places = Arc::new(Semaphore::new(self.max_connections));
        let turn_away = self.turn_away();
        let mut connections = JoinSet::new();
        let mut stop = pin!(stop);
        loop {
            let has_room = connections.len() < self.max_connections + OVERFLOW;
            let stream = tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = connections.join_next() => continue,
                stream = self.accept(), if has_room => stream,
            };
            let place = places.clone().try_acquire_owned().ok();
            let connection = Connection {
                router: if place.is_some() { &router } else { &turn_away }.clone(),
                keep_alive: place.is_some(),
                stopped: stopped.clone(),
            };
            let tls = self.tls.as_ref();
            let tls = tls.map(|it| it.read().expect("a panic ends the program").clone());
            connections.spawn(async move {
                connection.run(stream, tls).await;
                drop(place);
            });
        }
        drop((self.socket, stopping));
        connections.join_all().await;
    }

    async fn accept(&self) -> TcpStream {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => return stream,
                Err(error) => log(format_args!("cannot accept a connection: {error}")),
            }
            // Usually out of files, which only time mends.
            sleep(Duration::from_millis(500)).await;
        }
    }

    fn turn_away(&self) -> Router {
        let (health, limit) = (self.health.clone(), self.max_connections);
        // Closing with the body unread would reset the connection and lose the answer.
        Router::new()
            .fallback(move |_body: Bytes| async move {
                let why =
                    format!("the limit of {limit} connections is reached (--max-connections)");
                health.reject(Rejection::Connections, why.clone());
                Refusal::for_now(why)
            })
            .layer(axum::extract::DefaultBodyLimit::max(crate::report::LARGEST))
    }
}

async fn listen_on(listen: &str) -> anyhow::Result<TcpListener> {
    let mut address = match listen.parse::<u16>() {
        Ok(port) => SocketAddr::from(([127, 0, 0, 1], port)),
        Err(_) => lookup_host(listen)
            .await?
            .next()
            .context("the name has no address")?,
    };
    let socket = match address.is_ipv6().then(TcpSocket::new_v6) {
        // `[::]` means every address, also on a host that has no IPv6 or keeps the two apart.
        Some(Err(_)) if address.ip().is_unspecified() => {
            address.set_ip([0; 4].into());
            TcpSocket::new_v4()?
        }
        Some(socket) => {
            let socket = socket?;
            rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
            socket
        }
        None => TcpSocket::new_v4()?,
    };
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

/// The other end of a request's connection.
#[derive(Clone)]
pub struct Peer {
    pub address: IpAddr,
    pub uses_tls: bool,
    socket: Arc<OwnedFd>,
}

impl Peer {
    fn of(stream: &TcpStream, uses_tls: bool) -> io::Result<Self> {
        Ok(Self {
            address: stream.peer_addr()?.ip().to_canonical(),
            uses_tls,
            socket: stream.as_fd().try_clone_to_owned()?.into(),
        })
    }

    /// The server does not watch for this itself, because a sender may close its half and still
    /// wait for the answer.
    pub fn has_hung_up(&self) -> bool {
        let mut watched = [PollFd::new(&self.socket, PollFlags::RDHUP)];
        poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }
}

struct Connection {
    router: Router,
    keep_alive: bool,
    stopped: watch::Receiver<()>,
}

impl Connection {
    async fn run(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let Ok(peer) = Peer::of(&stream, tls.is_some()) else {
            return;
        };
        let Some(tls) = tls else {
            return self.speak_http(stream, peer).await;
        };
        if let Ok(Ok(stream)) = timeout(READ_TIMEOUT, tls.accept(stream)).await {
            self.speak_http(stream, peer).await;
        }
    }

    async fn speak_http(mut self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer) {
        let router = TowerToHyperService::new(self.router);
        let service = service_fn(move |mut request| {
            request.extensions_mut().insert(peer.clone());
            router.call(request)
        });
        let mut exchange = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(READ_TIMEOUT)
                .max_header_size(LARGEST_HEAD)
                .keep_alive(self.keep_alive)
                .half_close(true)
                .serve_connection(TokioIo::new(stream), service)
        );
        tokio::select! {
            _ = &mut exchange => return,
            _ = self.stopped.changed() => {}
            () = sleep(if self.keep_alive { LIFETIME } else { READ_TIMEOUT }) => {}
        }
        exchange.as_mut().graceful_shutdown();
        let _ = timeout(READ_TIMEOUT, exchange).await;
    }
}
