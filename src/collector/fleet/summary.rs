//! All that views of the fleet need of one machine. It is worked out when a report arrives, so that
//! a view only has to hold it against the clock and the cluster.

use std::sync::Arc;

use ignfetch::config::Spec;
use ignfetch::failure::Code;

use super::boot::{Boot, Owner};
use super::goal::{Cutoff, Goal, Progress};
use super::identity::Identity;
use super::machine::{Machine, fruitless_reboots};
use super::rollout::{self, Passages};
use super::stage::{StageKind, Step};
use super::state::State;
use super::status::{Delivery, Status, Text};
use crate::time::Millis;

const MISSED_HEARTBEATS: Millis = 3;
/// One is normal: Ignition reboots to apply kernel arguments, and people press reset.
const REBOOTS_IN_A_LOOP: usize = 2;

pub struct Summary {
    pub identity: Arc<Identity>,
    /// Sorts as the id's first bytes do. Following pointers to the ids took most of a page's time.
    pub id_order: u128,
    /// Ids and host names that only its earlier boots had.
    pub former_names: Box<[Box<str>]>,
    pub addresses: Text,
    pub switches: Option<Text>,
    pub boot_id: Box<str>,
    /// Of the stage that gives the state.
    pub status: Arc<Status>,
    /// By its own reports. Only the clock can make it `silent`.
    pub state: State,
    /// That status if it has a fault; early in the next round of a loop, the last round's.
    pub fault: Option<Arc<Status>>,
    pub since: Millis,
    pub heard: Millis,
    /// How long it may be quiet.
    pub longest_quiet: Millis,
    pub may_be_rebooting: bool,
    /// Why it is `unconfirmed`, or why it will be that and not `silent` if it falls quiet.
    pub cutoff: Option<Cutoff>,
    /// Its newest report, if that says why no more will be heard.
    pub farewell: Option<Arc<Status>>,
    /// `None` for a command, and while the reports have not shown it.
    pub goal: Option<Goal>,
    pub kubelet_boot: KubeletBoot,
    pub live: bool,
    pub progress: Progress,
    pub passed: Option<Step>,
    pub pool: Option<Text>,
    /// The `HOST:PORT` of its MCS.
    pub mcs: Option<Text>,
    pub image: Option<Text>,
    pub owner: Option<Arc<Owner>>,
    /// When that Machine was deleted. Every view asks, and so it is here as well.
    pub retired_at: Option<Millis>,
    pub warnings: Box<[Text]>,
    /// How many reboots in a row got no further, if that makes a loop.
    pub reboots: Option<usize>,
    /// The config that it has now, and when it got it.
    pub delivery: Option<(Millis, Arc<Delivery>)>,
    pub has_newer_inner_spec: bool,
    /// The first time that each pool was served to any of its boots.
    pub served: Box<[(Millis, Arc<Delivery>)]>,
    pub passages: Passages,
}

/// The boot that a node of this install would run in: the newest that is more than a command.
pub struct KubeletBoot {
    pub id: Box<str>,
    /// `None` if it is known only from a log.
    pub started: Option<Millis>,
    pub ready_since: Option<Millis>,
}

