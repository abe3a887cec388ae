//! Bearer tokens. They come from files, because a command line is visible to every user.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{self, SystemRandom};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;

/// Those of one file. Any of them will do, since old boot images keep theirs. Never empty.
pub struct Tokens(Vec<String>);

impl Tokens {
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
        let lines = text
            .lines()
            .map(|it| it.trim_matches(|c: char| c.is_whitespace() || c == '\u{200b}'));
        let tokens: Vec<_> = lines
            .filter(|it| !it.is_empty() && !it.starts_with("# "))
            .collect();
        ensure!(
            !tokens.is_empty() && tokens.concat().bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold one token on each line, of printable ASCII without spaces",
            path.display()
        );
        Ok(Self(tokens.into_iter().map(Into::into).collect()))
    }

    /// With the first.
    pub fn authorization(&self) -> String {
        format!("Bearer {}", self.0[0])
    }

    pub fn share_one_with(&self, other: &Self) -> bool {
        self.0.iter().any(|token| other.0.contains(token))
    }

    /// Takes a token as a bearer token or, for browsers, as any user's password.
    pub fn allow(&self, authorization: &str) -> bool {
        offered(authorization).is_some_and(|offered| self.include(&offered))
    }

    pub fn include(&self, offered: &str) -> bool {
        let offered = Sha256::digest(offered);
        (self.0.iter()).any(|token| offered.ct_eq(&Sha256::digest(token)).into())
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
