//! `data:` URLs of any length, by the rules of the Go library that Ignition uses.

use super::{Emit, base64};
use crate::failure::{Code, Failure};
use crate::url::has_whole_escapes;

const LONGEST_HEADER: usize = 1024;
const MEDIA_TYPES: [&str; 9] = [
    "text",
    "image",
    "audio",
    "video",
    "application",
    "message",
    "multipart",
    "x-",
    "X-",
];

pub struct Decoder(Part);

enum Part {
    Header(Header),
    Base64(base64::Decoder),
    Percent(Percent),
}

impl Default for Decoder {
    fn default() -> Self {
        Self(Part::Header(Header::default()))
    }
}

impl Decoder {
    pub fn feed(&mut self, mut text: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        loop {
            match &mut self.0 {
                Part::Base64(decoder) => return decoder.feed(text, emit),
                Part::Percent(decoder) => return decoder.feed(text, emit),
                Part::Header(header) => {
                    let Some(&byte) = text.split_off_first() else {
                        return Ok(());
                    };
                    if let Some(payload) = header.push(byte)? {
                        self.0 = payload;
                    }
                }
            }
        }
    }

    pub fn finish(&mut self, emit: Emit<'_>) -> Result<(), Failure> {
        match &mut self.0 {
            Part::Header(_) => Err(invalid("a data: URL needs a comma before its content")),
            Part::Base64(decoder) => decoder.finish(emit),
            Part::Percent(Percent { digits_due: 0, .. }) => Ok(()),
            Part::Percent(_) => Err(invalid(BAD_ESCAPE)),
        }
    }
}

/// Decodes a URL that is already in memory.
pub fn decode(url: &str, emit: Emit<'_>) -> Result<(), Failure> {
    let mut decoder = Decoder::default();
    decoder.feed(url.as_bytes(), emit)?;
    decoder.finish(emit)
}

pub fn is_data_url(text: &[u8]) -> bool {
    text.get(..5)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"data:"))
}

fn invalid(rule: &'static str) -> Failure {
    Failure::new(Code::ConfigInvalid).text("rule", rule)
}

const BAD_HEADER: &str = "a data: URL's media type or parameters are malformed";

/// What stands before the comma. A quoted parameter value is kept as one plain character.
#[derive(Default)]
struct Header {
    text: heapless::String<LONGEST_HEADER>,
    quoted: bool,
    escaped: bool,
}

impl Header {
    /// Gives the payload's decoder once the header is whole.
    fn push(&mut self, byte: u8) -> Result<Option<Part>, Failure> {
        match byte {
            _ if self.escaped && !br#"abfnrtvxuU0123\""#.contains(&byte) => {
                return Err(invalid(BAD_HEADER));
            }
            _ if self.escaped => self.escaped = false,
            b'\\' if self.quoted => self.escaped = true,
            b'"' if self.quoted => self.quoted = false,
            _ if self.quoted => {}
            b',' => return self.payload().map(Some),
            _ => {
                self.quoted = byte == b'"' && self.text.ends_with('=');
                let kept = if self.quoted { 'q' } else { byte.into() };
                self.text
                    .push(kept)
                    .map_err(|_| Failure::limit("1 KiB for a data: URL's media type"))?;
            }
        }
        Ok(None)
    }

    fn payload(&self) -> Result<Part, Failure> {
        let (_, header) = self.text.split_once(':').unwrap_or_default();
        let without_base64 = header.strip_suffix(";base64");
        let mut fields = without_base64.unwrap_or(header).split(';');
        if !(fields.next().is_some_and(is_media_type) && fields.all(is_parameter)) {
            return Err(invalid(BAD_HEADER));
        }
        Ok(match without_base64 {
            Some(_) => Part::Base64(base64::Decoder::new(|| {
                invalid("a data: URL's base64 must be standard, padded and on one line")
            })),
            None => Part::Percent(Percent::default()),
        })
    }
}

fn is_media_type(text: &str) -> bool {
    text.is_empty()
        || text.split_once('/').is_some_and(|(kind, subtype)| {
            MEDIA_TYPES.iter().any(|known| kind.starts_with(known))
                && is_token(kind)
                && (subtype.is_empty() || is_token(subtype))
        })
}

fn is_parameter(text: &str) -> bool {
    text.split_once('=')
        .is_some_and(|(name, value)| is_token(name) && is_token(value) && has_whole_escapes(value))
}

fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"()<>@,;:\\\"/[]?=".contains(&byte))
}

const BAD_ESCAPE: &str = "a % in a data: URL must be followed by two hex digits";

#[derive(Default)]
struct Percent {
    digits_due: u8,
    value: u8,
}

impl Percent {
    fn feed(&mut self, text: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        let mut decoded = heapless::Vec::<u8, 4096>::new();
        for piece in text.chunks(decoded.capacity()) {
            decoded.clear();
            for &byte in piece {
                if let Some(byte) = self.push(byte).map_err(invalid)? {
                    let _ = decoded.push(byte);
                }
            }
            emit(&decoded)?;
        }
        Ok(())
    }

    fn push(&mut self, byte: u8) -> Result<Option<u8>, &'static str> {
        match byte {
            _ if self.digits_due > 0 => {
                self.value =
                    self.value << 4 | char::from(byte).to_digit(16).ok_or(BAD_ESCAPE)? as u8;
                self.digits_due -= 1;
                Ok((self.digits_due == 0).then_some(self.value))
            }
            b'%' => {
                self.digits_due = 2;
                Ok(None)
            }
            ..=b' ' | 0x7f.. | b'"' | b'#' | b'<' | b'>' | b'['..=b'^' | b'`' | b'{'..=b'}' => {
                Err("spaces, quotes, brackets and braces in a data: URL must be percent-encoded")
            }
            _ => Ok(Some(byte)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    fn decoded(url: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        decode(url, &mut |piece| {
            bytes.extend(piece);
            Ok(())
        })
        .ok()?;
        Some(bytes)
    }

    #[test]
    fn what_ignition_takes_is_decoded() {
        for (url, content) in [
            ("data:,", ""),
            ("data:,a+b?%20%7b", "a+b? {"),
            ("data:;base64,aGk=", "hi"),
            ("data:;base64,aGl=", "hi"),
            ("data:text/plain;charset=utf-8;base64,aGk=", "hi"),
            ("data:textual/,x", "x"),
            (r#"data:x-a/b;note="a,\";b",x"#, "x"),
        ] {
            assert_eq!(decoded(url).as_deref(), Some(content.as_bytes()), "{url}");
        }
    }

    #[test]
    fn what_ignition_refuses_is_refused() {
        for url in [
            "data:",
            "data:font/x,a",
            "data:Text/plain,a",
            "data:text,a",
            "data:;BASE64,aGk=",
            "data:;base64;a=b,aGk=",
            "data:;base64,aGk",
            "data:;base64,aGk%3D",
            "data:;base64,aGk=aGk=",
            "data:,{}",
            "data:,a b",
            "data:,%4",
            "data:,%zz",
            "data:;a=,x",
        ] {
            assert_eq!(decoded(url), None, "{url}");
        }
    }

    #[test]
    fn padding_at_the_end_of_a_block_must_also_end_the_text() {
        let padded_block = format!("data:;base64,{}aGk=", "AAAA".repeat(1023));
        assert_eq!(decoded(&padded_block).map(|bytes| bytes.len()), Some(3071));
        assert_eq!(decoded(&(padded_block + "AAAA")), None);
    }
}
