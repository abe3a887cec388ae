//! PEM bundles, decoded one block at a time. As in Go, headers and damaged blocks are passed over.

use super::{Emit, base64};
use crate::failure::{Clue, Code, Failure};

const LONGEST_CERTIFICATE: usize = 16 * 1024;
const BEGIN: &[u8] = b"-----BEGIN ";
const END: &[u8] = b"-----END ";
const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Decoder {
    /// The start of the current line, which is enough to tell a marker.
    line: heapless::Vec<u8, 16>,
    line_has_colon: bool,
    place: Place,
    base64: base64::Decoder,
    block: heapless::Vec<u8, LONGEST_CERTIFICATE>,
    /// What is wrong with the current block, or else with the last one.
    damage: Option<Failure>,
    damaged_blocks: u32,
    offset: u32,
    end_of_blocks: u32,
    text_follows: bool,
    never_fails: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    /// After BEGIN, where a line with a colon is a header.
    Headers,
    Base64,
}

/// How a bundle ends. Ignition refuses anything after the last block's line, even a blank one.
pub struct Ending {
    pub end_of_blocks: u32,
    /// More than white space follows, or a block is left open.
    pub text_follows: bool,
}

/// As Ignition reads a CA: the last block must be sound. So must every block's length.
impl Default for Decoder {
    fn default() -> Self {
        Self {
            line: heapless::Vec::new(),
            line_has_colon: false,
            place: Place::Outside,
            base64: base64_decoder(),
            block: heapless::Vec::new(),
            damage: None,
            damaged_blocks: 0,
            offset: 0,
            end_of_blocks: 0,
            text_follows: false,
            never_fails: false,
        }
    }
}

impl Decoder {
    /// As Go reads the system's roots, where no block is a reason to fail.
    pub fn skipping_bad_blocks() -> Self {
        Self {
            never_fails: true,
            ..Self::default()
        }
    }

    /// `emit` gets each block's content whole.
    pub fn feed(&mut self, text: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        for piece in text.split_inclusive(|&byte| byte == b'\n') {
            self.offset = self.offset.saturating_add(piece.len() as u32);
            self.continue_line(piece);
            if piece.ends_with(b"\n") {
                self.end_line(emit)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, emit: Emit<'_>) -> Result<Ending, Failure> {
        self.end_line(emit)?;
        match self.damage.take() {
            Some(failure) if !self.never_fails => Err(failure),
            _ => Ok(Ending {
                end_of_blocks: self.end_of_blocks,
                text_follows: self.text_follows,
            }),
        }
    }

    pub(crate) fn damaged_blocks(&self) -> u32 {
        self.damaged_blocks
    }

    fn continue_line(&mut self, piece: &[u8]) {
        self.text_follows |= !piece.trim_ascii().is_empty();
        self.line_has_colon |= self.place == Place::Headers && piece.contains(&b':');
        let room = self.line.capacity() - self.line.len();
        let _ = self.line.extend_from_slice(&piece[..piece.len().min(room)]);
        if self.place != Place::Outside && self.damage.is_none() && !self.line.starts_with(b"-") {
            let decoded = piece.split(u8::is_ascii_whitespace).try_for_each(|text| {
                self.base64
                    .feed(text, &mut |bytes| extend(&mut self.block, bytes))
            });
            self.damage = decoded.err();
        }
    }

    fn end_line(&mut self, emit: Emit<'_>) -> Result<(), Failure> {
        let line = core::mem::take(&mut self.line);
        let is_header = core::mem::take(&mut self.line_has_colon);
        let unmarked = line.strip_prefix(UTF8_MARK).unwrap_or(&line);
        if unmarked.starts_with(BEGIN) || is_header {
            self.damaged_blocks += u32::from(self.place != Place::Outside && !is_header);
            (self.place, self.damage, self.base64) = (Place::Headers, None, base64_decoder());
            self.block.clear();
        } else if self.place != Place::Outside && line.starts_with(b"-") {
            self.end_block(line.starts_with(END), emit)?;
        } else if self.place == Place::Headers {
            self.place = Place::Base64;
        }
        match &self.damage {
            Some(failure) if failure.code() == Code::ConfigLimit && !self.never_fails => {
                Err(failure.clone())
            }
            _ => Ok(()),
        }
    }

    fn end_block(&mut self, has_end_line: bool, emit: Emit<'_>) -> Result<(), Failure> {
        self.place = Place::Outside;
        if self.damage.is_none() {
            let ended = match has_end_line {
                true => (self.base64).finish(&mut |bytes| extend(&mut self.block, bytes)),
                false => Err(not_pem("a PEM block has no END line")),
            };
            self.damage = ended.err();
        }
        if self.damage.is_some() {
            self.damaged_blocks += 1;
            return Ok(());
        }
        (self.text_follows, self.end_of_blocks) = (false, self.offset);
        emit(&self.block)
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
        .noting(Clue::NotPem)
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
    fn headers_and_damaged_blocks_before_the_last_are_passed_over() {
        let with_headers = BLOCK.replacen("-\n", "-\nProc-Type: 4\nNote:\n\n", 1);
        let (bad, open) = (BLOCK.replace("aG", "a!"), &BLOCK[..31]);
        let late_header = BLOCK.replace("k=", "k=\nNote: 1");
        for piece in 1..40 {
            let bundle = format!("{bad}{open}{late_header}{with_headers}");
            let (blocks, ending) = read(&bundle, piece).unwrap();
            assert_eq!((blocks, ending.text_follows), (1, false));
            assert!(read(&format!("{BLOCK}{bad}\n"), piece).is_err());
        }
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
