//! Bearer tokens. They come from files, because a command line is visible to every user.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{self, SystemRandom};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;

#[derive(PartialEq, Eq)]
pub struct Token(String);

impl Token {
    /// Writes a random token that only the owner can read. The file appears whole or not at all.
    pub fn create_if_missing(path: &Path) -> anyhow::Result<()> {
        let create = || {
            let random = rand::generate(&SystemRandom::new());
            let random = random.map_err(|_| anyhow!("the system gives no random numbers"))?;
            let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            writeln!(file, "{:032x}", u128::from_be_bytes(random.expose()))?;
            file.as_file().sync_all()?;
            file.persist_noclobber(path)?;
            anyhow::Ok(())
        };
        match path.exists() {
            true => Ok(()),
            false => create().with_context(|| format!("cannot make {}", path.display())),
        }
    }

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
