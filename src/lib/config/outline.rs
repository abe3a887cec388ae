//! What one pass over a document tells: its version, and where its parts are.

use super::{Spec, invalid};
use crate::failure::{Code, Failure};
use crate::json::{Event, Span, Token, Trail};

#[derive(Clone, Copy)]
pub struct Outline {
    pub spec: Spec,
    /// From the first `ignition` key to the end of the last one's value.
    pub section: Span,
    pub last_brace: u32,
    /// Whether anything outside `ignition` says something.
    pub has_content: bool,
}

pub struct Outliner {
    trail: Trail,
    version: heapless::String<64>,
    wrong_type: Option<(&'static str, &'static str)>,
    section: Option<Span>,
    last_brace: u32,
    has_content: bool,
}

impl Default for Outliner {
    fn default() -> Self {
        Self {
            trail: Trail::new(&["ignition", "version"]),
            version: heapless::String::new(),
            wrong_type: None,
            section: None,
            last_brace: 0,
            has_content: false,
        }
    }
}

impl Outliner {
    pub fn visit(&mut self, event: &Event<'_>) {
        match (self.trail.follow(event), event.token) {
            ([], _) => self.last_brace = event.span.start,
            (["ignition"], token) => {
                self.section.get_or_insert(event.span).end = event.span.end;
                if token.is_scalar() || token == Token::OpenArray {
                    self.wrong_type = Some(("$.ignition", "must be an object"));
                }
            }
            (["ignition", "version"], Token::Key(_) | Token::Null) => {}
            (["ignition", "version"], Token::String(text)) => {
                let version = text.text().and_then(|text| text.as_str().try_into().ok());
                self.version = version.unwrap_or_else(|| core::iter::once('?').collect());
            }
            (["ignition", "version"], _) => {
                self.wrong_type = Some(("$.ignition.version", "must be a string"))
            }
            (["ignition", ..], _) => {}
            (path, token) => {
                self.has_content |= token.is_scalar() || path[1..].contains(&crate::json::ELEMENT)
            }
        }
    }

    /// `newest` is the newest spec accepted; without it, the newest known of either line.
    pub fn finish(&self, newest: Option<Spec>) -> Result<Outline, Failure> {
        if let Some((path, rule)) = self.wrong_type {
            return Err(invalid(path, rule));
        }
        let section = self
            .section
            .filter(|_| !self.version.is_empty())
            .ok_or_else(|| Failure::new(Code::SpecMissing))?;
        let found = Spec::parse(&self.version);
        let newest = newest.unwrap_or(found.map_or(Spec::NEWEST, Spec::newest_of_line));
        match found.filter(|&found| newest.accepts(found)) {
            Some(spec) => Ok(Outline {
                spec,
                section,
                last_brace: self.last_brace,
                has_content: self.has_content,
            }),
            None => Err(Failure::new(Code::SpecUnsupported)
                .text("found", self.shown_version())
                .text(
                    "accepted",
                    format_args!("{} to {}", newest.oldest_of_major(), newest.newest_stable()),
                )),
        }
    }

    /// Whatever else stands there is config content, which no report may hold.
    fn shown_version(&self) -> &str {
        let is_version = self
            .version
            .trim_start_matches('v')
            .starts_with(|first: char| first.is_ascii_digit())
            && self
                .version
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'.' | b'-' | b'+'));
        if is_version {
            &self.version
        } else {
            "not a version number"
        }
    }
}
