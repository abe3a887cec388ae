//! Go's errors quote the input that they refuse, and that may be a password or part of one.

use std::prelude::v1::*;

use super::urls::find_url;
use crate::url::{HIDDEN, without_digest, without_tokens};

/// How the words begin with which a parser introduces its input.
const REFUSALS: [&str; 13] = [
    "bad",
    "character",
    "decod",
    "garbage",
    "header",
    "illegal",
    "invalid",
    "malformed",
    "pars",
    "scheme",
    "unmarshal",
    "unquot",
    "unsolicited",
];
/// A failed request quotes its URL, or after a redirect whatever `Location` held.
const REQUESTS: [&str; 4] = ["Get ", "Head ", "Post ", "Put "];

/// The inside of the string whose opening quote is at `quote`. An unclosed one takes all the rest.
/// Within another string its quotes are escaped, and its own escapes doubled.
pub(super) fn quoted_at(line: &str, quote: usize) -> &str {
    let backslashes = |text: &str| text.len() - text.trim_end_matches('\\').len();
    let (depth, inside) = (backslashes(&line[..quote]), &line[quote + 1..]);
    let mut ends = inside.match_indices(&line[quote..=quote]).map(|(at, _)| at);
    let end = ends.find(|at| backslashes(&inside[..*at]) % (2 * depth + 2) == depth);
    end.map_or(inside, |at| &inside[..at - depth])
}

pub(super) fn without_refused_input(line: &str) -> String {
    let (mut shown, mut at) = (String::new(), 0);
    while let Some(quote) = line[at..].find(['"', '`']).map(|found| at + found) {
        shown.push_str(&line[at..=quote]);
        let lead = line[at..quote].trim_end_matches('\\');
        at = quote + 1;
        if introduces_input(lead) {
            let input = quoted_at(line, quote);
            shown.push_str(&harmless_part(input));
            at += input.len();
        }
    }
    shown + &line[at..]
}

/// `lead` is the text since the previous quote. One that ends as in `err=` opens a whole message.
fn introduces_input(lead: &str) -> bool {
    let clause = lead.trim_end_matches([':', ' ']).rsplit(": ").next();
    let mut words = clause.unwrap_or(lead).split([' ', '.', '(']);
    let is_refusal = |word: &str| {
        let begins = |start: &&str| {
            (word.get(..start.len())).is_some_and(|own| own.eq_ignore_ascii_case(start))
        };
        REFUSALS.iter().any(begins)
    };
    REQUESTS.iter().any(|verb| lead.ends_with(verb))
        || (lead.ends_with([' ', '(']) && words.any(is_refusal))
}

/// A version, an image and a path say what was refused. A URL is left for its own redaction.
fn harmless_part(input: &str) -> String {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_.:".contains(&byte);
    let name = without_digest(input);
    let is_image = name.len() < input.len() && name.bytes().all(in_name);
    let is_version =
        input.contains('.') && (input.bytes()).all(|byte| byte.is_ascii_digit() || byte == b'.');
    let path = input.split('?').next().unwrap_or(input);
    // What an earlier redaction has left stays as it is.
    let scheme = input
        .strip_suffix(HIDDEN)
        .and_then(|it| it.strip_suffix(':'));
    let is_redacted = scheme.is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_lowercase()));
    if input.is_empty() || is_image || is_version || is_redacted || find_url(input) == Some(0) {
        input.into()
    } else if path.starts_with('/') && path.split(HIDDEN).flat_map(str::bytes).all(in_name) {
        without_tokens(path).to_string()
    } else {
        HIDDEN.into()
    }
}