impl Summary {
    pub fn of(machine: &Machine) -> Self {
        let (boot, identity) = (machine.current(), machine.identity());
        let install = machine.since_ignition();
        let main = *install.iter().find(|it| !it.is_command()).unwrap_or(&boot);
        let goal = install.iter().filter_map(|boot| boot.goal()).max();

        // A fault in the initramfs stops the boot first. One in the real root follows from the config.
        let own = boot.stages.deciding();
        let is_held_up = boot.is_faulty() && own.status.kind.step() <= Some(Step::Files);
        let config_fault = (install.iter()).find_map(|&boot| Some((boot, boot.config_fault()?)));
        let (faulty_boot, deciding) = config_fault.filter(|_| !is_held_up).unwrap_or((boot, own));
        let status = &deciding.status;

        let (state, cutoff) = match status.state {
            State::Ok | State::Running if boot.is_finished() && has_reached(goal, main) => {
                (State::Ok, None)
            }
            State::Ok | State::Running if boot.is_finished() || boot.cutoff().is_some() => {
                let cutoff = boot.cutoff().or(boot.possible_cutoff());
                (State::Unconfirmed, cutoff.or(Some(Cutoff::NoFollower)))
            }
            State::Ok | State::Running => (State::Running, boot.possible_cutoff()),
            state => (state, boot.ends_in_log.then_some(Cutoff::EndOfLog)),
        };

        let tries = machine.unfinished_boots();
        let reboots = Some(fruitless_reboots(&tries)).filter(|&count| count >= REBOOTS_IN_A_LOOP);
        let last_round = (tries.get(1))
            .filter(|last| reboots.is_some() && last.stages.reach() >= boot.stages.reach());
        let rounds = [Some(status), last_round.map(|last| last.status())];
        let mut history = machine.history();
        let fetching_boot = history.find(|boot| boot.stages.get(Step::Fetch).is_some());
        let delivery = fetching_boot.and_then(dated_delivery);
        let owner = install.iter().find_map(|boot| boot.owner.clone());
        let id_byte = |at| identity.id.as_bytes().get(at).copied().unwrap_or(0);
        Self {
            id_order: u128::from_be_bytes(std::array::from_fn(id_byte)),
            former_names: former_names(machine, &identity),
            identity,
            addresses: boot.addresses.clone(),
            switches: machine
                .boots()
                .find_map(|boot| Some(boot.rare().switches.as_ref()?.1.clone())),
            boot_id: boot.id.clone(),
            status: status.clone(),
            state,
            fault: (rounds.into_iter().flatten())
                .find(|round| round.fault.is_some())
                .cloned(),
            since: faulty_boot.started + deciding.since(),
            heard: boot.heard,
            longest_quiet: MISSED_HEARTBEATS * status.heartbeat,
            may_be_rebooting: match status.kind.step() {
                // It has said that it may not be heard after its reboot.
                _ if cutoff > Some(Cutoff::NoFollower) => false,
                Some(Step::Fetch | Step::Disks | Step::Mount) => {
                    state == State::Running && boot.has_announced_reboot()
                }
                Some(Step::Files) => status.is_ok(),
                // Also a unit that reports through `ignfetch report`, which has no heartbeats.
                _ => state == State::Running,
            },
            cutoff,
            farewell: boot.farewell().cloned(),
            goal,
            kubelet_boot: KubeletBoot {
                id: main.id.clone(),
                started: (!main.is_undated).then_some(main.started),
                ready_since: main.ready_since,
            },
            live: boot.live,
            progress: match config_fault.map(|(_, fault)| fault.status.code()) {
                Some(code) if code == Some(Code::SpecFieldIgnored.name()) => {
                    Progress::ConfigIgnored
                }
                Some(_) => Progress::NoConfig,
                None => progress(&own.status, main, goal),
            },
            passed: main.stages.passed(),
            pool: machine
                .boots()
                .find_map(|boot| Some(boot.pool.as_ref()?.1.clone())),
            mcs: (machine.boots()).find_map(|boot| Some(boot.mcs.as_ref()?.1.clone())),
            image: fetching_boot.and_then(|boot| Some(boot.image.as_ref()?.1.clone())),
            retired_at: owner.as_ref().and_then(|owner| owner.deleted),
            owner,
            warnings: boot
                .rare()
                .warnings
                .iter()
                .map(|(_, code)| code.clone())
                .collect(),
            reboots,
            has_newer_inner_spec: delivery.as_ref().is_some_and(|(_, delivery)| {
                let major = |spec: &Option<Text>| Some(Spec::parse(spec.as_ref()?)?.major());
                major(&delivery.spec).is_some()
                    && major(&delivery.inner_spec) > major(&delivery.spec)
            }),
            delivery,
            served: first_deliveries(machine),
            passages: rollout::passages(machine),
        }
    }

