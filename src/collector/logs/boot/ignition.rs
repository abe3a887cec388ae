//! One boot's runs of Ignition.

use ignfetch::failure::{Code, Failure, State};
use ignfetch::stage::{FETCH, FILES};
use ignfetch::stock::{Line, Omission};

use super::super::entry::{Entry, IGNITION, KERNEL};
use super::run::{Run, STAGES, stage_named_in};
use super::stage::Stage;

const MOST_RUNS: usize = 16;
/// In the banner that CoreOS shows above its login prompt.
const NO_CONFIG: &str = "Ignition: no config provided by user";
/// The files and units by which a config shows that there is more to do in the real root.
const WORK_TO_COME: [&str; 4] = ["kubelet", "bootkube", "installer", "assisted"];

#[derive(Default)]
pub struct Ignition {
    runs: Vec<Run>,
    /// That the config was not applied, though the boot went on.
    omission: Option<(Failure, u64)>,
    has_work_to_come: bool,
    /// The last line was `error at line 1, column 2`, whose reason has a line of its own.
    awaits_reason: bool,
}

impl Ignition {
    pub fn is_its_line(&self, entry: &Entry<'_>) -> bool {
        match entry.program {
            IGNITION => true,
            "" if !entry.unit.is_empty() => stage_of_unit(entry.unit).is_some(),
            "" | KERNEL => self.awaits_reason || Line::is_ignitions(entry.message),
            _ => false,
        }
    }

    /// Whether a line of Ignition's begins a stage that this boot has passed already.
    pub fn starts_over(&self, entry: &Entry<'_>) -> bool {
        let text = Line::split(entry.message).map_or("", |(_, text)| text);
        let place = |stage| STAGES.iter().position(|known| Some(*known) == stage);
        let Some(begun) = text
            .starts_with("Stage: ")
            .then(|| place(stage_named_in(text)))
            .flatten()
        else {
            return false;
        };
        let is_repeat = |run: &Run| run.pid == entry.pid && entry.pid != 0 && run.stage.is_some();
        let has_got_there = |run: &Run| run.is_whole && place(run.stage) >= Some(begun);
        !self.runs.iter().any(is_repeat) && self.runs.iter().any(has_got_there)
    }

    pub fn is_dumping(&self) -> bool {
        self.runs.iter().any(|run| run.is_dumping)
    }

    pub fn feed(&mut self, entry: &Entry<'_>, now: u64) {
        let is_reason =
            std::mem::take(&mut self.awaits_reason) && !Line::is_ignitions(entry.message);
        if let Some(run) = self.runs.last_mut().filter(|_| is_reason) {
            return run.log.feed_continuation(entry.message.trim_ascii_start());
        }
        let text = Line::split(entry.message).map_or("", |(_, text)| text);
        let begins = text
            .starts_with("Stage: ")
            .then(|| stage_named_in(text))
            .flatten();
        let is_dumping = self.is_dumping();
        let known = self
            .runs
            .iter()
            .rposition(|run| match (run.pid, entry.pid) {
                // With no process id to go by, a run lasts until the next names its stage.
                (0, _) | (_, 0) => match begins {
                    Some(_) => run.stage.is_none_or(|stage| Some(stage) == begins),
                    None => {
                        !run.has_ended && (!run.has_passed || text.starts_with("Ignition finished"))
                    }
                },
                (ours, theirs) => ours == theirs,
            });
        let known = known.filter(|&index| {
            index + 1 == self.runs.len() || self.runs[index].pid == entry.pid && entry.pid != 0
        });
        let index = match known {
            Some(index) => index,
            // No stage follows a dump, so a new id there is the config's own text.
            None if is_dumping || self.runs.len() == MOST_RUNS => return,
            None => {
                self.runs.push(Run::new(entry.pid, now));
                self.runs.len() - 1
            }
        };
        let run = &mut self.runs[index];
        let is_plain_piece = entry.pid == 0 && run.pid != 0;
        if is_dumping && (!run.is_dumping || is_plain_piece) {
            return;
        }
        run.pid = run.pid.max(entry.pid);
        run.stage = run.stage.or(stage_of_unit(entry.unit));
        run.feed(entry, now);
        if !run.is_dumping && !entry.is_continuation {
            self.awaits_reason = run.log.awaits_reason();
            self.has_work_to_come |= WORK_TO_COME.iter().any(|word| text.contains(word));
            if let Some(omission) = Omission::in_line(entry.message) {
                self.omission
                    .get_or_insert((omission.warning(run.log.target.pool.is_some()), now));
            }
        }
    }

