//! A TFTP client (RFC 1350) in octet mode with no options, like Ignition's.

use core::net::SocketAddr;
use core::time::Duration;

use percent_encoding::percent_decode_str;

use crate::codec::Emit;
use crate::failure::{Code, Fact, Failure};
use crate::host::Host;
use crate::net::{self, UdpSocket};
use crate::time::{Instant, before, yield_now};
use crate::trace::Trace;
use crate::url::Url;

/// Each silent one costs a full timeout.
const MOST_ADDRESSES: usize = 8;
const PORT: u16 = 69;
const BLOCK: usize = 512;
/// How long each copy of a packet waits for its answer.
const WAITS_S: [u64; 4] = [1, 1, 2, 4];

const READ_REQUEST: u8 = 1;
const DATA: u8 = 3;
const ACKNOWLEDGEMENT: u8 = 4;
const ERROR: u8 = 5;

type Outgoing = heapless::Vec<u8, BLOCK>;

#[derive(Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    Data { block: u16, bytes: &'a [u8] },
    Error { code: u16, message: &'a str },
}

impl<'a> Packet<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (&[0, opcode, high, low], rest) = packet.split_first_chunk()? else {
            return None;
        };
        let number = u16::from_be_bytes([high, low]);
        match opcode {
            DATA if rest.len() <= BLOCK => Some(Self::Data {
                block: number,
                bytes: rest,
            }),
            ERROR => {
                let text = rest.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                Some(Self::Error {
                    code: number,
                    message: text.split('\0').next()?,
                })
            }
            _ => None,
        }
    }
}

/// Tries each of the server's addresses until one answers.
pub async fn get(
    host: Host<'_>,
    url: &Url<'_>,
    deadline: Instant,
    trace: Trace<'_>,
    emit: Emit<'_>,
) -> Result<(), Failure> {
    let mut request = Outgoing::new();
    for byte in [0, READ_REQUEST]
        .into_iter()
        .chain(percent_decode_str(url.path))
        .chain(*b"\0octet\0")
    {
        request
            .push(byte)
            .map_err(|_| Failure::limit("503 bytes for a TFTP file name"))?;
    }
    let mut result = Err(Failure::new(Code::TftpTimeout));
    let addresses = net::resolve_before(host, url.host, deadline, trace).await?;
    for &address in addresses.iter().take(MOST_ADDRESSES) {
        let server = SocketAddr::new(address, url.port.unwrap_or(PORT));
        let mut transfer = Transfer {
            host,
            deadline,
            peer: server,
            has_answered: false,
            received: 0,
        };
        let began = host.clock.now();
        result = transfer.run(request.clone(), emit).await;
        result = result.map_err(|failure| {
            let mut failure = failure
                .text(Fact::Peer.key(), server)
                .with(Fact::Bytes, transfer.received);
            if !transfer.has_answered {
                net::describe_path(host.net, server, began, &mut failure);
            }
            failure
        });
        if transfer.has_answered {
            break;
        }
    }
    result
}

struct Transfer<'a> {
    host: Host<'a>,
    deadline: Instant,
    /// The server answers from a new port, which then stands for this transfer.
    peer: SocketAddr,
    has_answered: bool,
    received: u64,
}

impl Transfer<'_> {
    async fn run(&mut self, mut outgoing: Outgoing, emit: Emit<'_>) -> Result<(), Failure> {
        let socket = UdpSocket::open(self.host.net, self.peer)
            .map_err(|error| Failure::new(Code::TftpTimeout).text("error", error))?;
        let mut block = 0u16;
        loop {
            block = block.wrapping_add(1);
            let length = self.exchange(&socket, &outgoing, block, emit).await?;
            self.received += length as u64;
            outgoing = [0, ACKNOWLEDGEMENT]
                .into_iter()
                .chain(block.to_be_bytes())
                .collect();
            if length < BLOCK {
                // The file is whole whether or not the server hears of it.
                let _ = before(
                    self.host.clock,
                    self.deadline,
                    socket.send_to(&outgoing, self.peer),
                )
                .await;
                return Ok(());
            }
        }
    }

    /// Sends `outgoing` until `block` comes, and gives that block's length.
    async fn exchange(
        &mut self,
        socket: &UdpSocket<'_>,
        outgoing: &[u8],
        block: u16,
        emit: Emit<'_>,
    ) -> Result<usize, Failure> {
        let clock = self.host.clock;
        for wait in WAITS_S {
            if clock.now() >= self.deadline {
                break;
            }
            let limit = self.deadline.min(clock.now() + Duration::from_secs(wait));
            let exchanging = async {
                let _ = socket.send_to(outgoing, self.peer).await;
                self.receive(socket, block, emit).await
            };
            if let Some(result) = before(clock, limit, exchanging).await {
                return result;
            }
        }
        Err(Failure::new(Code::TftpTimeout))
    }

    async fn receive(
        &mut self,
        socket: &UdpSocket<'_>,
        wanted: u16,
        emit: Emit<'_>,
    ) -> Result<usize, Failure> {
        let mut buffer = [0; 2 * BLOCK];
        loop {
            yield_now(self.host.clock).await;
            let (length, sender) = socket
                .receive_from(&mut buffer)
                .await
                .map_err(|error| Failure::new(Code::TftpTimeout).text("error", error))?;
            if sender.ip() != self.peer.ip() || (self.has_answered && sender != self.peer) {
                continue;
            }
            match Packet::parse(&buffer[..length]) {
                Some(Packet::Data { block, bytes }) if block == wanted => {
                    (self.peer, self.has_answered) = (sender, true);
                    return emit(bytes).map(|()| bytes.len());
                }
                Some(Packet::Error { code, message }) => {
                    self.has_answered = true;
                    return Err(Failure::new(Code::TftpError)
                        .number("error_code", code)
                        .text("message", message));
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_and_errors_are_read_and_the_rest_is_not() {
        assert_eq!(
            Packet::parse(b"\0\x03\x01\x02hi"),
            Some(Packet::Data {
                block: 258,
                bytes: b"hi"
            })
        );
        assert_eq!(
            Packet::parse(b"\0\x05\0\x01gone\0"),
            Some(Packet::Error {
                code: 1,
                message: "gone"
            })
        );
        for packet in [
            &b"\0\x03\0"[..],
            b"\0\x04\0\x01",
            b"\x01\x03\0\x01",
            &[[0, 3, 0, 1]; 130].concat(),
        ] {
            assert_eq!(Packet::parse(packet), None);
        }
    }
}
