//! One boot's runs of Ignition, and how systemd ended it.

use ignfetch::failure::{Clue, Code, Fact, Failure, State};
use ignfetch::progress::Target;
use ignfetch::stage::INITRAMFS;
use ignfetch::stock::Line;

use super::message::Message;
use super::run::{Run, STAGES, Standing, stage_named_in};

const MOST_RUNS: usize = 16;
/// By systemd, dracut and CoreOS.
const EMERGENCIES: [&str; 6] = [
    "Reached target Emergency Mode",
    "Reached target emergency.target",
    "Started Emergency Shell",
    "Started emergency.service",
    "Entering emergency mode",
    "Press Enter for emergency shell",
];

#[derive(Default)]
pub struct Boot {
    runs: Vec<Run>,
    /// The latest time stamp.
    clock: u64,
    /// It runs an installer, so its success is not yet the machine's.
    pub is_live: bool,
    /// Then ignfetch's own reports say more.
    pub has_ignfetch: bool,
    failed_unit: Option<String>,
    emergency_at: Option<u64>,
}

impl Boot {
    /// Whether `message` belongs to a later boot.
    pub fn is_ended_by(&self, message: &Message<'_>) -> bool {
        let Some((_, id)) = message.sender else {
            let is_banner = message.text.starts_with("Linux version ");
            return match message.stamp {
                Some(stamp) => is_banner || (stamp < 1000 && self.clock > 5000),
                None => message.text.contains(" kernel: Linux version ") && !self.is_dumping(),
            };
        };
        let text = Line::split(message.text).map_or("", |(_, text)| text);
        let place = |stage| STAGES.iter().position(|known| Some(*known) == stage);
        let begun = place(stage_named_in(text)).filter(|_| text.starts_with("Stage: "));
        let mut earlier = self.runs.iter().filter(|run| run.id != id);
        message.is_from("ignition")
            && begun.is_some()
            && !self
                .runs
                .iter()
                .any(|run| run.id == id && run.stage.is_some())
            && earlier.any(|run| place(run.stage) >= begun)
    }

    pub fn is_dumping(&self) -> bool {
        self.runs.iter().any(|run| run.is_dumping)
    }

    pub fn hear(&mut self, message: &Message<'_>) {
        self.clock = self.clock.max(message.stamp.unwrap_or(0));
        match message.sender {
            Some(("ignition", id)) => self.hear_ignition(id, message.text),
            Some(("systemd", 1)) => self.hear_systemd(message.text),
            Some(_) => return,
            None if message.text.contains("ommand line: ") => {
                let mut arguments = message.text.split(' ');
                self.is_live |= arguments
                    .any(|it| it.starts_with("coreos.live") || it.starts_with("coreos.inst."));
            }
            None => {}
        }
        if !message.is_from("ignition")
            && EMERGENCIES.iter().any(|words| message.text.contains(words))
        {
            self.emergency_at.get_or_insert(self.clock);
        }
    }

    fn hear_ignition(&mut self, id: u32, text: &str) {
        // No stage follows a dump, so a new id there is the config's own text.
        let is_new = !self.runs.iter().any(|run| run.id == id);
        if is_new && !self.is_dumping() && self.runs.len() < MOST_RUNS {
            self.runs.push(Run::new(id, self.clock));
        }
        let is_dumping = self.is_dumping();
        let run = self.runs.iter_mut().find(|run| run.id == id);
        if let Some(run) = run.filter(|run| run.is_dumping || !is_dumping) {
            run.hear(text, self.clock);
        }
    }

    fn hear_systemd(&mut self, text: &str) {
        let Some((unit, _)) = text.split_once(": Failed with result ") else {
            return;
        };
        let stage = unit
            .strip_prefix("ignition-")
            .and_then(|it| it.strip_suffix(".service"));
        let stage = STAGES.into_iter().find(|known| Some(*known) == stage);
        match self
            .runs
            .last_mut()
            .filter(|run| stage.is_some() && run.stage.is_none_or(|it| Some(it) == stage))
        {
            // The dump may have pushed the stage's name out of what the cloud keeps.
            Some(run) => (run.stage, run.has_failed) = (stage, true),
            None if self.emergency_at.is_none() && !unit.contains(' ') => {
                self.failed_unit = Some(unit.into())
            }
            None => {}
        }
    }

    /// Stays the same while a stuck machine's log scrolls on.
    pub fn mark(&self) -> u32 {
        let fetch = self.runs.iter().find(|run| run.stage != Some(STAGES[0]));
        fetch.or(self.runs.first()).map_or(0, |run| run.id)
    }

    pub fn standings(&self) -> Vec<Standing> {
        let standing = |run: &Run| run.standing(self.clock);
        let mut all: Vec<_> = self.runs.iter().filter_map(standing).collect();
        // A stage whose last lines are missing has passed, if another has begun since.
        let earlier = all.len().saturating_sub(1);
        for stage in all[..earlier]
            .iter_mut()
            .filter(|stage| stage.state != State::Failed)
        {
            (stage.state, stage.failure, stage.at) = (State::Ok, None, stage.since);
        }
        let has_cause = all.iter().any(|stage| stage.state == State::Failed);
        if let Some(at) = self.emergency_at.filter(|_| !has_cause) {
            let mut failure = Failure::new(Code::StageFailed).noting(Clue::Watched);
            failure = failure.flag("emergency", true);
            if let Some(unit) = &self.failed_unit {
                failure = failure.text(Fact::Unit.key(), unit);
            }
            all.push(Standing {
                stage: INITRAMFS,
                state: State::Failed,
                failure: Some(failure),
                target: Target::default(),
                attempt: 0,
                since: at,
                at,
            });
        }
        all
    }
}
