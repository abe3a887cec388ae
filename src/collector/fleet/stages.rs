//! The stages of one boot, and which of them gives the boot its state. Each keeps its own newest
//! report, so the result is the same in whatever order reports come, and however often.

use std::cmp::Reverse;
use std::sync::Arc;

use ignfetch::failure::Code;

use super::interner::Interner;
use super::stage::{StageKind, Step};
use super::state::State;
use super::status::Status;
use crate::report::Report;
use crate::time::Millis;

const STAGES_KEPT: usize = 64;

/// A report's place in its boot. The uptime comes first, because `seq` starts again on a machine
/// whose `/run` is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub uptime: Millis,
    pub seq: i64,
}

impl Position {
    pub fn of(report: &Report) -> Self {
        Self {
            uptime: report.uptime(),
            seq: report.seq,
        }
    }
}

/// The newest report of one stage.
#[derive(Clone)]
pub struct Stage {
    pub status: Arc<Status>,
    pub at: Position,
    /// The uptime of the stage's first report.
    pub began: Millis,
    /// How long the fault had lasted, or else the stage, if the report said.
    lasted: Millis,
    /// An `Option` would add a word to every stage of every boot.
    has_lasted: bool,
    /// A warning stands in only while the stage has said nothing else.
    is_warning: bool,
}

impl Stage {
    pub fn new(report: &Report, status: Arc<Status>) -> Self {
        let is_lasting = report.fault().is_some() || report.state == "running";
        let lasted = report.lasted().filter(|_| is_lasting);
        Self {
            status,
            at: Position::of(report),
            began: report.uptime(),
            lasted: lasted.unwrap_or(0),
            has_lasted: lasted.is_some(),
            is_warning: report.is_warning(),
        }
    }

    fn precedence(&self) -> impl Ord {
        let severity = self.status.state.severity();
        (!self.is_warning, self.at, Reverse(severity))
    }

    /// The uptime at which its state began.
    pub fn since(&self) -> Millis {
        match self.status.state {
            State::Ok => self.at.uptime,
            _ if self.has_lasted => self.at.uptime - self.lasted,
            State::Failed => self.at.uptime,
            _ => self.began,
        }
    }

    /// Sorts the stages that follow each other in an install. The switch of root comes after `files`.
    fn rank(&self) -> Option<(Step, bool)> {
        match self.status.follows_initramfs() {
            true => Some((Step::Files, true)),
            false => Some((self.status.kind.step()?, false)),
        }
    }

    /// After a crash of ignfetch itself, Ignition goes on alone.
    fn has_failed_for_good(&self) -> bool {
        self.status.state == State::Failed && self.status.code() != Some(Code::Internal.name())
    }

    /// Whether `other` shows that this stage no longer tells how the boot stands.
    fn is_superseded_by(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.status, &other.status);
        let is_followed = self.at < other.at && !self.has_failed_for_good();
        let gives_way = match (self.rank(), other.rank()) {
            // When a unit ends the boot, systemd stops the step beside it, which is not at fault.
            _ if ours.was_stopped && theirs.kind.is_of_units() && other.has_failed_for_good() => {
                !ours.kind.is_of_units() && theirs.step_of_unit != ours.kind.step()
            }
            _ if ours.kind == StageKind::Kernel => is_followed,
            // A step starts only when those before it have passed, so it stands for their lost ends.
            (Some(rank), Some(other_rank)) => rank < other_rank && is_followed,
            // The initramfs's units fill the gaps between steps, and their success adds nothing.
            (None, Some(_)) if ours.kind.is_of_units() => is_followed || ours.is_ok(),
            _ => false,
        };
        gives_way && !other.is_warning
    }
}

#[derive(Clone)]
pub struct Stages {
    /// Never empty.
    all: Vec<Stage>,
    /// A stage that was not `ok` had to make room, so the boot can never be known to be.
    has_lost_one: bool,
}

impl Stages {
    pub fn new(first: Stage) -> Self {
        Self {
            all: vec![first],
            has_lost_one: false,
        }
    }

    pub fn record(&mut self, told: Stage) {
        let is_same = |known: &&mut Stage| known.status.stage == told.status.stage;
        if let Some(known) = self.all.iter_mut().find(is_same) {
            let began = known.began.min(told.began);
            if told.precedence() > known.precedence() {
                *known = told;
            }
            known.began = began;
            return;
        }
        self.all.reserve_exact(1);
        self.all.push(told);
        if self.all.len() > STAGES_KEPT {
            self.all.sort_by_key(|stage| {
                let status = &stage.status;
                let is_custom = status.kind == StageKind::Custom;
                (is_custom, status.state.severity(), Reverse(stage.at))
            });
            self.has_lost_one |= self.all.pop().is_some_and(|lost| !lost.status.is_ok());
        }
    }

    /// For a boot that is over: what its stages saw when they passed is shown only in its timeline.
    pub fn compact(&mut self, interner: &mut Interner) {
        for stage in self.all.iter_mut().filter(|stage| stage.status.is_ok()) {
            stage.status = interner.without_evidence(&stage.status);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stage> {
        self.all.iter()
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.iter().filter_map(|stage| stage.status.kind.step())
    }

    pub fn get(&self, step: Step) -> Option<&Stage> {
        (self.iter()).find(|stage| stage.status.kind == StageKind::Step(step))
    }

    pub fn has_passed(&self, step: Step) -> bool {
        self.get(step).is_some_and(|stage| stage.status.is_ok())
    }

    /// The stage that gives the boot its state: the worst, and among equals the furthest.
    pub fn deciding(&self) -> &Stage {
        let weight = |stage: &&Stage| {
            let status = &stage.status;
            // Of two faults the earlier is likelier to be the cause.
            let first_fault = status.state.is_faulty().then_some(stage.began);
            let is_aside = status.kind.step().is_none() && !status.is_ok();
            (
                self.iter().any(|other| stage.is_superseded_by(other)),
                status.kind == StageKind::Trial,
                stage.is_warning,
                status.state.severity(),
                is_aside,
                first_fault,
                Reverse(stage.at),
                status.stage.clone(),
            )
        };
        self.iter().min_by_key(weight).unwrap_or(&self.all[0])
    }

    /// The furthest of the stages that follow each other in an install.
    pub fn furthest(&self) -> Option<&Stage> {
        let ranked = self.iter().filter(|stage| stage.rank().is_some());
        ranked.max_by_key(|stage| (stage.rank(), stage.at, &stage.status.stage))
    }

    /// The furthest step, and whether it has passed.
    pub fn reach(&self) -> Option<(Step, bool)> {
        let furthest = self.furthest()?;
        let (step, is_left_behind) = furthest.rank()?;
        Some((step, is_left_behind || furthest.status.is_ok()))
    }

    /// The furthest step that the boot has got past.
    pub fn passed(&self) -> Option<Step> {
        let (reached, has_passed) = self.reach()?;
        (Step::ALL.into_iter()).rfind(|&step| step < reached || (step == reached && has_passed))
    }

    /// Whether a stage of the site's own has begun and not passed.
    pub fn has_open_custom_stage(&self) -> bool {
        let is_open = |stage: &Stage| !stage.is_warning && !stage.status.is_ok();
        let mut custom = (self.iter()).filter(|stage| stage.status.kind == StageKind::Custom);
        self.has_lost_one || custom.any(is_open)
    }
}
