//! What makes the faults of two machines one cause.

use std::hash::{Hash, Hasher};

use ignfetch::failure::{Code, Topic};

use crate::report::{LONGEST_NAME, Report};
use crate::text::shortened;

/// Stands between a cause and its hint in a key.
pub const BEFORE_HINT: &str = " -- ";
const LONGEST_HINT: usize = 400;

/// A code, and as much of where it happened as bears on its cause.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub code: Box<str>,
    pub known: Option<Code>,
    /// Such as `HTTP_5XX at api-int.demo.test:22623 for pool worker`.
    pub label: Box<str>,
    /// The label, the gist of the error and any unusual hint, which tell this cause from every other.
    pub key: Box<str>,
    /// Whether the file that was asked for matters.
    pub is_about_file: bool,
    /// An MCS answers 500, and the bootstrap server sometimes 404, for a pool it does not have.
    pub may_be_unknown_pool: bool,
    pub is_about_spec: bool,
    /// An MCS gives no reason with these. Only its log has one.
    pub is_bare_status: bool,
}

impl Hash for Fault {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl Fault {
    pub fn of(code: &str, report: &Report) -> Self {
        let known = Code::from_name(code);
        let topic = known.map_or(Topic::Other, Code::topic);
        let (server, path) = report.server_and_path().unzip();
        let pool = report.pool.as_deref();
        let is_about_file = matches!(topic, Topic::Http | Topic::Tftp | Topic::Content)
            && known.is_some_and(|code| code.first_state() != ignfetch::failure::State::Waiting)
            && pool.is_none();
        let path = path.filter(|_| is_about_file).map(gist);
        let places = match topic {
            Topic::Link | Topic::Address | Topic::Machine => vec![],
            Topic::Stage => vec![(" in stage ", Some(report.stage.as_str()))],
            // Below HTTP the server cannot know which pool is wanted.
            Topic::Dns | Topic::Tcp | Topic::Proxy | Topic::Tls | Topic::Certificate => {
                vec![(" at ", server)]
            }
            _ => vec![
                (" at ", server),
                (" for pool ", pool),
                (" for ", path.as_deref()),
            ],
        };
        let mut label = String::from(shortened(code, LONGEST_NAME));
        for (lead, place) in places {
            label.extend(place.map(|place| format!("{lead}{}", shortened(place, LONGEST_NAME))));
        }
        let error = ["mirror_error", "error", "message"]
            .into_iter()
            .find_map(|key| report.fact(key));
        let key =
            match error.filter(|_| matches!(topic, Topic::Stage | Topic::Machine | Topic::Other)) {
                Some(error) => format!("{label}: {}", shortened(&gist(error), LONGEST_NAME)),
                None => label.clone(),
            };
        // Another next step is another problem.
        let key = match report
            .advice()
            .filter(|it| Some(*it) != known.map(Code::hint))
        {
            Some(hint) => format!("{key}{BEFORE_HINT}{}", shortened(hint, LONGEST_HINT)),
            None => key,
        };
        let is_500 = report
            .evidence
            .get("status")
            .is_none_or(|status| status == 500);
        Self {
            code: shortened(code, LONGEST_NAME).into(),
            known,
            label: label.into(),
            key: key.into(),
            is_about_file,
            may_be_unknown_pool: known == Some(Code::HttpNotFound)
                || (known == Some(Code::Http5xx) && is_500),
            is_bare_status: matches!(
                known,
                Some(Code::Http5xx | Code::HttpNotFound | Code::SpecAcceptRejected)
            ),
            is_about_spec: matches!(
                known,
                Some(Code::SpecAcceptRejected | Code::SpecUnsupported)
            ),
        }
    }
}

/// Puts `*` for numbers, addresses and hashes, so that `node-7.ign` and `node-8.ign` are one
/// problem, and `/dev/sdb` and a tang server are two.
fn gist(text: &str) -> String {
    let is_apart = |character: char| !character.is_ascii_alphanumeric();
    let mut gist = String::new();
    for piece in text.split_inclusive(is_apart) {
        let word = piece.trim_end_matches(is_apart);
        let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_number = is_hex
            && (word.contains(char::is_numeric) || (word.len() == 2 && gist.ends_with([':', '-'])));
        for (at, character) in piece.char_indices() {
            if !(character.is_ascii_digit() || (is_number && at < word.len())) {
                gist.push(character);
            } else if !gist.ends_with('*') {
                gist.push('*');
            }
        }
    }
    gist
}
