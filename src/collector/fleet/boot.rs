//! One boot, folded from its reports. The result does not depend on their order.

use std::sync::{Arc, LazyLock};

use ignfetch::failure::{Code, Fact, IgnoredField};
use serde::Deserialize;
use serde_json::Value;

use super::goal::{Cutoff, Goal};
use super::identity::Identity;
use super::interner::Interner;
use super::stage::{StageKind, Step};
use super::stages::{Position, Stage, Stages};
use super::state::State;
use super::status::{Delivery, Status, Text};
use crate::report::Report;
use crate::time::{Millis, SECOND};

const IDS_KEPT: usize = 8;
const WARNINGS_KEPT: usize = 8;
/// A report that waited in a queue can look this much newer than it is.
const DELIVERY_SLACK: Millis = 30 * SECOND;
/// How well two estimates of one boot's start agree.
const START_SLACK: Millis = 5 * SECOND;

/// A Machine, as it is remembered after the cluster has deleted it.
#[derive(Clone, PartialEq, Eq)]
pub struct Owner {
    /// The file or kubeconfig whose view held it.
    pub source: Text,
    pub cluster: Text,
    pub name: Box<str>,
    pub created: Millis,
    pub deleted: Option<Millis>,
}

#[derive(Clone)]
pub struct Boot {
    pub id: Box<str>,
    pub identity: Arc<Identity>,
    /// With a space between them.
    pub addresses: Text,
    pub stages: Stages,
    /// What the successful fetch got.
    pub delivery: Option<(Position, Arc<Delivery>)>,
    pub pool: Option<(Position, Text)>,
    /// The `HOST:PORT` that it asked for that pool.
    pub mcs: Option<(Position, Text)>,
    /// The OS and the Ignition of the image that it fetched with.
    pub image: Option<(Position, Text)>,
    /// The cluster's Machine that this boot was seen to be.
    pub owner: Option<Arc<Owner>>,
    goal: Option<(Goal, Position)>,
    /// The latest time at which the cluster saw this boot's node become Ready.
    pub ready_since: Option<Millis>,
    pub live: bool,
    /// Its reports name an Ignition, which a standalone image and a command do not have.
    is_drop_in: bool,
    /// All its reports were taken from a log, so nobody knows when it ran.
    pub is_undated: bool,
    /// Its newest report was taken from a log, so no heartbeat will follow.
    pub ends_in_log: bool,
    /// When the newest report arrived.
    pub heard: Millis,
    /// Arrival less uptime, from the report that travelled fastest.
    pub started: Millis,
    newest: Position,
    rare: Option<Box<Rare>>,
}

/// What few boots have, and so the others keep no room for.
#[derive(Clone, Default)]
pub struct Rare {
    /// Without room in `/run`, each process of a boot may work out another id.
    other_ids: Vec<Box<str>>,
    /// What it was called before it took its present host name.
    pub former_hostname: Option<Box<str>>,
    /// A line for each NIC. Only reports that follow a network fault have them.
    pub switches: Option<(Position, Text)>,
    pub warnings: Vec<(Position, Text)>,
    /// The report that the config, or a part of it, will not be applied.
    config_fault: Option<Box<Stage>>,
    /// The machine's last notice that this collector may hear no more.
    unfollowed: Option<(Position, Arc<Status>)>,
    announced_reboot: Option<Position>,
}

impl Boot {
    pub fn new(report: &Report, received: Millis, interner: &mut Interner) -> Self {
        let mut boot = Self {
            id: report.boot_id.as_str().into(),
            identity: Identity::of(&report.machine).into(),
            addresses: interner.text(""),
            stages: Stages::new(Stage::new(report, interner.status(report))),
            delivery: None,
            pool: None,
            mcs: None,
            image: None,
            owner: None,
            goal: None,
            ready_since: None,
            live: false,
            is_drop_in: false,
            is_undated: true,
            ends_in_log: report.is_from_log(),
            heard: received,
            started: Millis::MAX,
            newest: Position::of(report),
            rare: None,
        };
        boot.record_facts(report, received, interner);
        boot
    }

