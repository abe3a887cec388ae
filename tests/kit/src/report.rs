//! Reports, checked as they are read.

use std::ops::Deref;
use std::path::Path;
use std::{env, fmt, fs};

use serde_json::Value;

/// Names the directory in which [`Report::expect`] leaves an empty file for each code that it saw.
pub const CODES_VARIABLE: &str = "IGNFETCH_TEST_CODES";
const CONSOLE_MARK: &str = "@ignfetch ";
const LONGEST_REPORT: usize = 1400;

/// Index it like JSON: `report["evidence"]["status"]`.
#[derive(Clone, PartialEq)]
pub struct Report(Value);

impl Report {
    /// Insists on valid JSON within the size limit, with no secret or control character.
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        assert!(
            json.len() <= LONGEST_REPORT,
            "a report of {} bytes: {json}",
            json.len()
        );
        assert_clean(json);
        let value = match serde_json::from_str(json) {
            Ok(value) => value,
            Err(error) => panic!("a report is not JSON ({error}): {json}"),
        };
        assert_strings_clean(&value);
        Self(value)
    }

    /// The reports on the complete `@ignfetch CRC JSON` lines of a console. Each CRC must be right.
    #[track_caller]
    pub fn all_in(console: &str) -> Vec<Self> {
        let complete = console
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        (complete.filter_map(crc_and_json))
            .map(|(crc, json)| {
                assert_eq!(crc, crc_of(json), "a report's CRC is wrong: {json}");
                Self::parse(json)
            })
            .collect()
    }

    /// Empty if there is none.
    pub fn code(&self) -> &str {
        self.text("code")
    }

    pub fn state(&self) -> &str {
        self.text("state")
    }

    pub fn is_watchers(&self) -> bool {
        self["stage"] == "initramfs" || self["stage"] == "install"
    }

    /// On a slow host the watcher speaks before the NIC's driver has loaded, under a stand-in id.
    pub fn is_from_before_the_nic(&self) -> bool {
        self["stage"] == "initramfs" && self["machine"]["macs"].is_null()
    }

    pub fn event(&self) -> &str {
        self.text("event")
    }

    /// Asserts the code, the state and some of the evidence, and counts the code as covered.
    ///
    /// `evidence` is an object. In its strings `*` stands for any text, and `"*"` alone for any
    /// value; `null` means that the key must be absent.
    #[track_caller]
    pub fn expect(&self, code: &str, state: &str, evidence: Value) -> &Self {
        assert_eq!((self.code(), self.state()), (code, state), "in {self}");
        for (key, pattern) in evidence.as_object().expect("evidence is an object") {
            let actual = &self["evidence"][key];
            assert!(
                fits(actual, pattern),
                "evidence.{key} should be {pattern} in {self}"
            );
        }
        if let Some(directory) = env::var_os(CODES_VARIABLE).filter(|_| !code.is_empty()) {
            fs::write(Path::new(&directory).join(code), "").expect("the codes directory exists");
        }
        self
    }

    /// Asserts that the hint holds these words.
    #[track_caller]
    pub fn advises(&self, words: &str) -> &Self {
        assert!(
            self.text("hint").contains(words),
            "the hint lacks {words:?} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn does_not_advise(&self, words: &str) -> &Self {
        assert!(
            !self.text("hint").contains(words),
            "the hint has {words:?} in {self}"
        );
        self
    }

    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }
}

impl Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub(crate) fn holds_whole_report(line: &str) -> bool {
    crc_and_json(line).is_some_and(|(crc, json)| crc == crc_of(json))
}

fn crc_and_json(line: &str) -> Option<(&str, &str)> {
    let (_, rest) = line.trim_end().split_once(CONSOLE_MARK)?;
    Some(rest.split_once(' ').unwrap_or((rest, "")))
}

fn crc_of(json: &str) -> String {
    format!("{:08x}", crc32fast::hash(json.as_bytes()))
}

/// Asserts that output holds no planted secret, in any letter case, and no control character but
/// the line feed.
#[track_caller]
pub fn assert_clean(output: &str) {
    for line in output.split('\n') {
        assert!(
            !line.to_ascii_uppercase().contains("CANARY-"),
            "a secret got out: {line:?}"
        );
        assert!(
            !line.contains(char::is_control),
            "a control character got out: {line:?}"
        );
    }
}

/// JSON's escapes hide control characters from a search of the text.
fn assert_strings_clean(value: &Value) {
    match value {
        Value::String(text) => {
            assert_clean(text);
            assert!(!text.contains('\n'), "a line feed got out: {text:?}");
        }
        Value::Array(items) => items.iter().for_each(assert_strings_clean),
        Value::Object(fields) => fields.values().for_each(assert_strings_clean),
        _ => {}
    }
}

fn fits(actual: &Value, pattern: &Value) -> bool {
    match (actual, pattern) {
        (_, Value::String(pattern)) if pattern == "*" => !actual.is_null(),
        (Value::String(text), Value::String(pattern)) => fits_wildcards(text, pattern),
        (Value::Array(items), Value::Array(patterns)) => {
            items.len() == patterns.len()
                && items
                    .iter()
                    .zip(patterns)
                    .all(|(item, pattern)| fits(item, pattern))
        }
        _ => actual == pattern,
    }
}

fn fits_wildcards(text: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return text == pattern;
    };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len())
            .filter_map(|at| text.get(at..))
            .any(|rest| fits_wildcards(rest, pattern))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_complete_marked_lines_are_reports() {
        let reports = Report::all_in("boot\r\n[1.0] @ignfetch a3a6bf43 {}\r\n@ignfetch a3a6bf43 {");
        assert_eq!(reports, [Report(json!({}))]);
    }

    #[test]
    #[should_panic(expected = "a3a6bf43")]
    fn a_wrong_crc_fails_the_test() {
        Report::all_in("@ignfetch 00000000 {}\n");
    }

    #[test]
    #[should_panic(expected = "a report of 1401 bytes")]
    fn an_oversized_report_fails_the_test() {
        Report::parse(&format!("{{}}{}", " ".repeat(1399)));
    }

    #[test]
    #[should_panic(expected = "a secret got out")]
    fn a_lower_cased_secret_fails_the_test() {
        assert_clean("fine\nhttp://canary-host/");
    }

    #[test]
    #[should_panic(expected = "a control character got out")]
    fn an_escaped_control_character_fails_the_test() {
        Report::parse(r#"{"evidence":{"names":["\u001b[2J"]}}"#);
    }

    #[test]
    fn patterns_match_whole_values() {
        assert!(fits(&json!(["127.0.0.1:80", 5]), &json!(["127.*:80", "*"])));
        assert!(!fits(&json!("127.0.0.1:8080"), &json!("127.*:80")));
        assert!(!fits(&json!(null), &json!("*")));
        assert!(!fits(&json!(500), &json!("500")));
    }
}
