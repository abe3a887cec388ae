//! Reads a response head as leniently as Go does, since every server that Ignition can fetch from
//! must work here. Only a few headers matter, so the others may hold anything.

use core::ops::Range;
use core::time::Duration;

use super::faults::malformed;
use super::framing::Framing;
use crate::failure::{Clue, Failure};

pub const LONGEST: usize = 32 * 1024;
const PROTOCOL: &[u8] = b"HTTP/";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub status: u16,
    /// How many bytes the head takes.
    pub length: usize,
    pub framing: Framing,
    /// Where the value of `Location` lies in the parsed bytes.
    pub location: Option<Range<usize>>,
    pub retry_after: Option<Duration>,
    /// By its `Content-Encoding`.
    pub is_gzip: bool,
}

impl Head {
    /// `None` while `bytes` holds only the start of a head.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Failure> {
        let bytes = &bytes[..bytes.len().min(LONGEST)];
        let start = bytes.trim_ascii_start();
        if matches!(bytes, [0x15 | 0x16, ..]) {
            return Err(malformed("the server answered in TLS").noting(Clue::WantsTls));
        }
        if !PROTOCOL.starts_with(&start[..start.len().min(PROTOCOL.len())]) {
            return Err(malformed("it does not start with HTTP/1"));
        }
        let Some((status_line, headers, body)) = split(start) else {
            return match bytes.len() {
                LONGEST => Err(Failure::limit("32 KiB for a response head")),
                _ => Ok(None),
            };
        };
        let (has_chunks, status) = parse_status_line(status_line)
            .filter(|_| headers.fields().all(|field| field.contains(&b':')))
            .ok_or_else(|| malformed("its head cannot be parsed"))?;
        let location = headers
            .all("Location")
            .next()
            .filter(|value| !value.is_empty())
            .map(|value| {
                let start = value.as_ptr().addr() - bytes.as_ptr().addr();
                start..start + value.len()
            });
        Ok(Some(Self {
            status,
            length: bytes.len() - body.len(),
            framing: headers.framing(status, has_chunks)?,
            location,
            retry_after: headers.retry_after(),
            is_gzip: headers
                .all("Content-Encoding")
                .next()
                .is_some_and(|coding| coding.eq_ignore_ascii_case(b"gzip")),
        }))
    }

    /// Another head follows this one.
    pub fn is_interim(&self) -> bool {
        (100..200).contains(&self.status) && self.status != 101
    }
}

