//! Sends a request on an open connection, and waits for the head of its reply.

use core::ops::Range;

use embedded_io_async::{Read, Write};

use super::faults::closed_before_reply;
use super::head::Head;
use super::request::Request;
use crate::failure::{Code, Failure};
use crate::host::Host;
use crate::net::TcpStream;
use crate::time::{Clock, before, millis, yield_now};
use crate::tls::{MaybeTls, StreamError};

/// TLS to the server, inside TLS to a proxy, inside TCP; either TLS may be absent.
pub(super) type Connection<'a> = MaybeTls<'a, MaybeTls<'a, TcpStream<'a>>>;

/// Sends the first `length` bytes of `buffer` and the body, then reads a head into `buffer`.
/// Also gives the place of the bytes that came after the head.
pub(super) async fn exchange(
    host: Host<'_>,
    request: &Request<'_>,
    connection: &mut Connection<'_>,
    buffer: &mut [u8],
    length: usize,
    body: Option<&[u8]>,
) -> Result<(Head, Range<usize>), Failure> {
    let started = host.clock.now();
    let exchanging = async {
        for part in [&buffer[..length], body.unwrap_or_default()] {
            connection.write_all(part).await.map_err(lost_before_head)?;
        }
        read_head(host.clock, connection, buffer).await
    };
    let deadline = request.deadline.min(started + request.header_wait);
    before(host.clock, deadline, exchanging)
        .await
        .unwrap_or_else(|| {
            // The first large packet of a plain reply holds its head, so an MTU black hole looks like this.
            connection.inner().inner().mark_stalled();
            Err(Failure::new(Code::HttpHeaderTimeout).number("wait_ms", millis(deadline - started)))
        })
}

/// Reads up to the first head that is not interim. Also gives the place of what came after it.
async fn read_head(
    clock: &dyn Clock,
    connection: &mut Connection<'_>,
    buffer: &mut [u8],
) -> Result<(Head, Range<usize>), Failure> {
    let mut filled = 0;
    loop {
        match Head::parse(&buffer[..filled])? {
            Some(head) if head.is_interim() => {
                buffer.copy_within(head.length..filled, 0);
                filled -= head.length;
                yield_now(clock).await;
            }
            Some(head) => {
                let unread = head.length..filled;
                return Ok((head, unread));
            }
            None => match connection
                .read(&mut buffer[filled..])
                .await
                .map_err(lost_before_head)?
            {
                0 => return Err(lost_before_head(StreamError::Cut)),
                length => filled += length,
            },
        }
    }
}

fn lost_before_head(error: StreamError) -> Failure {
    (error.tls_failure()).unwrap_or_else(|| closed_before_reply().text("error", error))
}
