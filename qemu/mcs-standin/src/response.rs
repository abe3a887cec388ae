//! A response, and the ways to send it well or badly.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use time::OffsetDateTime;

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    body: Arc<[u8]>,
    framing: Framing,
    trickle: Option<(usize, Duration)>,
    interruption: Option<(usize, Afterwards)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Framing {
    Length,
    Chunked(usize),
    Close,
}

/// What becomes of a connection once a response has been sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Afterwards {
    KeepAlive,
    Close,
    /// Closed without TLS's `close_notify`.
    Drop,
    Hang,
}

impl Response {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Arc::default(),
            framing: Framing::Length,
            trickle: None,
            interruption: None,
        }
    }

    pub fn ok(body: impl AsRef<[u8]>) -> Self {
        Self::status(200).body(body)
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::status(status).header("Location", location)
    }

    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        self.body = body.as_ref().into();
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn chunked(mut self, chunk_size: usize) -> Self {
        self.framing = Framing::Chunked(chunk_size.max(1));
        self
    }

    pub fn close_delimited(mut self) -> Self {
        self.framing = Framing::Close;
        self
    }

    /// Sends the body `bytes` at a time, each after a pause.
    pub fn trickle(mut self, bytes: usize, pause: Duration) -> Self {
        self.trickle = Some((bytes.max(1), pause));
        self
    }

    /// Drops the connection after this much of the body, chunk framing included.
    pub fn cut_after(mut self, bytes: usize) -> Self {
        self.interruption = Some((bytes, Afterwards::Drop));
        self
    }

    /// Falls silent after this much of the body, chunk framing included.
    pub fn stall_after(mut self, bytes: usize) -> Self {
        self.interruption = Some((bytes, Afterwards::Hang));
        self
    }

    pub(crate) fn send(&self, stream: &mut impl Write, head_only: bool) -> io::Result<Afterwards> {
        stream.write_all(self.head().as_bytes())?;
        if !head_only {
            match self.framing {
                Framing::Chunked(size) => self.send_body(stream, &in_chunks(&self.body, size))?,
                Framing::Length | Framing::Close => self.send_body(stream, &self.body)?,
            }
        }
        stream.flush()?;
        Ok(match (self.interruption, self.framing) {
            (Some((_, afterwards)), _) => afterwards,
            (None, Framing::Close) => Afterwards::Close,
            (None, _) => Afterwards::KeepAlive,
        })
    }

    fn head(&self) -> String {
        let mut head = format!("HTTP/1.1 {} {}\r\n", self.status, reason(self.status));
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        let framing = match self.framing {
            Framing::Length => format!("Content-Length: {}", self.body.len()),
            Framing::Chunked(_) => "Transfer-Encoding: chunked".to_owned(),
            Framing::Close => "Connection: close".to_owned(),
        };
        format!("{head}{framing}\r\nDate: {}\r\n\r\n", http_date())
    }

    fn send_body(&self, stream: &mut impl Write, body: &[u8]) -> io::Result<()> {
        let length = self
            .interruption
            .map_or(body.len(), |(bytes, _)| bytes.min(body.len()));
        let (step, pause) = self.trickle.unwrap_or((usize::MAX, Duration::ZERO));
        for piece in body[..length].chunks(step) {
            stream.flush()?;
            thread::sleep(pause);
            stream.write_all(piece)?;
        }
        Ok(())
    }
}

fn in_chunks(body: &[u8], size: usize) -> Vec<u8> {
    let mut framed = Vec::new();
    for chunk in body.chunks(size).chain([&[][..]]) {
        framed.extend_from_slice(format!("{:x}\r\n", chunk.len()).as_bytes());
        framed.extend_from_slice(chunk);
        framed.extend_from_slice(b"\r\n");
    }
    framed
}

fn reason(status: u16) -> &'static str {
    match status {
        200 => "OK",
        202 => "Accepted",
        204 => "No Content",
        400 => "Bad Request",
        404 => "Not Found",
        405 => "Method Not Allowed",
        500 => "Internal Server Error",
        503 => "Service Unavailable",
        _ => "Scripted",
    }
}

fn http_date() -> String {
    let now = OffsetDateTime::now_utc();
    let (hour, minute, second) = now.to_hms();
    let (weekday, month) = (now.weekday().to_string(), now.month().to_string());
    let (day, year) = (now.day(), now.year());
    format!("{weekday:.3}, {day:02} {month:.3} {year} {hour:02}:{minute:02}:{second:02} GMT")
}
