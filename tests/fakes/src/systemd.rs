//! A machine whose units a test moves by hand, in virtual time, with a monitor following it. The
//! lines are worded as systemd 252 words them.

use std::time::Duration;

use ignfetch::failure::{Evidence, Failure, State};
use ignfetch::monitor::{
    Activity, Entry, Job, Monitor, Options, SYSTEMD, Signs, Snapshot, Stage, UnitState, Update,
    Words,
};
use ignfetch::time::Instant;

const LOOK_EVERY: Duration = Duration::from_secs(2);
pub const OPTIONS: Options = Options {
    stuck_after: Duration::from_secs(600),
    words: Words::Shipped,
};

#[derive(Clone)]
pub struct Logged {
    pub at: Instant,
    pub unit: String,
    pub is_systemds: bool,
    pub message: String,
}

impl Logged {
    pub fn entry(&self) -> Entry<'_> {
        let program = if self.is_systemds { SYSTEMD } else { "" };
        Entry {
            at: self.at,
            unit: &self.unit,
            program,
            message: &self.message,
            ..Entry::default()
        }
    }
}

/// What a report would say.
#[derive(Clone, Debug)]
pub struct Told {
    pub stage: Stage,
    pub state: State,
    pub failure: Option<Failure>,
    pub evidence: Evidence,
    pub has_more: Option<bool>,
}

pub struct Machine {
    pub now: Instant,
    pub signs: Signs,
    pub systemd: Snapshot,
    pub does_systemd_answer: bool,
    /// Of this boot.
    pub journal: Vec<Logged>,
    /// Of all boots. One that only repeats the last is left out.
    pub told: Vec<Told>,
    /// The units whose last lines were asked for.
    pub logs_sent: Vec<String>,
    pub monitor: Monitor,
    options: Options,
    read: usize,
}

impl Machine {
    pub fn new(stage: Stage, options: Options) -> Self {
        Self {
            now: Instant::default(),
            signs: Signs {
                hostname: "worker-0.demo.test".into(),
                ..Signs::default()
            },
            systemd: Snapshot::default(),
            does_systemd_answer: true,
            journal: Vec::new(),
            told: Vec::new(),
            logs_sent: Vec::new(),
            monitor: Monitor::new(stage, options, Instant::default()),
            options,
            read: 0,
        }
    }

    /// Kills what runs, as a shutdown does, and starts again with nothing queued.
    pub fn reboot(&mut self) -> &mut Self {
        self.queue("shutdown.target", &[]);
        let running = self
            .systemd
            .units
            .iter()
            .filter(|unit| unit.job == Some(Job::Running));
        for name in Vec::from_iter(running.map(|unit| unit.name.clone())) {
            self.end(&name, "killed, status=15/TERM", "signal")
                .set(&name, None, Activity::Failed);
        }
        self.wait(4);
        let (signs, told) = (self.signs.clone(), std::mem::take(&mut self.told));
        *self = Self {
            signs,
            told,
            ..Self::new(Stage::Firstboot, self.options)
        };
        self
    }

    pub fn state_of(&mut self, name: &str) -> &mut UnitState {
        if self.systemd.get(name).is_none() {
            (self.systemd.units).push(UnitState {
                name: name.into(),
                is_loaded: true,
                ..UnitState::default()
            });
        }
        self.systemd
            .units
            .iter_mut()
            .find(|unit| unit.name == name)
            .unwrap()
    }

    fn set(&mut self, name: &str, job: Option<Job>, activity: Activity) -> &mut Self {
        let unit = self.state_of(name);
        (unit.job, unit.activity) = (job, activity);
        unit.had_its_turn |= job != Some(Job::Waiting);
        self
    }

    /// A line of systemd's.
    pub fn say(&mut self, unit: &str, message: &str) -> &mut Self {
        self.journal.push(Logged {
            at: self.now,
            unit: unit.into(),
            is_systemds: true,
            message: message.into(),
        });
        self
    }

    pub fn log(&mut self, unit: &str, lines: &str) -> &mut Self {
        let line = |message: &str| Logged {
            at: self.now,
            unit: unit.into(),
            is_systemds: false,
            message: message.into(),
        };
        self.journal.extend(lines.lines().map(line));
        self
    }

    pub fn queue(&mut self, unit: &str, after: &[&str]) -> &mut Self {
        let state = self.state_of(unit);
        (state.after, state.is_enabled) = (after.iter().map(|it| it.to_string()).collect(), true);
        self.set(unit, Some(Job::Waiting), Activity::Inactive)
    }

    pub fn start(&mut self, unit: &str) -> &mut Self {
        self.say(unit, &format!("Starting {unit}...")).set(
            unit,
            Some(Job::Running),
            Activity::Starting,
        )
    }

