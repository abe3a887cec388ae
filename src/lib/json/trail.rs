//! Tells the path of each token near the top of a document.

use super::{Event, Token};

/// Stands in a path for any element of an array.
pub const ELEMENT: &str = "[]";
const OTHER_KEY: &str = "";

pub struct Trail {
    names: &'static [&'static str],
    steps: [&'static str; 6],
}

impl Trail {
    /// Keys that are not among `names` appear in paths as the empty string.
    pub const fn new(names: &'static [&'static str]) -> Self {
        Self {
            names,
            steps: [OTHER_KEY; _],
        }
    }

    /// Must see every event. Gives the path of the value that the event is or belongs to; for a
    /// deep value, only the start of it, ending in the empty string.
    pub fn follow(&mut self, event: &Event<'_>) -> &[&'static str] {
        let deepest = self.steps.len() - 1;
        match event.token {
            Token::Key(key) if event.depth <= deepest => {
                self.steps[event.depth - 1] = key
                    .find_key(self.names, |name| name)
                    .map_or(OTHER_KEY, |name| name);
            }
            Token::OpenArray if event.depth < deepest => self.steps[event.depth] = ELEMENT,
            _ => {}
        }
        &self.steps[..event.depth.min(self.steps.len())]
    }
}
