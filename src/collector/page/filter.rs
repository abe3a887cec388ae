//! The query string that narrows the page and the API.

use serde::Serialize;

use crate::fleet::names::{as_mac, comparable, without_domain};
use crate::fleet::{Assessment, Flag, State};

#[derive(Clone, Default, PartialEq, Eq, Serialize)]
pub struct Filter {
    pub state: Option<String>,
    pub code: Option<String>,
    pub pool: Option<String>,
    pub cause: Option<String>,
    /// Part of a name, address, switch port, code or flag.
    pub q: Option<String>,
    /// How many of the page's machines of one cause to skip.
    pub from: Option<usize>,
    /// The machine, for the pages that are about one.
    pub id: Option<String>,
}

impl Filter {
    pub fn parse(query: Option<&str>) -> Result<Self, String> {
        let fields: Vec<(String, String)> = serde_urlencoded::from_str(query.unwrap_or_default())
            .map_err(|error| error.to_string())?;
        let field = |name: &str| {
            // A form sends its empty fields too.
            let mut given = fields
                .iter()
                .filter(|(key, value)| key == name && !value.trim().is_empty());
            match (given.next(), given.next()) {
                (_, Some(_)) => Err(format!("{name} is given twice")),
                (first, None) => Ok(first.map(|(_, value)| value.clone())),
            }
        };
        let state = field("state")?;
        // A script must not take a mistyped state for an empty list.
        if state
            .as_ref()
            .is_some_and(|state| State::from_name(state).is_none())
        {
            return Err(format!(
                "state must be one of {}",
                State::ALL.map(State::name).join(", ")
            ));
        }
        let from = field("from")?.map(|from| from.parse()).transpose();
        Ok(Self {
            state,
            code: field("code")?,
            pool: field("pool")?,
            cause: field("cause")?,
            q: field("q")?.map(|text| text.trim().into()),
            from: from.map_err(|_| "from must be a whole number")?,
            id: field("id")?,
        })
    }

    pub fn apply<'a>(
        &self,
        all: impl IntoIterator<Item = &'a Assessment>,
    ) -> impl Iterator<Item = &'a Assessment> {
        let search = self.q.as_deref().map(Search::new);
        all.into_iter().filter(move |one| {
            self.state
                .as_ref()
                .is_none_or(|state| one.state.name() == state)
                && self
                    .code
                    .as_deref()
                    .is_none_or(|code| one.code() == Some(code))
                && self
                    .pool
                    .as_deref()
                    .is_none_or(|pool| one.pool() == Some(pool))
                && self
                    .cause
                    .as_ref()
                    .is_none_or(|cause| one.cause().key() == *cause)
                && search.as_ref().is_none_or(|search| search.finds(one))
        })
    }

    /// Whether the search is for a whole name or address of this machine.
    pub fn is_exactly(&self, one: &Assessment) -> bool {
        self.q.as_deref().is_some_and(|sought| {
            let sought = as_mac(sought).unwrap_or_else(|| sought.into());
            let is_sought = |name: &str| name.eq_ignore_ascii_case(&sought);
            names_and_addresses(one)
                .any(|name| is_sought(name) || without_domain(name).is_some_and(is_sought))
        })
    }

    /// With its `?`, unless it is empty.
    pub fn query(&self) -> String {
        let query = serde_urlencoded::to_string(self).unwrap_or_default();
        if query.is_empty() {
            query
        } else {
            format!("?{query}")
        }
    }

    /// The link to `page` with this filter and one thing changed.
    pub fn link(&self, page: &str, change: impl FnOnce(&mut Self)) -> String {
        let mut changed = Self {
            from: None,
            ..self.clone()
        };
        change(&mut changed);
        format!("{page}{}", changed.query())
    }
}

fn names_and_addresses(one: &Assessment) -> impl Iterator<Item = &str> {
    one.names().chain(one.addresses())
}

struct Search {
    text: String,
    /// The digits alone, if it could be part of a MAC in any spelling.
    digits: Option<String>,
}

impl Search {
    fn new(text: &str) -> Self {
        let digits = text.replace([':', '-', '.', ' '], "").to_lowercase();
        let is_like_address = text.contains('.') && text.split('.').all(|part| part.len() < 4);
        let is_like_mac = digits.len() >= 4 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        Self {
            text: comparable(text) + if text.ends_with('.') { "." } else { "" },
            digits: (is_like_mac && !is_like_address).then_some(digits),
        }
    }

    fn finds(&self, one: &Assessment) -> bool {
        let has_digits = |name: &str| {
            let is_mac = name.len() == 17 && name.as_bytes()[2] == b':';
            self.digits
                .as_ref()
                .is_some_and(|digits| is_mac && name.replace(':', "").contains(digits))
        };
        let flags = one.flags().map(|flag| Flag::name(flag) as &str);
        let csr = one.csr().map(|csr| &*csr.name);
        let texts = names_and_addresses(one).chain(one.switches()).chain(csr);
        let mut texts = texts.chain(one.code()).chain(flags);
        texts.any(|text| text.to_lowercase().contains(&self.text) || has_digits(text))
    }
}
