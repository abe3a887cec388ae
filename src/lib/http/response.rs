//! A response whose body is read as it arrives.

use core::ops::Range;
use core::time::Duration;

use embedded_io_async::{BufRead, Read};

use super::exchange::Connection;
use super::faults::failure_of;
use super::framing::Framing;
use super::head::Head;
use crate::failure::{Code, Fact, Failure};
use crate::time::{Clock, Instant, before, yield_now};
use crate::tls::StreamError;

pub struct Response<'a> {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub is_gzip: bool,
    /// How long the body may fall silent.
    pub idle_wait: Duration,
    /// Only the connection's end marks the body's, so a cut cannot be told from it.
    pub ends_with_close: bool,
    clock: &'a dyn Clock,
    deadline: Instant,
    connection: Connection<'a>,
    buffer: &'a mut [u8],
    unread: Range<usize>,
    location: Option<Range<usize>>,
    framing: Framing,
    received: u64,
}

impl<'a> Response<'a> {
    pub const IDLE_WAIT: Duration = Duration::from_secs(20);

    pub(super) fn new(
        clock: &'a dyn Clock,
        connection: Connection<'a>,
        head: Head,
        buffer: &'a mut [u8],
        unread: Range<usize>,
        deadline: Instant,
    ) -> Self {
        let Head {
            status,
            retry_after,
            is_gzip,
            location,
            framing,
            ..
        } = head;
        Self {
            status,
            retry_after,
            is_gzip,
            idle_wait: Self::IDLE_WAIT,
            ends_with_close: framing == Framing::UNTIL_CLOSE,
            clock,
            deadline,
            connection,
            buffer,
            unread,
            location,
            framing,
            received: 0,
        }
    }

    /// Known until the body is read.
    pub fn location(&self) -> Option<&str> {
        str::from_utf8(&self.buffer[self.location.clone()?]).ok()
    }

    pub fn content_length(&self) -> Option<u64> {
        self.framing.promised().map(|left| left + self.received)
    }

    pub fn has_no_body(&self) -> bool {
        self.received == 0 && self.framing.is_done()
    }

    /// The failure that this status is, if it is not the one that was hoped for.
    pub fn status_failure(&self) -> Failure {
        failure_of(self.status).text("peer", self.connection.inner().inner().peer())
    }

    async fn refill(&mut self) -> Result<(), Failure> {
        self.location = None;
        yield_now(self.clock).await;
        let now = self.clock.now();
        let limit = self.deadline.min(now + self.idle_wait);
        let read = if now < limit {
            before(self.clock, limit, self.connection.read(self.buffer)).await
        } else {
            None
        };
        match read {
            // Many servers close without ending TLS. The content's own checks catch a cut.
            Some(Ok(0) | Err(StreamError::Cut)) if self.ends_with_close => {
                self.framing = Framing::with_length(0)
            }
            Some(Ok(0)) => {
                return Err(self
                    .cut_short(Code::BodyTruncated)
                    .text("error", StreamError::Cut));
            }
            Some(Ok(length)) => self.unread = 0..length,
            Some(Err(error)) => {
                return Err(self.cut_short(Code::BodyTruncated).text("error", error));
            }
            None => {
                self.connection.inner().inner().mark_stalled();
                return Err(self.cut_short(Code::BodyStalled));
            }
        }
        Ok(())
    }

    fn cut_short(&self, code: Code) -> Failure {
        let mut failure = Failure::new(code).with(Fact::Bytes, self.received);
        if let Some(expected) = self.content_length() {
            failure.evidence_mut().number("expected_bytes", expected);
        }
        failure.text("peer", self.connection.inner().inner().peer())
    }
}

impl embedded_io::ErrorType for Response<'_> {
    type Error = Failure;
}

impl Read for Response<'_> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        let available = self.fill_buf().await?;
        let length = available.len().min(buffer.len());
        buffer[..length].copy_from_slice(&available[..length]);
        self.consume(length);
        Ok(length)
    }
}

impl BufRead for Response<'_> {
    async fn fill_buf(&mut self) -> Result<&[u8], Failure> {
        loop {
            self.unread.start += self.framing.skip(&self.buffer[self.unread.clone()])?;
            let length = self.framing.data_in(self.unread.len());
            if length > 0 || self.framing.is_done() {
                return Ok(&self.buffer[self.unread.start..][..length]);
            }
            self.refill().await?;
        }
    }

    fn consume(&mut self, length: usize) {
        self.framing.consume(length);
        self.unread.start += length;
        self.received += length as u64;
    }
}
