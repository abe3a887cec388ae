//! PEM bundles, decoded one block at a time.

use super::{Emit, base64};
use crate::failure::{Code, Failure};

const LONGEST_CERTIFICATE: usize = 16 * 1024;
const BEGIN: &[u8] = b"-----BEGIN ";
const END: &[u8] = b"-----END ";
const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Decoder {
    /// The start of the current line, which is enough to tell a marker.
    line: heapless::Vec<u8, 16>,
    in_block: bool,
    /// The rest of the current line is base64 and goes straight to its decoder.
    in_base64: bool,
    base64: base64::Decoder,
    block: heapless::Vec<u8, LONGEST_CERTIFICATE>,
    offset: u32,
    end_of_blocks: u32,
    text_follows: bool,
    skips_bad_blocks: bool,
}

/// How a bundle ends. Ignition refuses anything after the last block's line, even a blank one.
pub struct Ending {
    pub end_of_blocks: u32,
    /// More than white space follows, or a block is left open.
    pub text_follows: bool,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            line: heapless::Vec::new(),
            in_block: false,
            in_base64: false,
            base64: base64_decoder(),
            block: heapless::Vec::new(),
            offset: 0,
            end_of_blocks: 0,
            text_follows: false,
            skips_bad_blocks: false,
        }
    }
}

impl Decoder {
    /// As Go reads the system's roots: one damaged block must not hide those after it.
    pub fn skipping_bad_blocks() -> Self {
        Self {
            skips_bad_blocks: true,
            ..Self::default()
        }
    }

    /// `emit` gets each block's content whole.
    pub fn feed(&mut self, text: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        for piece in text.split_inclusive(|&byte| byte == b'\n') {
            self.offset = self.offset.saturating_add(piece.len() as u32);
            self.continue_line(piece)
                .or_else(|failure| self.skip_block(failure))?;
            if piece.ends_with(b"\n") {
                self.end_line(emit)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, emit: Emit<'_>) -> Result<Ending, Failure> {
        self.end_line(emit)?;
        Ok(Ending {
            end_of_blocks: self.end_of_blocks,
            text_follows: self.text_follows,
        })
    }

    fn continue_line(&mut self, piece: &[u8]) -> Result<(), Failure> {
        self.text_follows |= !piece.trim_ascii().is_empty();
        self.in_base64 |= self.in_block && self.line.is_empty() && !piece.starts_with(b"-");
        if !self.in_base64 {
            let room = self.line.capacity() - self.line.len();
            let _ = self.line.extend_from_slice(&piece[..piece.len().min(room)]);
            return Ok(());
        }
        piece.split(u8::is_ascii_whitespace).try_for_each(|text| {
            self.base64
                .feed(text, &mut |bytes| extend(&mut self.block, bytes))
        })
    }

    fn end_line(&mut self, emit: Emit<'_>) -> Result<(), Failure> {
        let line = core::mem::take(&mut self.line);
        self.in_base64 = false;
        if self.in_block && !line.is_empty() {
            let ended = match line.starts_with(END) {
                true => (self.base64).finish(&mut |bytes| extend(&mut self.block, bytes)),
                false => Err(not_pem("a PEM block has no END line")),
            };
            if let Err(failure) = ended {
                self.skip_block(failure)?;
                self.in_block = line.starts_with(BEGIN);
                return Ok(());
            }
            emit(&self.block)?;
            self.block.clear();
            (self.in_block, self.text_follows, self.end_of_blocks) = (false, false, self.offset);
        } else if line
            .strip_prefix(UTF8_MARK)
            .unwrap_or(&line)
            .starts_with(BEGIN)
        {
            self.in_block = true;
        }
        Ok(())
    }

    fn skip_block(&mut self, failure: Failure) -> Result<(), Failure> {
        if !self.skips_bad_blocks {
            return Err(failure);
        }
        self.block.clear();
        (self.in_block, self.in_base64, self.base64) = (false, false, base64_decoder());
        Ok(())
    }
}

fn base64_decoder() -> base64::Decoder {
    base64::Decoder::new(|| not_pem("a PEM block holds something other than base64"))
}

fn extend(block: &mut heapless::VecView<u8>, bytes: &[u8]) -> Result<(), Failure> {
    block
        .extend_from_slice(bytes)
        .map_err(|_| Failure::limit("16 KiB for a certificate"))
}

pub fn not_pem(rule: &'static str) -> Failure {
    Failure::new(Code::ConfigInvalid)
        .text("rule", rule)
        .hint("A CA must be given as PEM certificates and nothing else. Save it again.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    const BLOCK: &str = "-----BEGIN CERTIFICATE-----\naG\nk=\n-----END CERTIFICATE-----\n";

    fn read(text: &str, piece: usize) -> Result<(usize, Ending), Failure> {
        let (mut decoder, mut blocks) = (Decoder::default(), 0);
        let emit = &mut |block: &[u8]| {
            assert_eq!(block, b"hi");
            blocks += 1;
            Ok(())
        };
        text.as_bytes()
            .chunks(piece)
            .try_for_each(|piece| decoder.feed(piece, emit))?;
        decoder.finish(emit).map(|ending| (blocks, ending))
    }

    #[test]
    fn blocks_are_found_among_text_and_with_any_line_ending() {
        let bundle = format!("# first\n{BLOCK}between\n{}", BLOCK.replace('\n', "\r\n"));
        for piece in 1..40 {
            let (blocks, ending) = read(&format!("{bundle}\r\n \n"), piece).unwrap();
            assert_eq!(
                (blocks, ending.end_of_blocks as usize, ending.text_follows),
                (2, bundle.len(), false)
            );
        }
        assert_eq!(read(BLOCK.trim_end(), 5).unwrap().0, 1);
    }

    #[test]
    fn trailing_text_and_an_open_block_are_noticed() {
        assert!(read(&format!("{BLOCK}note"), 9).unwrap().1.text_follows);
        assert!(read(&BLOCK[..32], 9).unwrap().1.text_follows);
        assert!(read(&BLOCK.replace("aG", "a!"), 9).is_err());
    }

    #[test]
    fn a_bad_block_can_be_skipped_without_losing_the_next() {
        let too_long = BLOCK.replace("aG\nk=", &"AAAA".repeat(LONGEST_CERTIFICATE));
        for bad in [&BLOCK.replace("aG", "a!"), &BLOCK[..35], &too_long] {
            let (mut decoder, mut blocks) = (Decoder::skipping_bad_blocks(), Vec::new());
            let bundle = format!("{BLOCK}{}\n{BLOCK}", bad.trim_end());
            let emit = &mut |block: &[u8]| {
                blocks.push(block.to_vec());
                Ok(())
            };
            decoder.feed(bundle.as_bytes(), emit).unwrap();
            assert_eq!(blocks, [b"hi", b"hi"]);
        }
    }
}
