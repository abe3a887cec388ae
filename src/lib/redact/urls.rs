//! Finds the URLs in a line of a log, and shows each in its redacted form.

use std::prelude::v1::*;

use super::quotes::quoted_at;
use crate::url::{HIDDEN, Url, is_token, scheme_of, without_digest, without_tokens};

pub(super) fn without_url_secrets(line: &str, is_cut: bool) -> String {
    let mut shown = String::new();
    let mut at = 0;
    while let Some(start) = find_url(&line[at..]).map(|start| at + start) {
        shown.push_str(&line[at..start]);
        at = start + url_length(line, start, is_cut);
        let url = &line[start..at];
        let is_whole = !(is_cut && at == line.len());
        match redacted(url).filter(|_| is_whole) {
            Some(url) => shown.push_str(&url),
            None => shown.push_str(&format!("{}:{HIDDEN}", scheme_of(url).unwrap_or(""))),
        }
    }
    shown + &line[at..]
}

/// `None` where nothing tells which part is secret.
fn redacted(text: &str) -> Option<String> {
    // An image's tag and digest would pass for a port and for credentials.
    if text.starts_with("docker://") && !without_digest(text).contains(['@', '?', ' ']) {
        return Some(text.into());
    }
    let url = Url::parse(text).ok()?;
    if url.has_scheme("file") || url.has_scheme("unix") {
        let (scheme, path) = (url.scheme(), without_tokens(url.path));
        return Some(format!("{scheme}://{}{path}", url.authority));
    }
    (!url.authority.is_empty() && !url.may_hide_credentials).then(|| url.redacted().to_string())
}

/// Where the first `SCHEME://` or `data:` URL starts.
pub(super) fn find_url(text: &str) -> Option<usize> {
    text.match_indices(':').find_map(|(colon, _)| {
        let start = text[..colon]
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric())
            .len();
        let (scheme, rest) = (&text[start..colon], &text[colon + 1..]);
        let is_data = scheme.eq_ignore_ascii_case("data") && !rest.starts_with(' ');
        (!scheme.is_empty() && (is_data || rest.starts_with("//"))).then_some(start)
    })
}

/// Go lets a URL hold blanks, so a blank ends one only where nothing else marks its end.
fn url_length(line: &str, start: usize, is_cut: bool) -> usize {
    let (before, text) = line.split_at(start);
    if before.ends_with('"') {
        return quoted_at(line, start - 1).len();
    }
    let clause = text.split(": ").next().unwrap_or(text);
    let fills_clause = text[clause.len()..].starts_with(": attempt #")
        // Before 1.14, Go did not quote the URL in its errors.
        || ["Get ", "Put ", "parse "].iter().any(|verb| before.ends_with(verb))
        || scheme_of(text).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data"))
        || (is_cut && clause.len() == text.len() && clause.contains('?'));
    if fills_clause {
        clause.len()
    } else {
        in_prose(text).len()
    }
}

/// The URL that `text` starts with: its first word, and those that are plainly more of it.
fn in_prose(text: &str) -> &str {
    let mut words = text.split(' ');
    let first = words.next().unwrap_or(text);
    let may_end_in_password = !first.starts_with("docker://")
        && Url::parse(without_punctuation(first)).map_or(true, |url| {
            url.path.is_empty() && url.port.is_some() && !first.ends_with(':')
        });
    let (mut length, mut seen) = (first.len(), first.len());
    for word in words.take_while(|word| find_url(word).is_none()) {
        let is_next = length == seen && !text[..seen].ends_with(':');
        let continues_query = match text[..length].contains('?') {
            true => word.contains('&') || is_token(word),
            false => word.contains('?') && word.contains('='),
        };
        seen += 1 + word.len();
        if (is_next && continues_query)
            || (may_end_in_password && without_digest(word).contains('@'))
        {
            length = seen;
        }
    }
    without_punctuation(&text[..length])
}

/// Without the end of the sentence or the brackets around it. An IPv6 address keeps its own.
fn without_punctuation(url: &str) -> &str {
    let has_bracket = url.contains('[');
    url.trim_end_matches(|c| ".,:;!)>}'\"`\\".contains(c) || (c == ']' && !has_bracket))
}
