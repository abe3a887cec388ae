//! Asks a collector for its machines, or gives it reports.

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use axum::body::{Body, Bytes};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{Request, StatusCode, Uri, request};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self as http, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use tokio::time::timeout;

use crate::files::{Tokens, tls};

const TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_ANSWER: usize = 1 << 30;

/// Where a collector is.
#[derive(Clone)]
pub struct Address {
    authority: String,
    /// With the path under which a reverse proxy serves it, and no `/` at the end.
    url: String,
}

impl Address {
    /// Also takes `HOST:PORT`, and the URL that machines report to.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let uri: Uri = text.parse()?;
        let scheme = uri.scheme_str().unwrap_or("http");
        if !["http", "https"].contains(&scheme) {
            bail!("the scheme must be http or https, not {scheme}");
        }
        let authority = uri.authority().context("it names no host")?.to_string();
        anyhow::ensure!(!authority.contains('@'), "give the token with --token-file");
        let prefix = uri.path().trim_end_matches('/');
        let prefix = prefix.trim_end_matches("/v1/reports");
        Ok(Self {
            url: format!("{scheme}://{authority}{prefix}"),
            authority,
        })
    }
}

pub enum RequestError {
    /// The collector may be restarting or busy.
    Transient(anyhow::Error),
    Permanent(anyhow::Error),
}

impl RequestError {
    fn new(error: anyhow::Error, is_transient: bool) -> Self {
        match is_transient {
            true => Self::Transient(error),
            false => Self::Permanent(error),
        }
    }
}

pub struct Client {
    address: Address,
    http: http::Client<HttpsConnector<HttpConnector>, Body>,
    token: Option<Tokens>,
}

impl Client {
    pub fn new(
        address: Address,
        ca: Option<&Path>,
        token_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls::client_config(ca)?)
            .https_or_http()
            .enable_http1()
            .build();
        Ok(Self {
            address,
            http: http::Client::builder(TokioExecutor::new()).build(connector),
            token: token_file.map(Tokens::read).transpose()?,
        })
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, RequestError> {
        let request = Request::get(format!("{}{path}", self.address.url));
        self.ask(request, Body::empty(), StatusCode::OK).await
    }

    pub async fn post_report(&self, json: String) -> Result<(), RequestError> {
        let request = Request::post(format!("{}/v1/reports", self.address.url))
            .header(CONTENT_TYPE, "application/json");
        let answer = self.ask(request, json.into(), StatusCode::ACCEPTED).await;
        answer.map(drop)
    }

    async fn ask(
        &self,
        mut request: request::Builder,
        body: Body,
        wanted: StatusCode,
    ) -> Result<Bytes, RequestError> {
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, token.authorization());
        }
        let exchange = async {
            let (head, body) = self.http.request(request.body(body)?).await?.into_parts();
            let body = axum::body::to_bytes(Body::new(body), LARGEST_ANSWER).await?;
            anyhow::Ok((head.status, body))
        };
        let server = &self.address.authority;
        let (status, body) = (timeout(TIMEOUT, exchange).await)
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| {
                let cause = error.root_cause();
                let error = anyhow!("cannot ask the collector at {server}: {cause}");
                RequestError::new(error, !is_from_tls(cause))
            })?;
        if status == wanted {
            return Ok(body);
        }
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let why = body["error"].as_str().unwrap_or("is it a collector?");
        Err(RequestError::new(
            anyhow!("{server} answered {status}: {why}"),
            status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        ))
    }
}

/// An `io::Error` does not give the error that it wraps as its source.
fn is_from_tls(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => is_from_tls(wrapped),
        None => error.is::<rustls::Error>(),
    }
}