    pub fn up(&mut self, unit: &str) -> &mut Self {
        self.say(unit, &format!("Started {unit}."))
            .set(unit, None, Activity::Active)
    }

    pub fn finish(&mut self, unit: &str) -> &mut Self {
        self.say(unit, &format!("Finished {unit}."))
            .set(unit, None, Activity::Active)
    }

    pub fn stop(&mut self, unit: &str) -> &mut Self {
        self.say(unit, &format!("Stopped {unit}."))
            .set(unit, None, Activity::Inactive)
    }

    pub fn skip(&mut self, unit: &str) -> &mut Self {
        let message = format!(
            "{unit} was skipped because of an unmet condition check (ConditionPathExists=/a)."
        );
        self.say(unit, &message).set(unit, None, Activity::Inactive)
    }

    fn end(&mut self, unit: &str, how: &str, result: &str) -> &mut Self {
        self.say(unit, &format!("{unit}: Main process exited, code={how}"))
            .say(unit, &format!("{unit}: Failed with result '{result}'."))
    }

    pub fn fail(&mut self, unit: &str) -> &mut Self {
        self.end(unit, "exited, status=125/n/a", "exit-code")
            .say(unit, &format!("Failed to start {unit}."))
            .set(unit, None, Activity::Failed)
    }

    /// For a unit whose job ends because one that it requires has failed.
    pub fn give_up(&mut self, unit: &str) -> &mut Self {
        self.say(unit, &format!("Dependency failed for {unit}."))
            .state_of(unit)
            .job = None;
        self
    }

    /// The unit's program exits, and ten seconds later systemd starts it again.
    pub fn crash(&mut self, unit: &str) -> &mut Self {
        self.end(unit, "exited, status=1/FAILURE", "exit-code")
            .set(unit, None, Activity::Restarting)
            .wait(10);
        let is_restart =
            |line: &&Logged| line.unit == unit && line.message.contains("restart counter");
        let count = self.journal.iter().filter(is_restart).count() + 1;
        self.say(
            unit,
            &format!("{unit}: Scheduled restart job, restart counter is at {count}."),
        )
        .say(unit, &format!("Stopped {unit}."))
        .up(unit)
    }

    /// As for a failed unit with `OnFailure=emergency.target`.
    pub fn emergency(&mut self, unit: &str) -> &mut Self {
        self.say(
            unit,
            &format!("{unit}: Triggering OnFailure= dependencies."),
        )
        .up("emergency.service")
    }

    /// The monitor looks every two seconds, and at the end.
    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        let end = self.now + Duration::from_secs(seconds);
        loop {
            self.now = end.min(self.now + LOOK_EVERY);
            self.look();
            if self.now == end {
                return self;
            }
        }
    }

    /// Logs `lines` every `period` seconds for `seconds`.
    pub fn repeat(&mut self, unit: &str, lines: &str, period: u64, seconds: u64) -> &mut Self {
        for _ in 0..seconds / period {
            self.log(unit, lines).wait(period);
        }
        self
    }

    fn look(&mut self) {
        for line in &self.journal[std::mem::replace(&mut self.read, self.journal.len())..] {
            self.monitor.feed(&line.entry());
        }
        let mut snapshot = self.systemd.clone();
        let is_covered = |unit: &UnitState| {
            unit.job.is_some()
                || unit.activity == Activity::Failed
                || Snapshot::ASKED.contains(&&*unit.name)
        };
        snapshot.units.retain(is_covered);
        (self.monitor).set_snapshot(self.does_systemd_answer.then_some(snapshot), self.now);
        self.monitor.set_signs(self.signs.clone());
        for (stage, update) in self.monitor.poll(self.now) {
            let plain = |state, evidence, has_more| Told {
                stage,
                state,
                failure: None,
                evidence,
                has_more,
            };
            let told = match update {
                Update::Start(evidence) => plain(State::Running, evidence, None),
                Update::Done { evidence, has_more } => plain(State::Ok, evidence, Some(has_more)),
                Update::Failing(failure) | Update::Failed(failure) => Told {
                    failure: Some(failure.clone()),
                    ..plain(failure.state(), failure.evidence().clone(), None)
                },
                Update::Log(unit) => {
                    self.logs_sent.push(unit);
                    continue;
                }
                Update::Working(_) | Update::Rest => continue,
            };
            if told.failure.is_none()
                || self
                    .told
                    .last()
                    .is_none_or(|last| last.failure != told.failure)
            {
                self.told.push(told);
            }
        }
    }

    #[track_caller]
    pub fn last(&self) -> &Told {
        self.told.last().expect("something has been reported")
    }

    pub fn alarms(&self) -> Vec<&Told> {
        self.told
            .iter()
            .filter(|told| told.failure.is_some())
            .collect()
    }
}
