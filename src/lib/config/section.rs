//! The `ignition` section of one document. Strings are places in that document.

use core::fmt::{self, Display};

use super::Spec;
use crate::json::Span;

pub const MOST_DOCUMENTS: usize = 64;
pub const TOO_MANY_DOCUMENTS: &str = "64 documents";
pub const MOST_AUTHORITIES: usize = 256;
pub const TOO_MANY_ROOTS: &str = "256 trusted roots";
/// As many as fit in 16 KiB, at four bytes of JSON each.
pub(super) const MOST_NO_PROXY: usize = 4096;
pub(super) const MOST_HEADERS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// `merge`, or spec 2's `append`.
    Children,
    /// Has at most one entry.
    Replace,
    Authorities,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryId {
    pub list: List,
    pub index: u16,
}

impl EntryId {
    pub const REPLACE: Self = Self {
        list: List::Replace,
        index: 0,
    };

    pub fn path(self, spec: Spec) -> impl Display {
        fmt::from_fn(move |f| match self.list {
            List::Children => write!(
                f,
                "$.ignition.config.{}.{}",
                spec.children_key(),
                self.index
            ),
            List::Replace => f.write_str("$.ignition.config.replace"),
            List::Authorities => write!(
                f,
                "$.ignition.security.tls.certificateAuthorities.{}",
                self.index
            ),
        })
    }
}

/// A reference to a config or a CA.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub source: Option<Span>,
    pub hash: Option<Span>,
    pub compression: Option<Span>,
    pub(super) header_count: u16,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub(super) owner: EntryId,
    pub(super) index: u16,
    pub name: Span,
    pub value: Option<Span>,
}

/// An array as Go decodes it. When its key is repeated, the new elements are written over the
/// old ones, and those past the new length are kept and can come back.
pub(super) struct Overlay<T, const N: usize> {
    pub(super) stored: heapless::Vec<T, N>,
    pub(super) length: u16,
}

impl<T, const N: usize> Overlay<T, N> {
    const fn new() -> Self {
        Self {
            stored: heapless::Vec::new(),
            length: 0,
        }
    }

    fn visible(&self) -> &[T] {
        &self.stored[..self.length.into()]
    }

    pub(super) fn set_length(&mut self, length: u16) {
        self.length = length;
        if length == 0 {
            self.stored.clear();
        }
    }
}

/// Large, and all zeros when new: keep it in a static and [`read`](Self::read) into it.
pub struct Section {
    pub(super) children: Overlay<Entry, MOST_DOCUMENTS>,
    pub(super) replace: Entry,
    pub(super) authorities: Overlay<Entry, MOST_AUTHORITIES>,
    pub(super) headers: heapless::Vec<Header, MOST_HEADERS>,
    pub(super) no_proxy: Overlay<Span, MOST_NO_PROXY>,
    pub http_proxy: Option<Span>,
    pub https_proxy: Option<Span>,
    pub header_timeout_s: Option<i64>,
    pub total_timeout_s: Option<i64>,
    /// Paths of settings that the document gives although its spec lacks them.
    pub ignored: heapless::Vec<Path, 4>,
    /// The keys that no spec has.
    pub unknown: heapless::Vec<Path, 4>,
    /// The first of those keys under which a config is named, which is then never fetched.
    pub lost_reference: Option<Path>,
}

pub(crate) type Path = heapless::String<96>;

impl Section {
    const NO_ENTRY: Entry = Entry {
        source: None,
        hash: None,
        compression: None,
        header_count: 0,
    };

    #[expect(
        clippy::new_without_default,
        reason = "too large for anywhere but a static"
    )]
    pub const fn new() -> Self {
        Self {
            children: Overlay::new(),
            replace: Self::NO_ENTRY,
            authorities: Overlay::new(),
            headers: heapless::Vec::new(),
            no_proxy: Overlay::new(),
            http_proxy: None,
            https_proxy: None,
            header_timeout_s: None,
            total_timeout_s: None,
            ignored: heapless::Vec::new(),
            unknown: heapless::Vec::new(),
            lost_reference: None,
        }
    }

    pub(super) fn clear(&mut self) {
        self.children.set_length(0);
        self.replace = Self::NO_ENTRY;
        self.authorities.set_length(0);
        self.headers.clear();
        self.no_proxy.set_length(0);
        (self.http_proxy, self.https_proxy) = (None, None);
        (self.header_timeout_s, self.total_timeout_s) = (None, None);
        self.ignored.clear();
        self.unknown.clear();
        self.lost_reference = None;
    }

    pub fn is_replaced(&self) -> bool {
        self.replace.source.is_some()
    }

    pub fn entries(&self, list: List) -> impl Iterator<Item = (EntryId, &Entry)> {
        let entries = match list {
            List::Children => self.children.visible(),
            List::Replace => core::slice::from_ref(&self.replace),
            List::Authorities => self.authorities.visible(),
        };
        (0..)
            .zip(entries)
            .map(move |(index, entry)| (EntryId { list, index }, entry))
    }

    pub fn headers_of(&self, id: EntryId, entry: &Entry) -> impl Iterator<Item = &Header> {
        let count = entry.header_count;
        self.headers
            .iter()
            .filter(move |header| header.owner == id && header.index < count)
    }

    pub fn no_proxy(&self) -> &[Span] {
        self.no_proxy.visible()
    }
}
