//! Takes the secrets out of a line of another program's log, and makes it fit a report.

use std::prelude::v1::*;

use crate::url::{Url, scheme_of};

const HIDDEN: &str = "[hidden]";
/// What fits one value of the evidence.
const LONGEST: usize = 240;
/// Go puts the cause last, so a long line keeps more of its end.
const KEPT_OF_START: usize = 70;

/// `is_cut` says that the line went on, so that its last URL may be only part of one.
pub fn redacted(line: &str, is_cut: bool) -> String {
    shortened(&without_secrets(line, is_cut))
}

pub(crate) fn without_secrets(line: &str, is_cut: bool) -> String {
    let line = without_command_arguments(line);
    let line = without_quoted_after(&line, "header field value ");
    let line = without_url_secrets(&line, is_cut);
    without_reply(&line).trim().into()
}

/// Go quotes a reply that it cannot read, which may be the config itself.
fn without_reply(line: &str) -> &str {
    let lead = line.find("malformed HTTP").or(line.find("malformed MIME"));
    let end = lead.and_then(|at| Some(at + line[at..].find(['"', ':'])?));
    &line[..end.unwrap_or(line.len())]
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
    let after_stdout = rest.strip_prefix("Stdout: ").and_then(quoted);
    let stderr = after_stdout.and_then(|(_, rest)| quoted(rest.strip_prefix(" Stderr: ")?));
    let mut complaint = String::from(stderr.map_or("", |(text, _)| text));
    for pair in words.windows(2) {
        if pair[0] == "--password" && !pair[1].is_empty() {
            complaint = complaint.replace(pair[1], HIDDEN);
        }
    }
    let program = words.first().unwrap_or(&"");
    format!(
        "{before}{program} said: {}",
        complaint.trim_end_matches("\\n")
    )
}

fn without_quoted_after(line: &str, lead: &str) -> String {
    match line.split_once(lead) {
        Some((before, rest)) if rest.starts_with('"') => {
            let after = quoted(rest).map_or("", |(_, after)| after);
            format!("{before}{lead}{HIDDEN}{after}")
        }
        _ => line.into(),
    }
}

/// Splits off the Go string literal that `text` starts with. An unclosed one takes all the rest.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('"')?;
    let mut escaped = false;
    let end = text.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    Some(end.map_or((text, ""), |end| (&text[..end], &text[end + 1..])))
}

fn without_url_secrets(line: &str, is_cut: bool) -> String {
    let mut shown = String::new();
    let mut at = 0;
    while let Some(start) = find_url(&line[at..]).map(|start| at + start) {
        shown.push_str(&line[at..start]);
        at = start + url_length(line, start);
        let url = &line[start..at];
        let scheme = scheme_of(url).unwrap_or("");
        let is_whole = !(is_cut && at == line.len());
        shown.push_str(&match Url::parse(url) {
            Ok(url) if is_whole && !url.authority.is_empty() && !url.path.contains('@') => {
                url.redacted().to_string()
            }
            _ => format!("{scheme}:{HIDDEN}"),
        });
    }
    shown + &line[at..]
}

/// Where the first `SCHEME://` or `data:` URL starts.
fn find_url(text: &str) -> Option<usize> {
    text.match_indices(':').find_map(|(colon, _)| {
        let start = text[..colon]
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric())
            .len();
        let (scheme, rest) = (&text[start..colon], &text[colon + 1..]);
        let is_data = scheme.eq_ignore_ascii_case("data") && !rest.starts_with(' ');
        (!scheme.is_empty() && (is_data || rest.starts_with("//"))).then_some(start)
    })
}

/// Go lets URLs hold spaces, so one ends only with its quotes or at the next part of the error.
fn url_length(line: &str, start: usize) -> usize {
    let in_quotes = line[..start]
        .ends_with('"')
        .then(|| quoted(&line[start - 1..]));
    match in_quotes.flatten() {
        Some((url, _)) => url.len(),
        None => line[start..].find(": ").unwrap_or(line.len() - start),
    }
}

pub(crate) fn shortened(line: &str) -> String {
    const GAP: &str = " ... ";
    if line.len() <= LONGEST {
        return line.into();
    }
    let start = line.floor_char_boundary(KEPT_OF_START);
    let end = line.ceil_char_boundary(line.len() - (LONGEST - KEPT_OF_START - GAP.len()));
    format!("{}{GAP}{}", &line[..start], &line[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_cause_stays() {
        for (line, shown) in [
            (
                r#"GET error: Get "https://me:***@h:1/a?t=SECRET \"SECRET\": x": dial tcp 10.0.0.1:1: refused"#,
                r#"GET error: Get "https://h:1/a": dial tcp 10.0.0.1:1: refused"#,
            ),
            (
                "GET http://me:SECRET@h/a?b SECRET#SECRET: attempt #2",
                "GET http://h/a: attempt #2",
            ),
            (
                "a s3://b/k?versionId=SECRET: b tftp://h/f",
                "a s3://b/k: b tftp://h/f",
            ),
            (
                r#"parse "http://me:SECRET/SECRET@h/": bad"#,
                r#"parse "http:[hidden]": bad"#,
            ),
            (
                r#"parse "http://me:1/SECRET@h/": bad"#,
                r#"parse "http:[hidden]": bad"#,
            ),
            (
                r#"fetch "data:;a=\"b c\";base64,SECRET": bad"#,
                r#"fetch "data:[hidden]": bad"#,
            ),
            (
                r#"connection broken: malformed HTTP response "{\"SECRET\"}""#,
                "connection broken: malformed HTTP response",
            ),
            ("source=DATA:,SECRET SECRET", "source=DATA:[hidden]"),
            (
                "reading metadata:x and data: EOF",
                "reading metadata:x and data: EOF",
            ),
            (
                r#"net/http: invalid header field value "SECRET\n" for key X-Token"#,
                "net/http: invalid header field value [hidden] for key X-Token",
            ),
            (
                r#"exit status 3: Cmd: "useradd" "--password" "SECRET:" "-c" "SECRET Stderr: " "u" Stdout: "SECRET" Stderr: "useradd: invalid field 'SECRET:'\n""#,
                "exit status 3: useradd said: useradd: invalid field '[hidden]'",
            ),
            (
                r#"exit status 1: Cmd: "clevis" "{\"pin\":\"SECRET"#,
                "exit status 1: clevis said:",
            ),
        ] {
            assert_eq!(redacted(line, false), shown);
        }
    }

    #[test]
    fn a_url_that_was_cut_is_hidden_whole() {
        assert_eq!(redacted("GET https://SECRET", true), "GET https:[hidden]");
    }

    #[test]
    fn a_long_line_keeps_its_start_and_its_cause() {
        let shown = redacted(&format!("failed: {}: no space", "é".repeat(900)), false);
        assert!(shown.starts_with("failed: é") && shown.ends_with("é: no space"));
        assert!(shown.len() <= LONGEST);
    }

    #[test]
    fn no_part_of_a_line_is_a_panic() {
        let line =
            r#"é"9://é:"data:\" Cmd: "é\\" Stdout: "" Stderr: "é://@" header field value "é"#;
        let cuts = || (0..=line.len()).filter(|at| line.is_char_boundary(*at));
        for (start, end) in cuts().flat_map(|start| cuts().map(move |end| (start, end))) {
            redacted(line.get(start..end).unwrap_or(""), true);
        }
    }
}
