//! Follows one unit's journal. Most units of a first boot retry for ever, so only it tells why.

use std::process::Command;

use super::error_line::{ErrorLine, klog_entry};
use crate::host::Poller;
use crate::host::tool;

const CURSOR: &str = "-- cursor: ";
/// What podman and rpm-ostree print once they have a whole image.
const FURTHER: [&str; 2] = ["Writing manifest", "Staging deployment"];

#[derive(Default)]
pub struct Journal {
    unit: String,
    cursor: Option<String>,
    /// The last one, however long ago, unless the unit has got further since.
    pub error: Option<ErrorLine>,
}

impl Journal {
    /// Takes in what `unit` has logged since the last call, and shows `visit` each message.
    pub async fn read(&mut self, poller: &Poller, unit: &str, visit: &mut dyn FnMut(&str)) {
        let mut journalctl = self.command_for(unit);
        let mut cursor = None;
        tool::run(poller, &mut journalctl, &mut |line| {
            let line = String::from_utf8_lossy(line);
            // Only the last line is journalctl's own.
            cursor = line.strip_prefix(CURSOR).map(str::to_owned);
            if cursor.is_none() {
                self.note(&line);
                visit(&line);
            }
        })
        .await;
        self.cursor = cursor.or(self.cursor.take());
    }

    /// For a unit that has been started anew.
    pub fn forget_error(&mut self) {
        self.error = None;
    }

    fn command_for(&mut self, unit: &str) -> Command {
        if self.unit != unit {
            *self = Self::default();
            self.unit = unit.into();
        }
        let mut journalctl = Command::new("journalctl");
        journalctl.args(["--quiet", "--no-pager", "--boot", "--output=cat"]);
        match &self.cursor {
            Some(cursor) => journalctl.args(["--after-cursor", cursor]),
            None => journalctl.args(["--lines", "5000"]),
        };
        journalctl.args(["--show-cursor", "--unit", unit]);
        journalctl
    }

    fn note(&mut self, line: &str) {
        if self.error.as_mut().is_some_and(|it| it.continues_in(line)) {
            return;
        }
        if is_error(line) {
            self.error = Some(ErrorLine::new(line));
        } else if FURTHER.iter().any(|mark| line.starts_with(mark)) {
            self.error = None;
        }
    }
}

fn is_error(line: &str) -> bool {
    // As podman, the daemon, scripts and Go's runtime begin one.
    const STARTS: [&str; 4] = ["Error: ", "error: ", "ERROR: ", "panic: "];
    // As CRI-O, bash and systemd mark one.
    const MARKS: [&str; 5] = [
        "level=error ",
        "level=fatal ",
        ".sh: line ",
        ": Failed at step ",
        ".service: Failed to ",
    ];
    let (level, message) = klog_entry(line).unwrap_or((0, line));
    match level {
        b'E' | b'F' => true,
        // The daemon only warns of a failure that it will retry.
        b'W' if message.contains("retry") => true,
        0 if MARKS.iter().any(|mark| line.contains(mark)) => true,
        _ => STARTS.iter().any(|start| message.starts_with(start)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_are_taken() {
        let header = "1225 10:00:00.000000    2301 update.go:46]";
        let cases = [
            ("Error: no such host".into(), true),
            (format!("W{header} error: [a] b"), true),
            (format!("W{header} Failed to update OS (will retry)"), true),
            (format!("F{header} rebase failed"), true),
            ("time=\"1\" level=fatal msg=\"no runtime\"".into(), true),
            ("/bin/bootkube.sh: line 6: oc: not found".into(), true),
            ("a.service: Failed at step EXEC spawning /a".into(), true),
            ("a.service: Failed with result 'exit-code'.".into(), false),
            (format!("W{header} using a digest is recommended"), false),
            (format!("I{header} Running: error: x"), false),
            ("Every [error] is fine".into(), false),
            ("  error: part of a file".into(), false),
        ];
        for (line, expected) in cases {
            assert_eq!(is_error(&line), expected, "{line}");
        }
    }
}
