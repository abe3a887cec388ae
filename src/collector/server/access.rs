//! Who may do what. The write token is on every machine, so it allows nothing but sending reports.

use std::path::PathBuf;

use anyhow::ensure;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};

use super::refusal::Refusal;
use crate::files::Token;

#[derive(clap::Args)]
pub struct TokenFiles {
    /// Require this token to send reports
    #[arg(long, value_name = "FILE")]
    write_token_file: Option<PathBuf>,
    /// Require this token for the page, the API and metrics
    #[arg(long, value_name = "FILE")]
    read_token_file: Option<PathBuf>,
    /// Let this token delete machines
    #[arg(long, value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
}

impl TokenFiles {
    pub fn read(&self) -> anyhow::Result<Tokens> {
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
        Ok(Tokens { write, read, admin })
    }
}

pub struct Tokens {
    write: Option<Token>,
    read: Option<Token>,
    admin: Option<Token>,
}

impl Tokens {
    pub fn allow_write(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        self.write
            .iter()
            .try_for_each(|token| require(token, "write", headers))
    }

    pub fn allow_read(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        self.read
            .iter()
            .try_for_each(|token| require(token, "read", headers))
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

    /// What to warn of when the network can reach the collector.
    pub fn exposures(&self) -> impl Iterator<Item = &'static str> {
        [
            (
                &self.write,
                "anyone who can connect may send reports; see --write-token-file",
            ),
            (
                &self.read,
                "anyone who can connect may read reports; see --read-token-file",
            ),
        ]
        .into_iter()
        .filter_map(|(token, warning)| token.is_none().then_some(warning))
    }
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
