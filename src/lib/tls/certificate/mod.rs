//! Reads X.509 certificates (RFC 5280 section 4.1). Trust is decided on what this says of a
//! certificate's signature, dates, limits and names, so what it cannot read never counts in a
//! certificate's favour: see [`Certificate::is_readable`].

mod extensions;
#[cfg(test)]
mod tests;

use core::fmt::{self, Display};
use core::ops::RangeInclusive;

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader, Tag, Tagged};
use rustls::pki_types::alg_id::RSA_ENCRYPTION;
use sha2::{Digest, Sha256};

use super::provider::SIGNATURES;
use crate::codec::Hex;

/// Object identifiers as they are encoded.
const NAME_PARTS: [(&[u8], &str); 3] = [
    (&[85, 4, 3], "CN"),
    (&[85, 4, 11], "OU"),
    (&[85, 4, 10], "O"),
];

/// The encoded lengths of keys from 2,048 to 8,192 bits.
const RSA_KEY_LENGTHS: RangeInclusive<usize> = 269..=1041;

#[derive(Clone, Copy)]
pub struct Certificate<'a> {
    pub der: &'a [u8],
    pub issuer: Name<'a>,
    pub subject: Name<'a>,
    pub not_before: Utc,
    pub not_after: Utc,
    has_readable_dates: bool,
    /// The signature's algorithm, as the signed part names it.
    algorithm: &'a [u8],
    /// The content of `subjectPublicKeyInfo`.
    key: &'a [u8],
    /// `None` in a version 1 certificate.
    extensions: Option<&'a [u8]>,
}

pub(super) enum Signature {
    Good,
    Wrong,
    /// It cannot be checked, for this reason.
    Unsupported(&'static str),
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let signed = elements(elements(der).next()?.value()).next()?;
        is_whole(signed.value()).then_some(())?;
        let mut fields = elements(signed.value()).peekable();
        let has_version = fields
            .next_if(|field| context_number(field) == Some(0))
            .is_some();
        let algorithm = fields.nth(1)?.value();
        let issuer = Name(fields.next()?.value());
        let mut validity = elements(fields.next()?.value()).map(Utc::of);
        let (not_before, not_after) = (validity.next()?, validity.next()?);
        let subject = Name(fields.next()?.value());
        let key = fields.next()?.value();
        let extensions = match fields.find(|field| context_number(field) == Some(3)) {
            Some(field) => Some(elements(field.value()).next()?.value()),
            None => has_version.then_some(&[][..]),
        };
        Some(Self {
            der,
            issuer,
            subject,
            not_before: not_before.unwrap_or(Utc(0)),
            not_after: not_after.unwrap_or(Utc(0)),
            has_readable_dates: not_before.and(not_after).is_some(),
            algorithm,
            key,
            extensions,
        })
    }

    /// Whether its dates and limits could all be read. Trust no certificate of which this is false.
    pub(super) fn is_readable(&self) -> bool {
        self.has_readable_dates && self.has_readable_extensions()
    }

    pub(super) fn signature_by(&self, issuer: &Self) -> Signature {
        let algorithms = SIGNATURES.all.iter();
        let mut fitting = algorithms.filter(|known| *known.signature_alg_id() == *self.algorithm);
        let (key_algorithm, key) = issuer.key_parts();
        if !issuer.has_supported_key() {
            return Signature::Unsupported(
                "a key in its chain is of a kind or size that is not supported",
            );
        }
        if fitting.clone().next().is_none() {
            return Signature::Unsupported("its signature algorithm is not supported");
        }
        let verified = fitting
            .find(|known| *known.public_key_alg_id() == *key_algorithm)
            .and_then(|known| {
                let (signed, signature) = self.signed_parts()?;
                let key = whole_bytes(key)?;
                known.verify_signature(key, signed, signature).ok()
            });
        verified.map_or(Signature::Wrong, |()| Signature::Good)
    }

    /// Whether signatures by this certificate's key can be checked here at all.
    pub fn has_supported_key(&self) -> bool {
        let (algorithm, key) = self.key_parts();
        let mut known = SIGNATURES.all.iter();
        known.any(|known| *known.public_key_alg_id() == *algorithm)
            && (algorithm != &*RSA_ENCRYPTION || RSA_KEY_LENGTHS.contains(&key.len()))
    }

    pub fn fingerprint(&self) -> impl Display + use<> {
        let digest = Sha256::digest(self.der);
        fmt::from_fn(move |f| Hex(&digest).fmt(f))
    }

    /// The key's algorithm, and its bits.
    fn key_parts(&self) -> (&'a [u8], &'a [u8]) {
        let mut fields = elements(self.key).map(AnyRef::value);
        (
            fields.next().unwrap_or_default(),
            fields.next().unwrap_or_default(),
        )
    }

    /// What was signed, and the signature.
    fn signed_parts(&self) -> Option<(&'a [u8], &'a [u8])> {
        let parts = elements(self.der).next()?.value();
        let mut rest = elements(parts).skip(1).map(AnyRef::value);
        rest.next().filter(|named| *named == self.algorithm)?;
        Some((encodings(parts).next()?, whole_bytes(rest.next()?)?))
    }
}

/// Each element with its tag and length, up to the first that is damaged.
fn encodings(der: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut reader = SliceReader::new(der).ok();
    core::iter::from_fn(move || reader.as_mut()?.tlv_bytes().ok())
}

fn elements(der: &[u8]) -> impl Iterator<Item = AnyRef<'_>> {
    encodings(der).map_while(|element| AnyRef::from_der(element).ok())
}

/// Whether [`elements`] gives all of `der`.
fn is_whole(der: &[u8]) -> bool {
    let read = encodings(der).zip(elements(der));
    read.map(|(encoding, _)| encoding.len()).sum::<usize>() == der.len()
}

/// Of a bit string, which starts with the number of its unused bits.
fn whole_bytes(bits: &[u8]) -> Option<&[u8]> {
    bits.strip_prefix(&[0])
}

fn context_number(field: &AnyRef<'_>) -> Option<u32> {
    field
        .tag()
        .is_context_specific()
        .then(|| field.tag().number().value())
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
    /// A time before 1970 counts as the start of 1970.
    fn of(field: AnyRef<'_>) -> Option<Self> {
        let since_1970 = match (field.tag(), field.value()) {
            (Tag::UtcTime, [b'5' | b'6', ..])
            | (Tag::GeneralizedTime, [b'1', b'9', b'0'..=b'6', ..]) => return Some(Self(0)),
            (Tag::UtcTime, _) => field.decode_as::<UtcTime>().ok()?.to_unix_duration(),
            _ => (field.decode_as::<GeneralizedTime>().ok()?).to_unix_duration(),
        };
        Some(Self(since_1970.as_secs()))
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
