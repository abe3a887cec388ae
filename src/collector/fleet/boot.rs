//! One boot, folded from its reports. Each stage keeps its own newest report, so the result is the
//! same in whatever order they come, and however often.

use std::cmp::Reverse;
use std::sync::Arc;

use ignfetch::failure::Code;
use ignfetch::stage;

use super::State;
use super::identity::Identity;
use super::status::{Delivery, Interner, Status, Text};
use crate::report::Report;
use crate::time::{Millis, SECOND};

const STAGES_KEPT: usize = 64;
const IDS_KEPT: usize = 8;
const WARNINGS_KEPT: usize = 8;
/// A report that waited in a queue can look this much newer than it is.
const DELIVERY_SLACK: Millis = 30 * SECOND;
/// How well two estimates of one boot's start agree.
const START_SLACK: Millis = 5 * SECOND;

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
    lasted: Option<Millis>,
    /// A warning stands in only while the stage has said nothing else.
    is_warning: bool,
}

impl Stage {
    fn precedence(&self) -> impl Ord {
        (
            !self.is_warning,
            self.at,
            Reverse(self.status.state.severity()),
        )
    }

    /// The uptime at which its state began.
    pub fn since(&self) -> Millis {
        match self.lasted {
            _ if self.status.is_ok() => self.at.uptime,
            Some(lasted) => self.at.uptime - lasted,
            None if self.status.state == State::Failed => self.at.uptime,
            None => self.began,
        }
    }

    /// Ignition starts a stage only when those before it have passed, so that stands for an end
    /// that was lost on the way. After a crash of ignfetch, Ignition goes on alone.
    fn is_overtaken_by(&self, other: &Self) -> bool {
        let is_final =
            self.status.state == State::Failed && self.status.code() != Some(Code::Internal.name());
        let is_earlier = self.status.rank.is_some() && self.status.rank < other.status.rank;
        let is_followed = self.at < other.at && !is_final;
        let gives_way = match (self.status.is_watchers(), other.status.is_watchers()) {
            // The watcher fills the gaps between stages, and its success adds nothing to theirs.
            (true, false) => other.status.rank.is_some() && (is_followed || self.status.is_ok()),
            (false, true) => other.has_ended_boot_of(self),
            _ => is_earlier && is_followed,
        };
        gives_way && !other.is_warning
    }

    /// When a unit ends the boot, systemd stops the stage that runs beside it, which is not at fault.
    fn has_ended_boot_of(&self, stage: &Self) -> bool {
        let says = |stage: &Self, key: &str, words: &str| {
            let evidence = stage.status.evidence();
            (evidence.get(key).and_then(|it| it.as_str())).is_some_and(|it| it.contains(words))
        };
        self.status.state == State::Failed
            && (says(stage, "cause", "SIGTERM") || says(stage, "signal", "SIGTERM"))
            && !says(self, "unit", &format!("ignition-{}", stage.status.stage))
    }
}

#[derive(Clone)]
pub struct Boot {
    pub id: Box<str>,
    pub identity: Arc<Identity>,
    /// Without room in `/run`, each process of a boot may work out another id.
    other_ids: Vec<Box<str>>,
    /// What it was called before it took its present host name.
    pub former_hostname: Option<Box<str>>,
    /// With a space between them.
    pub addresses: Text,
    /// A line for each NIC. Only reports that follow a network fault have them.
    pub switches: Option<(Position, Text)>,
    /// Never empty.
    stages: Vec<Stage>,
    /// What the successful fetch got.
    pub delivery: Option<(Position, Arc<Delivery>)>,
    pub warnings: Vec<(Position, Text)>,
    pub pool: Option<(Position, Text)>,
    pub live: bool,
    /// Its fetch found no config at all.
    pub has_no_config: bool,
    /// When the newest report arrived.
    pub heard: Millis,
    /// Arrival less uptime, from the report that travelled fastest.
    pub started: Millis,
    newest: Position,
    /// A stage that was not `ok` had to make room, so the boot can never be known to be.
    has_lost_a_stage: bool,
}

impl Boot {
    pub fn new(report: &Report, received: Millis, interner: &mut Interner) -> Self {
        let mut boot = Self {
            id: report.boot_id.as_str().into(),
            identity: Identity::of(&report.machine).into(),
            other_ids: Vec::new(),
            former_hostname: None,
            addresses: interner.text(""),
            switches: None,
            stages: Vec::new(),
            delivery: None,
            warnings: Vec::new(),
            pool: None,
            live: false,
            has_no_config: false,
            heard: received,
            started: Millis::MAX,
            newest: Position::of(report),
            has_lost_a_stage: false,
        };
        boot.record(report, received, interner);
        boot
    }

