//! Who may do what. The write token is on every machine, so it allows nothing but sending reports.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock, RwLockReadGuard};

use anyhow::ensure;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use super::refusal::Refusal;
use crate::files::{Followed, Tokens};

#[derive(clap::Args)]
pub struct TokenFiles {
    /// Require this token to send reports [default off loopback: write.token beside the database]
    #[arg(long, value_name = "FILE")]
    pub write_token_file: Option<PathBuf>,
    /// Require this token for the page, the API and metrics [default off loopback: read.token beside the database]
    #[arg(long, value_name = "FILE")]
    pub read_token_file: Option<PathBuf>,
    /// Let this token delete machines
    #[arg(long, value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
    /// Require only the tokens that are given, even off loopback
    #[arg(long)]
    no_tokens: bool,
}

impl TokenFiles {
    /// Takes the write and read tokens that were not given from beside the database, and makes
    /// those that are not there yet.
    pub fn default_to_files_beside(&mut self, database: &Path) -> anyhow::Result<()> {
        for (file, name) in [
            (&mut self.write_token_file, "write.token"),
            (&mut self.read_token_file, "read.token"),
        ] {
            if file.is_none() && !self.no_tokens {
                let path = std::path::absolute(database.with_file_name(name))?;
                Tokens::create_if_missing(&path)?;
                *file = Some(path);
            }
        }
        Ok(())
    }

    pub fn followed(&self) -> Followed {
        let files = [
            &self.write_token_file,
            &self.read_token_file,
            &self.admin_token_file,
        ];
        Followed::new(files.into_iter().flatten().cloned())
    }

    pub fn read(&self) -> anyhow::Result<Keys> {
        let load = |path: &Option<PathBuf>| path.as_deref().map(Tokens::read).transpose();
        let write = load(&self.write_token_file)?;
        let read = load(&self.read_token_file)?;
        let admin = load(&self.admin_token_file)?;
        for (one, other) in [(&write, &read), (&write, &admin), (&read, &admin)] {
            let both = one.as_ref().zip(other.as_ref());
            ensure!(
                both.is_none_or(|(one, other)| !one.share_one_with(other)),
                "the write, read and admin tokens must differ"
            );
        }
        Ok(Keys { write, read, admin })
    }
}

/// The tokens for each right.
pub struct Keys {
    write: Option<Tokens>,
    read: Option<Tokens>,
    admin: Option<Tokens>,
}

impl Keys {
    fn admin(&self) -> Result<&Tokens, Refusal> {
        let why = "deleting is off: start the collector with --admin-token-file";
        (self.admin.as_ref()).ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, why))
    }
}

pub struct Access {
    pub tokens: Arc<RwLock<Keys>>,
    /// The host names of a collector that listens on loopback.
    pub loopback_names: Option<Vec<String>>,
}

impl Access {
    fn keys(&self) -> RwLockReadGuard<'_, Keys> {
        self.tokens.read().expect("a panic ends the program")
    }

    pub fn needs_write_token(&self) -> bool {
        self.keys().write.is_some()
    }

    pub fn allow_write(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        (self.keys().write.iter()).try_for_each(|tokens| require(tokens, "write", headers))
    }

    pub fn allow_read(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match (&self.keys().read, &self.loopback_names) {
            (Some(tokens), _) => require(tokens, "read", headers),
            (None, Some(names)) => require_own_host(names, headers),
            (None, None) => Ok(()),
        }
    }

    pub fn allow_admin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        require(self.keys().admin()?, "admin", headers)
    }

    /// For a form. A browser adds a saved password to another site's request too, so only a token
    /// that was typed into the form counts.
    pub fn allow_admin_form(&self, typed: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let is_right = self.keys().admin()?.include(typed.trim());
        let is_foreign = headers
            .get("sec-fetch-site")
            .is_some_and(|site| site != "same-origin");
        let why = match () {
            () if is_foreign => "this form was sent from another site",
            () if !is_right => "that is not the admin token",
            () => return Ok(()),
        };
        Err(Refusal::new(StatusCode::FORBIDDEN, why))
    }

    pub fn allow_deleting(&self) -> Result<(), Refusal> {
        self.keys().admin().map(drop)
    }
}

/// Any web page can make a browser post to any address, loopback included. Browsers mark each
/// such post, and no machine does.
pub fn refuse_browsers(headers: &HeaderMap) -> Result<(), Refusal> {
    if headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site") {
        let why = "a web page may not send reports";
        return Err(Refusal::new(StatusCode::FORBIDDEN, why));
    }
    Ok(())
}

/// A web page that points its own name at loopback (DNS rebinding) may read the answers. It cannot
/// do that with an address or with `localhost`.
fn require_own_host(names: &[String], headers: &HeaderMap) -> Result<(), Refusal> {
    let is_own = |authority: Authority| {
        let host = authority.host().trim_end_matches('.');
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || names.iter().any(|name| name.eq_ignore_ascii_case(host))
    };
    let mut hosts = headers.get_all(HOST).iter();
    if hosts.all(|host| Authority::try_from(host.as_bytes()).is_ok_and(is_own)) {
        return Ok(());
    }
    let why = "this host name is not the collector's: use its address or localhost, \
        or start it with --read-token-file or --public-url";
    Err(Refusal::new(StatusCode::FORBIDDEN, why))
}

fn require(tokens: &Tokens, kind: &str, headers: &HeaderMap) -> Result<(), Refusal> {
    let offered = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    if offered.is_some_and(|offered| tokens.allow(offered)) {
        return Ok(());
    }
    let why = format!("this needs the {kind} token, as a bearer token or as the password");
    Err(Refusal::new(StatusCode::UNAUTHORIZED, why))
}
