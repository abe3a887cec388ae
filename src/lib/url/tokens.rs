//! Tells the access tokens in a URL's path from the names of pools, files and versions.

use core::fmt::{self, Display};

/// Stands where a secret was.
pub const HIDDEN: &str = "[hidden]";

/// A segment that ends so announces a secret in the next, as in `/byapikey/KEY/node.ign`.
const SECRET_LABELS: [&str; 5] = ["key", "token", "secret", "password", "sessionid"];
const SHORTEST_LABELLED: usize = 8;
/// MACs, serial numbers and build stamps are shorter.
const SHORTEST_RANDOM: usize = 16;
/// No word of a language is this long.
const SHORTEST_UNBROKEN: usize = 32;
/// `worker01rack12dc3east` has seven.
const MOST_NOISE_IN_A_NAME: usize = 7;

/// `path` with [`HIDDEN`] for each segment that looks like a token. A file keeps its extension.
pub fn without_tokens(path: &str) -> impl Display {
    const SEPARATORS: [char; 3] = ['/', ';', '='];
    fmt::from_fn(move |f| {
        let mut previous = "";
        path.split_inclusive(SEPARATORS).try_for_each(|piece| {
            let segment = piece.trim_end_matches(SEPARATORS);
            let stem = without_extension(segment);
            // A file that is named for a machine's UUID is no secret, nor is one under `/key/`.
            let is_secret = if stem.len() < segment.len() {
                is_random(stem)
            } else {
                is_token(segment) || (segment.len() >= SHORTEST_LABELLED && is_label(previous))
            };
            let is_bare_digest = matches!(previous, "sha256" | "sha512") && is_hex(stem);
            previous = segment;
            match is_secret && !is_bare_digest {
                true => write!(f, "{HIDDEN}{}", &piece[stem.len()..]),
                false => f.write_str(piece),
            }
        })
    })
}

pub fn is_token(text: &str) -> bool {
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex);
    is_uuid || is_random(text)
}

fn is_label(segment: &str) -> bool {
    SECRET_LABELS.iter().any(|label| {
        let end = segment.get(segment.len().saturating_sub(label.len())..);
        end.is_some_and(|end| end.eq_ignore_ascii_case(label))
    })
}

fn without_extension(segment: &str) -> &str {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    match segment.rsplit_once('.') {
        Some((stem, extension)) if extension.len() <= 5 && extension.bytes().all(is_plain) => stem,
        _ => segment,
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_random(text: &str) -> bool {
    let (mut total, mut names_digest) = (0, text.starts_with("rendered-"));
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()) {
        let has_both_cases = word.bytes().any(|byte| byte.is_ascii_lowercase())
            && word.bytes().any(|byte| byte.is_ascii_uppercase());
        total += match word.len() {
            _ if names_digest && is_hex(word) => 0,
            length @ SHORTEST_UNBROKEN.. => length,
            SHORTEST_RANDOM.. => noise(word),
            // Base64 for URLs has dashes, which break it into short words.
            _ if has_both_cases => noise(word),
            _ => 0,
        };
        names_digest |= matches!(word, "sha256" | "sha512");
    }
    text.len() >= SHORTEST_RANDOM && total > MOST_NOISE_IN_A_NAME
}

/// How many characters of `word` are in nothing that can be pronounced. A number counts two at most.
fn noise(word: &str) -> usize {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    let goes_on = |before: &u8, next: &u8| match before {
        b'0'..=b'9' => next.is_ascii_digit(),
        _ => next.is_ascii_lowercase(),
    };
    let noise_of = |part: &[u8]| match part {
        [b'0'..=b'9', ..] => part.len().min(2),
        [_, _, _, ..]
            if part.iter().any(is_vowel) && part.split(is_vowel).all(|run| run.len() < 5) =>
        {
            0
        }
        _ => part.len(),
    };
    word.as_bytes().chunk_by(goes_on).map(noise_of).sum()
}
