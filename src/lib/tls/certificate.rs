//! The fields of an X.509 certificate that explain a failure (RFC 5280 section 4.1).

use core::fmt::{self, Display};
use core::net::IpAddr;

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, SliceReader, Tag, Tagged};
use rustls::pki_types::alg_id::RSA_ENCRYPTION;
use sha2::{Digest, Sha256};

use crate::codec::Hex;

// Object identifiers as they are encoded.
const SUBJECT_ALT_NAME: &[u8] = &[85, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[85, 29, 19];
const NAME_PARTS: [(&[u8], &str); 3] = [
    (&[85, 4, 3], "CN"),
    (&[85, 4, 11], "OU"),
    (&[85, 4, 10], "O"),
];

/// The encoded length of a 2048-bit key with the smallest exponent.
const SHORTEST_RSA_KEY: usize = 269;

#[derive(Clone, Copy)]
pub struct Certificate<'a> {
    pub der: &'a [u8],
    pub issuer: Name<'a>,
    pub subject: Name<'a>,
    pub not_before: Utc,
    pub not_after: Utc,
    /// The content of `subjectPublicKeyInfo`.
    key: &'a [u8],
    /// `None` in a version 1 certificate.
    extensions: Option<&'a [u8]>,
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let signed = elements(elements(der).next()?.value()).next()?;
        let mut fields = elements(signed.value()).peekable();
        let has_version = fields
            .next_if(|field| context_number(field) == Some(0))
            .is_some();
        let issuer = Name(fields.nth(2)?.value());
        let mut validity = elements(fields.next()?.value());
        let subject = Name(fields.next()?.value());
        let key = fields.next()?.value();
        let extensions = fields.find(|field| context_number(field) == Some(3));
        let extensions = extensions
            .and_then(|field| elements(field.value()).next())
            .map(AnyRef::value);
        Some(Self {
            der,
            issuer,
            subject,
            not_before: Utc::of(validity.next()?),
            not_after: Utc::of(validity.next()?),
            key,
            extensions: has_version.then(|| extensions.unwrap_or_default()),
        })
    }

    /// As in Go, a version 1 certificate may issue others, having no way to say that it may not.
    pub fn may_issue(&self) -> bool {
        let is_true = |field: AnyRef<'_>| field.tag() == Tag::Boolean && field.value() != [0];
        self.extensions.is_none()
            || self
                .extension(BASIC_CONSTRAINTS)
                .next()
                .is_some_and(is_true)
    }

    /// Whether signatures by this certificate's key can be checked here at all.
    pub fn has_supported_key(&self) -> bool {
        let mut fields = elements(self.key).map(AnyRef::value);
        let (algorithm, key) = (
            fields.next().unwrap_or_default(),
            fields.next().unwrap_or_default(),
        );
        let mut known = super::provider::SIGNATURES.all.iter();
        known.any(|known| *known.public_key_alg_id() == *algorithm)
            && (algorithm != &*RSA_ENCRYPTION || key.len() >= SHORTEST_RSA_KEY)
    }

    /// Whether a wildcard covers `host`. webpki wants two labels after the star, but Go does not.
    pub fn has_wildcard_for(&self, host: &str) -> bool {
        let Some((_, domain)) = host.split_once('.') else {
            return false;
        };
        let names = self
            .extension(SUBJECT_ALT_NAME)
            .filter(|name| context_number(name) == Some(2));
        names
            .filter_map(|name| name.value().strip_prefix(b"*."))
            .any(|name| name.eq_ignore_ascii_case(domain.as_bytes()))
    }

    /// The DNS and IP subject alternative names.
    pub fn names(&self) -> impl Iterator<Item = impl Display + use<'a>> + use<'a> {
        let is_host = |name: &AnyRef<'_>| matches!(context_number(name), Some(2 | 7));
        self.extension(SUBJECT_ALT_NAME)
            .filter(is_host)
            .map(|name| {
                fmt::from_fn(
                    move |f| match (context_number(&name), ip_address(name.value())) {
                        (Some(7), Some(address)) => write!(f, "IP:{address}"),
                        _ => write_lossy(f, name.value()),
                    },
                )
            })
    }

    pub fn fingerprint(&self) -> impl Display + use<> {
        let digest = Sha256::digest(self.der);
        fmt::from_fn(move |f| Hex(&digest).fmt(f))
    }

    /// The fields of the sequence that an extension holds.
    fn extension(&self, id: &[u8]) -> impl Iterator<Item = AnyRef<'a>> + use<'a> {
        let content = elements(self.extensions.unwrap_or_default()).find_map(|extension| {
            let mut fields = elements(extension.value());
            fields.next().filter(|found| found.value() == id)?;
            elements(fields.last()?.value()).next()
        });
        elements(content.map(AnyRef::value).unwrap_or_default())
    }
}

fn elements(der: &[u8]) -> impl Iterator<Item = AnyRef<'_>> {
    let mut reader = SliceReader::new(der).ok();
    core::iter::from_fn(move || AnyRef::decode(reader.as_mut()?).ok())
}

fn context_number(field: &AnyRef<'_>) -> Option<u32> {
    field
        .tag()
        .is_context_specific()
        .then(|| field.tag().number().value())
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes)
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .ok()
}

fn write_lossy(f: &mut fmt::Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    bytes
        .utf8_chunks()
        .try_for_each(|chunk| f.write_str(chunk.valid()))
}

/// A distinguished name, compared by its encoding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name<'a>(&'a [u8]);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (id, label) in NAME_PARTS {
            for attribute in elements(self.0).flat_map(|set| elements(set.value())) {
                let mut fields = elements(attribute.value()).map(AnyRef::value);
                if fields.next() == Some(id) {
                    write!(f, "{separator}{label}=")?;
                    write_lossy(f, fields.next().unwrap_or_default())?;
                    separator = " ";
                }
            }
        }
        Ok(())
    }
}

/// Seconds since 1970, shown as in RFC 3339.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Utc(pub u64);

impl Utc {
    /// A time that cannot be read, such as one before 1970, counts as the start of 1970.
    fn of(field: AnyRef<'_>) -> Self {
        let since_1970 = match field.tag() {
            Tag::UtcTime => field
                .decode_as::<UtcTime>()
                .map(|time| time.to_unix_duration()),
            _ => field
                .decode_as::<GeneralizedTime>()
                .map(|time| time.to_unix_duration()),
        };
        Self(since_1970.unwrap_or_default().as_secs())
    }
}

impl Display for Utc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match der::DateTime::from_unix_duration(core::time::Duration::from_secs(self.0)) {
            Ok(time) => time.fmt(f),
            Err(_) => f.write_str("after 9999"),
        }
    }
}