/// The status line, the headers and what follows them, once the empty line has come.
fn split(bytes: &[u8]) -> Option<(&[u8], Headers<'_>, &[u8])> {
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let status_line = lines.next()?;
    let mut end = status_line.len();
    for line in lines {
        if matches!(line, b"\n" | b"\r\n") {
            let headers = Headers(&bytes[status_line.len()..end]);
            return Some((status_line, headers, &bytes[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

/// Whether the version knows chunks, and the status.
fn parse_status_line(line: &[u8]) -> Option<(bool, u16)> {
    let mut words = line.trim_ascii_end().split(|&byte| byte == b' ');
    let version = words.next()?.strip_prefix(PROTOCOL)?;
    let status = words.find(|word| !word.is_empty())?;
    if !matches!(version, [b'0'..=b'9', b'.', b'0'..=b'9']) || status.len() != 3 {
        return None;
    }
    Some((version > b"1.0".as_slice(), number(status)? as u16))
}

struct Headers<'a>(&'a [u8]);

impl<'a> Headers<'a> {
    /// A line that starts with a blank continues the field before it.
    fn fields(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.0
            .chunk_by(|&byte, next| byte != b'\n' || matches!(next, b' ' | b'\t'))
    }

    /// With a blank before the colon, it is another name.
    fn all(&self, name: &'static str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.fields().filter_map(move |field| {
            let (found, rest) = field.split_at_checked(name.len())?;
            let value = rest.strip_prefix(b":")?.trim_ascii();
            found.eq_ignore_ascii_case(name.as_bytes()).then_some(value)
        })
    }

    /// RFC 9112 section 6.3.
    fn framing(&self, status: u16, has_chunks: bool) -> Result<Framing, Failure> {
        if matches!(status, 100..200 | 204 | 304) {
            return Ok(Framing::with_length(0));
        }
        let mut codings = self.all("Transfer-Encoding").filter(|_| has_chunks);
        if let Some(coding) = codings.next() {
            let is_chunked = coding.eq_ignore_ascii_case(b"chunked") && codings.next().is_none();
            return is_chunked
                .then_some(Framing::CHUNKED)
                .ok_or_else(|| malformed("its Transfer-Encoding is not chunked"));
        }
        let mut lengths = self
            .all("Content-Length")
            .filter(|length| !length.is_empty())
            .map(number);
        match lengths.next() {
            None => Ok(Framing::UNTIL_CLOSE),
            Some(Some(length)) if lengths.all(|other| other == Some(length)) => {
                Ok(Framing::with_length(length))
            }
            Some(_) => Err(malformed("its Content-Length is not one number")),
        }
    }

    /// A date is held against the server's own, since this machine's clock may be wrong.
    fn retry_after(&self) -> Option<Duration> {
        let value = self.all("Retry-After").next()?;
        number(value)
            .map(Duration::from_secs)
            .or_else(|| date(value)?.checked_sub(date(self.all("Date").next()?)?))
    }
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits)
        .ok()
        .filter(|text| !text.starts_with('+'))?
        .parse()
        .ok()
}

/// The time since 1970 of a date like `Sun, 06 Nov 1994 08:49:37 GMT`.
fn date(text: &[u8]) -> Option<Duration> {
    let field = |range| number(text.get(range)?).and_then(|value| u16::try_from(value).ok());
    let two_digits = |start| field(start..start + 2).map(|value| value as u8);
    let month = b"JanFebMarAprMayJunJulAugSepOctNovDec"
        .chunks(3)
        .position(|name| Some(name) == text.get(8..11))?;
    let time = der::DateTime::new(
        field(12..16)?,
        month as u8 + 1,
        two_digits(5)?,
        two_digits(17)?,
        two_digits(20)?,
        two_digits(23)?,
    );
    Some(time.ok()?.unix_duration())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Code;
    use std::prelude::v1::*;

    fn parse(headers: &str) -> Result<Head, Failure> {
        Head::parse(format!("HTTP/1.1 200 OK\r\n{headers}\r\n").as_bytes()).map(Option::unwrap)
    }

    #[test]
    fn chunking_outranks_a_length_and_lengths_must_agree() {
        let framing = |headers| {
            parse(headers)
                .map(|head| head.framing)
                .map_err(|failure| failure.code())
        };
        assert_eq!(framing(""), Ok(Framing::UNTIL_CLOSE));
        assert_eq!(
            framing("content-length: 5\r\nContent-Length: 5\r\n"),
            Ok(Framing::with_length(5))
        );
        assert_eq!(
            framing("Content-Length: 5\r\nTransfer-Encoding: Chunked\r\n"),
            Ok(Framing::CHUNKED)
        );
        for headers in [
            "Content-Length: 5\r\nContent-Length: 6\r\n",
            "Content-Length: -1\r\n",
            "Transfer-Encoding: gzip\r\n",
        ] {
            assert_eq!(framing(headers), Err(Code::HttpMalformed));
        }
    }

    #[test]
    fn a_head_ends_at_its_empty_line_and_no_sooner() {
        let head = "HTTP/1.1  302\r\nA b: \0\nLocation:\r\n\t/c \r\n\r\n";
        for length in 0..head.len() {
            assert_eq!(Head::parse(&head.as_bytes()[..length]), Ok(None));
        }
        let parsed = Head::parse(format!("{head}\r\nbody").as_bytes());
        let parsed = parsed.unwrap().unwrap();
        assert_eq!((parsed.status, parsed.length), (302, head.len()));
        assert_eq!(&head[parsed.location.unwrap()], "/c");
    }

    #[test]
    fn what_go_refuses_is_malformed() {
        for head in [
            "SSH-",
            "HTTP/2 200\r\n\r\n",
            "HTTP/1.1 20\r\n\r\n",
            "HTTP/1.1 200OK\r\n\r\n",
            "HTTP/1.1 200 OK\r\nno colon\r\n\r\n",
        ] {
            let code = Head::parse(head.as_bytes()).unwrap_err().code();
            assert_eq!(code, Code::HttpMalformed, "{head}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |headers| {
            parse(headers)
                .unwrap()
                .retry_after
                .map(|wait| wait.as_secs())
        };
        assert_eq!(wait("Retry-After: 7\r\n"), Some(7));
        assert_eq!(
            wait(
                "Date: Thu, 31 Dec 2026 23:59:50 GMT\r\nRetry-After: Fri, 01 Jan 2027 00:00:20 GMT\r\n"
            ),
            Some(30)
        );
        assert_eq!(wait("Retry-After: soon\r\n"), None);
    }
}
