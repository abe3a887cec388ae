//! What bootkube's log and a bootstrap machine's own records say.

use std::prelude::v1::*;

use super::text::{ErrorText, Kind, Line, Picker};
use crate::json::{Scanner, Token};
use crate::time::Instant;

const POD_STATUS: &str = "Pod Status:";
const PODS_ARE_UP: &str = "control plane components successfully started";
pub const COMPLETE: &str = "bootkube.service complete";
const MOST_PODS: usize = 8;

#[derive(Default)]
pub struct Bootkube {
    pub is_done: bool,
    /// The control plane's pods that are not Ready, each with its state.
    pods: Vec<(String, String)>,
}

impl Bootkube {
    pub fn on_line(&mut self, text: &str) {
        self.is_done |= text == COMPLETE;
        if text.contains(PODS_ARE_UP) {
            self.pods.clear();
        }
        let mut words = text
            .split_once(POD_STATUS)
            .map_or("", |(_, it)| it)
            .split_ascii_whitespace();
        if let (Some(pod), Some(state)) = (words.next(), words.next()) {
            self.pods.retain(|(known, _)| known != pod);
            if state != "Ready" && self.pods.len() < MOST_PODS {
                self.pods.push((pod.into(), state.into()));
            }
        }
    }

    /// The other pods need the API server's.
    pub fn awaited_pod(&self) -> Option<&(String, String)> {
        let api_server = self
            .pods
            .iter()
            .find(|(pod, _)| pod.ends_with("/kube-apiserver"));
        api_server.or(self.pods.first())
    }
}

/// The last failure in `/var/log/openshift/SERVICE.json` that no later success has mended.
#[derive(Clone, Default)]
pub struct Record {
    pub(super) stage: String,
    pub(super) error: Option<ErrorText>,
}

impl Record {
    /// Takes the file's next entry. `message` holds the last lines that the service had logged.
    pub fn add_entry(&mut self, stage: &str, result: &str, message: &str) {
        if result == "success" && (stage.is_empty() || stage == self.stage) {
            *self = Self::default();
        } else if result == "failure" {
            if !stage.is_empty() {
                self.stage = stage.into();
            }
            let mut picker = Picker::default();
            for line in message.lines().map(|text| Line::new(text, false)) {
                // The journal may have the cause that a summary leaves out.
                if line.kind() != Kind::Summary {
                    picker.feed(&line, line.kind(), false, Instant::default());
                }
            }
            self.error = picker.error().cloned().or(self.error.take());
        }
    }

    /// From the file or its end. It grows with each restart, and each entry starts with its time.
    pub fn of_json(json: &str) -> Self {
        let mut record = Self::default();
        for entry in json.split("\"timestamp\"").skip(1) {
            let entry = ["{\"\"", entry].concat();
            let [stage, result, message] =
                ["stage", "result", "errorMessage"].map(|key| string_in(&entry, key));
            record.add_entry(&stage, &result, &message);
        }
        record
    }
}

/// Empty if the object that `json` starts with has no such string.
fn string_in(json: &str, key: &str) -> String {
    let (mut is_wanted, mut found) = (false, String::new());
    // The syntax error at the object's end comes after all that is needed.
    let _ = Scanner::starting_at(0).feed(json.as_bytes(), &mut |event| {
        if let (true, Token::String(_)) = (is_wanted, event.token) {
            let inside = event.span.unquoted();
            found = unescaped(&json[inside.start as usize..inside.end as usize]);
        }
        is_wanted =
            matches!(event.token, Token::Key(name) if name.text().is_some_and(|name| name == key));
    });
    found
}

fn unescaped(text: &str) -> String {
    let pieces = serde_json_core::str::EscapedStr(text).fragments();
    let mut plain = String::new();
    for piece in pieces.map_while(Result::ok) {
        match piece {
            serde_json_core::str::EscapedStringFragment::NotEscaped(text) => plain += text,
            serde_json_core::str::EscapedStringFragment::Escaped(character) => {
                plain.push(character)
            }
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_has_the_last_failure_until_its_stage_succeeds() {
        let failed = r#"of a cut entry"}, {"timestamp": "t", "stage": "etcd", "phase": "stage end", "result": "failure",
            "errorMessage": "Waiting\nError: \"timestamp\" is bad\nBye"}, {"timestamp":"t","phase":"service end","result":"failure"},
            {"timestamp":"t","stage":"render","result":"success"}"#;
        let record = Record::of_json(failed);
        assert_eq!(record.stage, "etcd");
        assert_eq!(
            record.error.unwrap().shown(),
            r#"Error: "timestamp" is bad"#
        );
        let mended = Record::of_json(&format!(
            r#"{failed},{{"timestamp":"t","stage":"etcd","result":"success"}}]"#
        ));
        assert!(mended.stage.is_empty() && mended.error.is_none());
    }
}
