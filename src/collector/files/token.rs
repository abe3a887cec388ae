//! Bearer tokens. They come from files, because a command line is visible to every user.

use std::path::Path;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

#[derive(PartialEq, Eq)]
pub struct Token(String);

impl Token {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = super::read_text(path)
            .with_context(|| format!("cannot read the token file {}", path.display()))?;
        let token = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{200b}');
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold one token of printable ASCII, without spaces",
            path.display()
        );
        Ok(Self(token.into()))
    }

    pub fn authorization(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Takes the token as a bearer token or, for browsers, as any user's password.
    pub fn is_in(&self, authorization: &str) -> bool {
        offered(authorization).is_some_and(|offered| self.is(&offered))
    }

    pub fn is(&self, offered: &str) -> bool {
        Sha256::digest(offered)
            .ct_eq(&Sha256::digest(&self.0))
            .into()
    }
}

fn offered(authorization: &str) -> Option<String> {
    let (scheme, value) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.into())
        }
        _ => None,
    }
}
