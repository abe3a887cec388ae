//! Reads systemd's own lines as changes of a unit's state.

use crate::unit::is_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Starting,
    /// Older releases also say this of a one-shot unit that has finished.
    Started,
    Finished,
    Skipped,
    Stopping,
    Stopped,
    /// Such as `exited, status=1/FAILURE` or `killed, status=9/KILL`.
    Exited(&'a str),
    /// With systemd's result, such as `exit-code`.
    Failed(&'a str),
    /// With the job's result. It mostly follows [`Self::Failed`], but a device has only this.
    JobFailed(&'static str),
    DependencyFailed,
    /// With systemd's count.
    Restarting(u32),
    TriggersOnFailure,
    /// systemd could not run the unit's program.
    CannotRun,
}

/// Each is followed by the unit's name, its description, or both.
const ABOUT_A_JOB: [(&str, Change<'static>); 16] = [
    ("Starting ", Change::Starting),
    ("Mounting ", Change::Starting),
    ("Started ", Change::Started),
    ("Mounted ", Change::Started),
    ("Found device ", Change::Started),
    ("Reached target ", Change::Started),
    ("Finished ", Change::Finished),
    ("Condition check resulted in ", Change::Skipped),
    ("Stopping ", Change::Stopping),
    ("Stopped target ", Change::Stopped),
    ("Stopped ", Change::Stopped),
    ("Failed to start ", Change::JobFailed("failed")),
    ("Failed to mount ", Change::JobFailed("failed")),
    (
        "Timed out waiting for device ",
        Change::JobFailed("timeout"),
    ),
    ("Assertion failed for ", Change::JobFailed("assert")),
    ("Dependency failed for ", Change::DependencyFailed),
];

impl<'a> Change<'a> {
    /// Also gives the unit's name or, where the line has none, its description.
    pub fn of(message: &'a str) -> Option<(Self, &'a str)> {
        if let Some((unit, rest)) = message.split_once(": ").filter(|(unit, _)| is_name(unit)) {
            return Some((Self::after_name(rest)?, unit));
        }
        let strip = |&(start, change): &(&str, Self)| Some((change, message.strip_prefix(start)?));
        let skipped = || Some((Self::Skipped, message.split_once(" was skipped because")?.0));
        let (change, subject) = ABOUT_A_JOB.iter().find_map(strip).or_else(skipped)?;
        let subject = subject
            .trim_end_matches('.')
            .trim_end_matches(" being skipped");
        let name = subject.split(' ').next().filter(|word| is_name(word));
        Some((change, name.unwrap_or(subject)))
    }

    fn after_name(text: &'a str) -> Option<Self> {
        let text = text.trim_end_matches('.');
        let after = |words| text.split_once(words).map(|(_, rest)| rest);
        Some(if let Some(result) = after("Failed with result ") {
            Self::Failed(result.trim_matches('\''))
        } else if let Some(how) = after(" process exited, code=") {
            Self::Exited(how)
        } else if let Some(count) = after("restart counter is at ") {
            Self::Restarting(count.parse().ok()?)
        } else if text.starts_with("Triggering OnFailure=") {
            Self::TriggersOnFailure
        } else if matches!(text, "Succeeded" | "Deactivated successfully") {
            Self::Finished
        } else if ["Failed at step ", "Failed to load ", "Failed to locate "]
            .iter()
            .any(|it| text.starts_with(it))
        {
            Self::CannotRun
        } else {
            return None;
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Change::*;
    use super::*;

    #[test]
    fn old_and_new_releases_are_understood() {
        for (message, change, subject) in [
            (
                "Starting Kubernetes Kubelet...",
                Starting,
                "Kubernetes Kubelet",
            ),
            ("Started a.service - Does: this.", Started, "a.service"),
            ("Failed to mount /sysroot.", JobFailed("failed"), "/sysroot"),
            (
                "a.service: Failed with result 'exit-code'.",
                Failed("exit-code"),
                "a.service",
            ),
            (
                "a.mount: Mount process exited, code=exited status=32",
                Exited("exited status=32"),
                "a.mount",
            ),
            (
                "a.service: Scheduled restart job, restart counter is at 7.",
                Restarting(7),
                "a.service",
            ),
            (
                "Condition check resulted in Pivot Tool being skipped.",
                Skipped,
                "Pivot Tool",
            ),
            (
                "a.service - A was skipped because of an unmet condition check (B=c).",
                Skipped,
                "a.service",
            ),
        ] {
            assert_eq!(Change::of(message), Some((change, subject)));
        }
        assert_eq!(Change::of("a.service: Consumed 1.971s CPU time."), None);
    }
}
