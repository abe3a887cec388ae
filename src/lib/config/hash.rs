//! Hashes as configs write them: `sha256-HEX` or `sha512-HEX`.

use core::fmt;

use ring::digest::{Context, SHA512};
use sha2::{Digest as _, Sha256};

use crate::codec::Hex;
use crate::failure::Failure;
use crate::spool::Extent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    Sha256([u8; 32]),
    Sha512([u8; 64]),
}

impl Digest {
    /// Takes either letter case. The error is the rule that `text` breaks.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.split_once('-') {
            Some((function, hex)) if function.eq_ignore_ascii_case("sha256") => from_hex(hex)
                .map(Self::Sha256)
                .ok_or("sha256- must be followed by 64 hex digits"),
            Some((function, hex)) if function.eq_ignore_ascii_case("sha512") => from_hex(hex)
                .map(Self::Sha512)
                .ok_or("sha512- must be followed by 128 hex digits"),
            _ => Err("a hash must start with sha256- or sha512-"),
        }
    }

    /// The hash of `content` by the same function as this one.
    pub fn recomputed(&self, content: Extent<'_>) -> Result<Self, Failure> {
        let mut hasher = Hasher::to_check(Some(self));
        content.read(&mut |bytes| {
            hasher.update(bytes);
            Ok(())
        })?;
        Ok(hasher.finish().0)
    }
}

/// Always takes the SHA-512, which reports give, and the SHA-256 too where one is to be checked.
pub struct Hasher {
    /// Every byte of a config passes through this, and ring's is faster than sha2's.
    sha512: Context,
    sha256: Option<Sha256>,
}

impl Hasher {
    pub fn to_check(expected: Option<&Digest>) -> Self {
        Self {
            sha512: Context::new(&SHA512),
            sha256: matches!(expected, Some(Digest::Sha256(_))).then(Sha256::new),
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.sha512.update(bytes);
        if let Some(sha256) = &mut self.sha256 {
            sha256.update(bytes);
        }
    }

    /// The digest to hold against the expected one, and the SHA-512.
    pub fn finish(self) -> (Digest, [u8; 64]) {
        let mut sha512 = [0; 64];
        sha512.copy_from_slice(self.sha512.finish().as_ref());
        (
            self.sha256.map_or(Digest::Sha512(sha512), |sha256| {
                Digest::Sha256(sha256.finalize().into())
            }),
            sha512,
        )
    }
}

/// Stands for a string of any length where strings are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    pub fn of(bytes: &[u8]) -> Self {
        Self::finish(Sha256::new_with_prefix(bytes))
    }

    pub fn of_string(string: Extent<'_>) -> Result<Self, Failure> {
        let mut hasher = Sha256::new();
        string.read_string(&mut |text| {
            hasher.update(text);
            Ok(())
        })?;
        Ok(Self::finish(hasher))
    }

    pub fn of_extent(extent: Extent<'_>) -> Result<Self, Failure> {
        let mut hasher = Sha256::new();
        extent.read(&mut |bytes| {
            hasher.update(bytes);
            Ok(())
        })?;
        Ok(Self::finish(hasher))
    }

    /// The fingerprint of the pair of this string and `bytes`.
    pub fn and(self, bytes: &[u8]) -> Self {
        Self::finish(Sha256::new_with_prefix(self.0).chain_update(bytes))
    }

    fn finish(hasher: Sha256) -> Self {
        let digest = hasher.finalize();
        Self(core::array::from_fn(|index| digest[index]))
    }
}

fn from_hex<const N: usize>(hex: &str) -> Option<[u8; N]> {
    if hex.len() != 2 * N {
        return None;
    }
    let mut bytes = [0; N];
    for (index, digit) in hex.chars().enumerate() {
        bytes[index / 2] = bytes[index / 2] << 4 | digit.to_digit(16)? as u8;
    }
    Some(bytes)
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sha256(bytes) => write!(f, "sha256-{}", Hex(bytes)),
            Self::Sha512(bytes) => write!(f, "sha512-{}", Hex(bytes)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    #[test]
    fn either_case_gives_the_same_digest() {
        let lower = format!("sha256-{}", "0a".repeat(32));
        assert_eq!(Digest::parse(&lower), Ok(Digest::Sha256([10; 32])));
        assert_eq!(
            Digest::parse(&lower.to_uppercase()).unwrap().to_string(),
            lower
        );
    }

    #[test]
    fn wrong_length_digits_and_functions_are_refused() {
        for (function, hex) in [
            ("sha512", "0a"),
            ("sha256", "0g"),
            ("sha256", "é"),
            ("md5", "0a"),
        ] {
            assert!(Digest::parse(&format!("{function}-{}", hex.repeat(32))).is_err());
        }
    }
}
