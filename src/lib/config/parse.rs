//! Reads the `ignition` section with Go's habits: folded keys, repeated keys that combine, and
//! `null` that unsets optional values but leaves objects and plain strings alone.

use core::fmt::Write;

use super::section::{
    Entry, EntryId, Header, List, Path, Section, TOO_MANY_DOCUMENTS, TOO_MANY_ROOTS,
};
use super::validate::NO_PROXY_TOO_LONG;
use super::{Outline, Spec, invalid};
use crate::failure::Failure;
use crate::json::{Event, Scanner, Short, Span, Token};
use crate::spool::SpoolFile;

/// What a value is to the section.
#[derive(Clone, Copy)]
enum Place {
    Object(Object),
    Array(Array),
    /// A string that `null` unsets.
    Optional(Optional),
    /// The name of the header with this index in the section's pool.
    HeaderName(usize),
    NoProxyItem(usize),
    HeaderTimeout,
    TotalTimeout,
    /// A setting that the document's spec lacks.
    TooNew,
    /// A key of the section that no spec has.
    Misspelt,
    /// What is no business of the section's.
    Unknown,
}

#[derive(Clone, Copy)]
enum Object {
    Root,
    Ignition,
    Config,
    Security,
    Tls,
    Timeouts,
    Proxy,
    Entry(EntryId),
    Verification(EntryId),
    Header(usize),
}

#[derive(Clone, Copy)]
enum Array {
    Entries(List),
    Headers(EntryId),
    NoProxy,
}

#[derive(Clone, Copy)]
enum Optional {
    Source(EntryId),
    Hash(EntryId),
    Compression(EntryId),
    HeaderValue(usize),
    HttpProxy,
    HttpsProxy,
}

/// The first minor version of spec 2, and of spec 3, that has a field.
type Since = (u16, u16);
const ALWAYS: Since = (0, 0);
const NEVER: u16 = u16::MAX;

impl Object {
    /// The error is whether `key` starts as a known one does.
    fn field(self, key: Short<'_>) -> Result<(&'static str, Since, Place), bool> {
        use Place::{Array as A, Object as O, Optional as S};
        let fields: &[(&str, Since, Place)] = match self {
            Self::Root => &[("ignition", ALWAYS, O(Self::Ignition))],
            Self::Ignition => &[
                ("version", ALWAYS, Place::Unknown),
                ("config", ALWAYS, O(Self::Config)),
                ("timeouts", (1, 0), O(Self::Timeouts)),
                ("security", (2, 0), O(Self::Security)),
                ("proxy", (4, 1), O(Self::Proxy)),
            ],
            Self::Config => &[
                ("append", (0, NEVER), A(Array::Entries(List::Children))),
                ("merge", (NEVER, 0), A(Array::Entries(List::Children))),
                ("replace", ALWAYS, O(Self::Entry(EntryId::REPLACE))),
            ],
            Self::Security => &[("tls", ALWAYS, O(Self::Tls))],
            Self::Tls => &[(
                "certificateAuthorities",
                ALWAYS,
                A(Array::Entries(List::Authorities)),
            )],
            Self::Timeouts => &[
                ("httpResponseHeaders", ALWAYS, Place::HeaderTimeout),
                ("httpTotal", ALWAYS, Place::TotalTimeout),
            ],
            Self::Proxy => &[
                ("httpProxy", ALWAYS, S(Optional::HttpProxy)),
                ("httpsProxy", ALWAYS, S(Optional::HttpsProxy)),
                ("noProxy", ALWAYS, A(Array::NoProxy)),
            ],
            Self::Entry(id) => &[
                ("source", ALWAYS, S(Optional::Source(id))),
                ("verification", ALWAYS, O(Self::Verification(id))),
                ("compression", (NEVER, 1), S(Optional::Compression(id))),
                ("httpHeaders", (4, 1), A(Array::Headers(id))),
            ],
            Self::Verification(id) => &[("hash", ALWAYS, S(Optional::Hash(id)))],
            Self::Header(slot) => &[
                ("name", ALWAYS, Place::HeaderName(slot)),
                ("value", ALWAYS, S(Optional::HeaderValue(slot))),
            ],
        };
        key.find_key(fields, |field| field.0)
            .copied()
            .ok_or_else(|| {
                let text = key.text().unwrap_or_default();
                let is_word =
                    text.len() <= 24 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
                is_word && fields.iter().any(|field| text.starts_with(&field.0[..3]))
            })
    }
}

/// An open object or array of the section.
struct Frame {
    place: Place,
    elements: u16,
    path_length: usize,
}

