//! What systemd shows on a console, as the messages that it logs for the same events.

use std::borrow::Cow;

use super::super::entry::is_unit;
use super::super::time;

const TAGS: [&str; 6] = ["OK", "FAILED", "DEPEND", "TIME", "SKIP", "!!!!!!"];
/// How the messages begin that are systemd's even with no prefix.
const OWN_WORDS: [&str; 6] = [
    "Dependency failed for ",
    "Timed out waiting for device ",
    "Reached target ",
    "A start job is running for ",
    "Switching root",
    "Freezing execution",
];
/// Scripts use these too, but go on in small letters.
const VERBS: [&str; 8] = [
    "Starting ",
    "Started ",
    "Finished ",
    "Stopping ",
    "Stopped ",
    "Mounting ",
    "Failed to start ",
    "Failed to mount ",
];

/// The message of a line such as `[  OK  ] Started ...`, or of the spinner's `[ ***  ] ...`.
pub fn after_tag(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('[')?;
    let end = inside.bytes().take(7).position(|byte| byte == b']')?;
    let tag = inside[..end].trim_ascii();
    let is_spinner = !tag.is_empty() && tag.bytes().all(|byte| byte == b'*' || byte == b'!');
    (is_spinner || TAGS.contains(&tag)).then(|| inside[end + 1..].trim_ascii_start())
}

/// The message, if a line with no sender is systemd's.
pub fn message_of_systemd(text: &str) -> Option<&str> {
    let text = text.trim_ascii_start();
    let is_about_unit = || {
        let subject = VERBS.iter().find_map(|verb| text.strip_prefix(verb));
        let word = subject.unwrap_or(text).split(' ').next().unwrap_or("");
        match subject {
            Some(_) => {
                word.starts_with(|c: char| c.is_ascii_uppercase() || c == '/')
                    || is_unit(word.trim_end_matches('.'))
            }
            None => word.strip_suffix(':').is_some_and(is_unit),
        }
    };
    after_tag(text).or_else(|| {
        (OWN_WORDS.iter().any(|words| text.starts_with(words)) || is_about_unit()).then_some(text)
    })
}

/// Where another message breaks into a line, since the kernel and systemd write to a console unlocked.
pub fn find_interruption(text: &str) -> Option<usize> {
    memchr::memchr_iter(b'[', text.as_bytes()).find(|&at| {
        let rest = &text[at..];
        let is_status = after_tag(rest).is_some_and(|message| !message.is_empty());
        (is_status || time::uptime(rest).is_some()) && !text[..at].trim_ascii().is_empty()
    })
}

/// Drops the colours of a log whose escape characters were lost, or spelt out, when it was copied.
pub fn without_colours(line: &str) -> Cow<'_, str> {
    const SPELLINGS: [&str; 6] = ["^[", "#033", "\\x1b", "\\e", "\u{241b}", "\u{fffd}"];
    let line = line.trim_end_matches("^M");
    let (mut plain, mut kept) = (String::new(), 0);
    for at in memchr::memchr_iter(b'[', line.as_bytes()) {
        let is_parameter = |byte: &u8| byte.is_ascii_digit() || matches!(byte, b';' | b':');
        let end = at + 1 + line.bytes().skip(at + 1).take_while(is_parameter).count();
        let is_colour = line[end..].starts_with('m') && line[at + 1..].starts_with(['0', '1', '3']);
        if is_colour || line[at..].starts_with("[K[") {
            let before = &line[kept..at];
            let bare = SPELLINGS
                .iter()
                .find_map(|escape| before.strip_suffix(escape));
            plain.push_str(bare.unwrap_or(before));
            kept = end + 1;
        }
    }
    match kept {
        0 => line.into(),
        _ => (plain + &line[kept..]).into(),
    }
}
