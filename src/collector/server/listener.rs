//! Accepts connections, within limits on their number and on how long each may take.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Bytes;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::metrics::{Metrics, Rejection};
use super::refusal::Refusal;
use crate::text::log;

/// For each of the TLS handshake, a request's head and its body.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// After this a connection may only finish its request, so that none holds a place for ever.
const LIFETIME: Duration = Duration::from_secs(300);
const LARGEST_HEAD: usize = 32 * 1024;
/// Connections beyond the limit that are being told so. Still more wait in the kernel's backlog.
const OVERFLOW: usize = 256;
const BACKLOG: u32 = 4096;

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    max_connections: usize,
    metrics: Arc<Metrics>,
}

impl Listener {
    pub async fn bind(
        listen: &str,
        tls: Option<TlsAcceptor>,
        max_connections: u32,
        metrics: Arc<Metrics>,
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
            metrics,
        })
    }

    pub fn is_loopback(&self) -> bool {
        self.address.ip().is_loopback()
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
            let tls = self.tls.clone();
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
        let (metrics, limit) = (self.metrics.clone(), self.max_connections);
        // Closing with the body unread would reset the connection and lose the answer.
        Router::new()
            .fallback(move |_body: Bytes| async move {
                metrics.reject(Rejection::Connections);
                Refusal::for_now(format!(
                    "the limit of {limit} connections is reached (--max-connections)"
                ))
            })
            .layer(axum::extract::DefaultBodyLimit::max(crate::report::LARGEST))
    }
}

async fn listen_on(listen: &str) -> anyhow::Result<TcpListener> {
    let address = match listen.parse::<u16>() {
        Ok(port) => SocketAddr::from(([127, 0, 0, 1], port)),
        Err(_) => lookup_host(listen)
            .await?
            .next()
            .context("the name has no address")?,
    };
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

struct Connection {
    router: Router,
    keep_alive: bool,
    stopped: watch::Receiver<()>,
}

impl Connection {
    async fn run(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let Some(tls) = tls else {
            return self.speak_http(stream).await;
        };
        if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
            self.speak_http(stream).await;
        }
    }

    async fn speak_http(mut self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let mut exchange = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_header_size(LARGEST_HEAD)
                .keep_alive(self.keep_alive)
                .half_close(true)
                .serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.router))
        );
        tokio::select! {
            _ = &mut exchange => return,
            _ = self.stopped.changed() => {}
            () = sleep(if self.keep_alive { LIFETIME } else { PATIENCE }) => {}
        }
        exchange.as_mut().graceful_shutdown();
        let _ = timeout(PATIENCE, exchange).await;
    }
}
