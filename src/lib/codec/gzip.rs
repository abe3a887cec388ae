//! Gzip framing (RFC 1952) around `miniz_oxide`. Members that follow each other form one stream.

use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};

use super::Emit;
use crate::failure::{Code, Failure};

pub const MAGIC: &[u8] = &[0x1f, 0x8b, 8];
pub const WINDOW: usize = 32 * 1024;

/// The history that deflate refers back to.
pub type Window = [u8; WINDOW];

/// The optional header fields in their order, each with the flag that announces it.
const OPTIONAL: [(u8, Part); 4] = [
    (4, Part::ExtraLength),
    (8, Part::Text),
    (16, Part::Text),
    (2, Part::Skip(2)),
];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Header,
    ExtraLength,
    Skip(u16),
    Text,
    Deflate,
    Trailer,
    Padding,
}

pub struct Decoder<'a> {
    window: &'a mut Window,
    position: usize,
    inflater: DecompressorOxide,
    part: Part,
    field: heapless::Vec<u8, 10>,
    flags: u8,
    crc: crc32fast::Hasher,
    length: u32,
    has_member: bool,
    allows_padding: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(window: &'a mut Window) -> Self {
        // A corrupt stream can refer to history before its own start: keep other documents out of it.
        window.fill(0);
        Self {
            window,
            position: 0,
            inflater: DecompressorOxide::new(),
            part: Part::Header,
            field: heapless::Vec::new(),
            flags: 0,
            crc: crc32fast::Hasher::new(),
            length: 0,
            has_member: false,
            allows_padding: false,
        }
    }

    /// Lets NULs follow the last member, as on a disk.
    pub fn allow_padding(&mut self) {
        self.allows_padding = true;
    }

    pub fn feed(&mut self, mut bytes: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.part == Part::Deflate {
                bytes = self.inflate(bytes, emit)?;
            } else {
                self.frame(byte).map_err(corrupt)?;
                bytes = rest;
            }
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), Failure> {
        let between_members =
            matches!(self.part, Part::Header | Part::Padding) && self.field.is_empty();
        if self.has_member && between_members {
            Ok(())
        } else {
            Err(corrupt("it ends early"))
        }
    }

    fn frame(&mut self, byte: u8) -> Result<(), &'static str> {
        let may_pad = self.allows_padding && self.has_member && self.field.is_empty();
        match self.part {
            Part::Header | Part::Padding if byte == 0 && may_pad => self.part = Part::Padding,
            Part::Padding => return Err("other data follows it"),
            Part::Skip(left @ 2..) => self.part = Part::Skip(left - 1),
            Part::Text if byte != 0 => {}
            Part::Skip(_) | Part::Text => self.next_header_field(),
            _ => {
                let _ = self.field.push(byte);
                self.read_field()?;
            }
        }
        Ok(())
    }

    /// Acts on the fixed-size field being collected, once it is whole.
    fn read_field(&mut self) -> Result<(), &'static str> {
        match (self.part, self.field.as_slice()) {
            (Part::Header, start @ ([_] | [_, _] | [_, _, _])) if !MAGIC.starts_with(start) => {
                return Err(if self.has_member {
                    "other data follows it"
                } else {
                    "it has no gzip header"
                });
            }
            (Part::Header, &[_, _, _, flags, _, _, _, _, _, _]) => {
                self.flags = flags;
                self.next_header_field();
            }
            (Part::ExtraLength, &[0, 0]) => self.next_header_field(),
            (Part::ExtraLength, &[low, high]) => {
                self.part = Part::Skip(u16::from_le_bytes([low, high]))
            }
            (Part::Trailer, trailer) if trailer.len() == 8 => {
                let crc = core::mem::take(&mut self.crc).finalize();
                let length = core::mem::take(&mut self.length);
                if trailer[..4] != crc.to_le_bytes() || trailer[4..] != length.to_le_bytes() {
                    return Err("its checksum is wrong");
                }
                self.has_member = true;
                self.part = Part::Header;
            }
            _ => return Ok(()),
        }
        self.field.clear();
        Ok(())
    }

    fn next_header_field(&mut self) {
        let (flag, part) = OPTIONAL
            .into_iter()
            .find(|(flag, _)| self.flags & flag != 0)
            .unwrap_or((0, Part::Deflate));
        self.flags &= !flag;
        self.part = part;
        self.inflater.init();
    }

    /// Gives back the input that follows the deflate stream.
    fn inflate<'b>(&mut self, mut bytes: &'b [u8], emit: Emit<'_>) -> Result<&'b [u8], Failure> {
        loop {
            let flags = inflate_flags::TINFL_FLAG_HAS_MORE_INPUT;
            let (status, taken, made) =
                decompress(&mut self.inflater, bytes, self.window, self.position, flags);
            let output = &self.window[self.position..][..made];
            self.crc.update(output);
            self.length = self.length.wrapping_add(made as u32);
            self.position = (self.position + made) % WINDOW;
            bytes = &bytes[taken..];
            emit(output)?;
            match status {
                TINFLStatus::HasMoreOutput => {}
                TINFLStatus::NeedsMoreInput => return Ok(bytes),
                TINFLStatus::Done => {
                    self.part = Part::Trailer;
                    return Ok(bytes);
                }
                _ => return Err(corrupt("its compressed data is damaged")),
            }
        }
    }
}

fn corrupt(reason: &'static str) -> Failure {
    Failure::new(Code::BodyGzipCorrupt).text("reason", reason)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    /// "hi" behind a header with every optional field.
    const MEMBER: &[u8] = b"\x1f\x8b\x08\x1e\0\0\0\0\0\x03\x02\0xyname\0note\0\0\0\xcb\xc8\x04\0\xac\x2a\x93\xd8\x02\0\0\0";

    fn inflated(bytes: &[u8], piece: usize) -> Result<Vec<u8>, Failure> {
        let (mut window, mut output) = ([0; WINDOW], Vec::new());
        let mut decoder = Decoder::new(&mut window);
        for piece in bytes.chunks(piece) {
            decoder.feed(piece, &mut |bytes| {
                output.extend(bytes);
                Ok(())
            })?;
        }
        decoder.finish().map(|()| output)
    }

    #[test]
    fn members_join_wherever_the_input_is_split() {
        for piece in 1..=2 * MEMBER.len() {
            assert_eq!(inflated(&MEMBER.repeat(2), piece).unwrap(), b"hihi");
        }
    }

    #[test]
    fn a_cut_a_wrong_checksum_and_trailing_bytes_are_corrupt() {
        let mut wrong_checksum = MEMBER.to_vec();
        wrong_checksum[MEMBER.len() - 6] ^= 1;
        let cuts = (0..MEMBER.len()).map(|length| MEMBER[..length].to_vec());
        for bytes in cuts.chain([wrong_checksum, [MEMBER, b"\0"].concat()]) {
            assert_eq!(
                inflated(&bytes, 7).unwrap_err().code(),
                Code::BodyGzipCorrupt
            );
        }
    }
}
