//! Finds the body among the bytes that follow a response head.

use super::faults::malformed;
use crate::failure::Failure;

const MOST_OVERHEAD: usize = 32 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Framing {
    part: Part,
    /// Bytes of chunk framing since the last data, so that endless framing is refused.
    overhead: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    UntilClose,
    Counted { left: u64 },
    ChunkSize { size: Option<u64> },
    ChunkExtension { size: u64 },
    ChunkData { left: u64 },
    ChunkEnd,
    Trailer { line_is_empty: bool },
    Done,
}

impl Framing {
    pub const UNTIL_CLOSE: Self = Self::starting_with(Part::UntilClose);
    pub const CHUNKED: Self = Self::starting_with(Part::ChunkSize { size: None });

    pub const fn with_length(length: u64) -> Self {
        Self::starting_with(if length == 0 {
            Part::Done
        } else {
            Part::Counted { left: length }
        })
    }

    const fn starting_with(part: Part) -> Self {
        Self { part, overhead: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.part == Part::Done
    }

    /// How many more bytes `Content-Length` promises.
    pub fn promised(&self) -> Option<u64> {
        match self.part {
            Part::Counted { left } => Some(left),
            _ => None,
        }
    }

    /// Passes over the framing at the start of `bytes`, and gives its length.
    pub fn skip(&mut self, bytes: &[u8]) -> Result<usize, Failure> {
        for (skipped, &byte) in bytes.iter().enumerate() {
            if self.is_done() || self.data_in(1) == 1 {
                return Ok(skipped);
            }
            self.part = self
                .after(byte)
                .ok_or_else(|| malformed("its chunk framing is broken"))?;
            self.overhead += 1;
            if self.overhead > MOST_OVERHEAD {
                return Err(Failure::limit("32 KiB for a chunk's head or the trailer"));
            }
        }
        Ok(bytes.len())
    }

    /// How many of the next `available` bytes are body.
    pub fn data_in(&self, available: usize) -> usize {
        match self.part {
            Part::UntilClose => available,
            Part::Counted { left } | Part::ChunkData { left } => {
                left.min(available as u64) as usize
            }
            _ => 0,
        }
    }

    /// Notes that `length` bytes of body, no more than [`Self::data_in`] gave, were taken.
    pub fn consume(&mut self, length: usize) {
        *self = match self.part {
            Part::Counted { left } => Self::with_length(left - length as u64),
            Part::ChunkData { left } if left == length as u64 => {
                Self::starting_with(Part::ChunkEnd)
            }
            Part::ChunkData { left } => Self::starting_with(Part::ChunkData {
                left: left - length as u64,
            }),
            _ => *self,
        };
    }

    fn after(&self, byte: u8) -> Option<Part> {
        Some(match (self.part, byte) {
            (Part::ChunkSize { size: Some(size) } | Part::ChunkExtension { size }, b'\n') => {
                match size {
                    0 => Part::Trailer {
                        line_is_empty: true,
                    },
                    left => Part::ChunkData { left },
                }
            }
            (Part::ChunkSize { size: Some(size) }, b';' | b' ' | b'\t' | b'\r') => {
                Part::ChunkExtension { size }
            }
            (Part::ChunkSize { size }, _) => {
                let digit = char::from(byte).to_digit(16)?;
                Part::ChunkSize {
                    size: Some(size.unwrap_or(0).checked_mul(16)? + u64::from(digit)),
                }
            }
            (Part::ChunkExtension { .. }, _) | (Part::ChunkEnd | Part::Trailer { .. }, b'\r') => {
                self.part
            }
            (Part::ChunkEnd, b'\n') => Part::ChunkSize { size: None },
            (
                Part::Trailer {
                    line_is_empty: true,
                },
                b'\n',
            ) => Part::Done,
            (Part::Trailer { .. }, _) => Part::Trailer {
                line_is_empty: byte == b'\n',
            },
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    fn dechunk(wire: &[u8], piece: usize) -> Option<Vec<u8>> {
        let (mut framing, mut body) = (Framing::CHUNKED, Vec::new());
        for mut bytes in wire.chunks(piece) {
            while !bytes.is_empty() && !framing.is_done() {
                bytes = &bytes[framing.skip(bytes).ok()?..];
                let (data, rest) = bytes.split_at(framing.data_in(bytes.len()));
                framing.consume(data.len());
                body.extend(data);
                bytes = rest;
            }
        }
        framing.is_done().then_some(body)
    }

    #[test]
    fn chunks_join_wherever_the_input_is_split() {
        let wire = b"3;note=1\r\nabc\r\n0A\r\n0123456789\r\n0\r\nTrailer: x\r\n\r\n";
        for piece in 1..wire.len() {
            assert_eq!(dechunk(wire, piece).unwrap(), b"abc0123456789");
            assert_eq!(dechunk(&wire[..piece], 3), None, "a cut body is not whole");
        }
    }

    #[test]
    fn broken_framing_is_refused() {
        for wire in [
            "\r\n",
            "x\r\n",
            "1\r\nab\r\n0\r\n\r\n",
            "10000000000000000\r\n\r\n",
        ] {
            assert_eq!(dechunk(wire.as_bytes(), 64), None, "{wire}");
        }
    }
}
