//! Something that can be fetched: the job's source, or a reference in a document.

use core::fmt::Write;
use core::ops::Range;

use crate::codec::data_url::is_data_url;
use crate::config::{
    Digest, Entry, EntryId, Fingerprint, LONGEST_LIST, List, Section, Spec, invalid,
};
use crate::failure::{Code, Failure};
use crate::http::{is_header_name, is_header_value};
use crate::progress::Target;
use crate::spool::{Extent, SpoolFile};
use crate::url::{self, Url, UrlText};

/// Where the first config comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Url(&'a str),
    /// A local file; `-` is standard input.
    Path(&'a str),
    /// A local device whose content is padded with NULs, which need no warning.
    Padded(&'a str),
}

/// The client writes these itself, as Go does.
const RESERVED_HEADERS: [&str; 5] = [
    "Host",
    "Connection",
    "Content-Length",
    "Transfer-Encoding",
    "Trailer",
];

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Job(Source<'a>),
    /// The JSON string that holds the URL.
    Document(Extent<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    File,
    Data,
    Web,
    Tftp,
    /// An empty source, which Ignition takes for an empty document.
    Blank,
    Unsupported,
}

#[derive(Clone, Copy)]
pub struct Resource<'a> {
    pub origin: Origin<'a>,
    pub scheme: Scheme,
    /// The JSON string that holds the hash. The job's own is in the job.
    pub hash: Option<Extent<'a>>,
    pub is_gzip: bool,
    /// Header lines, ready to send.
    pub headers: Option<Extent<'a>>,
    /// Of the URL.
    pub fingerprint: Fingerprint,
    /// Of the URL and the headers.
    pub identity: Fingerprint,
}

impl<'a> Resource<'a> {
    pub fn of_source(source: Source<'a>) -> Result<Self, Failure> {
        let (scheme, text) = match source {
            Source::Url(text) if text.len() > url::LONGEST && !is_data_url(text.as_bytes()) => {
                return Err(Failure::limit(url::TOO_LONG));
            }
            Source::Url(text) => (
                scheme_of(text).map_err(|rule| invalid("SOURCE", rule))?,
                text,
            ),
            Source::Path(path) | Source::Padded(path) => (Scheme::File, path),
        };
        let fingerprint = Fingerprint::of(text.as_bytes());
        let identity = fingerprint.and(b"");
        Ok(Self {
            origin: Origin::Job(source),
            scheme,
            hash: None,
            is_gzip: false,
            headers: None,
            fingerprint,
            identity,
        })
    }

    /// Also applies the rules that Ignition applies only to entries that it comes to fetch.
    pub(super) fn of_entry(
        id: EntryId,
        entry: &Entry,
        section: &Section,
        document: &SpoolFile<'a>,
        spec: Spec,
        notes: &mut SpoolFile<'a>,
    ) -> Result<Self, Failure> {
        let path = id.path(spec);
        let broken = |field: &str, rule| invalid(format_args!("{path}.{field}"), rule);
        let source = document.extent(
            entry
                .source
                .ok_or_else(|| broken("source", "is required"))?,
        );
        let mut text = UrlText::new();
        source.load_string(&mut text)?;
        let scheme = scheme_of(&text).map_err(|rule| broken("source", rule))?;

        let mut lines = heapless::String::new();
        for header in section.headers_of(id, entry) {
            // On a CA, a header without a value removes one that the parent gave for that CA.
            let value = match header.value {
                Some(value) => value,
                None if id.list == List::Authorities => continue,
                None => return Err(broken("httpHeaders", "a header needs a value")),
            };
            add_header(
                &mut lines,
                document.extent(header.name),
                document.extent(value),
            )
            .map_err(|failure| failure.text("path", format_args!("{path}.httpHeaders")))?;
        }
        let start = notes.length();
        notes.append(lines.as_bytes())?;

        let fingerprint = Fingerprint::of_string(source)?;
        let resource = Self {
            origin: Origin::Document(source),
            scheme,
            hash: entry.hash.map(|hash| document.extent(hash)),
            is_gzip: entry
                .compression
                .is_some_and(|compression| !compression.is_empty()),
            headers: Some(notes.since(start)),
            fingerprint,
            identity: fingerprint.and(lines.as_bytes()),
        };
        resource
            .expected_hash()
            .map_err(|failure| failure.text("path", format_args!("{path}.verification.hash")))?;
        Ok(resource)
    }

    /// Whether asking again could give another answer.
    pub fn is_remote(&self) -> bool {
        matches!(self.scheme, Scheme::Web | Scheme::Tftp)
    }

    pub fn hash_text(&self) -> Result<Option<heapless::String<135>>, Failure> {
        let mut text = heapless::String::new();
        let loaded = self
            .hash
            .map(|hash| hash.load_string(&mut text))
            .transpose()?;
        Ok(loaded.map(|_| text))
    }

    pub fn expected_hash(&self) -> Result<Option<Digest>, Failure> {
        let parsed = self
            .hash_text()?
            .map(|text| Digest::parse(&text))
            .transpose();
        parsed.map_err(|rule| Failure::new(Code::ConfigInvalid).text("rule", rule))
    }

    /// Puts the URL, unless it is `data:`, in `text`.
    pub fn load_url(&self, text: &mut UrlText) -> Result<(), Failure> {
        text.clear();
        match self.origin {
            Origin::Document(source) => source.load_string(text).map(drop),
            Origin::Job(Source::Url(url) | Source::Path(url) | Source::Padded(url)) => text
                .push_str(url)
                .map_err(|_| Failure::limit(url::TOO_LONG)),
        }
    }

    pub fn target(&self) -> Target {
        let mut text = UrlText::new();
        match (
            self.scheme,
            self.load_url(&mut text).map(|()| Url::parse(&text)),
        ) {
            (Scheme::Data, _) => Target::named("data:"),
            (Scheme::File, _) => Target::named(url::redacted_path(&text)),
            (_, Ok(Ok(url))) => Target::of_url(&url),
            _ => Target::default(),
        }
    }
}

fn scheme_of(text: &str) -> Result<Scheme, &'static str> {
    if text.is_empty() {
        return Ok(Scheme::Blank);
    }
    if is_data_url(text.as_bytes()) {
        return Ok(Scheme::Data);
    }
    match Url::parse(text)? {
        url if !url.is_web() && !url.has_scheme("tftp") => Ok(Scheme::Unsupported),
        url if url.host.is_empty() => Err("the URL names no host"),
        url if url.has_unsupported_host() => Ok(Scheme::Unsupported),
        url if url.is_web() => Ok(Scheme::Web),
        _ => Ok(Scheme::Tftp),
    }
}

