//! A byte stream with or without TLS over it.

use core::fmt;
use core::time::Duration;

use embedded_io_async::{Read, Write};

use super::certificate::Certificate;
use super::session::{Buffers, Handshake, LONGEST_WRITE, Records, Session, Wants};
use super::trust::Trust;
use super::verify::Verifier;
use crate::failure::{Clue, Code, Fact, Failure, Layer};
use crate::host::{Host, NetError};
use crate::net::TcpStream;
use crate::time::{Instant, before};
use crate::trace::Trace;

const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamError {
    Net(NetError),
    /// The peer closed without ending TLS.
    Cut,
    /// A record failed its integrity check.
    Damaged,
    NotTls,
    HandshakeTooLong,
    Alert(&'static str),
    Certificate(&'static str),
    Tls(&'static str),
}

impl StreamError {
    /// `None` if the connection was merely lost, which the layer in progress describes better.
    pub fn tls_failure(self) -> Option<Failure> {
        match self {
            Self::Net(_) | Self::Cut | Self::Damaged => None,
            Self::NotTls => Some(Failure::new(Code::TlsNotTls)),
            Self::HandshakeTooLong => Some(Failure::limit("64 KiB for a certificate chain")),
            Self::Alert(alert) => {
                let mut failure = Failure::new(Code::TlsAlert).text("alert", alert);
                let is_unreadable = matches!(alert, "DecodeError" | "UnexpectedMessage");
                failure.note(Clue::HelloUnreadable, is_unreadable);
                Some(failure)
            }
            Self::Certificate(reason) => {
                Some(Failure::new(Code::CertInvalid).text("reason", reason))
            }
            Self::Tls(reason) => Some(Failure::new(Code::TlsAlert).text("reason", reason)),
        }
    }
}

impl From<NetError> for StreamError {
    fn from(error: NetError) -> Self {
        Self::Net(error)
    }
}

impl fmt::Display for StreamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Net(error) => return error.fmt(f),
            Self::Cut => "closed",
            Self::Damaged => "damaged in transit",
            Self::NotTls => "not TLS",
            Self::HandshakeTooLong => "handshake too long",
            Self::Alert(words) | Self::Certificate(words) | Self::Tls(words) => words,
        })
    }
}

impl core::error::Error for StreamError {}

impl embedded_io::Error for StreamError {
    fn kind(&self) -> embedded_io::ErrorKind {
        embedded_io::ErrorKind::Other
    }
}

/// Passes bytes through until [`secure`](Self::secure) is called. After that it carries them
/// encrypted to a server that has been judged, or not at all.
pub struct MaybeTls<'a, T> {
    inner: T,
    mode: Mode<'a>,
}

enum Mode<'a> {
    Plain,
    /// TLS was asked for, and failed or was given up.
    Unjudged,
    Secure(Session<'a>),
}

const UNJUDGED: StreamError = StreamError::Tls("the server's certificate has not passed");

impl<'a, T> MaybeTls<'a, T>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            mode: Mode::Plain,
        }
    }

    pub fn inner(&self) -> &T {
        &self.inner
    }

    pub fn inner_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Shakes hands with `name` and verifies its certificate.
    pub async fn secure(
        &mut self,
        host: Host<'_>,
        name: &str,
        trust: Trust<'_>,
        deadline: Instant,
        trace: Trace<'_>,
        buffers: &'a mut Buffers,
    ) -> Result<(), Failure> {
        self.mode = Mode::Unjudged;
        let mut handshake =
            Handshake::new(name, buffers).map_err(|error| handshake_failure(error, 0))?;
        let deadline = deadline.min(host.clock.now() + HANDSHAKE_WAIT);
        let shaking = shake_hands(&mut self.inner, handshake.records());
        let outcome = before(host.clock, deadline, shaking).await;
        let received = handshake.records().received;
        outcome
            .ok_or_else(|| Failure::new(Code::TlsStalled).with(Fact::Bytes, received))?
            .map_err(|error| handshake_failure(error, received))?;
        let now = trust.clock.now(host).await;
        let session = handshake.judge(&Verifier {
            files: host.files,
            clock: host.clock,
            trust,
            now,
            name,
        })?;
        trace.passed(Layer::Tls, |facts| {
            let Some(leaf) = session.leaf() else { return };
            facts.text("version", &session.version());
            facts.text("subject", &leaf.subject);
            facts.text("issuer", &leaf.issuer);
            facts.list("sans", leaf.names());
            facts.text("not_before", &leaf.not_before);
            facts.text("not_after", &leaf.not_after);
            facts.text("clock", &now);
            facts.text("sha256", &leaf.fingerprint());
        });
        self.mode = Mode::Secure(session);
        Ok(())
    }
}

