//! Puts a name's two questions to one server.

use core::net::SocketAddr;
use core::task::Poll;
use core::time::Duration;

use embedded_io_async::{Read, Write};

use super::message::{FORMAT_ERROR, NOT_IMPLEMENTED, Query, Question, RecordType, Reply};
use crate::host::Host;
use crate::net::{TcpStream, UdpSocket};
use crate::time::Instant;

pub(super) const TYPES: [RecordType; 2] = [RecordType::A, RecordType::Aaaa];
const RESEND_AFTER: Duration = Duration::from_secs(1);
/// The most of a reply that is read. It holds many more addresses than are kept.
const LONGEST_REPLY: usize = 4096;

/// Where one question stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Unsent,
    Sent,
    NeedsTcp,
    Answered,
    NoData,
    NoSuchName,
    Failed(&'static str),
    /// The server's time to answer has run out.
    Silent,
}

impl Progress {
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Unsent | Self::Sent)
    }
}

pub(super) struct Server<'a> {
    pub peer: SocketAddr,
    pub progress: [Progress; 2],
    socket: Option<UdpSocket<'a>>,
    /// A socket stays broken once its address has gone or its neighbour has been silent.
    needs_socket: bool,
    send_at: Instant,
    gives_up_at: Instant,
    /// How often the questions have been put. Some firewalls drop EDNS, so only the odd rounds use it.
    rounds: u32,
    refuses_edns: bool,
}

impl<'a> Server<'a> {
    pub fn new(peer: SocketAddr, begins_at: Instant, only_tcp: bool) -> Self {
        let progress = match only_tcp {
            true => Progress::NeedsTcp,
            false => Progress::Unsent,
        };
        Self {
            peer,
            progress: [progress; 2],
            socket: None,
            needs_socket: true,
            send_at: begins_at,
            gives_up_at: Instant::NEVER,
            rounds: 0,
            refuses_edns: false,
        }
    }

    pub fn begin_by(&mut self, now: Instant) {
        if self.rounds == 0 {
            self.send_at = now;
        }
    }

    /// Sends what is due. An error in sending counts as a lost packet.
    pub fn send(&mut self, host: Host<'a>, questions: &[Question<'_>; 2], timeout: Duration) {
        let now = host.clock.now();
        if now >= self.gives_up_at {
            self.set_open_to(Progress::Silent);
        }
        if !self.progress.iter().any(Progress::is_open) {
            return;
        }
        if now >= self.send_at {
            self.rounds += 1;
            self.send_at = now + RESEND_AFTER;
            self.gives_up_at = self.gives_up_at.min(now + timeout);
            if self.needs_socket {
                self.socket = UdpSocket::open(host.net, self.peer).ok();
                self.needs_socket = self.socket.is_none();
            }
            self.set_open_to(Progress::Unsent);
        }
        host.clock.wake_at(self.send_at.min(self.gives_up_at));
        let Some(socket) = &self.socket else { return };
        for (&question, progress) in questions.iter().zip(&mut self.progress) {
            let query = match self.rounds % 2 == 1 && !self.refuses_edns {
                true => for_edns(question).encode_with_edns(),
                false => question.encode(),
            };
            if *progress == Progress::Unsent
                && let Poll::Ready(sent) = socket.poll_send_to(&query, self.peer)
            {
                self.needs_socket |= sent.is_err();
                *progress = Progress::Sent;
            }
        }
    }

    /// The next reply to an open question, with that question's place.
    pub fn receive(
        &mut self,
        host: Host<'_>,
        questions: &[Question<'_>; 2],
    ) -> Option<(usize, Reply)> {
        let mut buffer = [0; LONGEST_REPLY];
        let socket = self.socket.as_ref()?;
        while let Poll::Ready(Ok((length, sender))) = socket.poll_receive_from(&mut buffer) {
            let is_ours = (sender.ip(), sender.port()) == (self.peer.ip(), self.peer.port());
            let message = &buffer[..length];
            for (kind, &question) in questions.iter().enumerate() {
                if !is_ours || !self.progress[kind].is_open() {
                    continue;
                }
                match for_edns(question).parse_reply(message) {
                    Some(Reply::Failed(FORMAT_ERROR | NOT_IMPLEMENTED)) => {
                        (self.refuses_edns, self.progress[kind]) = (true, Progress::Unsent);
                        host.clock.wake_at(host.clock.now());
                    }
                    reply => {
                        if let Some(reply) = reply.or_else(|| question.parse_reply(message)) {
                            return Some((kind, reply));
                        }
                    }
                }
            }
        }
        None
    }

    pub async fn ask_over_tcp(&self, host: Host<'_>, question: Question<'_>) -> Option<Reply> {
        let mut stream = TcpStream::connect(host.net, self.peer).await.ok()?;
        let mut buffer = [0; LONGEST_REPLY];
        let length = frame(&question.encode(), &mut buffer);
        stream.write_all(&buffer[..length]).await.ok()?;
        let mut length = [0; 2];
        stream.read_exact(&mut length).await.ok()?;
        let message = &mut buffer[..usize::from(u16::from_be_bytes(length)).min(LONGEST_REPLY)];
        stream.read_exact(message).await.ok()?;
        question.parse_reply(message)
    }

    pub fn set_open_to(&mut self, new: Progress) {
        let open = self.progress.iter_mut().filter(|old| old.is_open());
        open.for_each(|old| *old = new);
    }
}

/// With an id of its own, so that a refusal of EDNS can be told from one of the question.
fn for_edns(question: Question<'_>) -> Question<'_> {
    Question {
        id: !question.id,
        ..question
    }
}

/// Writes the query behind its length, since some servers want both in one segment.
fn frame(query: &Query, buffer: &mut [u8; LONGEST_REPLY]) -> usize {
    buffer[..2].copy_from_slice(&(query.len() as u16).to_be_bytes());
    buffer[2..][..query.len()].copy_from_slice(query);
    2 + query.len()
}
