//! A unit's last error. The pull and the daemon retry for ever, so only their log tells of it.

use std::process::Command;

use crate::host::Poller;
use crate::host::tool::{self, LONGEST_LINE};
use crate::host::{is_confidential, redacted};

/// The last error among the unit's latest lines, free of secrets.
pub async fn last_error(poller: &Poller, unit: &str) -> Option<String> {
    let mut journalctl = Command::new("journalctl");
    journalctl.args(["--quiet", "--no-pager", "--boot", "--output=cat"]);
    journalctl.args(["--lines=15", "--unit", unit]);
    let mut last = None;
    tool::run(poller, &mut journalctl, &mut |line| {
        if let Some(error) = error_in(&String::from_utf8_lossy(line)) {
            last = Some(redacted(error, line.len() >= LONGEST_LINE));
        }
    })
    .await;
    last.filter(|_| !is_confidential())
}

/// podman starts one with `Error`. The daemon says `error`, or logs it at that level.
fn error_in(line: &str) -> Option<&str> {
    let (level, message) = klog_entry(line).unwrap_or((b'I', line));
    let is_error = matches!(level, b'E' | b'F')
        || ["Error: ", "error: "]
            .iter()
            .any(|start| message.starts_with(start));
    // A brace starts a piece of a config, as JSON or as Go prints it.
    message.split('{').next().filter(|_| is_error)
}

/// The level and message of `E1225 10:00:00.000000    2301 update.go:46] message`.
fn klog_entry(line: &str) -> Option<(u8, &str)> {
    let (header, message) = line.split_once("] ")?;
    match header.as_bytes().get(..6)? {
        [level, date @ .., b' '] if date.iter().all(u8::is_ascii_digit) => Some((*level, message)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_are_taken_and_none_of_a_config() {
        let header = "1225 10:00:00.000000    2301 update.go:46]";
        let cases = [
            ("Error: no such host".into(), Some("Error: no such host")),
            (format!("W{header} error: [a] b"), Some("error: [a] b")),
            (format!("F{header} rebase failed"), Some("rebase failed")),
            (format!("E{header} bad: {{\"a\":1}}"), Some("bad: ")),
            (format!("I{header} Running: error: x"), None),
            ("Every [error] is fine".into(), None),
            ("  error: part of a file".into(), None),
        ];
        for (line, error) in cases {
            assert_eq!(error_in(&line), error, "{line}");
        }
    }
}
