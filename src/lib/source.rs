//! Where a config comes from, and how that is shown.

use core::fmt::{Display, Write};

use crate::failure::Printable;
use crate::url::Url;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Url(&'a str),
    /// A local file; `-` is standard input.
    Path(&'a str),
    /// A local device whose content is padded with NULs, which need no warning.
    Padded(&'a str),
}

/// What is being fetched, in printable ASCII and free of secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// A redacted URL or a path, cut to fit.
    pub url: heapless::String<512>,
    /// The machine config pool, if the URL looks like an MCS's.
    pub pool: Option<heapless::String<64>>,
}

impl Target {
    pub fn named(name: impl Display) -> Self {
        let mut target = Self::default();
        let _ = write!(Printable(&mut target.url), "{name}");
        target
    }

    pub fn of_url(url: &Url<'_>) -> Self {
        Self {
            pool: crate::mcs::pool_of(url).and_then(|pool| pool.try_into().ok()),
            ..Self::named(url.redacted())
        }
    }
}
