//! What systemd is doing, and where the boot is heading.

use std::process::Command;

use ignfetch::failure::Evidence;

use super::{Poller, tool};

const MOST_JOBS: usize = 5;
const SHELLS: [&str; 2] = ["emergency.service", "dracut-emergency.service"];
const WAYS_OUT: [&str; 2] = ["initrd-switch-root.target", "shutdown.target"];
/// With `coreos.inst.skip_reboot`, this job lasts for as long as its shell.
const SHELL_AFTER_INSTALL: &str = "coreos-installer-noreboot.service";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    /// No job is left.
    Idle,
    Booting,
    /// For the real root, or a reboot.
    Leaving,
    Emergency,
}

pub struct Jobs {
    pub course: Course,
    /// The units whose start is under way, and which all others are waiting for.
    pub running: Vec<String>,
}

impl Jobs {
    /// By the queue alone, which looks idle if systemd does not answer.
    pub async fn list(poller: &Poller) -> Self {
        let mut jobs = Self {
            course: Course::Idle,
            running: Vec::new(),
        };
        let mut list = Command::new("systemctl");
        list.args(["list-jobs", "--no-legend", "--full"]);
        tool::run(poller, &mut list, &mut |line| {
            jobs.note(&String::from_utf8_lossy(line));
        })
        .await;
        jobs
    }

    /// `None` if systemd does not answer, as while it reloads.
    pub async fn ask(poller: &Poller) -> Option<Self> {
        let mut jobs = Self::list(poller).await;
        // The shell's own job ends as soon as it has started.
        let mut has_answered = false;
        let mut shells = Command::new("systemctl");
        tool::run(poller, shells.arg("is-active").args(SHELLS), &mut |state| {
            has_answered = true;
            if state.starts_with(b"activ") {
                jobs.course = Course::Emergency;
            }
        })
        .await;
        has_answered.then_some(jobs)
    }

    fn note(&mut self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        let [_, unit, kind, state] = words[..] else {
            return;
        };
        self.course = self.course.max(match kind {
            "start" if SHELLS.contains(&unit) => Course::Emergency,
            "start" if WAYS_OUT.contains(&unit) => Course::Leaving,
            "start" if (unit, state) == (SHELL_AFTER_INSTALL, "running") => Course::Leaving,
            _ => Course::Booting,
        });
        let is_at_work = (kind, state) == ("start", "running") && !SHELLS.contains(&unit);
        if is_at_work && self.running.len() < MOST_JOBS {
            self.running.push(unit.into());
        }
    }

    pub fn evidence(&self) -> Evidence {
        let mut evidence = Evidence::new();
        if let Some(unit) = self.running.first() {
            evidence.text("unit", unit);
        }
        evidence.list("jobs", &self.running);
        evidence
    }
}

/// Empty unless exactly one unit has failed, since a guess could blame a harmless one.
pub async fn failed_unit(poller: &Poller) -> String {
    let mut list = Command::new("systemctl");
    list.args(["list-units", "--failed", "--plain", "--no-legend", "--full"]);
    let (mut unit, mut count) = (String::new(), 0);
    tool::run(poller, &mut list, &mut |line| {
        let line = String::from_utf8_lossy(line);
        unit = line.split(' ').next().unwrap_or("").into();
        count += 1;
    })
    .await;
    if count == 1 { unit } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_after_an_install_ends_the_boot_only_once_it_runs() {
        for (state, is_leaving) in [("waiting", false), ("running", true)] {
            let mut jobs = Jobs {
                course: Course::Idle,
                running: Vec::new(),
            };
            jobs.note(&format!("81 {SHELL_AFTER_INSTALL} start {state}"));
            assert_eq!(jobs.course == Course::Leaving, is_leaving);
        }
    }
}
