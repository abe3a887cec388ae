//! An error from a unit's log, and how it becomes evidence.

use std::prelude::v1::*;

use super::line::{LONGEST, Line};
use crate::failure::{Evidence, Fact};
use crate::redact::redacted;

// podman's error is `A: (Mirrors also failed: [B]\n[C]): D`, of which only D is the source's.
const MIRRORS: &str = "(Mirrors also failed: [";
const NEXT_MIRROR: &str = "] [";
const END_OF_MIRRORS: &str = "]): ";
const MOST_MIRRORS: usize = 3;
/// What fits one value of the evidence, less the marks between mirrors.
const ROOM_FOR_MIRRORS: usize = 236;
const KEPT_OF_DIGEST: usize = 12;

/// It may hold secrets, so it leaves only through [`add_to`](Self::add_to).
#[derive(Clone, Default)]
pub struct ErrorText {
    text: String,
    /// Its end is missing, so nothing more may be added.
    is_cut: bool,
}

impl ErrorText {
    pub fn of(line: &Line<'_>) -> Self {
        let mut error = Self::default();
        error.append(line);
        error
    }

    pub fn append(&mut self, line: &Line<'_>) {
        if self.is_cut {
            return;
        }
        if !self.text.is_empty() {
            self.text.push(' ');
        }
        let text = line.text.trim_ascii();
        let kept = &text[..text.floor_char_boundary(LONGEST.saturating_sub(self.text.len()))];
        self.text += kept;
        self.is_cut = line.is_cut || kept.len() < text.len();
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn has(&self, words: &str) -> bool {
        self.text.contains(words)
    }

    /// Whether its last line calls for another.
    pub fn is_unfinished(&self) -> bool {
        let lists_mirrors =
            self.text.ends_with(']') && self.has(MIRRORS) && !self.has(END_OF_MIRRORS);
        lists_mirrors || self.text.ends_with(':')
    }

    /// Adds `error`, and `mirror_error` if mirrors were tried first.
    pub fn add_to(&self, evidence: &mut Evidence) {
        let (text, is_cut) = self.cleaned();
        let (before, rest) = text.split_once(MIRRORS).unwrap_or((&text, ""));
        let (mirrors, after) = rest.split_once(END_OF_MIRRORS).unwrap_or((rest, ""));
        if !mirrors.is_empty() {
            evidence.text(Fact::MirrorError.key(), &shown_mirrors(mirrors, is_cut));
        }
        evidence.text(
            Fact::Error.key(),
            &redacted(&[before, after].concat(), is_cut),
        );
    }

    pub fn shown(&self) -> String {
        let (text, is_cut) = self.cleaned();
        redacted(&text, is_cut)
    }

    /// A brace starts a piece of a config, as JSON or as Go prints it.
    fn cleaned(&self) -> (String, bool) {
        let text = unquoted(&self.text);
        let kept = text.split('{').next().unwrap_or("");
        (
            with_short_digests(kept),
            self.is_cut || kept.len() < text.len(),
        )
    }
}

/// Each keeps its start, which is its name, and its end, which is the cause.
fn shown_mirrors(all: &str, is_cut: bool) -> String {
    let each = || all.split(NEXT_MIRROR).take(MOST_MIRRORS);
    let room = ROOM_FOR_MIRRORS / each().count();
    let mut shown = String::new();
    for mirror in each() {
        let text = redacted(mirror, is_cut);
        if !shown.is_empty() {
            shown += "; ";
        }
        if text.len() <= room {
            shown += &text;
        } else {
            shown += &text[..text.floor_char_boundary(room / 3)];
            shown += "...";
            shown += &text[text.ceil_char_boundary(text.len() + 3 - room * 2 / 3)..];
        }
    }
    shown
}

/// Makes `what: Get "URL": why` of `"what" err="Get \"URL\": why" more="..."`, and likewise of
/// CRI-O's `msg`. Otherwise the cause would be taken for a part of the URL.
fn unquoted(message: &str) -> String {
    let structured = message
        .split_once("\" err=\"")
        .or(message.split_once("\" networkReady=\""));
    let (mut text, quoted) = match (structured, message.split_once(" msg=\"")) {
        (Some((what, quoted)), _) => ([what.trim_start_matches('"'), ": "].concat(), quoted),
        (None, Some((start, quoted))) if start.starts_with("time=") => (String::new(), quoted),
        _ => return message.into(),
    };
    let mut rest = quoted.chars();
    while let Some(next) = rest.next().filter(|next| *next != '"') {
        text.push(match next {
            '\\' => rest.next().filter(|it| *it != 'n').unwrap_or(' '),
            other => other,
        });
    }
    text
}

/// An image's digest is named up to four times, and would crowd out the cause.
fn with_short_digests(text: &str) -> String {
    let mut short = String::new();
    for piece in text.split_inclusive("sha256:") {
        let digits = piece.bytes().take_while(u8::is_ascii_hexdigit).count();
        if digits == 64 {
            short += &piece[..KEPT_OF_DIGEST];
            short += &piece[digits..];
        } else {
            short += piece;
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(lines: &str) -> String {
        let (mut error, mut evidence) = (ErrorText::default(), Evidence::new());
        (lines.lines()).for_each(|line| error.append(&Line::new(line, false)));
        error.add_to(&mut evidence);
        assert!(!evidence.is_trimmed());
        evidence.to_string()
    }

    #[test]
    fn the_cause_stays_and_secrets_go() {
        for (line, shown) in [
            (r#"E1225 1 a.go:4] bad: {"a":1}"#, "error: bad:"),
            (
                "Error: https://u:SECRET{@h/",
                "error: Error: https:[hidden]",
            ),
            (
                r#"E1225 1 a.go:4] "No node" err="Get \"https://h/a?t=SECRET\\\"SECRET\": EOF" b="c""#,
                r#"error: No node: Get "https://h/a": EOF"#,
            ),
            (
                r#"time="1" level=fatal msg="no \"crun\"" file="a""#,
                r#"error: no "crun""#,
            ),
            (
                "Error: pull: (Mirrors also failed: [m.test/x: unauthorized]): p.test/x: refused",
                "mirror_error: m.test/x: unauthorized; error: Error: pull: p.test/x: refused",
            ),
            (
                "Error: (Mirrors also failed: [a: Get \"https://u:SECRET@a/\": EOF]\n[b: [::1]:53]): p: no",
                "mirror_error: a: Get \"https://a/\": EOF; b: [::1]:53; error: Error: p: no",
            ),
        ] {
            assert_eq!(evidence(line), shown);
        }
    }

    #[test]
    fn every_mirror_keeps_its_name_and_cause_among_long_digests() {
        let digest = format!("sha256:{}", "5e".repeat(32));
        let failed = |host: &str, why: &str| {
            let image = format!("{host}/openshift-release-dev/ocp-v4.0-art-dev");
            format!("{image}@{digest}: reading manifest {digest} in {image}: {why}")
        };
        let shown = evidence(&format!(
            "Error: initializing source docker://p.test/x@{digest}: (Mirrors also failed: [{}]\n[{}]): {}",
            failed("one.test:5000", "manifest unknown"),
            failed("two.test:5000", "unauthorized"),
            failed("p.test", "refused"),
        ));
        assert!(shown.starts_with("mirror_error: one.test:5000/"), "{shown}");
        assert!(shown.contains("unknown; two.test:5000/"), "{shown}");
        assert!(shown.contains("unauthorized; error: "), "{shown}");
        assert!(shown.ends_with(": refused"), "{shown}");
    }
}