    /// Tells whether the boot's identity has changed.
    pub fn record(&mut self, report: &Report, received: Millis, interner: &mut Interner) -> bool {
        let at = Position::of(report);
        self.started = self.started.min(received - at.uptime);
        self.live |= report.live;
        let is_newest = at >= self.newest;
        if at > self.newest {
            (self.newest, self.heard) = (at, received);
        }
        if !report.machine.addresses.is_empty() && (is_newest || self.addresses.is_empty()) {
            self.addresses = interner.text(&report.machine.addresses.join(" "));
        }
        let pool = interner.name(report.pool.as_deref()).map(|pool| (at, pool));
        self.pool = self.pool.take().max(pool);
        let switches = interner.lines(&report.machine.switches);
        self.switches = self.switches.take().max(switches.map(|lines| (at, lines)));
        if report.is_log() {
            // It belongs to the failure that follows.
        } else if report.is_warning() {
            self.record_warning(interner.name(report.code.as_deref()), at);
        } else if report.stage == stage::FETCH && report.is_ok() {
            self.has_no_config |= report
                .evidence
                .get("no_config")
                .is_some_and(|it| it == true);
            self.record_delivery(interner.delivery(report), at);
        }
        self.record_stage(Stage {
            status: interner.status(report),
            at,
            began: at.uptime,
            lasted: report
                .lasted()
                .filter(|_| report.fault().is_some() || report.state == "running"),
            is_warning: report.is_warning(),
        });

        let told = Identity::of(&report.machine);
        if told.id != self.identity.id && self.other_ids.len() < IDS_KEPT {
            for id in [&told.id, &self.identity.id] {
                if !self.other_ids.contains(id) {
                    self.other_ids.push(id.clone());
                }
            }
        }
        if self.former_hostname.is_none() && told.hostname_agrees(&self.identity) == Some(false) {
            let older = if is_newest { &*self.identity } else { &told };
            self.former_hostname = older.hostname.clone();
        }
        let identity = match is_newest {
            true => told.completed_by(&self.identity),
            false => Identity::clone(&self.identity).completed_by(&told),
        };
        let has_changed = identity != *self.identity;
        if has_changed {
            self.identity = identity.into();
        }
        has_changed
    }

    fn record_warning(&mut self, code: Option<Text>, at: Position) {
        let Some(code) = code else { return };
        match self.warnings.iter_mut().find(|(_, seen)| *seen == code) {
            Some((first, _)) => *first = at.min(*first),
            None => self.warnings.push((at, code)),
        }
        self.warnings.sort();
        self.warnings.truncate(WARNINGS_KEPT);
    }

    /// The first fetch of a pool's config stands; without one, the last fetch.
    fn record_delivery(&mut self, delivery: Arc<Delivery>, at: Position) {
        let replaces =
            |(known_at, known): &(Position, Arc<Delivery>)| match (&known.pool, &delivery.pool) {
                (None, None) => at > *known_at,
                (Some(_), Some(_)) => at < *known_at,
                (_, pool) => pool.is_some(),
            };
        if self.delivery.as_ref().is_none_or(replaces) {
            self.delivery = Some((at, delivery));
        }
    }

    fn record_stage(&mut self, told: Stage) {
        let is_same = |known: &&mut Stage| known.status.stage == told.status.stage;
        if let Some(known) = self.stages.iter_mut().find(is_same) {
            let began = known.began.min(told.began);
            if told.precedence() > known.precedence() {
                *known = told;
            }
            known.began = began;
            return;
        }
        self.stages.reserve_exact(1);
        self.stages.push(told);
        if self.stages.len() > STAGES_KEPT {
            let need = |stage: &Stage| {
                (
                    stage.status.rank.is_none(),
                    stage.status.state.severity(),
                    Reverse(stage.at),
                )
            };
            self.stages.sort_by_key(need);
            self.has_lost_a_stage |= self.stages.pop().is_some_and(|lost| !lost.status.is_ok());
        }
    }

    /// For a boot that is over: what its stages saw when they passed is shown only in its timeline.
    pub fn compact(&mut self, interner: &mut Interner) {
        for stage in self.stages.iter_mut().filter(|stage| stage.status.is_ok()) {
            stage.status = interner.without_evidence(&stage.status);
        }
    }

