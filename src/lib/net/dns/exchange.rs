//! Asks the servers for one name's A and AAAA records.
//!
//! The servers are asked in order, each with a head start over the next. One server's NXDOMAIN does
//! not end the search: with several NICs, the first to speak may serve the wrong network.

use core::future::poll_fn;
use core::net::{IpAddr, SocketAddr};
use core::task::Poll;
use core::time::Duration;

use embedded_io_async::{Read, Write};
use heapless::Vec;

use super::Addresses;
use super::files::MOST_SERVERS;
use super::message::{DomainName, Question, RecordType, Reply};
use crate::failure::Code;
use crate::host::Host;
use crate::net::{TcpStream, UdpSocket};
use crate::time::{Instant, within};

const PORT: u16 = 53;
const TYPES: [RecordType; 2] = [RecordType::A, RecordType::Aaaa];
const STAGGER: Duration = Duration::from_millis(300);
const RESEND_AFTER: Duration = Duration::from_secs(1);
/// How long the other record type is awaited once there is an address to use.
const WAIT_FOR_OTHER_TYPE: Duration = Duration::from_millis(250);
/// How long silent servers are awaited once one has said that the name does not exist.
const WAIT_FOR_SECOND_OPINION: Duration = Duration::from_millis(1200);
/// The most of a reply that is read. It holds many more addresses than are kept.
const LONGEST_REPLY: usize = 2048;

pub(super) enum Outcome {
    Addresses(Addresses),
    Alias(DomainName),
}

#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub code: Code,
    pub server: IpAddr,
    pub answer: Option<&'static str>,
}

/// `servers` is not empty.
pub(super) async fn ask(
    host: Host<'_>,
    servers: &[IpAddr],
    name: &DomainName,
    timeout: Duration,
) -> Result<Outcome, Refusal> {
    let mut exchange = Exchange::new(host, servers, name, timeout);
    while let Some((server, kind)) = poll_fn(|_| exchange.poll()).await {
        let (peer, question) = (exchange.servers[server].peer, exchange.questions[kind]);
        let reply = within(host.clock, timeout, ask_over_tcp(host, peer, question)).await;
        let reply = reply.flatten().filter(|reply| *reply != Reply::Truncated);
        let failed = Reply::Failed("truncated, and no answer over TCP");
        exchange.record(server, kind, reply.unwrap_or(failed));
    }
    exchange.outcome()
}

async fn ask_over_tcp(host: Host<'_>, peer: SocketAddr, question: Question<'_>) -> Option<Reply> {
    let mut stream = TcpStream::connect(host.net, peer).await.ok()?;
    let mut buffer = [0; LONGEST_REPLY];
    let length = frame(question, &mut buffer);
    stream.write_all(&buffer[..length]).await.ok()?;
    let mut length = [0; 2];
    stream.read_exact(&mut length).await.ok()?;
    let message = &mut buffer[..usize::from(u16::from_be_bytes(length)).min(LONGEST_REPLY)];
    stream.read_exact(message).await.ok()?;
    question.parse_reply(message)
}

/// Writes the query behind its length, since some servers want both in one segment.
fn frame(question: Question<'_>, buffer: &mut [u8; LONGEST_REPLY]) -> usize {
    let query = question.encode();
    buffer[..2].copy_from_slice(&(query.len() as u16).to_be_bytes());
    buffer[2..][..query.len()].copy_from_slice(&query);
    2 + query.len()
}

/// Where one question stands with one server.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unsent,
    Sent,
    Truncated,
    Answered,
    NoData,
    NoSuchName,
    Failed(&'static str),
}

impl Progress {
    fn is_open(self) -> bool {
        matches!(self, Self::Unsent | Self::Sent)
    }
}

struct Server<'a> {
    peer: SocketAddr,
    socket: Option<UdpSocket<'a>>,
    /// A socket stays broken once its address has gone or its neighbour has been silent.
    needs_socket: bool,
    send_at: Instant,
    progress: [Progress; 2],
}

impl Server<'_> {
    fn is_done(&self) -> bool {
        !self.progress.into_iter().any(Progress::is_open)
    }

    /// What it said against the name, if anything.
    fn refusal(&self) -> Option<Refusal> {
        let (code, answer) = match self.progress {
            [Progress::NoSuchName, _] => (Code::DnsNxdomain, "NXDOMAIN"),
            [Progress::Failed(answer), _] => (Code::DnsServfail, answer),
            // Forwarders often fail or ignore AAAA for a name that has no address at all.
            [Progress::NoData, _] => (Code::DnsNxdomain, "no A or AAAA record"),
            _ => return None,
        };
        Some(Refusal {
            code,
            server: self.peer.ip(),
            answer: Some(answer),
        })
    }
}

struct Exchange<'a> {
    host: Host<'a>,
    questions: [Question<'a>; 2],
    servers: Vec<Server<'a>, MOST_SERVERS>,
    ends_at: Instant,
    found: [Addresses; 2],
    alias: Option<DomainName>,
}

