//! Named facts in one buffer of bounded size. All text passes through here, and leaves as printable ASCII.

use core::fmt::{self, Display, Write};
use std::string::String;

/// Starts a report's line on a console.
pub const MARK: &str = "@ignfetch ";

const CAPACITY: usize = 768;
/// Keeps one long value, often a server's, from crowding out the rest. A SHA-512 fits.
const LONGEST_TEXT: usize = 240;
const LONGEST_LIST: usize = 320;
const CUT_MARK: &str = "...";

// An entry is its key, a kind mark, its value and `END`. Values never hold control characters.
const TEXT: char = '\x01';
const NUMBER: char = '\x02';
const FLAG: char = '\x03';
const LIST: char = '\x04';
const ITEM_END: char = '\x05';
const END: char = '\n';

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Evidence {
    /// On the heap, because a failure is passed up through every layer, and each move of one that
    /// held its text would cost code and stack.
    entries: String,
    trimmed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Text(&'a str),
    Number(i64),
    Flag(bool),
    List(Items<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Items<'a>(&'a str);

impl<'a> Items<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a str> + Clone {
        self.0.split_terminator(ITEM_END)
    }
}

impl Evidence {
    pub const fn new() -> Self {
        Self {
            entries: String::new(),
            trimmed: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether something was cut or left out for lack of room.
    pub fn is_trimmed(&self) -> bool {
        self.trimmed
    }

    pub fn text(&mut self, key: &str, value: &dyn Display) {
        let value = self.printable(value);
        self.push(key, TEXT, &value);
    }

    pub fn number(&mut self, key: &str, value: impl TryInto<i64>) {
        let value = self.printable(&value.try_into().unwrap_or(i64::MAX));
        self.push(key, NUMBER, &value);
    }

    pub fn flag(&mut self, key: &str, value: bool) {
        self.push(key, FLAG, if value { "1" } else { "" });
    }

    pub fn list(&mut self, key: &str, items: impl IntoIterator<Item: Display>) {
        let mut joined = heapless::String::new();
        for item in items {
            self.join(&mut joined, &item);
        }
        self.push(key, LIST, &joined);
    }

    /// Adds what `other` has, as far as there is room.
    pub fn append(&mut self, other: &Self) {
        self.trimmed |= other.trimmed;
        for (key, kind, value) in other.entries() {
            self.push(key, kind, value);
        }
    }

    pub fn get(&self, key: &str) -> Option<Value<'_>> {
        self.iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Value<'_>)> + Clone {
        self.entries().filter_map(|(key, kind, value)| {
            let value = match kind {
                NUMBER => Value::Number(value.parse().ok()?),
                FLAG => Value::Flag(!value.is_empty()),
                LIST => Value::List(Items(value)),
                _ => Value::Text(value),
            };
            Some((key, value))
        })
    }

    fn entries(&self) -> impl Iterator<Item = (&str, char, &str)> + Clone {
        self.entries.split_terminator(END).filter_map(|entry| {
            let (key, rest) = entry.split_at(entry.bytes().position(|byte| byte < b' ')?);
            Some((key, rest.chars().next()?, &rest[1..]))
        })
    }

    fn join(&mut self, joined: &mut heapless::String<LONGEST_LIST>, item: &dyn Display) {
        let item = self.printable(item);
        if joined.len() + item.len() < LONGEST_LIST {
            let _ = write!(joined, "{item}{ITEM_END}");
        } else {
            self.trimmed = true;
        }
    }

    /// The first value given for a key stands: it comes from the layer nearest the fault.
    fn push(&mut self, key: &str, kind: char, value: &str) {
        if self.get(key).is_some() {
            return;
        }
        if self.entries.len() + key.len() + value.len() + 2 <= CAPACITY {
            let _ = write!(self.entries, "{key}{kind}{value}{END}");
        } else {
            self.trimmed = true;
        }
    }

    fn printable(&mut self, value: &dyn Display) -> heapless::String<LONGEST_TEXT> {
        let mut text = heapless::String::new();
        if write!(Printable(&mut text), "{value}").is_err() {
            text.truncate(LONGEST_TEXT - CUT_MARK.len());
            let _ = text.push_str(CUT_MARK);
            self.trimmed = true;
        }
        text
    }
}

/// Passes printable ASCII on and spells every other byte as `\xNN`, so that text from a server
/// cannot move the cursor or forge a line. The `@` of a report's console mark is spelt so too.
pub struct Printable<W>(pub W);

impl<W: Write> Write for Printable<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let begins_mark =
            |at: usize| text.as_bytes()[at..].starts_with(MARK.trim_ascii_end().as_bytes());
        text.bytes()
            .enumerate()
            .try_for_each(|(at, byte)| match byte {
                b' '..=b'~' if !begins_mark(at) => self.0.write_char(byte.into()),
                _ => write!(self.0, "\\x{byte:02x}"),
            })
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => f.write_str(if *flag { "yes" } else { "no" }),
            Self::List(Items("")) => f.write_str("none"),
            Self::List(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                write!(f, "{}{item}", if index == 0 { "" } else { ", " })
            }),
        }
    }
}

impl Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter()
            .enumerate()
            .try_for_each(|(index, (key, value))| {
                write!(f, "{}{key}: {value}", if index == 0 { "" } else { "; " })
            })
    }
}

impl fmt::Debug for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    #[test]
    fn every_kind_of_value_comes_back() {
        let mut evidence = Evidence::new();
        evidence.text("peer", &"192.0.2.5:22623");
        evidence.number("gap_s", -7);
        evidence.flag("rtc", false);
        evidence.list("tried", ["3.5.0", "3.4.0"]);
        evidence.list("sans", [""; 0]);
        assert_eq!(evidence.get("gap_s"), Some(Value::Number(-7)));
        assert_eq!(
            evidence.to_string(),
            "peer: 192.0.2.5:22623; gap_s: -7; rtc: no; tried: 3.5.0, 3.4.0; sans: none"
        );
        assert!(!evidence.is_trimmed());
    }

    #[test]
    fn control_characters_become_inert() {
        let mut evidence = Evidence::new();
        evidence.text("name", &"a\x1b[2J\n\u{9b}");
        assert_eq!(
            evidence.get("name"),
            Some(Value::Text(r"a\x1b[2J\x0a\xc2\x9b"))
        );
    }

    #[test]
    fn long_values_are_cut_and_leave_room_for_others() {
        let mut evidence = Evidence::new();
        evidence.text("name", &"x".repeat(5000));
        evidence.list("sans", ["a.example.test"; 500]);
        evidence.number("status", 500);
        assert!(evidence.is_trimmed());
        assert_eq!(evidence.get("status"), Some(Value::Number(500)));
    }
}