fn add_header(
    lines: &mut heapless::String<LONGEST_LIST>,
    name: Extent<'_>,
    value: Extent<'_>,
) -> Result<(), Failure> {
    let name_start = lines.len();
    let mut fits = name.load_string(lines)?;
    let name_end = lines.len();
    fits = fits && lines.write_str(": ").is_ok() && value.load_string(lines)?;
    let value_end = lines.len();
    if !fits || lines.write_str("\r\n").is_err() {
        return Err(Failure::limit("16 KiB for a reference's headers"));
    }
    let name = &lines[name_start..name_end];
    if !is_header_name(name) || !is_header_value(&lines[name_end..value_end]) {
        return Err(Failure::new(Code::ConfigInvalid).text(
            "rule",
            "a header holds a character that HTTP does not allow",
        ));
    }
    if RESERVED_HEADERS
        .iter()
        .any(|reserved| reserved.eq_ignore_ascii_case(name))
    {
        lines.truncate(name_start);
    } else if let Some(earlier) = line_of(name, &lines[..name_start]) {
        // Names that differ only in case pass validation, and then the last one wins.
        lines.drain(earlier);
    }
    Ok(())
}

fn line_of(name: &str, lines: &str) -> Option<Range<usize>> {
    let mut end = 0;
    lines.split_inclusive('\n').find_map(|line| {
        end += line.len();
        line.split_once(':')?
            .0
            .eq_ignore_ascii_case(name)
            .then(|| end - line.len()..end)
    })
}