    /// Takes a line of another's, which may tell of Ignition.
    pub fn feed_other(&mut self, entry: &Entry<'_>, now: u64) {
        self.awaits_reason = false;
        if entry.message == NO_CONFIG {
            self.omission
                .get_or_insert((Failure::new(Code::ConfigAbsent), now));
        }
    }

    /// The run that systemd means when it speaks of the unit of `stage`.
    pub fn run_of(&mut self, stage: &'static str, now: u64) -> Option<&mut Run> {
        let is_it = |run: &Run| run.stage.map_or(!run.has_passed, |known| known == stage);
        if !self.runs.iter().any(is_it) && self.runs.len() < MOST_RUNS {
            self.runs.push(Run::new(0, now));
        }
        let run = self.runs.iter_mut().rfind(|run| is_it(run))?;
        // A dump may have pushed the stage's name out of what a cloud keeps.
        run.stage = Some(stage);
        Some(run)
    }

    /// The process id of the fetch, which stays the same while a stuck machine's log scrolls on.
    pub fn fetch_pid(&self) -> Option<u32> {
        let is_past_offline = |run: &&Run| match run.stage {
            Some(stage) => stage != STAGES[0],
            None => !run.log.target.url.is_empty(),
        };
        Some(self.runs.iter().find(is_past_offline)?.pid).filter(|&pid| pid != 0)
    }

    /// An installer needs no config.
    pub fn excuse_missing_config(&mut self) {
        self.omission
            .take_if(|(warning, _)| warning.code() == Code::ConfigAbsent);
    }

    pub fn has_run(&self) -> bool {
        !self.runs.is_empty() || self.omission.is_some()
    }

    /// Whether the log proves that the config leaves nothing to follow in the real root.
    pub fn is_all_there_is(&self) -> bool {
        let is_all_of_files =
            |run: &Run| run.stage == Some(FILES) && run.is_whole && run.has_passed;
        self.runs.iter().any(is_all_of_files)
            && self.runs.iter().all(|run| run.log.served.is_none())
            && !self.has_work_to_come
            && self.omission.is_none()
    }

    /// `has_other_cause` says that another unit has ended the boot, and with it Ignition.
    pub fn stages(
        &mut self,
        end: u64,
        has_left_initramfs: bool,
        has_other_cause: bool,
    ) -> Vec<Stage> {
        for run in &mut self.runs {
            run.has_unit_failed &= !has_other_cause;
        }
        let mut all: Vec<_> = self
            .runs
            .iter()
            .filter_map(|run| run.to_stage(end))
            .collect();
        // A stage has passed if another has begun since, or the real root has.
        let over = all.len().saturating_sub(usize::from(!has_left_initramfs));
        for stage in &mut all[..over] {
            if stage.state != State::Failed || has_left_initramfs {
                stage.pass();
            }
        }
        let warning = self.omission.iter();
        all.extend(warning.map(|(warning, at)| Stage::of_failure(FETCH, warning, *at)));
        all
    }
}

/// For `ignition-files.service`, or for its description, `Ignition (files)`.
pub fn stage_of_unit(unit: &str) -> Option<&'static str> {
    let by_name = || Some(unit.strip_prefix("ignition-")?.split_once(".service")?.0);
    let by_description = || Some(unit.split_once("Ignition (")?.1.split_once(')')?.0);
    let name = by_name().or_else(by_description)?;
    STAGES.into_iter().find(|stage| *stage == name)
}
