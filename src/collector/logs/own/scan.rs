//! Follows `CRC JSON` byte by byte, far enough to see where it ends and to reject most stray text.

pub const CHECKSUM_DIGITS: usize = 8;
const JSON_START: usize = CHECKSUM_DIGITS + 1;
const LONGEST: usize = 8192;

#[derive(Clone, Copy, Default)]
pub struct Scan {
    /// How many bytes were taken.
    pub length: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scanned {
    More,
    Closed,
    Impossible,
}

impl Scan {
    /// Takes bytes until one closes the JSON, or up to one that cannot come next.
    pub fn take(&mut self, bytes: &[u8]) -> Scanned {
        for &byte in bytes {
            if !self.accepts(byte) {
                return Scanned::Impossible;
            }
            self.length += 1;
            if self.length > JSON_START && self.depth == 0 {
                return Scanned::Closed;
            }
        }
        Scanned::More
    }

    fn accepts(&mut self, byte: u8) -> bool {
        match self.length {
            ..CHECKSUM_DIGITS => return byte.is_ascii_hexdigit(),
            CHECKSUM_DIGITS => return byte == b' ',
            JSON_START if byte != b'{' => return false,
            LONGEST.. => return false,
            _ => {}
        }
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => return byte.is_ascii_digit() || b" ,:.+-Etruefalsn".contains(&byte),
        }
        true
    }
}

/// The JSON of a closed `CRC JSON`, if it matches.
pub fn verified(text: &[u8]) -> Option<&str> {
    let (checksum, json) = str::from_utf8(text).ok()?.split_once(' ')?;
    (u32::from_str_radix(checksum, 16).ok()? == crc32fast::hash(json.as_bytes())).then_some(json)
}
