//! The headers of a request for a config or a CA.

use core::fmt::{self, Display};

use crate::config::Spec;
use crate::failure::Code;
use crate::http;

/// The usual headers, each giving way to a custom one of the same name.
pub(super) struct Headers<'a> {
    pub custom: &'a str,
    /// The spec in `Accept`.
    pub asked: Option<Spec>,
    /// The version of the Ignition that this fetch stands in for.
    pub ignition: Option<&'a str>,
    pub last_code: Option<Code>,
}

impl Headers<'_> {
    pub(super) fn is_custom(&self, name: &str) -> bool {
        self.custom.lines().any(|line| {
            line.split(':')
                .next()
                .is_some_and(|custom| custom.eq_ignore_ascii_case(name))
        })
    }
}

impl Display for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut usual = |name, value: &dyn Display| match self.is_custom(name) {
            true => Ok(()),
            false => write!(f, "{name}: {value}\r\n"),
        };
        let agent = http::user_agent(self.last_code);
        match self.ignition {
            // Some servers go by how it starts.
            Some(version) => usual("User-Agent", &format_args!("Ignition/{version} {agent}"))?,
            None => usual("User-Agent", &agent)?,
        }
        if let Some(spec) = self.asked {
            usual("Accept", &accept(spec))?;
        }
        usual("Accept-Encoding", &"identity")?;
        f.write_str(self.custom)
    }
}

/// To the letter as Ignition words it, for servers that compare the whole header.
fn accept(spec: Spec) -> impl Display {
    const TYPE: &str = "application/vnd.coreos.ignition+json";
    fmt::from_fn(move |f| match spec.is_at_least(2, 3) {
        true => write!(f, "{TYPE};version={spec}, */*;q=0.1"),
        false => write!(
            f,
            "{TYPE}; version={spec}, {TYPE}; version=1; q=0.5, */*; q=0.1"
        ),
    })
}
