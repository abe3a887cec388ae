//! Asks a collector for its machines, or gives it reports.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use axum::body::{Body, Bytes};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use axum::http::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::files::{Token, tls};

const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: usize = 1 << 30;

/// Where a collector is.
#[derive(Clone)]
pub struct Address {
    is_https: bool,
    authority: String,
    host: String,
    port: u16,
    /// The path under which a reverse proxy serves it.
    prefix: String,
}

impl Address {
    /// Also takes `HOST:PORT`, and the URL that machines report to.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let uri: Uri = text.parse()?;
        let is_https = match uri.scheme_str() {
            Some("https") => true,
            Some("http") | None => false,
            Some(other) => bail!("the scheme must be http or https, not {other}"),
        };
        let authority = uri.authority().context("it names no host")?;
        anyhow::ensure!(
            !authority.as_str().contains('@'),
            "give the token with --token-file"
        );
        Ok(Self {
            is_https,
            authority: authority.to_string(),
            host: authority.host().trim_matches(['[', ']']).into(),
            port: authority
                .port_u16()
                .unwrap_or(if is_https { 443 } else { 80 }),
            prefix: uri
                .path()
                .trim_end_matches('/')
                .trim_end_matches("/v1/reports")
                .into(),
        })
    }
}

pub enum RequestError {
    /// The collector may be restarting or busy.
    Transient(anyhow::Error),
    Permanent(anyhow::Error),
}

pub struct Client {
    address: Address,
    tls: Option<TlsConnector>,
    token: Option<Token>,
}

impl Client {
    pub fn new(
        address: Address,
        ca: Option<&Path>,
        token_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            tls: address.is_https.then(|| tls::connector(ca)).transpose()?,
            token: token_file.map(Token::read).transpose()?,
            address,
        })
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, RequestError> {
        self.ask(path, None).await
    }

    pub async fn post_report(&self, json: String) -> Result<(), RequestError> {
        self.ask("/v1/reports", Some(json)).await.map(drop)
    }

    async fn ask(&self, path: &str, body: Option<String>) -> Result<Bytes, RequestError> {
        let wanted = match body {
            Some(_) => StatusCode::ACCEPTED,
            None => StatusCode::OK,
        };
        let server = &self.address.authority;
        let answer = timeout(PATIENCE, self.exchange(path, body)).await;
        let (status, body) = answer
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| {
                let inner = error.downcast_ref().and_then(std::io::Error::get_ref);
                let is_tls = inner.is_some_and(|inner| inner.is::<rustls::Error>());
                let error = anyhow!("cannot ask the collector at {server}: {error:#}");
                if is_tls {
                    RequestError::Permanent(error)
                } else {
                    RequestError::Transient(error)
                }
            })?;
        if status == wanted {
            return Ok(body);
        }
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let why = body["error"].as_str().unwrap_or("is it a collector?");
        let error = anyhow!("{server} answered {status}: {why}");
        let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        Err(if may_pass {
            RequestError::Transient(error)
        } else {
            RequestError::Permanent(error)
        })
    }

    async fn exchange(
        &self,
        path: &str,
        body: Option<String>,
    ) -> anyhow::Result<(StatusCode, Bytes)> {
        let Address {
            authority,
            host,
            port,
            prefix,
            ..
        } = &self.address;
        let mut request = Request::get(format!("{prefix}{path}")).header(HOST, authority);
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, token.authorization());
        }
        if body.is_some() {
            request = request
                .method("POST")
                .header(CONTENT_TYPE, "application/json");
        }
        let request = request.body(body.map_or_else(Body::empty, Body::from))?;
        let stream = TcpStream::connect((host.as_str(), *port)).await?;
        match &self.tls {
            Some(tls) => {
                send(
                    tls.connect(host.clone().try_into()?, stream).await?,
                    request,
                )
                .await
            }
            None => send(stream, request).await,
        }
    }
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Body>,
) -> anyhow::Result<(StatusCode, Bytes)> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    Ok((
        head.status,
        axum::body::to_bytes(Body::new(body), LARGEST_ANSWER).await?,
    ))
}
