//! Hashes as configs write them: `sha256-HEX` or `sha512-HEX`.

use core::fmt;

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

/// Shows bytes as lower-case hex.
pub struct Hex<'a>(pub &'a [u8]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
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
