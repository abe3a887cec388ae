//! The fetch settings that documents give, and how they combine.

use core::time::Duration;

use crate::config::{LONGEST_LIST, List, MOST_DOCUMENTS, Section};
use crate::failure::Failure;
use crate::json::Span;
use crate::spool::{Extent, SpoolFile};

/// A set of the tree's documents. Merged lists are unions, so they are kept as the documents
/// that contribute.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Documents(u64);

const _: () = assert!(MOST_DOCUMENTS <= u64::BITS as usize);

impl Documents {
    fn only_if(condition: bool, index: usize) -> Self {
        Self(u64::from(condition) << index)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, index: usize) -> bool {
        self.0 >> index & 1 == 1
    }
}

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    header_timeout_s: Option<i64>,
    total_timeout_s: Option<i64>,
    pub http_proxy: Option<Extent<'a>>,
    pub https_proxy: Option<Extent<'a>>,
    pub no_proxy: Documents,
    pub authorities: Documents,
}

/// What one resource is fetched with.
#[derive(Clone, Copy, Default)]
pub struct Transport<'a> {
    pub settings: Settings<'a>,
    /// Whose CAs are trusted. Unlike settings, they last until another list takes their place.
    pub trusted: Documents,
}

impl<'a> Settings<'a> {
    pub(super) fn of(index: usize, section: &Section, document: &SpoolFile<'a>) -> Self {
        let proxy = |span: Option<Span>| {
            span.filter(|span| !span.is_empty())
                .map(|span| document.extent(span))
        };
        Self {
            header_timeout_s: section.header_timeout_s,
            total_timeout_s: section.total_timeout_s,
            http_proxy: proxy(section.http_proxy),
            https_proxy: proxy(section.https_proxy),
            no_proxy: Documents::only_if(!section.no_proxy().is_empty(), index),
            authorities: Documents::only_if(
                section.entries(List::Authorities).next().is_some(),
                index,
            ),
        }
    }

    pub(super) fn overlaid_with(self, child: Self) -> Self {
        Self {
            header_timeout_s: child.header_timeout_s.or(self.header_timeout_s),
            total_timeout_s: child.total_timeout_s.or(self.total_timeout_s),
            http_proxy: child.http_proxy.or(self.http_proxy),
            https_proxy: child.https_proxy.or(self.https_proxy),
            no_proxy: Documents(self.no_proxy.0 | child.no_proxy.0),
            authorities: Documents(self.authorities.0 | child.authorities.0),
        }
    }

    pub fn has_proxy(&self) -> bool {
        self.http_proxy.is_some() || self.https_proxy.is_some()
    }

    pub fn is_empty(&self) -> bool {
        let has_timeout = self.header_timeout_s.is_some() || self.total_timeout_s.is_some();
        !has_timeout && !self.has_proxy() && self.no_proxy.is_empty() && self.authorities.is_empty()
    }

    /// The first wait for a response head. Where the config wants no limit there is a long one,
    /// so that a server that never answers is still reported.
    pub fn header_wait(&self) -> Duration {
        Duration::from_secs(match self.header_timeout_s {
            None => 10,
            Some(..=0) => 600,
            Some(seconds) => seconds.unsigned_abs(),
        })
    }

    /// The time for all attempts at one resource on a web server.
    pub fn total_wait(&self) -> Option<Duration> {
        let seconds = self.total_timeout_s.filter(|&seconds| seconds != 0)?;
        Some(Duration::from_secs(seconds.try_into().unwrap_or(0)))
    }
}

/// Writes a document's `noProxy` list to `notes`, joined with commas.
pub(super) fn store_no_proxy<'a>(
    section: &Section,
    document: &SpoolFile<'a>,
    notes: &mut SpoolFile<'a>,
) -> Result<Extent<'a>, Failure> {
    let (start, mut joined) = (notes.length(), heapless::String::<LONGEST_LIST>::new());
    for &item in section.no_proxy() {
        let fits = (joined.is_empty() || joined.push(',').is_ok())
            && document.extent(item).load_string(&mut joined)?;
        if !fits {
            return Err(Failure::limit(crate::config::NO_PROXY_TOO_LONG));
        }
    }
    notes.append(joined.as_bytes())?;
    Ok(notes.since(start))
}
