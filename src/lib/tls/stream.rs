//! A byte stream with or without TLS over it.

use core::fmt;
use core::time::Duration;

use embedded_io_async::{Read, Write};

use super::certificate::Certificate;
use super::session::{Buffers, LONGEST_WRITE, Session, Wants};
use super::trust::Trust;
use super::verify::Inquiry;
use crate::failure::{Code, Failure, Layer};
use crate::host::{Host, NetError};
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
            Self::Alert(alert) => Some(Failure::new(Code::TlsAlert).text("alert", alert)),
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

/// Passes bytes through until [`secure`](Self::secure) has succeeded, and encrypts them after.
pub struct MaybeTls<'a, T> {
    inner: T,
    session: Option<Session<'a>>,
}

impl<'a, T> MaybeTls<'a, T>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            session: None,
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
        let mut session =
            Session::new(name, buffers).map_err(|error| handshake_failure(error, 0))?;
        let deadline = deadline.min(host.clock.now() + HANDSHAKE_WAIT);
        match before(
            host.clock,
            deadline,
            drive(&mut self.inner, &mut session, Goal::Handshake),
        )
        .await
        {
            Some(Ok(())) => {}
            Some(Err(error)) => return Err(handshake_failure(error, session.received)),
            None => return Err(Failure::new(Code::TlsStalled).number("bytes", session.received)),
        }
        let now = trust.clock.now(host).await;
        let parsed = session
            .chain()
            .split_first()
            .and_then(|(leaf, rest)| Some((Certificate::parse(leaf)?, rest)));
        let (leaf, intermediates) = parsed
            .ok_or_else(|| Failure::new(Code::CertInvalid).text("reason", "it is malformed"))?;
        Inquiry {
            host,
            trust,
            now,
            name,
            leaf,
            intermediates,
        }
        .verify()?;
        trace.passed(Layer::Tls, |facts| {
            facts.text("version", &session.version());
            facts.text("subject", &leaf.subject);
            facts.text("issuer", &leaf.issuer);
            facts.list("sans", leaf.names());
            facts.text("not_before", &leaf.not_before);
            facts.text("not_after", &leaf.not_after);
            facts.text("clock", &now);
            facts.text("sha256", &leaf.fingerprint());
        });
        self.session = Some(session);
        Ok(())
    }
}

fn handshake_failure(error: StreamError, received: usize) -> Failure {
    error.tls_failure().unwrap_or_else(|| {
        let failure = Failure::new(Code::TlsClosedEarly);
        match received {
            0 => failure,
            _ => failure
                .number("bytes", received)
                .text("error", error)
                .hint("The server began the handshake, then went away. It may be restarting."),
        }
    })
}

enum Goal<'a> {
    Handshake,
    /// Until there is something to read, or the peer has ended TLS.
    Receive,
    Send(&'a [u8]),
}

async fn drive<T>(
    inner: &mut T,
    session: &mut Session<'_>,
    goal: Goal<'_>,
) -> Result<(), StreamError>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    let mut message = match goal {
        Goal::Send(message) => Some(message),
        _ => None,
    };
    loop {
        match (session.step(&mut message)?, &goal) {
            (Wants::Send(length), _) => {
                inner.write_all(session.outgoing(length)).await?;
                if matches!(goal, Goal::Send(_)) && message.is_none() {
                    return Ok(());
                }
            }
            (Wants::Receive, _) | (Wants::Idle, Goal::Receive) => {
                match inner.read(session.room()?).await? {
                    0 => return Err(StreamError::Cut),
                    length => session.filled(length),
                }
            }
            (Wants::Closed, Goal::Handshake | Goal::Send(_)) => return Err(StreamError::Cut),
            // A server that answers before it has the whole request does not need the rest.
            (Wants::Idle | Wants::Readable | Wants::Closed, _) => return Ok(()),
        }
    }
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
        let Some(session) = &mut self.session else {
            return Ok(self.inner.read(buffer).await?);
        };
        drive(&mut self.inner, session, Goal::Receive).await?;
        Ok(session.read(buffer))
    }
}

impl<T> Write for MaybeTls<'_, T>
where
    T: Read + Write,
    StreamError: From<T::Error>,
{
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, StreamError> {
        let Some(session) = &mut self.session else {
            return Ok(self.inner.write(bytes).await?);
        };
        let message = &bytes[..bytes.len().min(LONGEST_WRITE)];
        drive(&mut self.inner, session, Goal::Send(message)).await?;
        Ok(message.len())
    }

    async fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }
}
