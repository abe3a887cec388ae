//! Who may do what. The write token is on every machine, so it allows nothing but sending reports.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use super::refusal::Refusal;
use crate::files::Token;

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
                Token::create_if_missing(&path)?;
                *file = Some(path);
            }
        }
        Ok(())
    }

    /// `loopback_names` are the host names of a collector that listens on loopback.
    pub fn read(&self, loopback_names: Option<Vec<String>>) -> anyhow::Result<Access> {
        let load = |path: &Option<PathBuf>| path.as_deref().map(Token::read).transpose();
        let write = load(&self.write_token_file)?;
        let read = load(&self.read_token_file)?;
        let admin = load(&self.admin_token_file)?;
        for (one, other) in [(&write, &read), (&write, &admin), (&read, &admin)] {
            ensure!(
                one.is_none() || one != other,
                "the write, read and admin tokens must differ"
            );
        }
        Ok(Access {
            write,
            read,
            admin,
            loopback_names,
        })
    }
}

pub struct Access {
    write: Option<Token>,
    read: Option<Token>,
    admin: Option<Token>,
    loopback_names: Option<Vec<String>>,
}

impl Access {
    pub fn allow_write(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        self.write
            .iter()
            .try_for_each(|token| require(token, "write", headers))
    }

    pub fn allow_read(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match (&self.read, &self.loopback_names) {
            (Some(token), _) => require(token, "read", headers),
            (None, Some(names)) => require_own_host(names, headers),
            (None, None) => Ok(()),
        }
    }

    pub fn allow_admin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        require(self.admin()?, "admin", headers)
    }

    /// For a form. A browser adds a saved password to another site's request too, so only a token
    /// that was typed into the form counts.
    pub fn allow_admin_form(&self, typed: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let token = self.admin()?;
        let is_foreign = headers
            .get("sec-fetch-site")
            .is_some_and(|site| site != "same-origin");
        let why = match () {
            () if is_foreign => "this form was sent from another site",
            () if !token.is(typed.trim()) => "that is not the admin token",
            () => return Ok(()),
        };
        Err(Refusal::new(StatusCode::FORBIDDEN, why))
    }

    pub fn admin(&self) -> Result<&Token, Refusal> {
        let why = "deleting is off: start the collector with --admin-token-file";
        self.admin
            .as_ref()
            .ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, why))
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

fn require(token: &Token, kind: &str, headers: &HeaderMap) -> Result<(), Refusal> {
    let offered = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    if offered.is_some_and(|offered| token.is_in(offered)) {
        return Ok(());
    }
    let why = format!("this needs the {kind} token, as a bearer token or as the password");
    Err(Refusal::new(StatusCode::UNAUTHORIZED, why))
}
