//! Reads the entries of one boot, and says where each of its stages stands. The library's monitor
//! judges the units, as it does on a machine.
//!
//! | Module | Job |
//! |---|---|
//! | `stage` | The result |
//! | `kernel`, `job`, `run` | Faults beneath the units; systemd's spinner; one process of Ignition |
//! | `ignition` | All of Ignition's runs |

mod ignition;
mod job;
mod kernel;
mod run;
mod stage;

use ignfetch::failure::{Code, Failure, State};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::monitor::{self, Options, Replay, Words};
use ignfetch::stage::INITRAMFS;
use ignfetch::time::Instant;
use ignfetch::unit::Role;

use self::ignition::{Ignition, stage_of_unit};
use self::job::Job;
use self::kernel::Kernel;
pub use self::stage::{BOOT, Stage};
use super::entry::{Entry, SYSTEMD};
use super::time::Clock;

/// systemd logs these only once the initramfs is over.
const REAL_ROOT: [&str; 5] = [
    "Switching root",
    "Reached target Multi-User",
    "Reached target multi-user.target",
    "Reached target Login Prompts",
    "Reached target getty.target",
];
/// Any of these ends the job that the spinner showed. If not, the spinner shows it again.
const JOB_ENDS: [&str; 7] = [
    "Started ",
    "Finished ",
    "Found ",
    "Mounted ",
    "Reached ",
    "Failed ",
    "Timed out ",
];

/// How far a boot's log goes, where that is all that it says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Nothing in it is known to be of a boot.
    Nothing,
    BeforeKernel,
    Partway,
    LoginPrompt,
}

pub struct Boot {
    pub clock: Clock,
    /// It runs an installer, or may.
    pub is_live: bool,
    /// Its arguments ask for a config, but lack the one that makes Ignition run.
    skips_ignition: bool,
    kernel: Kernel,
    ignition: Ignition,
    job: Option<Job>,
    units: Replay,
    left_initramfs_at: Option<u64>,
    has_program: bool,
    has_login_prompt: bool,
}

impl Boot {
    pub fn new(words: Words) -> Self {
        Self {
            clock: Clock::default(),
            is_live: false,
            skips_ignition: false,
            kernel: Kernel::default(),
            ignition: Ignition::default(),
            job: None,
            units: Replay::new(Options {
                stuck_after: STUCK_AFTER,
                words,
            }),
            left_initramfs_at: None,
            has_program: false,
            has_login_prompt: false,
        }
    }

    /// Whether `entry` belongs to a later boot.
    pub fn is_ended_by(&self, entry: &Entry<'_>) -> bool {
        let is_config = !entry.has_stamp() && self.ignition.is_dumping();
        match self.ignition.is_its_line(entry) {
            true => self.ignition.starts_over(entry) && !is_config,
            false => self.kernel.starts_over(entry, self.clock.now),
        }
    }

    /// Whether the lines that come now may be a config's content.
    pub fn is_dumping(&self) -> bool {
        self.ignition.is_dumping()
    }

    pub fn feed(&mut self, entry: &Entry<'_>) {
        self.clock.advance(entry);
        let now = self.clock.now;
        self.has_program |= entry.has_sender();
        if !self.is_dumping() {
            self.kernel.feed(entry, now);
        }
        if self.ignition.is_its_line(entry) {
            return self.ignition.feed(entry, now);
        }
        self.ignition.feed_other(entry, now);
        if let Some((stage, result)) = entry.record {
            return self
                .units
                .feed_record(entry.unit, stage, result, entry.message);
        }
        let is_of_user_manager = entry.program == SYSTEMD && !entry.is_from_systemd();
        if !is_of_user_manager && (entry.has_sender() || !self.is_dumping()) {
            self.units.feed(&monitor::Entry {
                at: Instant::from_millis(now),
                unit: entry.unit,
                program: entry.program,
                pid: entry.pid,
                message: entry.message,
                is_continuation: entry.is_continuation,
                is_cut: entry.is_cut,
            });
        }
        if entry.is_from_systemd() {
            self.feed_systemd(entry.message);
        } else if entry.may_be_from_kernel() && !self.is_dumping() {
            self.feed_console(entry.message);
        }
    }

    fn feed_systemd(&mut self, message: &str) {
        let now = self.clock.now;
        if let Some(job) = Job::parse(message) {
            // In a log with no stamps, the spinner is the only clock.
            self.clock.now = now.max(job.elapsed);
            let now = self.clock.now;
            match stage_of_unit(&job.subject) {
                Some(stage) => self
                    .ignition
                    .run_of(stage, now)
                    .into_iter()
                    .for_each(|run| run.has_run_for(job.elapsed, now)),
                None if self.job.as_ref().is_none_or(|known| job.outranks(known)) => {
                    self.job = Some(job)
                }
                None => {}
            }
            return;
        }
        self.job
            .take_if(|_| JOB_ENDS.iter().any(|start| message.starts_with(start)));
        if REAL_ROOT.iter().any(|start| message.starts_with(start)) {
            self.left_initramfs_at.get_or_insert(now);
        }
        let (first_word, rest) = message.split_once(' ').unwrap_or_default();
        let failed = match first_word.strip_suffix(':') {
            Some(unit) if rest.starts_with("Failed with result ") => unit,
            _ => match message.strip_prefix("Failed to start ") {
                Some(subject) => subject,
                None => return,
            },
        };
        if let Some(run) = stage_of_unit(failed).and_then(|stage| self.ignition.run_of(stage, now))
        {
            run.has_unit_failed = true;
        }
    }

