//! What the parent and the worker say to each other.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use crate::host::tool::LONGEST_LINE;

/// A peer that reads nothing for this long counts as gone.
const LONGEST_SEND: Duration = Duration::from_secs(60);

pub enum Message {
    /// To the parent: start Ignition. If it has started already, the parent says so again instead.
    RunAsGiven,
    /// Like `RunAsGiven`, with the file at this path as Ignition's config.
    RunOn(String),
    /// Like `RunAsGiven`, for a [try](super::trial), with Ignition's log on standard output.
    Try,
    /// To the parent: the worker's poll loop still turns.
    Alive,
    /// To the parent: end Ignition, be as if it had never started, and say so.
    Withdraw,
    /// To the parent: say again that Ignition has started, or else that it has not.
    Rejoin,
    /// To the parent: end with this status, whatever Ignition's was.
    Verdict(u8),
    /// To the worker, with Ignition's process id.
    Started(i32),
    /// To the worker, with the error.
    NotStarted(String),
    Printed(Vec<u8>),
    /// To the worker, with Ignition's wait status.
    Ended(i32),
}

pub enum Incoming {
    Message(Message),
    Nothing,
    Closed,
}

pub struct Channel(OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
        let (one, other) = net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
        set_socket_timeout(&one, Timeout::Send, Some(LONGEST_SEND))?;
        Ok((Self(one), Self(other)))
    }

    /// Says whether the peer is still there.
    pub fn send(&self, message: &Message) -> bool {
        let packet = message.encode();
        retry_on_intr(|| net::send(&self.0, &packet, SendFlags::NOSIGNAL)).is_ok()
    }

    /// Never waits.
    pub fn receive(&self) -> Incoming {
        let mut packet = [0; 1 + LONGEST_LINE];
        match net::recv(&self.0, &mut packet, RecvFlags::DONTWAIT) {
            // A peer that left with messages unread causes one reset, ahead of its own messages.
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNRESET) => Incoming::Nothing,
            Ok((length, _)) => {
                Message::decode(&packet[..length]).map_or(Incoming::Closed, Incoming::Message)
            }
            Err(_) => Incoming::Closed,
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Message {
    fn encode(&self) -> Vec<u8> {
        let packet = |kind: u8, body: &[u8]| [&[kind], body].concat();
        match self {
            Self::RunAsGiven => packet(b'g', &[]),
            Self::RunOn(path) => packet(b'o', path.as_bytes()),
            Self::Try => packet(b't', &[]),
            Self::Alive => packet(b'a', &[]),
            Self::Withdraw => packet(b'w', &[]),
            Self::Rejoin => packet(b'r', &[]),
            Self::Verdict(status) => packet(b'v', &[*status]),
            Self::Started(id) => packet(b's', &id.to_ne_bytes()),
            Self::NotStarted(error) => packet(b'n', error.as_bytes()),
            Self::Printed(line) => packet(b'p', line),
            Self::Ended(status) => packet(b'e', &status.to_ne_bytes()),
        }
    }

    fn decode(packet: &[u8]) -> Option<Self> {
        let (kind, body) = packet.split_first()?;
        let text = || String::from_utf8_lossy(body).into_owned();
        let number = || body.try_into().ok().map(i32::from_ne_bytes);
        Some(match kind {
            b'g' => Self::RunAsGiven,
            b'o' => Self::RunOn(text()),
            b't' => Self::Try,
            b'a' => Self::Alive,
            b'w' => Self::Withdraw,
            b'r' => Self::Rejoin,
            b'v' => Self::Verdict(*body.first()?),
            b's' => Self::Started(number()?),
            b'n' => Self::NotStarted(text()),
            b'p' => Self::Printed(body.into()),
            b'e' => Self::Ended(number()?),
            _ => return None,
        })
    }
}
