//! What stands before a message: time stamps, a host, and the program with its process id.

use super::super::entry::{Entry, IGNITION, KERNEL, SYSTEMD, is_unit};
use super::super::time;

/// Room for a console server's time stamp, the kernel's, and a host name.
const LONGEST_PREFIX: usize = 160;
/// Any other word before a colon is part of a message, unless it has a process id.
const NAMED_WITHOUT_PID: [&str; 5] = [KERNEL, SYSTEMD, IGNITION, "kubelet", "hyperkube"];

/// A message with no prefix keeps its indentation.
pub fn parse(line: &str) -> Entry<'_> {
    let mut entry = Entry::default();
    // Mail and Markdown quote with `>`.
    let unquoted = line.strip_prefix("> ").unwrap_or(line);
    let mut rest = strip_stamps(unquoted, &mut entry);
    let (first, after_first) = split_word(rest.trim_ascii_start());
    let (second, after_second) = split_word(after_first);
    if take_sender(first, &mut entry) {
        rest = after_first;
    } else if entry.has_stamp() && is_hostname(first) && take_sender(second, &mut entry) {
        (entry.host, rest) = (first, after_second);
    } else if let Some(message) = after_unknown_prefix(rest, &mut entry) {
        rest = message;
    } else if entry.wall.is_some() && entry.uptime.is_none() && is_plainly_host(first, second) {
        rest = after_first;
    }
    // A console server may log a machine's lines through syslog.
    if entry.has_sender()
        && entry.uptime.is_none()
        && entry.program != KERNEL
        && time::uptime(rest).is_some()
    {
        let wall = entry.wall;
        return Entry {
            wall,
            ..parse(rest)
        };
    }
    entry.message = rest;
    entry
}

fn strip_stamps<'a>(mut text: &'a str, entry: &mut Entry<'a>) -> &'a str {
    let after_blank = |rest: &'a str| rest.strip_prefix([' ', '\t']).unwrap_or(rest);
    for _ in 0..3 {
        let start = text.trim_ascii_start();
        if let Some((uptime, rest)) = time::uptime(start) {
            entry.uptime = Some(uptime);
            return after_blank(rest);
        }
        let Some((wall, rest)) = time::wall(start) else {
            break;
        };
        (entry.wall, text) = (Some(wall), after_blank(rest));
    }
    text
}

fn split_word(text: &str) -> (&str, &str) {
    match memchr::memchr(b' ', text.as_bytes()) {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (text, ""),
    }
}

/// Reads `PROGRAM[PID]:`, where `-o with-unit` has the unit in the program's place.
fn take_sender<'a>(word: &'a str, entry: &mut Entry<'a>) -> bool {
    let Some(word) = word.strip_suffix(':') else {
        return false;
    };
    let (name, pid) = match word.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
        // People blank the id out.
        Some((name, "")) => (name, 0),
        Some((name, pid)) => match pid.parse() {
            Ok(pid) => (name, pid),
            Err(_) => return false,
        },
        None if NAMED_WITHOUT_PID.contains(&word) => (word, 0),
        None => return false,
    };
    let is_foreign = |byte| matches!(byte, b'"' | b'[' | b']' | b'=' | b'\t');
    if name.is_empty() || name.bytes().any(is_foreign) {
        return false;
    }
    (entry.program, entry.unit) = match name {
        "init.scope" => (SYSTEMD, ""),
        _ if is_unit(name) => ("", name),
        _ => (name, ""),
    };
    entry.pid = pid;
    true
}

/// Finds a sender or the kernel's stamp behind a prefix of another form, or behind a torn message.
fn after_unknown_prefix<'a>(text: &'a str, entry: &mut Entry<'a>) -> Option<&'a str> {
    // The kernel's own lines name other processes in the same way.
    if entry.uptime.is_some() || time::of_klog(text).is_some() {
        return None;
    }
    let head = &text.as_bytes()[..text.len().min(LONGEST_PREFIX)];
    // What follows a quote may be a config's content, which can look like anything.
    let head = &head[..memchr::memchr2(b'"', b'\\', head).unwrap_or(head.len())];
    for end in memchr::memchr_iter(b']', head) {
        let start = text[..end].rfind([' ', '\t', ']']).map_or(0, |at| at + 1);
        let (word, message) = split_word(&text[start..]);
        if word.contains('[') && take_sender(word, entry) {
            return Some(message);
        }
    }
    None
}

pub fn is_hostname(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
    (1..=253).contains(&name.len()) && name.bytes().all(is_allowed)
}

/// For a line with no sender, whose first word may as well begin the message.
fn is_plainly_host(word: &str, next: &str) -> bool {
    let is_odd = word == "localhost" || word.contains(|c: char| c.is_ascii_digit());
    is_odd && is_hostname(word) && word.starts_with(char::is_lowercase) && next != "login:"
}
