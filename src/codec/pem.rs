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
            base64: base64::Decoder::new(|| {
                not_pem("a PEM block holds something other than base64")
            }),
            block: heapless::Vec::new(),
            offset: 0,
            end_of_blocks: 0,
            text_follows: false,
        }
    }
}

impl Decoder {
    /// `emit` gets each block's content whole.
    pub fn feed(&mut self, text: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        for piece in text.split_inclusive(|&byte| byte == b'\n') {
            self.offset = self.offset.saturating_add(piece.len() as u32);
            self.continue_line(piece)?;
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
            if !line.starts_with(END) {
                return Err(not_pem("a PEM block has no END line"));
            }
            self.base64
                .finish(&mut |bytes| extend(&mut self.block, bytes))?;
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
}