    pub fn rare(&self) -> &Rare {
        static NOTHING: LazyLock<Rare> = LazyLock::new(Rare::default);
        self.rare.as_deref().unwrap_or(&NOTHING)
    }

    fn rare_mut(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    /// Tells whether the boot's identity has changed.
    pub fn record(&mut self, report: &Report, received: Millis, interner: &mut Interner) -> bool {
        let is_newest = Position::of(report) >= self.newest;
        (self.stages).record(Stage::new(report, interner.status(report)));
        self.record_facts(report, received, interner);
        self.record_identity(Identity::of(&report.machine), is_newest)
    }

    fn record_facts(&mut self, report: &Report, received: Millis, interner: &mut Interner) {
        let (at, kind) = (Position::of(report), StageKind::of(&report.stage));
        self.is_undated &= report.is_from_log();
        // When a log was sent says nothing of a boot that has also reported for itself.
        let is_timely = self.is_undated || !report.is_from_log();
        if is_timely {
            self.started = self.started.min(received - at.uptime);
        }
        if !report.machine.addresses.is_empty() && (at >= self.newest || self.addresses.is_empty())
        {
            self.addresses = interner.text(&report.machine.addresses.join(" "));
        }
        if at > self.newest {
            (self.newest, self.ends_in_log) = (at, report.is_from_log());
            self.heard = if is_timely { received } else { self.heard };
        }
        self.live |= report.live;
        let pool = interner.name(report.pool.as_deref()).map(|pool| (at, pool));
        self.pool = self.pool.take().max(pool);
        let server = report.server_and_path().filter(|_| report.pool.is_some());
        let mcs = interner.name(server.unzip().0).map(|mcs| (at, mcs));
        self.mcs = self.mcs.take().max(mcs);
        if kind == StageKind::Step(Step::Fetch) {
            let image = interner.name(report.machine.image().as_deref());
            self.image = self.image.take().max(image.map(|image| (at, image)));
        }
        if let Some(lines) = interner.lines(&report.machine.switches) {
            let known = &mut self.rare_mut().switches;
            *known = known.take().max(Some((at, lines)));
        }
        // A unit's last lines belong to the failure that follows them.
        if report.is_warning() && !report.is_unit_log() {
            self.record_warning(interner.name(report.code.as_deref()), at);
        } else if kind == StageKind::Step(Step::Fetch) && report.is_ok() {
            self.record_delivery(interner.delivery(report), at);
        }
        if kind == StageKind::Trial {
            return;
        }
        self.is_drop_in |= kind.step().is_some() && report.machine.other.contains_key("ignition");
        self.goal = (self.goal).max(goal_shown_by(report, kind).map(|goal| (goal, at)));
        if report.fact("unfollowed").is_some()
            && (self.rare().unfollowed.as_ref()).is_none_or(|(known, _)| at > *known)
        {
            self.rare_mut().unfollowed = Some((at, interner.status(report)));
        }
        if report.says("rebooting") && self.rare().announced_reboot < Some(at) {
            self.rare_mut().announced_reboot = Some(at);
        }
        if let Some(code) = config_fault_in(report)
            && (self.rare().config_fault.as_ref()).is_none_or(|known| at < known.at)
        {
            let status = interner.status_as_failure(report, code);
            self.rare_mut().config_fault = Some(Stage::new(report, status).into());
        }
    }

    fn record_identity(&mut self, told: Identity, is_newest: bool) -> bool {
        if told.id != self.identity.id && self.rare().other_ids.len() < IDS_KEPT {
            for id in [told.id.clone(), self.identity.id.clone()] {
                if !self.rare().other_ids.contains(&id) {
                    self.rare_mut().other_ids.push(id);
                }
            }
        }
        if self.rare().former_hostname.is_none()
            && told.hostname_agrees(&self.identity) == Some(false)
        {
            let older = if is_newest { &*self.identity } else { &told };
            self.rare_mut().former_hostname = older.hostname.clone();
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
        let warnings = &mut self.rare_mut().warnings;
        match warnings.iter_mut().find(|(_, seen)| *seen == code) {
            Some((first, _)) => *first = at.min(*first),
            None => warnings.push((at, code)),
        }
        warnings.sort();
        warnings.truncate(WARNINGS_KEPT);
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

    /// Every id that its reports gave.
    pub fn ids(&self) -> impl Iterator<Item = &Box<str>> {
        std::iter::once(&self.identity.id).chain(&self.rare().other_ids)
    }

    /// That of the stage which gives the boot its state.
    pub fn status(&self) -> &Arc<Status> {
        &self.stages.deciding().status
    }

    pub fn is_faulty(&self) -> bool {
        self.status().state.is_faulty()
    }

    pub fn has_steps(&self) -> bool {
        self.stages.steps().next().is_some()
    }

    /// Whether this is a standalone image or a command, which has no goal beyond its own stages.
    pub fn is_command(&self) -> bool {
        let is_commands = |status: &Status| match status.kind {
            StageKind::Step(Step::Fetch) => !status.more.unwrap_or(self.is_drop_in),
            kind => matches!(kind, StageKind::Custom | StageKind::Trial),
        };
        !self.live && self.stages.iter().all(|stage| is_commands(&stage.status))
    }

    /// As far as this boot's reports show it. A live boot is taken for an installer until it says.
    pub fn goal(&self) -> Option<Goal> {
        match self.goal {
            _ if self.is_command() => None,
            None if self.live => Some(Goal::Install),
            // Only an MCS has pools.
            goal => (goal.map(|(goal, _)| goal)).max(self.pool.as_ref().map(|_| Goal::Node)),
        }
    }

    /// An installer may need no config, and warns of a missing one only if it does.
    pub fn config_fault(&self) -> Option<&Stage> {
        let fault = self.rare().config_fault.as_deref()?;
        let is_warned = |(_, code): &(_, Text)| **code == *Code::ConfigAbsent.name();
        (self.goal() != Some(Goal::Install) || self.rare().warnings.iter().any(is_warned))
            .then_some(fault)
    }

    /// Whether no stage is open and none is due. That does not say that the goal is reached.
    pub fn is_finished(&self) -> bool {
        let status = self.status();
        let is_more_due = self.stages.furthest().is_some_and(|furthest| {
            let is_last = match furthest.status.kind.step() {
                Some(Step::Fetch) => self.is_command(),
                Some(Step::Kargs | Step::Disks | Step::Mount) => false,
                _ => furthest.status.more != Some(true),
            };
            !furthest.status.is_ok() || !is_last
        });
        let is_finished = match self.goal() {
            Some(Goal::Install) => false,
            // Whatever is still followed in the real root comes after this goal.
            Some(Goal::Boot) => matches!(status.state, State::Ok | State::Running),
            _ if self.stages.furthest().is_none() => status.is_ok() && self.is_command(),
            _ => status.is_ok() && !is_more_due,
        };
        is_finished && !self.stages.has_open_custom_stage()
    }

    /// The newest report, if it says that no more will be heard.
    pub fn farewell(&self) -> Option<&Arc<Status>> {
        let (at, status) = self.rare().unfollowed.as_ref()?;
        (*at == self.newest).then_some(status)
    }

    /// Why this collector will hear no more, if the newest report shows that.
    pub fn cutoff(&self) -> Option<Cutoff> {
        match self.ends_in_log {
            true => Some(Cutoff::EndOfLog),
            false => self.farewell().and(self.possible_cutoff()),
        }
    }

    /// Why the boot may fall quiet though nothing is wrong.
    pub fn possible_cutoff(&self) -> Option<Cutoff> {
        match &self.rare().unfollowed {
            Some((_, notice)) => Some(match notice.unfollowed.as_deref() {
                Some("fips") => Cutoff::Fips,
                Some("no program") => Cutoff::NoProgram,
                _ => Cutoff::Announced,
            }),
            // An old image does not tell an installer from a live system that is there to stay.
            None if self.live && self.goal.is_none() => {
                let status = self.status();
                (status.is_ok() && status.more != Some(true)).then_some(Cutoff::NoFollower)
            }
            None => None,
        }
    }

    pub fn has_announced_reboot(&self) -> bool {
        self.rare().announced_reboot.is_some()
    }

    /// Whether the report with this `seq` is one that the state is worked out from.
    pub fn rests_on(&self, seq: i64) -> bool {
        let stages = self
            .stages
            .iter()
            .chain(self.rare().config_fault.as_deref());
        let warnings = self.rare().warnings.iter().map(|(at, _)| *at);
        let single = [
            self.delivery.as_ref().map(|(at, _)| *at),
            self.pool.as_ref().map(|(at, _)| *at),
            self.mcs.as_ref().map(|(at, _)| *at),
            self.goal.map(|(_, at)| at),
            self.rare().unfollowed.as_ref().map(|(at, _)| *at),
            self.rare().announced_reboot,
            Some(self.newest),
        ];
        (stages.map(|stage| stage.at))
            .chain(warnings)
            .chain(single.into_iter().flatten())
            .any(|at| at.seq == seq)
    }

    /// Keeps the boot's age when the collector's clock has been set by `step`. A step back may
    /// only correct the clock, so it moves just the boots that would lie in the future.
    pub fn follow_clock(&mut self, step: Millis, now: Millis) {
        if step < 0 && self.heard <= now + START_SLACK {
            return;
        }
        self.heard = now.min(self.heard + step);
        self.started = (self.started + step.max(0)).min(self.heard - self.newest.uptime);
        self.ready_since = self.ready_since.map(|since| since + step);
    }

    fn first_uptime(&self) -> Millis {
        let starts = self.stages.iter().map(|stage| stage.began);
        starts.min().unwrap_or(0)
    }

    pub fn last_event(&self) -> Millis {
        self.started + self.newest.uptime
    }

    fn are_both_dated(&self, other: &Self) -> bool {
        !self.is_undated && !other.is_undated
    }

    /// Whether this is a command that was run later in `other`'s boot, under an id of its own.
    pub fn runs_within(&self, other: &Self) -> bool {
        self.are_both_dated(other)
            && (self.started - other.started).abs() <= START_SLACK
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
        (is_across(self, other) || is_across(other, self))
            && !is_one_boot
            && self.are_both_dated(other)
    }

    /// Whether the clocks allow that `earlier` was over when this started.
    pub fn may_follow(&self, earlier: &Self) -> bool {
        self.started + START_SLACK >= earlier.last_event()
    }
}

fn goal_shown_by(report: &Report, kind: StageKind) -> Option<Goal> {
    let named = report.evidence.get("goal");
    if let Some(named) = named.filter(|_| report.says("switch_root")) {
        return Some(Goal::deserialize(named).unwrap_or(Goal::Unknown));
    }
    match (kind.step()?, report.more()) {
        (Step::Join, _) if report.says("bootstrap") => Some(Goal::Bootstrap),
        (Step::Join | Step::Ready, _) => Some(Goal::Node),
        // Only a join follows first boot, so this says whether the root has a kubelet.
        (Step::Firstboot, Some(true)) if report.is_ok() => Some(Goal::Node),
        (Step::Firstboot, Some(false)) if report.is_ok() => Some(Goal::Boot),
        _ => None,
    }
}

/// The machine only warns of these, because its boot goes on.
fn config_fault_in(report: &Report) -> Option<Code> {
    let lists_configs = |fact: Fact| {
        let fields = report.evidence.get(fact.key()).and_then(Value::as_array);
        let mut fields = fields
            .into_iter()
            .flatten()
            .filter_map(|it| IgnoredField::of(it.as_str()?));
        fields.any(|field| matches!(field, IgnoredField::Append | IgnoredField::Merge))
    };
    match report.known_code {
        Some(code @ (Code::ConfigAbsent | Code::ConfigEmpty)) => Some(code),
        Some(Code::SpecFieldIgnored) if lists_configs(Fact::Fields) => Some(Code::SpecFieldIgnored),
        // Each later success repeats these, in case the warning is lost.
        _ if report.is_ok() && lists_configs(Fact::Ignored) => Some(Code::SpecFieldIgnored),
        _ => report.says("no_config").then_some(Code::ConfigAbsent),
    }
}