    fn feed_console(&mut self, line: &str) {
        let arguments =
            (line.strip_prefix("Command line: ")).or(line.strip_prefix("Kernel command line: "));
        if let Some(arguments) = arguments {
            let has = |start| arguments.split(' ').any(|it| it.starts_with(start));
            self.is_live |= has("coreos.live") || has("coreos.inst.");
            self.skips_ignition = has("ignition.config.url=") && !has("ignition.firstboot");
        } else if login_name(line).is_some() {
            self.has_login_prompt = true;
            self.left_initramfs_at.get_or_insert(self.clock.now);
        }
    }

    /// Tells this boot from others, and is the same in a copy of the log that has scrolled on.
    pub fn fetch_pid(&self) -> Option<u32> {
        self.ignition.fetch_pid()
    }

    pub fn extent(&self) -> Extent {
        match () {
            () if self.has_login_prompt => Extent::LoginPrompt,
            () if self.kernel.has_started || self.has_program || self.ignition.has_run() => {
                Extent::Partway
            }
            () if self.kernel.has_loader => Extent::BeforeKernel,
            () => Extent::Nothing,
        }
    }

    /// Whether the machine has no more to do than to boot. `None` if Ignition did not run.
    pub fn is_plain(&self) -> Option<bool> {
        (self.ignition.has_run()).then(|| self.ignition.is_all_there_is() && !self.is_live)
    }

    /// In order. `is_plain` says that the machine's goal is to leave the initramfs.
    pub fn stages(mut self, is_plain: bool) -> Vec<Stage> {
        let end = self.clock.now;
        let place = match (self.left_initramfs_at, self.is_live) {
            (None, _) => monitor::Stage::Initramfs,
            (Some(_), true) => monitor::Stage::Install,
            (Some(_), false) => monitor::Stage::Firstboot,
        };
        let verdicts = self.units.finish(place, Instant::from_millis(end));
        let place = verdicts.first().map_or(place, |(stage, _)| *stage);
        let has_left = place != monitor::Stage::Initramfs;
        let mut of_units: Vec<_> = verdicts
            .into_iter()
            .filter_map(|it| Stage::of_verdict(it, end))
            .collect();
        // Ignition's own lines say more of its units than systemd's do.
        of_units.retain(|stage| {
            stage
                .unit()
                .is_none_or(|unit| Role::of(unit) != Role::Ignition)
        });
        if self.is_live || place == monitor::Stage::Install {
            self.ignition.excuse_missing_config();
        }
        let has_other_cause = of_units
            .iter()
            .any(|it| it.state == State::Failed && it.unit().is_some());
        let mut stages = self.ignition.stages(end, has_left, has_other_cause);
        if self.skips_ignition && has_left && !self.ignition.has_run() {
            let skipped = Failure::new(Code::IgnitionSkipped);
            stages.push(Stage::of_failure(INITRAMFS, &skipped, end));
        }
        if let Some(at) = self.left_initramfs_at {
            let mut stage = Stage::new(INITRAMFS, State::Ok, at);
            stage.evidence.flag("switch_root", true);
            if is_plain && of_units.iter().all(Stage::is_faulty) {
                stage.evidence.text("goal", &"boot");
                stage.has_more = false;
            }
            stages.push(stage);
        }
        let worst = stages
            .iter()
            .map(|stage| stage.state)
            .max()
            .filter(|state| *state >= State::Waiting);
        let outranks =
            |it: &Stage| has_left || (it.is_faulty() && worst.is_none_or(|worst| worst < it.state));
        stages.extend(of_units.into_iter().filter(outranks));
        let has_failed = |stages: &[Stage]| stages.iter().any(|stage| stage.state == State::Failed);
        if !stages.iter().any(Stage::is_faulty) {
            stages.extend(self.job.and_then(|job| job.stall(place.name(), end)));
        }
        if let Some(failure) = self
            .kernel
            .failure(has_failed(&stages) && !has_left, self.has_program)
        {
            stages.retain(|stage| stage.state == State::Ok || stage.is_warning());
            stages.push(failure);
        }
        stages
    }
}

/// The host name in getty's prompt. sshd's `Last login:` is none.
pub fn login_name(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once(' ')?;
    let is_prompt = rest.starts_with("login:") && !matches!(name, "Last" | "Failed");
    is_prompt.then_some(name)
}