struct Parser<'a> {
    section: &'a mut Section,
    spec: Spec,
    /// The deepest is the root, four objects, and an array and its element twice over.
    frames: heapless::Vec<Frame, 9>,
    /// What the latest key or element is, and its path.
    next: Place,
    path: Path,
}

impl Section {
    /// Reads and validates the section of a document whose grammar has been checked.
    pub fn read(&mut self, document: &SpoolFile<'_>, outline: &Outline) -> Result<(), Failure> {
        self.clear();
        let path = core::iter::once('$').collect();
        let mut parser = Parser {
            section: self,
            spec: outline.spec,
            frames: heapless::Vec::new(),
            next: Place::Object(Object::Root),
            path,
        };
        let mut scanner = Scanner::starting_at(outline.section.start - 1);
        let mut feed = |bytes: &[u8]| {
            let mut result = Ok(());
            let scanned = scanner.feed(bytes, &mut |event| {
                if result.is_ok()
                    && let Err(failure) = parser.visit(&event)
                {
                    result = Err(failure);
                }
            });
            scanned.map_err(|_| crate::host::FileError::Other("A spool file was changed"))?;
            result
        };
        feed(b"{")?;
        document.extent(outline.section).read(&mut feed)?;
        self.validate(document, outline.spec)
    }
}

