//! Carries reports to their sinks: by HTTP POST, or as syslog datagrams.

use core::fmt::{self, Write};
use core::net::SocketAddr;
use core::time::Duration;

use super::entry::Entry;
use super::format::Event;
use super::outbox::{Courier, Next, Outbox, Undelivered};
use super::{LONGEST, Reporter};
use crate::failure::{Code, Failure, State};
use crate::host::{Host, NetError};
use crate::http::{self, Request};
use crate::net::{self, UdpSocket};
use crate::time::within;
use crate::tls::{CaSetting, CertificateClock, Trust};
use crate::trace::Trace;
use crate::url::Url;

const FIRST_REPLY_WAIT: Duration = Duration::from_secs(10);
const LONGEST_REPLY_WAIT: Duration = Duration::from_secs(80);
/// For DNS, the connection and TLS together.
const CONNECT_WAIT: Duration = Duration::from_secs(15);
const SYSLOG_PORT: u16 = 514;
/// What fits one Ethernet frame with IPv6, so that no stack has to fragment it.
const LONGEST_DATAGRAM: usize = LONGEST + 52;

/// The sinks' own trust, token and proxy.
#[derive(Clone, Copy, Default)]
pub struct Access<'a> {
    pub ca: Option<&'a str>,
    pub token: Option<&'a str>,
    pub proxy: Option<&'a str>,
    pub ntp: Option<&'a str>,
}

/// Serves one of the reporter's sinks. Poll one of these for each, beside the work.
pub async fn deliver(
    host: Host<'_>,
    reporter: &Reporter<'_>,
    outbox: &Outbox<'_>,
    access: Access<'_>,
    buffers: &mut http::Buffers,
) -> ! {
    let mut courier = NetworkCourier {
        host,
        url: outbox.sink.url,
        access: Access {
            token: access.token.filter(|_| outbox.sink.takes_token),
            ..access
        },
        trust: Trust {
            roots: &CaSetting(access.ca),
            clock: &CertificateClock::new(access.ntp),
        },
        turn: 0,
        reply_wait: FIRST_REPLY_WAIT,
        buffers,
    };
    let failed = |failure: &Failure| reporter.mention_once(outbox, failure);
    outbox.deliver(&mut courier, host.entropy, &failed).await
}

struct NetworkCourier<'a> {
    host: Host<'a>,
    url: Url<'a>,
    access: Access<'a>,
    trust: Trust<'a>,
    /// Which of the sink's addresses goes first. It moves on after a failure.
    turn: u32,
    /// Doubles after each timeout, or a slow sink would get the same report for ever.
    reply_wait: Duration,
    buffers: &'a mut http::Buffers,
}

impl Courier for NetworkCourier<'_> {
    async fn send(&mut self, entry: &Entry) -> Result<(), Undelivered> {
        if self.url.is_web() {
            return self.post(&entry.json).await;
        }
        let sent = within(
            self.host.clock,
            CONNECT_WAIT + FIRST_REPLY_WAIT,
            self.log(entry),
        )
        .await;
        sent.unwrap_or_else(|| Err(unsent(NetError::TimedOut)))
            .map_err(|failure| {
                let next = Next::RetrySoon;
                Undelivered { failure, next }
            })
    }
}

impl NetworkCourier<'_> {
    async fn post(&mut self, json: &str) -> Result<(), Undelivered> {
        let headers = fmt::from_fn(|f| {
            write!(f, "User-Agent: {}\r\n", http::user_agent(None))?;
            f.write_str("Content-Type: application/json\r\n")?;
            self.access.token.map_or(Ok(()), |token| {
                write!(f, "Authorization: Bearer {token}\r\n")
            })
        });
        let began = self.host.clock.now();
        let request = Request {
            url: self.url,
            headers: &headers,
            body: Some(json.as_bytes()),
            is_head: false,
            proxy: self.access.proxy.and_then(|text| Url::parse(text).ok()),
            trust: self.trust,
            turn: self.turn,
            header_wait: self.reply_wait,
            deadline: began + CONNECT_WAIT + self.reply_wait,
            trace: Trace::default(),
        };
        let (failure, next) = match http::send(self.host, &request, self.buffers).await {
            Ok(response) if (200..300).contains(&response.status) => {
                if self.host.clock.now() < began + FIRST_REPLY_WAIT {
                    self.reply_wait = FIRST_REPLY_WAIT;
                }
                return Ok(());
            }
            Ok(response) => {
                let next = match (response.status, response.retry_after) {
                    (400 | 409 | 413 | 422, _) => Next::Skip,
                    (_, Some(wait)) => Next::RetryAfter(wait),
                    (429, None) => Next::RetryAfter(Duration::ZERO),
                    (_, None) => Next::BackOff,
                };
                (response.status_failure(), next)
            }
            Err(failure) if failure.code().is_before_connection() => (failure, Next::RetrySoon),
            Err(failure) => (failure, Next::BackOff),
        };
        if failure.code() == Code::HttpHeaderTimeout {
            self.reply_wait = (2 * self.reply_wait).min(LONGEST_REPLY_WAIT);
        }
        self.turn = self.turn.wrapping_add(1);
        Err(Undelivered { failure, next })
    }

    async fn log(&self, entry: &Entry) -> Result<(), Failure> {
        let addresses = net::resolve(self.host, self.url.host).await?;
        // Nothing tells whether a datagram arrived, so take the family that is likelier to work.
        let address = addresses.iter().find(|address| address.is_ipv4());
        let port = self.url.port.unwrap_or(SYSLOG_PORT);
        let peer = SocketAddr::new(*address.unwrap_or(&addresses[0]), port);
        let socket = UdpSocket::open(self.host.net, peer).map_err(unsent)?;
        let message = syslog_message(entry);
        socket
            .send_to(message.as_bytes(), peer)
            .await
            .map_err(unsent)
    }
}

fn unsent(error: NetError) -> Failure {
    Failure::new(Code::NetNoRoute).text("error", error)
}

/// RFC 5424, facility `daemon`. The time is left to the receiver, whose clock is the better one.
pub(super) fn syslog_message(entry: &Entry) -> heapless::String<LONGEST_DATAGRAM> {
    const DAEMON: u8 = 3 * 8;
    let severity = match (entry.event, entry.state) {
        (Event::Warning, _) | (_, State::Waiting) => 4,
        (_, State::Stuck | State::Failed) => 3,
        _ => 6,
    };
    let (event, json, id) = (entry.event.name(), &entry.json, entry.machine_id.as_str());
    let id = Some(id).filter(|id| !id.is_empty() && !id.contains([' ', '\\']));
    let mut message = heapless::String::new();
    for host in [id.unwrap_or("-"), "-"] {
        message.clear();
        let priority = DAEMON + severity;
        if write!(
            message,
            "<{priority}>1 - {host} ignfetch - {event} - {json}"
        )
        .is_ok()
        {
            break;
        }
    }
    message
}
