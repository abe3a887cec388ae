//! The query string that narrows the page and the API.

use serde::{Deserialize, Serialize};

use crate::fleet::{Assessment, State};

#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Filter {
    pub state: Option<String>,
    pub pool: Option<String>,
    pub cause: Option<String>,
    /// Part of a name, address, code or flag.
    pub q: Option<String>,
    /// How many of the page's machines of one cause to skip.
    pub from: Option<usize>,
}

impl Filter {
    /// A script must not take a mistyped state for an empty list.
    pub fn check(&self) -> Result<(), String> {
        if given(&self.state).is_some_and(|state| State::from_name(state).is_none()) {
            return Err(format!(
                "state must be one of {}",
                State::ALL.map(State::name).join(", ")
            ));
        }
        Ok(())
    }

    pub fn apply<'s, 'a>(
        &self,
        all: &'s [Assessment<'a>],
    ) -> impl Iterator<Item = &'s Assessment<'a>> {
        let sought = given(&self.q).map(|text| text.trim().to_lowercase());
        all.iter().filter(move |one| {
            given(&self.state).is_none_or(|state| one.state.name() == state)
                && given(&self.pool).is_none_or(|pool| one.pool == Some(pool))
                && given(&self.cause).is_none_or(|cause| one.cause().key() == cause)
                && sought.as_ref().is_none_or(|sought| mentions(one, sought))
        })
    }

    /// The link to this filter with one thing changed.
    pub fn link(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut changed = Self {
            from: None,
            ..self.clone()
        };
        change(&mut changed);
        format!(
            "./?{}",
            serde_urlencoded::to_string(changed).unwrap_or_default()
        )
    }
}

/// A form sends its empty fields too.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

fn mentions(one: &Assessment, sought: &str) -> bool {
    let addresses = one
        .latest()
        .into_iter()
        .flat_map(|report| &report.machine.addresses);
    [Some(one.id), one.name, one.code()]
        .into_iter()
        .flatten()
        .chain(one.machine.into_iter().flat_map(|machine| machine.names()))
        .chain(addresses.map(String::as_str))
        .chain(
            one.findings
                .iter()
                .map(|finding| finding.flag.name() as &str),
        )
        .any(|text| text.to_lowercase().contains(sought))
}
