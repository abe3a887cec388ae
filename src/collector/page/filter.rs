//! The query string that narrows the page and the API.

use std::net::IpAddr;

use serde::Serialize;

use crate::fleet::names::{as_mac, comparable, is_same_host, without_domain};
use crate::fleet::{Assessment, Flag, State, rollout};

#[derive(Clone, Default, PartialEq, Eq, Serialize)]
pub struct Filter {
    pub state: Option<String>,
    pub code: Option<String>,
    pub pool: Option<String>,
    pub cluster: Option<String>,
    pub cause: Option<String>,
    /// The step of the rollout that a machine is in, and one that it has come to.
    pub step: Option<String>,
    pub reached: Option<String>,
    /// Part of a name, address, switch port, server, code or flag.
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
        let step = |name| match field(name)? {
            Some(key) if rollout::phase_of(&key).is_none() => Err(format!(
                "{name} must be one of {}",
                rollout::keys().join(", ")
            )),
            key => Ok(key),
        };
        let from = field("from")?.map(|from| from.parse()).transpose();
        Ok(Self {
            state,
            code: field("code")?,
            pool: field("pool")?,
            cluster: field("cluster")?,
            cause: field("cause")?,
            step: step("step")?,
            reached: step("reached")?,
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
        let [step, reached] =
            [&self.step, &self.reached].map(|key| rollout::phase_of(key.as_ref()?));
        all.into_iter().filter(move |one| {
            let is_at = |phase: Option<usize>, test: fn(&_, _) -> bool| {
                phase.is_none_or(|phase| one.passages().is_some_and(|it| test(&it, phase)))
            };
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
                && (self.cluster.as_deref()).is_none_or(|it| one.cluster.as_deref() == Some(it))
                && is_at(step, rollout::is_within)
                && is_at(reached, rollout::has_reached)
                && search.as_ref().is_none_or(|search| search.finds(one))
        })
    }

    /// Whether the search is for a whole name or address of this machine.
    pub fn is_exactly(&self, one: &Assessment) -> bool {
        (self.q.as_deref()).is_some_and(|text| goes_by(one, &whole_name(text)))
    }

    /// Exact matches stand apart from the rest, unless they are all that there is.
    pub fn set_exact_apart<'a>(
        &self,
        found: impl Iterator<Item = &'a Assessment>,
    ) -> (Vec<&'a Assessment>, Vec<&'a Assessment>) {
        let (exact, others): (Vec<_>, Vec<_>) = found.partition(|one| self.is_exactly(one));
        if others.is_empty() {
            (others, exact)
        } else {
            (exact, others)
        }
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

/// A name as people paste it: an address with its prefix or in brackets, or a MAC as PXE spells it.
fn whole_name(text: &str) -> String {
    let address = text
        .split('/')
        .next()
        .unwrap_or(text)
        .trim_matches(['[', ']']);
    match text.strip_prefix("01-").and_then(as_mac) {
        Some(mac) => mac,
        None if address.parse::<IpAddr>().is_ok() => comparable(address),
        None => comparable(text),
    }
}

/// Either side may leave out the domain.
fn goes_by(one: &Assessment, name: &str) -> bool {
    let label = without_domain(name);
    let has_other_domain =
        |known: &str| label.is_some() && without_domain(known) == label && known != name;
    one.addresses()
        .any(|it| it == name || (it.contains(':') && name.contains(':') && comparable(it) == name))
        || (one.names().any(|known| is_same_host(known, name))
            && !one.names().any(has_other_domain))
}

struct Search {
    text: String,
    whole: String,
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
            whole: whole_name(text),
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
        let server = one.fault().and_then(|fault| fault.server.as_deref());
        let mut texts = texts.chain(one.code()).chain(flags).chain(server);
        texts.any(|text| text.to_lowercase().contains(&self.text) || has_digits(text))
            || goes_by(one, &self.whole)
    }
}
