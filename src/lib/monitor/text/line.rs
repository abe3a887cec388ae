//! Sorts a line of a unit's log by what it means for the unit.

/// The longest line that is read. One of this length may have been longer.
pub const LONGEST: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Error,
    /// An error that only says that something before it has failed, as an exit trap's does.
    Summary,
    /// The unit is about to try again.
    Retry,
    /// A script has begun to clean up, and what fails from here on is not the cause.
    Cleanup,
    /// The unit has got past whatever failed before.
    Milestone,
    /// A shell's trace, data, or an error that a healthy unit logs too.
    Noise,
    Plain,
}

/// The first row whose words are in the line decides.
const KNOWN: &[(&str, Kind)] = &[
    // The daemon logs this at level E before every try.
    ("Merged secret file", Kind::Noise),
    // Scripts remove their containers whether or not those exist.
    ("no such container", Kind::Noise),
    // bootkube puts a count before it.
    ("failed to fetch discovery", Kind::Error),
    ("exited with error", Kind::Summary),
    ("timed out waiting for the condition", Kind::Summary),
    ("Writing manifest", Kind::Milestone),
    ("Staging deployment", Kind::Milestone),
    ("initiating reboot", Kind::Milestone),
];
const EXIT_TRAP: &str = "+ handle_exit";
/// In any case. The first four also count after a klog header of a harmless level.
const ERROR_STARTS: [&str; 11] = [
    "error:",
    "panic:",
    "fatal",
    "curl: (",
    "error ",
    "failed ",
    "cannot ",
    "unable to ",
    "couldn't ",
    "could not ",
    "mount: ",
];
/// As tools, CRI-O, bash and etcdctl mark an error.
const ERROR_MARKS: [&str; 7] = [
    ": error",
    ": Error",
    "level=error ",
    "level=fatal ",
    ".sh: line ",
    ": command not found",
    " is unhealthy: ",
];

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without klog's header.
    pub text: &'a str,
    /// klog's `I`, `W`, `E` or `F`.
    pub level: Option<u8>,
    pub is_cut: bool,
}

impl<'a> Line<'a> {
    /// klog's header is as in `E1225 10:00:00.000000    2301 update.go:46] message`.
    pub fn new(line: &'a str, is_cut: bool) -> Self {
        let header = match line.as_bytes().get(..6) {
            Some([level @ (b'I' | b'W' | b'E' | b'F'), date @ .., b' '])
                if date.iter().all(u8::is_ascii_digit) =>
            {
                line.split_once(']')
                    .map(|(_, text)| (*level, text.trim_ascii_start()))
            }
            _ => None,
        };
        Self {
            text: header.map_or(line, |(_, text)| text),
            level: header.map(|(level, _)| level),
            is_cut: is_cut || line.len() >= LONGEST,
        }
    }

    pub fn kind(&self) -> Kind {
        let text = self.text;
        if text.starts_with(EXIT_TRAP) {
            return Kind::Cleanup;
        }
        if self.level.is_none() && is_data(text) {
            return Kind::Noise;
        }
        match KNOWN.iter().find(|(words, _)| text.contains(words)) {
            Some((_, kind)) => *kind,
            None if self.is_error() => Kind::Error,
            None if text.contains("etrying") || text.contains("again") => Kind::Retry,
            None => Kind::Plain,
        }
    }

    fn is_error(&self) -> bool {
        let text = self.text;
        let starts = |start: &&str| {
            text.get(..start.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(start))
        };
        match self.level {
            Some(b'E' | b'F') => true,
            // The daemon only warns of a failure that it will retry.
            Some(b'W') if text.contains("retry") => true,
            Some(_) => ERROR_STARTS[..4].iter().any(starts),
            None if text.starts_with([' ', '\t']) => false,
            None => {
                ERROR_STARTS.iter().any(starts)
                    || ERROR_MARKS.iter().any(|mark| text.contains(mark))
            }
        }
    }
}

/// Quotes and brackets start the lines of a config in JSON. A plus starts a shell's trace, which has
/// each command's arguments.
pub fn is_data(text: &str) -> bool {
    let text = text.trim_ascii_start();
    text.is_empty() || text.starts_with(['"', '{', '}', ']', '+'])
}

#[cfg(test)]
mod tests {
    use std::prelude::v1::*;

    use super::Kind::*;
    use super::*;

    #[test]
    fn only_errors_are_errors() {
        let header = "1225 10:00:00.000000    2301 update.go:46]";
        for (line, kind) in [
            ("Error: no such host".into(), Error),
            (format!("W{header} error: [a] b"), Error),
            (format!("W{header} Failed to update OS (will retry)"), Error),
            (format!("F{header} rebase failed"), Error),
            (format!("E{header} \"command failed\" err=\"a\""), Error),
            ("time=\"1\" level=fatal msg=\"no runtime\"".into(), Error),
            ("/bin/bootkube.sh: line 6: oc: not found".into(), Error),
            (
                format!("E{header} Merged secret file does not exist"),
                Noise,
            ),
            ("+ echo 'Error: a'".into(), Noise),
            ("ERROR: configure-ovs exited with error: 2".into(), Summary),
            ("Pull failed. Retrying a...".into(), Retry),
            (format!("W{header} using a digest is recommended"), Plain),
            (format!("I{header} Running: error: x"), Plain),
            ("Every [error] is fine".into(), Plain),
            ("  error: part of a file".into(), Plain),
        ] {
            assert_eq!(Line::new(&line, false).kind(), kind, "{line}");
        }
    }
}
