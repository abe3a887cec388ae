//! Standard, padded base64 over a stream.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};

use super::Emit;
use crate::failure::Failure;

/// Go tolerates spare bits that are not zero.
const ENGINE: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);
const TEXT_BLOCK: usize = 4096;
const BYTE_BLOCK: usize = TEXT_BLOCK / 4 * 3;

/// Regroups a stream into whole blocks of `N` bytes.
#[derive(Default)]
struct Blocks<const N: usize>(heapless::Vec<u8, N>);

impl<const N: usize> Blocks<N> {
    /// A full block is held back until more follows, so that the last one is always left over.
    fn feed(&mut self, mut bytes: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        while !bytes.is_empty() {
            if self.0.is_full() {
                emit(&self.0)?;
                self.0.clear();
            }
            let (taken, rest) = bytes.split_at(bytes.len().min(N - self.0.len()));
            let _ = self.0.extend_from_slice(taken);
            bytes = rest;
        }
        Ok(())
    }
}

pub struct Decoder {
    text: Blocks<TEXT_BLOCK>,
    malformed: fn() -> Failure,
}

impl Decoder {
    /// `malformed` words the failure, which depends on what holds the base64.
    pub fn new(malformed: fn() -> Failure) -> Self {
        Self {
            text: Blocks::default(),
            malformed,
        }
    }

    pub fn feed(&mut self, text: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        let malformed = self.malformed;
        self.text.feed(text, &mut |block| match block.last() {
            Some(b'=') => Err(malformed()),
            _ => decode(block, malformed, emit),
        })
    }

    /// Ends the text, and leaves the decoder ready for another.
    pub fn finish(&mut self, emit: Emit<'_>) -> Result<(), Failure> {
        let result = decode(&self.text.0, self.malformed, emit);
        self.text.0.clear();
        result
    }
}

fn decode(text: &[u8], malformed: fn() -> Failure, emit: Emit<'_>) -> Result<(), Failure> {
    let mut bytes = [0; BYTE_BLOCK];
    let length = ENGINE
        .decode_slice(text, &mut bytes)
        .map_err(|_| malformed())?;
    emit(&bytes[..length])
}

#[derive(Default)]
pub struct Encoder(Blocks<BYTE_BLOCK>);

impl Encoder {
    pub fn feed(&mut self, bytes: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        self.0.feed(bytes, &mut |block| encode(block, emit))
    }

    pub fn finish(&self, emit: Emit<'_>) -> Result<(), Failure> {
        encode(&self.0.0, emit)
    }
}

fn encode(bytes: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
    let mut text = [0; TEXT_BLOCK];
    let length = ENGINE
        .encode_slice(bytes, &mut text)
        .expect("a block of bytes fits a block of text");
    emit(&text[..length])
}
