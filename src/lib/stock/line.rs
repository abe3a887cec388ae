//! Only known kinds of line are taken, so the config that a failing stage dumps is never among them.

use crate::stage::APPLYING;

/// How Go and its `flag` package start their last words, which bypass Ignition's log, and how
/// Ignition starts those that lack its usual lead.
const LAST_WORDS: [&str; 8] = [
    "panic: ",
    "fatal error: ",
    "flag provided but",
    "invalid value ",
    "'--",
    "reading state: ",
    "writing state: ",
    "failed to generate fetcher: ",
];
/// How lines start that only Ignition logs, besides its requests.
const OWN_WORDS: [&str; 12] = [
    "Ignition failed: ",
    "Ignition finished ",
    "Ignition 2.",
    "Ignition v",
    "Stage: ",
    "error at ",
    "warning at ",
    "failed to fetch config: ",
    "failed to acquire config: ",
    "not a config (empty): ",
    "fetch: fetch ",
    "Full config:",
];
const LEVELS: [&str; 5] = ["CRITICAL", "ERROR", "WARNING", "INFO", "DEBUG"];

/// Its text may still hold secrets.
#[derive(Clone, Copy)]
pub enum Line<'a> {
    /// Why Ignition exits.
    Fatal(&'a str),
    /// A step went wrong. Old releases say no more than this.
    Error(&'a str),
    /// Where and how a config breaks its spec.
    Invalid(&'a str),
    /// A request begins: its URL and number, unless the line was cut.
    Attempt(Option<(&'a str, u32)>),
    /// What came of it, such as `GET result: OK` or `PUT error: ...`.
    Answer(&'a str),
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (level, text) = Self::split(line)?;
        if let Some(cause) = text.strip_prefix("Ignition failed: ") {
            Some(Self::Fatal(cause))
        } else if LAST_WORDS.iter().any(|start| text.starts_with(start)) {
            Some(Self::Fatal(text))
        } else if text.starts_with("error at ") {
            // A third part would quote the config.
            let end = text.match_indices(": ").nth(1);
            Some(Self::Invalid(&text[..end.map_or(text.len(), |(at, _)| at)]))
        } else if level == "CRITICAL"
            || (level.is_empty()
                && (text.starts_with("failed to ") || text.contains(": [failed] ")))
        {
            Some(Self::Error(text))
        } else {
            Self::of_request(text)
        }
    }

    /// Whether Ignition has printed this as part of its log, and at a level above debug.
    pub fn is_above_debug(line: &[u8]) -> bool {
        (LEVELS[..4].iter()).any(|level| line.starts_with(level.as_bytes()))
    }

    /// Whether a line that does not name its program is Ignition's.
    pub fn is_ignitions(line: &str) -> bool {
        let Some((level, text)) = Line::split(line) else {
            return false;
        };
        let (step, rest) = text.split_once(": ").unwrap_or_default();
        let is_of_stage =
            APPLYING.contains(&step) && (rest.contains("op(") || rest.ends_with(" passed"));
        // Ignition pads the level, as scripts do not.
        (!level.is_empty() && line[level.len()..].starts_with(' '))
            || is_of_stage
            || OWN_WORDS.iter().any(|start| text.starts_with(start))
            || (text.starts_with(['G', 'P']) && Line::of_request(text).is_some())
    }

    /// The level, which only standard output shows, and the message. `None` for a line of the dump.
    pub fn split(line: &'a str) -> Option<(&'a str, &'a str)> {
        // Up to 2.6 at least, no line feed follows the dump.
        let line = (line.strip_prefix('}').filter(|rest| rest.starts_with('C'))).unwrap_or(line);
        if line.starts_with([' ', '\t', '{', '}', '"']) {
            return None;
        }
        let leveled = (line.split_once(": ")).map(|(level, text)| (level.trim_end(), text));
        let leveled = leveled.filter(|(level, _)| LEVELS.contains(level));
        Some(leveled.unwrap_or(("", line)))
    }

    /// The verb follows the names of the steps in progress, as in `files: op(1): GET`.
    fn of_request(mut text: &'a str) -> Option<Self> {
        let rest = loop {
            match text.split_once(' ')? {
                (step, rest) if step.ends_with(':') => text = rest,
                (verb, rest) if verb.bytes().all(|byte| byte.is_ascii_uppercase()) => break rest,
                _ => return None,
            }
        };
        if rest.starts_with("error:") || rest.starts_with("result:") {
            return Some(Self::Answer(text.trim_end()));
        }
        let numbered = rest.rsplit_once(": attempt #");
        let numbered = numbered.and_then(|(url, number)| Some((url, number.trim().parse().ok()?)));
        rest.starts_with("http").then_some(Self::Attempt(numbered))
    }
}
