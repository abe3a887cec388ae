//! Reads a response head.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::time::Duration;

use super::framing::Framing;
use crate::failure::{Code, Failure};

pub const LONGEST: usize = 32 * 1024;
const MOST_HEADERS: usize = 1024;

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
        let mut slots = [const { MaybeUninit::uninit() }; MOST_HEADERS];
        let mut response = httparse::Response::new(&mut []);
        let parsed = httparse::ParserConfig::default()
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .parse_response_with_uninit_headers(&mut response, bytes, &mut slots);
        let length = match parsed {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if bytes.len() < LONGEST => return Ok(None),
            Ok(httparse::Status::Partial) => {
                return Err(Failure::limit("32 KiB for a response head"));
            }
            Err(httparse::Error::TooManyHeaders) => {
                return Err(Failure::limit("1,024 lines in a response head"));
            }
            Err(_) if matches!(bytes, [0x15 | 0x16, 3, ..]) => {
                return Err(malformed("the server answered in TLS")
                    .hint("This port speaks TLS. Use https:// in the URL."));
            }
            Err(httparse::Error::Version) => {
                return Err(malformed("it does not start with HTTP/1"));
            }
            Err(_) => return Err(malformed("its head cannot be parsed")),
        };
        let headers = Headers(response.headers);
        let status = response.code.unwrap_or_default();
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
            length,
            framing: headers.framing(status)?,
            location,
            retry_after: headers.retry_after(),
            is_gzip: headers
                .all("Content-Encoding")
                .any(|coding| coding.eq_ignore_ascii_case(b"gzip")),
        }))
    }

    /// Another head follows this one.
    pub fn is_interim(&self) -> bool {
        (100..200).contains(&self.status) && self.status != 101
    }
}

pub fn malformed(reason: &'static str) -> Failure {
    Failure::new(Code::HttpMalformed).text("reason", reason)
}

struct Headers<'a>(&'a [httparse::Header<'a>]);

impl<'a> Headers<'a> {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.0
            .iter()
            .filter(move |header| header.name.eq_ignore_ascii_case(name))
            .map(|header| header.value.trim_ascii())
    }

    /// RFC 9112 section 6.3.
    fn framing(&self, status: u16) -> Result<Framing, Failure> {
        if matches!(status, 100..200 | 204 | 304) {
            return Ok(Framing::with_length(0));
        }
        let mut codings = self.all("Transfer-Encoding");
        if let Some(coding) = codings.next() {
            let is_chunked = coding.eq_ignore_ascii_case(b"chunked") && codings.next().is_none();
            return is_chunked
                .then_some(Framing::CHUNKED)
                .ok_or_else(|| malformed("its Transfer-Encoding is not chunked"));
        }
        let mut lengths = self.all("Content-Length").map(number);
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
    use std::prelude::v1::*;

    fn parse(headers: &str) -> Result<Head, Failure> {
        Head::parse(format!("HTTP/1.1 200 OK\r\n{headers}\r\n").as_bytes()).map(Option::unwrap)
    }

    #[test]
    fn chunking_outranks_a_length_and_lengths_must_agree() {
        let framing = |headers| {
            parse(headers)
                .map(|head| head.framing)
                .map_err(|failure| failure.code)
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
