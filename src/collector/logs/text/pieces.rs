//! Joins the pieces of a line that a terminal has wrapped, without letting a secret out.
//!
//! Redaction goes by landmarks, such as `Cmd:` before a helper's arguments or `?` before a URL's
//! query. A console can lose any piece without a trace, and the landmark with it. So nothing after
//! the first seam is known to be outside a secret, and only plain words are kept of it: those that
//! a hash, a token or encoded data does not look like.

const WIDTHS: [usize; 2] = [80, 132];
const LONGEST_JOINED: usize = 4096;
const HIDDEN: &str = "[hidden]";
const LONG_CAPITALS: [&str; 7] = [
    "CRITICAL", "WARNING", "ERROR", "DEBUG", "FAILURE", "HTTPS", "ECDSA",
];

#[derive(Default)]
pub struct Pieces {
    joined: String,
    /// The length of the first piece.
    first_seam: usize,
    /// Once a line has been joined.
    width: Option<usize>,
    /// The last URL that had a seam. One that comes out the same twice has lost no piece.
    last_url: String,
}

impl Pieces {
    /// Whether `line` fills a terminal's row. Some consoles drop a space at the end of one.
    pub fn is_full(&self, line: &str) -> bool {
        (WIDTHS.contains(&line.len()) && !line.ends_with("  "))
            || self.width == Some(line.len() + 1)
    }

    pub fn is_open(&self) -> bool {
        !self.joined.is_empty()
    }

    /// Says whether another piece may follow.
    pub fn add(&mut self, piece: &str) -> bool {
        let is_full = self.is_full(piece);
        if !self.is_open() {
            self.first_seam = piece.len();
        } else if WIDTHS.contains(&self.first_seam) {
            self.width = Some(self.first_seam);
        }
        self.joined.push_str(piece);
        if self.width == Some(piece.len() + 1) {
            self.joined.push(' ');
        }
        is_full && self.joined.len() < LONGEST_JOINED
    }

    /// The line, and whether it is known to lack its end.
    pub fn take(&mut self) -> (String, bool) {
        let joined = std::mem::take(&mut self.joined);
        let is_cut = joined.len() >= LONGEST_JOINED;
        let shown = masked(&joined, self.first_seam, &self.last_url);
        if let Some(word) = joined.split(' ').find(|word| word.contains("://")) {
            self.last_url = split_marks(word).1.into();
        }
        (shown, is_cut)
    }
}

/// Hides each word that reaches `seam` or lies after it, unless it is plain or is `known_url`.
pub fn masked(line: &str, seam: usize, known_url: &str) -> String {
    let (mut shown, mut end) = (String::new(), 0);
    let (mut words, mut previous, mut has_command) = (line.split(' ').peekable(), "", false);
    while let Some(word) = words.next() {
        end += word.len();
        let next = words.peek().copied().unwrap_or("");
        // Where `Cmd:` has come through, redaction takes the arguments out.
        let is_argument = !has_command
            && ((word.starts_with('"') && previous.ends_with('"'))
                || (word.ends_with('"') && (next.starts_with('"') || next == "Stdout:")));
        let (before, core, after) = split_marks(word);
        if end < seam || core == known_url || (is_plain(core) && !is_argument) {
            shown.push_str(word);
        } else {
            shown.extend([before, &substitute(core), after]);
        }
        shown.extend(words.peek().map(|_| ' '));
        (previous, end) = (word, end + 1);
        has_command |= word == "Cmd:";
    }
    shown
}

/// A URL keeps its scheme, and its host and path if those are plain.
fn substitute(word: &str) -> String {
    let Some((scheme, rest)) = word
        .split_once("://")
        .filter(|(scheme, _)| is_plain(scheme))
    else {
        return HIDDEN.into();
    };
    let rest = rest.rsplit('@').next().unwrap_or(rest);
    let place = rest.split(['?', '#']).next().unwrap_or("");
    match place.split_once('/') {
        _ if is_plain(place) => format!("{scheme}://{place}"),
        Some((host, _)) if is_plain(host) && !host.contains(':') => {
            format!("{scheme}://{host}/{HIDDEN}")
        }
        _ => format!("{scheme}://{HIDDEN}"),
    }
}

/// Splits off the quotes and punctuation around a word.
fn split_marks(word: &str) -> (&str, &str, &str) {
    let rest = word.trim_start_matches(['"', '\'', '(']);
    let core = rest.trim_end_matches(['"', '\'', ')', ':', ',']);
    (&word[..word.len() - rest.len()], core, &rest[core.len()..])
}

fn is_plain(word: &str) -> bool {
    // Ignition's paths into a config begin with `$.`, and Go writes a line feed as `\n`.
    let word = word.strip_prefix("$.").unwrap_or(word);
    let mut parts = word
        .split("\\n")
        .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric()));
    !word.contains(['$', '%', '&', '?']) && parts.all(is_plain_part)
}

/// Such as `refused`, `createFiles`, `22623`, `ens192`, `50min` or `EOF`.
fn is_plain_part(part: &str) -> bool {
    let letters = part.trim_matches(|c: char| c.is_ascii_digit());
    let digits = part.len() - letters.len();
    let mut words = letters.split(|c: char| c.is_ascii_uppercase()).enumerate();
    let is_words = words.all(|(index, word)| {
        word.bytes().all(|byte| byte.is_ascii_lowercase()) && (index == 0 || word.len() >= 2)
    });
    match (letters.len(), digits) {
        _ if part.len() <= 4 || LONG_CAPITALS.contains(&part) => true,
        (0, ..=10) => true,
        // The day and the hour in a date.
        (1, 4) => letters == "T",
        (..=28, 0) | (..=3, ..=3) => is_words,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_in_plain_words_is_kept_whole() {
        for line in [
            r#"Get "https://api-int.demo.test:22623/config/worker": dial tcp 192.0.2.5:22623: i/o timeout"#,
            "x509: current time 2026-03-03T10:00:00Z is before 2026-03-04T10:00:00Z",
            "error at $.storage.files.0.path, line 1 col 103: path not absolute",
            r#"createFilesystemsFiles: op(1): Cmd: "useradd" "-G" "lab" Stdout: "" Stderr: "no group 'lab'\n""#,
        ] {
            assert_eq!(masked(line, 0, ""), line);
        }
    }

    #[test]
    fn what_may_be_the_rest_of_a_secret_is_hidden() {
        for (line, shown) in [
            (
                r#"status 6: Cword" "swordfish" "core" Stdout: """#,
                r#"status 6: [hidden]" "[hidden]" "[hidden]" Stdout: """#,
            ),
            (
                r#"Cmd: "useQx7/Lp0aZ9kW" "core""#,
                r#"Cmd: "[hidden]" "core""#,
            ),
            (
                r#"Get "https://h/pa9f86d081884c": EOF"#,
                r#"Get "https://h/[hidden]": EOF"#,
            ),
            (
                "GET https://h/a?t=9f86d081884c: attempt #1",
                "GET https://h/a: attempt #1",
            ),
        ] {
            assert_eq!(masked(line, 5, ""), shown);
        }
    }
}