/// Shakes hands only to see the certificate. Nothing is judged, so nothing can be sent.
pub(crate) async fn look_at_certificate(
    tcp: &mut TcpStream<'_>,
    name: &str,
    buffers: &mut Buffers,
    visit: &mut dyn FnMut(&Certificate<'_>),
) {
    if let Ok(mut handshake) = Handshake::new(name, buffers)
        && shake_hands(tcp, handshake.records()).await.is_ok()
        && let Some(leaf) = handshake.leaf()
    {
        visit(&leaf);
    }
}

fn handshake_failure(error: StreamError, received: usize) -> Failure {
    error.tls_failure().unwrap_or_else(|| {
        let failure = Failure::new(Code::TlsClosedEarly);
        match (received, error) {
            (0, StreamError::Net(NetError::Reset)) => {
                failure.text("error", error).noting(Clue::ResetAtHello)
            }
            (0, _) => failure,
            _ => failure.with(Fact::Bytes, received).text("error", error),
        }
    })
}

async fn shake_hands<T>(inner: &mut T, records: &mut Records<'_>) -> Result<(), StreamError>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    loop {
        match records.step()? {
            Wants::Idle | Wants::Readable => return Ok(()),
            wants => transfer(inner, records, wants).await?,
        }
    }
}

/// Moves the records that the connection waits for.
async fn transfer<T>(
    inner: &mut T,
    records: &mut Records<'_>,
    wants: Wants,
) -> Result<(), StreamError>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    match wants {
        Wants::Send(length) => inner.write_all(records.outgoing(length)).await?,
        Wants::Closed => return Err(StreamError::Cut),
        _ => match inner.read(records.room()?).await? {
            0 => return Err(StreamError::Cut),
            length => records.filled(length),
        },
    }
    Ok(())
}

impl<T> embedded_io::ErrorType for MaybeTls<'_, T> {
    type Error = StreamError;
}

impl<T> Read for MaybeTls<'_, T>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, StreamError> {
        let session = match &mut self.mode {
            Mode::Plain => return Ok(self.inner.read(buffer).await?),
            Mode::Unjudged => return Err(UNJUDGED),
            Mode::Secure(session) => session,
        };
        loop {
            match session.records().step()? {
                Wants::Readable | Wants::Closed => return Ok(session.read(buffer)),
                wants => transfer(&mut self.inner, session.records(), wants).await?,
            }
        }
    }
}

impl<T> Write for MaybeTls<'_, T>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, StreamError> {
        let session = match &mut self.mode {
            Mode::Plain => return Ok(self.inner.write(bytes).await?),
            Mode::Unjudged => return Err(UNJUDGED),
            Mode::Secure(session) => session,
        };
        let length = bytes.len().min(LONGEST_WRITE);
        let mut message = Some(&bytes[..length]);
        while message.is_some() {
            match session.step_sending(&mut message)? {
                // A server that answers before it has the whole request does not need the rest.
                Wants::Readable => break,
                wants => transfer(&mut self.inner, session.records(), wants).await?,
            }
        }
        Ok(length)
    }

    async fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }
}
