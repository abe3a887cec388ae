//! Makes reported text fit to show.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use serde_json::Value;

/// Spells out the characters that could move a terminal's cursor, or hide or reorder the text
/// around them.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        if is_active(character) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// The same for JSON, whose own escapes leave some of those characters as they are.
pub fn escape_controls_in_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            // Only blanks between values can be these.
            '\t' | '\n' | '\r' => shown.push(' '),
            _ if is_active(character) => shown += &format!("\\u{:04x}", u32::from(character)),
            _ => shown.push(character),
        }
    }
    shown
}

/// At most `limit` bytes, and a mark if there were more.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match text.len() <= limit {
        true => text.into(),
        false => format!("{}...", &text[..text.floor_char_boundary(limit)]).into(),
    }
}

fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// A value of any shape, as the fetcher's console words it.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(letters).collect()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Unlike `eprintln!`, this outlives a closed standard error.
pub fn log(message: impl Display) {
    let message = message.to_string();
    let _ = writeln!(
        io::stderr(),
        "ignfetch-collector: {}",
        escape_controls(&message)
    );
}
