//! What a certificate's extensions allow (RFC 5280 section 4.2), read as Go reads them.

use core::fmt::{self, Display};
use core::net::IpAddr;

use der::asn1::AnyRef;
use der::{Tag, Tagged};

use super::{Certificate, context_number, elements, is_whole, write_lossy};

// Object identifiers as they are encoded.
const KEY_USAGE: &[u8] = &[85, 29, 15];
const SUBJECT_ALT_NAME: &[u8] = &[85, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[85, 29, 19];
const NAME_CONSTRAINTS: &[u8] = &[85, 29, 30];
const REVOCATION_LISTS: &[u8] = &[85, 29, 31];
const POLICIES: &[u8] = &[85, 29, 32];
const EXTENDED_KEY_USAGE: &[u8] = &[85, 29, 37];
const ANY_PURPOSE: &[u8] = &[85, 29, 37, 0];
const SERVER_AUTH: &[u8] = &[43, 6, 1, 5, 5, 7, 3, 1];

/// Those that are enforced, each with the type of its content.
const ENFORCED: [(&[u8], Tag); 5] = [
    (KEY_USAGE, Tag::BitString),
    (SUBJECT_ALT_NAME, Tag::Sequence),
    (BASIC_CONSTRAINTS, Tag::Sequence),
    (NAME_CONSTRAINTS, Tag::Sequence),
    (EXTENDED_KEY_USAGE, Tag::Sequence),
];
const KEY_CERT_SIGN: u8 = 0x04;
const DNS_NAME: Option<u32> = Some(2);
const IP_ADDRESS: Option<u32> = Some(7);

struct Extension<'a> {
    id: &'a [u8],
    is_critical: bool,
    content: &'a [u8],
}

impl<'a> Extension<'a> {
    fn parse(extension: AnyRef<'a>) -> Option<Self> {
        let mut fields = elements(extension.value()).peekable();
        let id = fields.next()?.value();
        let is_critical = fields.next_if(|field| field.tag() == Tag::Boolean);
        Some(Self {
            id,
            is_critical: is_critical.is_some_and(is_true),
            content: fields.next()?.value(),
        })
    }
}

impl<'a> Certificate<'a> {
    /// As in Go, a version 1 root may issue others, having no way to say that it may not.
    pub fn may_issue(&self) -> bool {
        self.extensions.is_none() || self.is_ca()
    }

    pub(in crate::tls) fn is_ca(&self) -> bool {
        self.fields(BASIC_CONSTRAINTS).next().is_some_and(is_true)
    }

    /// How many CAs may stand between this one and the server's certificate.
    pub(in crate::tls) fn path_length(&self) -> usize {
        match self.fields(BASIC_CONSTRAINTS).nth(1) {
            Some(length) => length.decode_as::<u32>().unwrap_or(0) as usize,
            None => usize::MAX,
        }
    }

    /// A key usage with no bit set limits nothing.
    pub(in crate::tls) fn may_sign_certificates(&self) -> bool {
        let bits = self.content(KEY_USAGE).and_then(|bits| bits.get(1..));
        let bits = bits.unwrap_or_default();
        bits.iter().all(|&byte| byte == 0) || bits[0] & KEY_CERT_SIGN != 0
    }

    pub(in crate::tls) fn allows_servers(&self) -> bool {
        let mut purposes = self.fields(EXTENDED_KEY_USAGE).peekable();
        purposes.peek().is_none()
            || purposes.any(|purpose| matches!(purpose.value(), SERVER_AUTH | ANY_PURPOSE))
    }

    pub(in crate::tls) fn constrains_names(&self) -> bool {
        self.content(NAME_CONSTRAINTS).is_some()
    }

    pub(in crate::tls) fn has_unknown_critical_extension(&self) -> bool {
        let is_known = |id| {
            matches!(id, REVOCATION_LISTS | POLICIES)
                || ENFORCED.iter().any(|(known, _)| *known == id)
        };
        self.each_extension()
            .any(|extension| extension.is_critical && !is_known(extension.id))
    }

    /// A limit that is damaged, hidden behind damage or given twice must not pass for no limit.
    pub(super) fn has_readable_extensions(&self) -> bool {
        let list = self.extensions.unwrap_or_default();
        let is_readable = |(id, tag): (&[u8], Tag)| {
            let mut found = self.each_extension().filter(|found| found.id == id);
            let is_sound = |content: AnyRef<'_>| {
                content.tag() == tag && (tag != Tag::Sequence || is_whole(content.value()))
            };
            let first = found.next().map(|found| elements(found.content).next());
            first.is_none_or(|content| content.is_some_and(is_sound)) && found.next().is_none()
        };
        is_whole(list)
            && elements(list).all(|extension| Extension::parse(extension).is_some())
            && ENFORCED.into_iter().all(is_readable)
    }

    /// Whether a subject alternative name covers `host`, a name or an address.
    pub(crate) fn is_for(&self, host: &str) -> bool {
        if let Ok(address) = host.parse::<IpAddr>() {
            let mut listed = self.alternative_names(IP_ADDRESS).filter_map(ip_address);
            return listed.any(|listed| listed.to_canonical() == address.to_canonical());
        }
        let bare = host.strip_suffix('.').unwrap_or(host);
        let is_host = |name: &[u8]| {
            name.eq_ignore_ascii_case(host.as_bytes()) || name.eq_ignore_ascii_case(bare.as_bytes())
        };
        self.alternative_names(DNS_NAME).any(is_host) || self.has_wildcard_for(bare)
    }

    /// A star stands for the whole first label, and for no more.
    pub fn has_wildcard_for(&self, host: &str) -> bool {
        let Some((_, domain)) = host.split_once('.') else {
            return false;
        };
        self.alternative_names(DNS_NAME)
            .filter_map(|name| name.strip_prefix(b"*."))
            .any(|name| name.eq_ignore_ascii_case(domain.as_bytes()))
    }

    /// The DNS and IP subject alternative names, to be shown.
    pub fn names(&self) -> impl Iterator<Item = impl Display + use<'a>> + use<'a> {
        let is_host = |name: &AnyRef<'_>| matches!(context_number(name), DNS_NAME | IP_ADDRESS);
        self.fields(SUBJECT_ALT_NAME).filter(is_host).map(|name| {
            fmt::from_fn(
                move |f| match (context_number(&name), ip_address(name.value())) {
                    (IP_ADDRESS, Some(address)) => write!(f, "IP:{address}"),
                    _ => write_lossy(f, name.value()),
                },
            )
        })
    }

    fn alternative_names(&self, kind: Option<u32>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.fields(SUBJECT_ALT_NAME)
            .filter(move |name| context_number(name) == kind)
            .map(AnyRef::value)
    }

    /// Of the sequence that an extension holds.
    fn fields(&self, id: &[u8]) -> impl Iterator<Item = AnyRef<'a>> + use<'a> {
        elements(self.content(id).unwrap_or_default())
    }

    fn content(&self, id: &[u8]) -> Option<&'a [u8]> {
        let extension = self.each_extension().find(|extension| extension.id == id)?;
        elements(extension.content).next().map(AnyRef::value)
    }

    fn each_extension(&self) -> impl Iterator<Item = Extension<'a>> + use<'a> {
        elements(self.extensions.unwrap_or_default()).filter_map(Extension::parse)
    }
}

fn is_true(field: AnyRef<'_>) -> bool {
    field.tag() == Tag::Boolean && field.value() == [0xff]
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes)
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .ok()
}