    /// Every id that its reports gave.
    pub fn ids(&self) -> impl Iterator<Item = &Box<str>> {
        std::iter::once(&self.identity.id).chain(&self.other_ids)
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The stage that gives the boot its state: the worst, and among equals the furthest.
    pub fn deciding(&self) -> &Stage {
        let is_open =
            |stage: &&Stage| !self.stages.iter().any(|other| stage.is_overtaken_by(other));
        let weight = |stage: &&Stage| {
            let status = &stage.status;
            // Of two faults the earlier is likelier to be the cause.
            let first_fault = status.state.is_faulty().then_some(stage.began);
            let is_aside = status.rank.is_none() && !status.is_ok();
            (
                status.is_trial(),
                stage.is_warning,
                status.state.severity(),
                is_aside,
                first_fault,
                Reverse(stage.at),
                status.stage.clone(),
            )
        };
        let open = self.stages.iter().filter(is_open);
        open.min_by_key(weight)
            .expect("nothing overtakes a boot's last report")
    }

    /// Two steps for each of the usual stages: begun, and done.
    pub fn progress(&self) -> usize {
        let steps =
            |stage: &Stage| Some(2 * stage.status.rank? + usize::from(stage.status.is_ok()));
        self.stages.iter().filter_map(steps).max().unwrap_or(0)
    }

    /// The furthest of the usual stages that this boot has got past.
    pub fn passed(&self) -> Option<&'static str> {
        Some(stage::OF_A_BOOT[self.progress().checked_sub(1)? / 2])
    }

    /// Whether provisioning may end here. A standalone image ends with `fetch`, a drop-in with
    /// `files` or later; a live boot has only started the installer.
    pub fn is_finished(&self) -> bool {
        let furthest = self.passed().and_then(|name| self.stage(name));
        let more_must_follow = matches!(
            self.passed(),
            Some(stage::KARGS | stage::DISKS | stage::MOUNT)
        ) || furthest.is_some_and(|stage| stage.status.has_more)
            || (self.progress() > 0 && self.progress().is_multiple_of(2));
        let status = &self.deciding().status;
        status.is_ok()
            && !status.is_watchers()
            && !self.live
            && !more_must_follow
            && !self.has_lost_a_stage
    }

    pub fn is_faulty(&self) -> bool {
        self.deciding().status.state.is_faulty()
    }

    pub fn has_usual_stage(&self) -> bool {
        self.stages.iter().any(|stage| stage.status.rank.is_some())
    }

    pub fn stage(&self, name: &str) -> Option<&Stage> {
        self.stages
            .iter()
            .find(|stage| *stage.status.stage == *name)
    }

    /// Whether the report with this `seq` is one that the state is worked out from.
    pub fn rests_on(&self, seq: i64) -> bool {
        let stages = self.stages.iter().map(|stage| stage.at);
        let warnings = self.warnings.iter().map(|(at, _)| *at);
        let single = [
            self.delivery.as_ref().map(|(at, _)| *at),
            self.pool.as_ref().map(|(at, _)| *at),
            Some(self.newest),
        ];
        stages
            .chain(warnings)
            .chain(single.into_iter().flatten())
            .any(|at| at.seq == seq)
    }

    fn first_uptime(&self) -> Millis {
        self.stages
            .iter()
            .map(|stage| stage.began)
            .min()
            .unwrap_or(0)
    }

    pub fn last_event(&self) -> Millis {
        self.started + self.newest.uptime
    }

    /// Whether this is a command that was run later in `other`'s boot, under an id of its own.
    pub fn runs_within(&self, other: &Self) -> bool {
        (self.started - other.started).abs() <= START_SLACK
            && self.first_uptime() > other.first_uptime() + 2 * START_SLACK
    }

    /// Whether this still spoke well after `other` had fallen quiet.
    pub fn outlasts(&self, other: &Self) -> bool {
        self.last_event() > other.last_event() + DELIVERY_SLACK
    }

    /// Whether both spoke over the same stretch of time, as no two boots of one machine can.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_across = |one: &Self, other: &Self| {
            let first_event = |boot: &Self| boot.started + boot.first_uptime();
            first_event(one) <= first_event(other)
                && one.last_event() > first_event(other) + DELIVERY_SLACK
        };
        let is_one_boot = self.runs_within(other) || other.runs_within(self);
        (is_across(self, other) || is_across(other, self)) && !is_one_boot
    }

    /// Whether the clocks allow that `earlier` was over when this started.
    pub fn may_follow(&self, earlier: &Self) -> bool {
        self.started + START_SLACK >= earlier.last_event()
    }
}
