//! UTF-16, as PowerShell writes it, to UTF-8.

use super::Emit;
use crate::failure::Failure;

const BYTE_ORDER_MARK: u16 = 0xfeff;

/// Joins UTF-16 code units into characters. As in Go, a lone surrogate becomes U+FFFD.
#[derive(Default)]
pub struct Surrogates {
    high: Option<u16>,
}

impl Surrogates {
    pub fn push(&mut self, unit: u16) -> impl Iterator<Item = char> + use<> {
        let held = self.high.take();
        self.high = (0xd800..0xdc00).contains(&unit).then_some(unit);
        characters(held.into_iter().chain(self.high.is_none().then_some(unit)))
    }

    /// Gives up on a surrogate that waits for its partner.
    pub fn flush(&mut self) -> Option<char> {
        self.high.take().map(|_| char::REPLACEMENT_CHARACTER)
    }
}

/// How to read a code unit, if `start` has a byte-order mark or two ASCII characters in UTF-16.
/// No JSON, PEM or settings in UTF-8 begin so, since none holds a NUL.
pub fn byte_order(start: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match start {
        [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}

pub fn characters(units: impl Iterator<Item = u16>) -> impl Iterator<Item = char> {
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
}

pub struct Decoder {
    unit_from: fn([u8; 2]) -> u16,
    first_byte: Option<u8>,
    surrogates: Surrogates,
    started: bool,
}

impl Decoder {
    /// `None` unless `start` begins UTF-16.
    pub fn detect(start: &[u8]) -> Option<Self> {
        Some(Self {
            unit_from: byte_order(start)?,
            first_byte: None,
            surrogates: Surrogates::default(),
            started: false,
        })
    }

    pub fn feed(&mut self, bytes: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        // Two bytes give at most three, and one held surrogate three more.
        let mut text = heapless::String::<4096>::new();
        for piece in bytes.chunks(2048) {
            text.clear();
            for &byte in piece {
                let Some(first) = self.first_byte.take() else {
                    self.first_byte = Some(byte);
                    continue;
                };
                let unit = (self.unit_from)([first, byte]);
                if core::mem::replace(&mut self.started, true) || unit != BYTE_ORDER_MARK {
                    for character in self.surrogates.push(unit) {
                        let _ = text.push(character);
                    }
                }
            }
            emit(text.as_bytes())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    #[test]
    fn both_byte_orders_decode_with_or_without_a_mark() {
        let plain = "{\"é\":\"🦀\"}";
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            for mark in ["", "\u{feff}"] {
                let bytes: Vec<u8> = format!("{mark}{plain}")
                    .encode_utf16()
                    .flat_map(to_bytes)
                    .collect();
                let (mut decoder, mut text) = (Decoder::detect(&bytes).unwrap(), Vec::<u8>::new());
                for piece in bytes.chunks(3) {
                    let emit = &mut |bytes: &[u8]| {
                        text.extend(bytes);
                        Ok(())
                    };
                    decoder.feed(piece, emit).unwrap();
                }
                assert_eq!(text, plain.as_bytes());
            }
        }
    }
}