impl Parser<'_> {
    fn visit(&mut self, event: &Event<'_>) -> Result<(), Failure> {
        let ignored = match self.next {
            Place::Misspelt => &mut self.section.unknown,
            _ => &mut self.section.ignored,
        };
        let is_ignored = matches!(self.next, Place::TooNew | Place::Misspelt);
        if is_ignored && event.token.is_scalar() && !ignored.contains(&self.path) {
            let _ = ignored.push(self.path.clone());
        }
        // Under `security`, a source is a CA, whose loss shows where it is needed.
        if let Token::Key(key) = event.token
            && is_ignored
            && event.depth > self.frames.len()
            && key.find_key(&["source"], |name| name).is_some()
            && !self.path.starts_with("$.ignition.sec")
        {
            (self.section.lost_reference).get_or_insert_with(|| self.path.clone());
        }
        match event.token {
            Token::Close if event.depth < self.frames.len() => self.close(),
            _ if event.depth > self.frames.len() => {}
            Token::Close => {}
            Token::Key(key) => self.key(key),
            _ => {
                self.next_element()?;
                self.value(event)?;
            }
        }
        Ok(())
    }

    fn key(&mut self, key: Short<'_>) {
        self.next = Place::Unknown;
        let Some(&Frame {
            place: Place::Object(object),
            path_length,
            ..
        }) = self.frames.last()
        else {
            return;
        };
        self.path.truncate(path_length);
        let (name, (since_2, since_3), place) = match object.field(key) {
            Ok(field) => field,
            Err(_) if matches!(object, Object::Root) || self.spec.is_unknown() => return,
            Err(is_near) => {
                // Any other key is config content, which no report may hold.
                let shown = key.text().filter(|_| is_near);
                let _ = write!(self.path, ".{}", shown.as_deref().unwrap_or("*"));
                self.next = Place::Misspelt;
                return;
            }
        };
        let _ = write!(self.path, ".{name}");
        let is_in_spec = match self.spec.major() {
            2 => self.spec.is_at_least(2, since_2),
            _ => since_3 != NEVER && self.spec.is_at_least(3, since_3),
        };
        self.next = if is_in_spec { place } else { Place::TooNew };
    }

    /// In an array, makes room for the element that begins.
    fn next_element(&mut self) -> Result<(), Failure> {
        let Some(Frame {
            place: Place::Array(array),
            elements,
            path_length,
        }) = self.frames.last_mut()
        else {
            return Ok(());
        };
        let index = *elements;
        *elements += 1;
        self.path.truncate(*path_length);
        let _ = write!(self.path, ".{index}");
        let section = &mut *self.section;
        self.next = match *array {
            Array::Entries(list) => {
                match list {
                    List::Authorities => {
                        grow_to(&mut section.authorities.stored, index, TOO_MANY_ROOTS)?
                    }
                    _ => grow_to(&mut section.children.stored, index, TOO_MANY_DOCUMENTS)?,
                }
                Place::Object(Object::Entry(EntryId { list, index }))
            }
            Array::NoProxy => {
                grow_to(&mut section.no_proxy.stored, index, NO_PROXY_TOO_LONG)?;
                Place::NoProxyItem(index.into())
            }
            Array::Headers(owner) => {
                let headers = &mut section.headers;
                let slot = headers
                    .iter()
                    .position(|header| (header.owner, header.index) == (owner, index))
                    .unwrap_or(headers.len());
                if slot == headers.len() {
                    let header = Header {
                        owner,
                        index,
                        name: Span::default(),
                        value: None,
                    };
                    headers
                        .push(header)
                        .map_err(|_| Failure::limit("1,024 headers in a document"))?;
                }
                Place::Object(Object::Header(slot))
            }
        };
        Ok(())
    }

    fn value(&mut self, event: &Event<'_>) -> Result<(), Failure> {
        match (self.next, event.token) {
            (place @ Place::Object(_), Token::OpenObject)
            | (place @ Place::Array(_), Token::OpenArray) => {
                let _ = self.frames.push(Frame {
                    place,
                    elements: 0,
                    path_length: self.path.len(),
                });
            }
            (Place::Array(array), Token::Null) => self.set_length(array, 0),
            // Before spec 3.1 a CA's source is a plain string.
            (Place::Optional(Optional::Source(id)), Token::Null)
                if id.list == List::Authorities && !self.spec.is_at_least(3, 1) => {}
            (Place::Optional(field), Token::Null) => *self.optional(field) = None,
            (Place::Optional(field), Token::String(_)) => {
                *self.optional(field) = Some(event.span.unquoted())
            }
            (Place::HeaderName(slot), Token::String(_)) => {
                self.section.headers[slot].name = event.span.unquoted()
            }
            (Place::NoProxyItem(index), Token::String(_)) => {
                self.section.no_proxy.stored[index] = event.span.unquoted()
            }
            (Place::HeaderTimeout, token) => self.section.header_timeout_s = self.seconds(token)?,
            (Place::TotalTimeout, token) => self.section.total_timeout_s = self.seconds(token)?,
            (Place::TooNew | Place::Misspelt | Place::Unknown, _) | (_, Token::Null) => {}
            (Place::Object(_), _) => return Err(invalid(&self.path, "must be an object")),
            (Place::Array(_), _) => return Err(invalid(&self.path, "must be an array")),
            _ => return Err(invalid(&self.path, "must be a string")),
        }
        Ok(())
    }

    fn seconds(&self, token: Token<'_>) -> Result<Option<i64>, Failure> {
        let seconds = match token {
            Token::Null => return Ok(None),
            Token::Number(digits) => digits.text().and_then(|digits| digits.parse().ok()),
            _ => None,
        };
        seconds
            .map(Some)
            .ok_or_else(|| invalid(&self.path, "must be a whole number of seconds"))
    }

    fn close(&mut self) {
        if let Some(Frame {
            place: Place::Array(array),
            elements,
            ..
        }) = self.frames.pop()
        {
            self.set_length(array, elements);
        }
    }

    fn set_length(&mut self, array: Array, length: u16) {
        match array {
            Array::Entries(List::Authorities) => self.section.authorities.set_length(length),
            Array::Entries(_) => self.section.children.set_length(length),
            Array::Headers(id) => self.entry(id).header_count = length,
            Array::NoProxy => self.section.no_proxy.set_length(length),
        }
        if length == 0 {
            self.section.headers.retain(|header| match array {
                Array::Entries(list) => header.owner.list != list,
                Array::Headers(id) => header.owner != id,
                Array::NoProxy => true,
            });
        }
    }

    fn entry(&mut self, id: EntryId) -> &mut Entry {
        match id.list {
            List::Children => &mut self.section.children.stored[usize::from(id.index)],
            List::Replace => &mut self.section.replace,
            List::Authorities => &mut self.section.authorities.stored[usize::from(id.index)],
        }
    }

    fn optional(&mut self, field: Optional) -> &mut Option<Span> {
        match field {
            Optional::Source(id) => &mut self.entry(id).source,
            Optional::Hash(id) => &mut self.entry(id).hash,
            Optional::Compression(id) => &mut self.entry(id).compression,
            Optional::HeaderValue(slot) => &mut self.section.headers[slot].value,
            Optional::HttpProxy => &mut self.section.http_proxy,
            Optional::HttpsProxy => &mut self.section.https_proxy,
        }
    }
}

fn grow_to<T: Default>(
    stored: &mut heapless::VecView<T>,
    index: u16,
    limit: &'static str,
) -> Result<(), Failure> {
    if usize::from(index) == stored.len() {
        stored
            .push(T::default())
            .map_err(|_| Failure::limit(limit))?;
    }
    Ok(())
}
