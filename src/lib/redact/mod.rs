//! Takes the secrets out of a line of another program's log, and makes it fit a report.

mod quotes;
mod urls;

use std::prelude::v1::*;

use crate::url::{HIDDEN, without_digest};
use quotes::{quoted_at, without_refused_input};
use urls::without_url_secrets;

/// What fits one value of the evidence.
const LONGEST: usize = 240;
/// Go puts the cause last, so a long line keeps more of its end.
const KEPT_OF_START: usize = 70;

/// `is_cut` says that the line went on, so that its last URL may be only part of one.
pub fn redacted(line: &str, is_cut: bool) -> String {
    shortened(&without_secrets(line, is_cut))
}

pub fn without_secrets(line: &str, is_cut: bool) -> String {
    let line = without_command_arguments(line);
    let line = without_refused_input(without_reply(&line));
    let line = without_url_secrets(&line, is_cut);
    let words = line.trim().split_inclusive([' ', '"', '\'']);
    words.map(without_credentials).collect()
}

/// Go repeats a reply that it cannot read, which may be the config itself, and a bad `data:` URL.
fn without_reply(line: &str) -> &str {
    let lead = line.find("malformed HTTP").or(line.find("malformed MIME"));
    let end = lead.and_then(|at| Some(at + line[at..].find(['"', ':'])?));
    &line[..end
        .or(line.find("base64, got ").map(|at| at + "base64".len()))
        .unwrap_or(line.len())]
}

/// Hides what is secret by its shape alone: a password's hash, as in `$6$SALT$HASH`, and the
/// credentials and query of a URL that lacks its scheme.
fn without_credentials(word: &str) -> String {
    let text = word.trim_end_matches([' ', '"', '\'', '\\', ':', ',']);
    let is_method = |id: &str| {
        (1..=4).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let hash = text
        .split_once('$')
        .filter(|(_, rest)| rest.split_once('$').is_some_and(|(id, _)| is_method(id)));
    let query = text
        .split_once('?')
        .filter(|(_, query)| query.contains('='));
    let (text, end) = match (hash, query) {
        (Some((before, _)), _) => return format!("{before}{HIDDEN}{}", &word[text.len()..]),
        (_, Some((before, _))) => (before, &word[text.len()..]),
        _ => (text, &word[text.len()..]),
    };
    match without_digest(text).rsplit_once('@') {
        // `containers-storage:[overlay@/var/lib]` names a driver.
        Some((user, _)) if user.contains(':') && !user.contains(":[") && !user.contains("://") => {
            format!("{HIDDEN}{}{end}", &text[user.len()..])
        }
        _ => format!("{text}{end}"),
    }
}

/// A failed helper is shown as `Cmd: "useradd" "--password" "…" Stdout: "…" Stderr: "…"`. Its name
/// and its complaint stay, without the password, which the complaint may repeat.
fn without_command_arguments(line: &str) -> String {
    let Some((before, mut rest)) = line.split_once("Cmd: ") else {
        return line.into();
    };
    let mut words = Vec::new();
    while let Some((word, after)) = quoted(rest) {
        words.push(word);
        rest = after.trim_start();
    }
    let stdout = rest.strip_prefix("Stdout: ").and_then(quoted);
    let rest = stdout.map_or(rest, |(_, after)| after.trim_start());
    let stderr = rest.strip_prefix("Stderr: ").and_then(quoted);
    let mut complaint = String::from(stderr.map_or("", |(text, _)| text));
    for pair in words.windows(2) {
        if pair[0] == "--password" && !pair[1].is_empty() {
            complaint = complaint.replace(pair[1], HIDDEN);
        }
    }
    // Some steps quote the whole command as one word.
    let program = words.first().and_then(|word| word.split(' ').next());
    let program = program.unwrap_or("");
    format!(
        "{before}{program} said: {}",
        complaint.trim_end_matches("\\n")
    )
}

/// Splits off the Go string literal that `text` starts with.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.starts_with('"').then(|| quoted_at(text, 0))?;
    Some((inside, text.get(inside.len() + 2..).unwrap_or("")))
}

pub fn shortened(line: &str) -> String {
    const GAP: &str = " ... ";
    if line.len() <= LONGEST {
        return line.into();
    }
    let start = line.floor_char_boundary(KEPT_OF_START);
    let end = line.ceil_char_boundary(line.len() - (LONGEST - KEPT_OF_START - GAP.len()));
    format!("{}{GAP}{}", &line[..start], &line[end..])
}