    /// Every name that the machine has gone by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.identity
            .names()
            .chain(self.former_names.iter().map(AsRef::as_ref))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.addresses.split_whitespace()
    }

    pub fn name(&self) -> &str {
        self.identity
            .hostname
            .as_deref()
            .unwrap_or(&self.identity.id)
    }

    /// A fact about the config that it has now.
    pub fn served_fact(&self, pick: fn(&Delivery) -> &Option<Text>) -> Option<&str> {
        pick(&self.delivery.as_ref()?.1).as_deref()
    }

    pub fn is_refused_its_pool(&self) -> bool {
        self.status
            .fault
            .as_ref()
            .is_some_and(|fault| fault.may_be_unknown_pool)
    }
}

/// Whether the reports of a boot that has finished prove its install's goal.
fn has_reached(goal: Option<Goal>, boot: &Boot) -> bool {
    match goal {
        None => boot.is_command(),
        // This goal is only ever told from the real root, or on the way into it.
        Some(Goal::Boot) => true,
        Some(Goal::Node) => boot.stages.has_passed(Step::Ready),
        Some(Goal::Bootstrap) => boot.stages.has_passed(Step::Join),
        Some(Goal::Install | Goal::Unknown) => false,
    }
}

/// How far the machine has really come, which a stage's `ok` alone would overstate.
fn progress(status: &Status, boot: &Boot, goal: Option<Goal>) -> Progress {
    let status = match boot.stages.furthest() {
        Some(furthest) if status.is_ok() => &furthest.status,
        _ => status,
    };
    match (status.kind, status.is_ok()) {
        _ if goal == Some(Goal::Install) => Progress::Installing,
        _ if status.follows_initramfs() => Progress::ConfigApplied,
        (StageKind::Step(step), is_ok) => match (step, is_ok) {
            (Step::Fetch, false) => Progress::Fetching,
            (Step::Files, true) => Progress::ConfigApplied,
            (Step::Firstboot, false) => Progress::InFirstBoot,
            (Step::Firstboot, true) => Progress::FirstBootDone,
            (Step::Join, false) => Progress::Joining,
            (Step::Join, true) if goal == Some(Goal::Bootstrap) => Progress::BootstrapDone,
            (Step::Join | Step::Ready, true) => Progress::Joined,
            (Step::Ready, false) => Progress::BecomingReady,
            _ => Progress::ConfigDelivered,
        },
        (StageKind::Kernel, _) => Progress::Booting,
        (StageKind::Initramfs, _) => Progress::InInitramfs,
        (_, false) => Progress::InCustomStage,
        (_, true) => Progress::CustomStageDone,
    }
}

fn dated_delivery(boot: &Boot) -> Option<(Millis, Arc<Delivery>)> {
    let (at, delivery) = boot.delivery.as_ref()?;
    Some((boot.started + at.uptime, delivery.clone()))
}

fn first_deliveries(machine: &Machine) -> Box<[(Millis, Arc<Delivery>)]> {
    let mut first: Vec<(Millis, Arc<Delivery>)> = Vec::new();
    for (at, one) in machine.boots().rev().filter_map(dated_delivery) {
        let is_same_pool = |seen: &Delivery| (&seen.server, &seen.pool) == (&one.server, &one.pool);
        if !first.iter().any(|(_, seen)| is_same_pool(seen)) {
            first.push((at, one));
        }
    }
    first.into()
}

fn former_names(machine: &Machine, identity: &Identity) -> Box<[Box<str>]> {
    let mut former = Vec::new();
    for boot in machine.boots() {
        let hostnames = boot
            .identity
            .hostname
            .iter()
            .chain(&boot.rare().former_hostname);
        for name in hostnames.chain(boot.ids()) {
            if identity.names().all(|known| *known != **name) && !former.contains(name) {
                former.push(name.clone());
            }
        }
    }
    former.into()
}
