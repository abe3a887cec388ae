//! A request as it arrived.

use std::io::{self, BufRead, Read};
use std::net::SocketAddr;
use std::time::Instant;

use crate::TlsVersion;

const LONGEST_HEAD: u64 = 1 << 20;
const MOST_HEADERS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As on the request line: with its query, and a whole URL if meant for a proxy.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub peer: SocketAddr,
    pub tls: Option<TlsVersion>,
    /// The name in the TLS handshake (SNI).
    pub server_name: Option<String>,
    pub received: Instant,
    /// The status it was answered with, if the script let it have one.
    pub status: Option<u16>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.header_values(name).first().copied()
    }

    pub fn header_values(&self, name: &str) -> Vec<&str> {
        let named = self
            .headers
            .iter()
            .filter(|(key, _)| key.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str()).collect()
    }

    pub(crate) fn wants_close(&self) -> bool {
        self.header("Connection")
            .is_some_and(|value| value.eq_ignore_ascii_case("close"))
    }

    pub(crate) fn read(stream: &mut impl BufRead, peer: SocketAddr) -> io::Result<Self> {
        let head = read_head(stream)?;
        let mut headers = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed
            .parse(&head)
            .map_err(|error| io::Error::other(error.to_string()))?;
        let owned = |header: &httparse::Header| {
            (
                header.name.to_owned(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        };
        let mut request = Self {
            method: parsed.method.unwrap_or_default().to_owned(),
            target: parsed.path.unwrap_or_default().to_owned(),
            headers: parsed.headers.iter().map(owned).collect(),
            body: Vec::new(),
            peer,
            tls: None,
            server_name: None,
            received: Instant::now(),
            status: None,
        };
        let length = request.header("Content-Length").unwrap_or("0");
        let length: u64 = length.parse().map_err(io::Error::other)?;
        if stream.take(length).read_to_end(&mut request.body)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(request)
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut stream = stream.take(LONGEST_HEAD);
    // Waiting for the end of a line would hang on a TLS handshake sent to a plain port.
    if !stream
        .fill_buf()?
        .first()
        .is_none_or(u8::is_ascii_uppercase)
    {
        return Err(io::Error::other("not an HTTP request"));
    }
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}