impl<'a> Exchange<'a> {
    fn new(host: Host<'a>, servers: &[IpAddr], name: &'a DomainName, timeout: Duration) -> Self {
        let now = host.clock.now();
        let id = host.entropy.random() as u16;
        let server = |(address, place): (&IpAddr, u32)| Server {
            peer: SocketAddr::new(*address, PORT),
            socket: None,
            needs_socket: true,
            send_at: now + STAGGER * place,
            progress: [Progress::Unsent; 2],
        };
        Self {
            host,
            questions: TYPES.map(|record_type| Question {
                id: id ^ record_type as u16,
                name,
                record_type,
            }),
            servers: servers.iter().zip(0..).map(server).collect(),
            ends_at: now + timeout,
            found: Default::default(),
            alias: None,
        }
    }

    /// Gives the server and question to repeat over TCP, or `None` when all is said.
    fn poll(&mut self) -> Poll<Option<(usize, usize)>> {
        let now = self.host.clock.now();
        let mut all_done = true;
        for index in 0..self.servers.len() {
            if all_done && self.servers[index].socket.is_none() {
                self.servers[index].send_at = now;
            }
            self.send(index, now);
            self.receive(index);
            let server = &self.servers[index];
            if let Some(kind) = server
                .progress
                .iter()
                .position(|p| *p == Progress::Truncated)
            {
                return Poll::Ready(Some((index, kind)));
            }
            if server.is_done() && server.progress.contains(&Progress::Answered) {
                return Poll::Ready(None);
            }
            all_done &= server.is_done();
        }
        if all_done || now >= self.ends_at {
            return Poll::Ready(None);
        }
        self.host.clock.wake_at(self.ends_at);
        Poll::Pending
    }

    /// An error in sending counts as a lost packet.
    fn send(&mut self, index: usize, now: Instant) {
        let server = &mut self.servers[index];
        if server.is_done() {
            return;
        }
        if now >= server.send_at {
            server.send_at = now + RESEND_AFTER;
            if server.needs_socket {
                server.socket = UdpSocket::open(self.host.net, server.peer).ok();
                server.needs_socket = server.socket.is_none();
            }
            for progress in server
                .progress
                .iter_mut()
                .filter(|progress| progress.is_open())
            {
                *progress = Progress::Unsent;
            }
        }
        self.host.clock.wake_at(server.send_at);
        let Some(socket) = &server.socket else { return };
        for (question, progress) in self.questions.iter().zip(&mut server.progress) {
            if *progress == Progress::Unsent
                && let Poll::Ready(sent) = socket.poll_send_to(&question.encode(), server.peer)
            {
                server.needs_socket |= sent.is_err();
                *progress = Progress::Sent;
            }
        }
    }

    fn receive(&mut self, index: usize) {
        let mut buffer = [0; LONGEST_REPLY];
        while let Server {
            socket: Some(socket),
            peer,
            progress,
            ..
        } = &self.servers[index]
            && let Poll::Ready(Ok((length, sender))) = socket.poll_receive_from(&mut buffer)
        {
            let reply = (0..TYPES.len())
                .filter(|kind| {
                    progress[*kind].is_open() && (sender.ip(), sender.port()) == (peer.ip(), PORT)
                })
                .find_map(|kind| {
                    Some((kind, self.questions[kind].parse_reply(&buffer[..length])?))
                });
            if let Some((kind, reply)) = reply {
                self.record(index, kind, reply);
            }
        }
    }

    fn record(&mut self, server: usize, kind: usize, reply: Reply) {
        self.servers[server].progress[kind] = match reply {
            Reply::Addresses(addresses) => {
                if addresses.iter().any(|address| self.has_route(*address)) {
                    self.end_within(WAIT_FOR_OTHER_TYPE);
                }
                self.found[kind] = addresses;
                Progress::Answered
            }
            Reply::Alias(target) => {
                self.alias = Some(target);
                Progress::Answered
            }
            Reply::NoSuchName => {
                self.end_within(WAIT_FOR_SECOND_OPINION);
                Progress::NoSuchName
            }
            Reply::NoData => Progress::NoData,
            Reply::Truncated => Progress::Truncated,
            Reply::Failed(answer) => Progress::Failed(answer),
        };
    }

    fn has_route(&self, address: IpAddr) -> bool {
        self.host.net.route(address).is_some()
    }

    fn end_within(&mut self, wait: Duration) {
        self.ends_at = self.ends_at.min(self.host.clock.now() + wait);
    }

    fn outcome(self) -> Result<Outcome, Refusal> {
        let addresses = self.addresses();
        if !addresses.is_empty() {
            return Ok(Outcome::Addresses(addresses));
        }
        if let Some(target) = self.alias {
            return Ok(Outcome::Alias(target));
        }
        let refusals = || self.servers.iter().filter_map(Server::refusal);
        let silence = Refusal {
            code: Code::DnsTimeout,
            server: self.servers[0].peer.ip(),
            answer: None,
        };
        Err(refusals()
            .find(|refusal| refusal.code == Code::DnsNxdomain)
            .or_else(|| refusals().next())
            .unwrap_or(silence))
    }

    /// The families take turns, and those with a route come first, so that neither a broken nor an
    /// absent family can crowd the other out.
    fn addresses(&self) -> Addresses {
        let mut addresses = Addresses::new();
        for routable in [true, false] {
            for place in 0..super::MOST_ADDRESSES {
                for &address in self.found.iter().filter_map(|family| family.get(place)) {
                    if self.has_route(address) == routable {
                        let _ = addresses.push(address);
                    }
                }
            }
        }
        addresses
    }
}
