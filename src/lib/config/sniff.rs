//! Names what a body that is not JSON is instead.

use crate::failure::{Clue, Code, Fact, Failure};
use crate::json::SyntaxError;

/// How much of a body's start is looked at.
pub const START: usize = 2048;

/// How `{"`, `{` and white space, gzip, and a byte-order mark begin in base64.
const BASE64_STARTS: [&[u8]; 5] = [b"ey", b"ew", b"H4sI", b"77u/", b"//57"];

// The kinds that have a hint of their own.
const SCRIPT: &str = "script";
const CLOUD_CONFIG: &str = "cloud-config";
const MACHINE_CONFIG: &str = "machineconfig";
const SECRET: &str = "secret";

/// The code and kind of what `start` begins, if it is something known.
pub fn recognise(start: &[u8]) -> Option<(Code, &'static str)> {
    let start = start.trim_ascii_start();
    let lines = || {
        start
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii_end)
    };
    let has_line = |prefix: &[u8]| lines().any(|line| line.starts_with(prefix));
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(byte);
    Some(match start {
        [b'{' | b'[' | b'"', ..] => return None,
        [b'<', b'?', ..] => (Code::BodyHtml, "xml"),
        [b'<', ..] => (Code::BodyHtml, "html"),
        [b'#', b'!', ..] => (Code::BodyYaml, SCRIPT),
        _ if start.starts_with(b"#cloud-config") => (Code::BodyYaml, CLOUD_CONFIG),
        _ if has_line(b"kind: Secret") || has_line(b"  userData: ") => (Code::BodyYaml, SECRET),
        _ if has_line(b"variant:") => (Code::BodyYaml, "butane"),
        _ if has_line(b"kind: MachineConfig") || has_line(b"apiVersion: machineconfiguration") => {
            (Code::BodyYaml, MACHINE_CONFIG)
        }
        _ if lines()
            .find(|line| !line.is_empty() && !line.starts_with(b"#"))
            .is_some_and(begins_yaml) =>
        {
            (Code::BodyYaml, "yaml")
        }
        _ if BASE64_STARTS.iter().any(|prefix| start.starts_with(prefix))
            && start.iter().all(is_base64) =>
        {
            (Code::BodyBase64, "base64")
        }
        _ => return None,
    })
}

fn begins_yaml(line: &[u8]) -> bool {
    let key = line
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
        .count();
    let starts_lower_case = line.first().is_some_and(u8::is_ascii_lowercase);
    line == b"---" || (starts_lower_case && matches!(line[key..], [b':'] | [b':', b' ', ..]))
}

/// Adds a kind that [`recognise`] gave.
pub fn with_kind(failure: Failure, kind: &str) -> Failure {
    let failure = failure.text(Fact::Kind.key(), kind);
    match kind {
        SCRIPT | CLOUD_CONFIG => failure.noting(Clue::ForCloudInit),
        MACHINE_CONFIG => failure.noting(Clue::MachineConfigServed),
        SECRET => failure.noting(Clue::SecretServed),
        _ => failure,
    }
}

/// Explains a body that begins with `start` and has this syntax error.
pub fn explain(start: &[u8], error: SyntaxError) -> Failure {
    if let Some((code, kind)) = recognise(start) {
        return with_kind(Failure::new(code), kind);
    }
    let (line, column, expected) = match error {
        SyntaxError::Unexpected {
            line,
            column,
            expected,
        } => (line, column, expected),
        SyntaxError::Unfinished { line, column } => (line, column, "more, but the file ends"),
        SyntaxError::TooDeep => return Failure::limit("JSON depth 1,000"),
    };
    Failure::new(Code::BodyJsonSyntax)
        .number("line", line)
        .number("column", column)
        .text("expected", expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_serve_by_mistake_is_named() {
        for (start, kind) in [
            ("\n<!DOCTYPE html>", Some("html")),
            ("#cloud-config\nusers:", Some("cloud-config")),
            ("#!/bin/sh", Some("script")),
            (
                "# worker\r\nversion: 1.4.0\r\nvariant: fcos\r\n",
                Some("butane"),
            ),
            (
                "apiVersion: machineconfiguration.openshift.io/v1",
                Some("machineconfig"),
            ),
            ("---\npasswd:", Some("yaml")),
            ("eyJpZ25pdGlvbiI6\ne319Cg==\n", Some("base64")),
            ("{\nvariant: 1", None),
            ("Error: no such host", None),
            ("", None),
        ] {
            assert_eq!(
                recognise(start.as_bytes()).map(|(_, kind)| kind),
                kind,
                "{start}"
            );
        }
    }
}
