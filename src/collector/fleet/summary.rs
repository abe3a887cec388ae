//! All that views of the fleet need of one machine. It is worked out when a report arrives, so that
//! a view only has to hold it against the clock.

use std::sync::Arc;

use ignfetch::config::Spec;
use ignfetch::stage;

use super::State;
use super::identity::Identity;
use super::machine::{Machine, fruitless_reboots};
use super::rollout::{self, Passages};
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
    /// As reported. Only the clock can make it `silent`.
    pub state: State,
    /// That status if it has a fault; early in the next round of a loop, the last round's.
    pub fault: Option<Arc<Status>>,
    pub since: Millis,
    pub heard: Millis,
    /// How long it may be quiet.
    pub patience: Millis,
    pub may_be_rebooting: bool,
    pub live: bool,
    pub progress: &'static str,
    pub passed: Option<&'static str>,
    /// An installer may need none, so this is never true of one.
    pub has_no_config: bool,
    pub pool: Option<Text>,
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

impl Summary {
    pub fn of(machine: &Machine) -> Self {
        let (boot, identity) = (machine.current(), machine.identity());
        let deciding = boot.deciding();
        let status = &deciding.status;
        let state = match status.state {
            State::Ok if !boot.is_finished() => State::Running,
            state => state,
        };
        let tries = machine.unfinished_boots();
        let reboots = Some(fruitless_reboots(&tries)).filter(|&count| count >= REBOOTS_IN_A_LOOP);
        let last_round = tries
            .get(1)
            .filter(|last| reboots.is_some() && last.progress() >= boot.progress());
        let rounds = [Some(status), last_round.map(|last| &last.deciding().status)];
        let dated = |boot: &super::Boot| {
            let (at, delivery) = boot.delivery.as_ref()?;
            Some((boot.started + at.uptime, delivery.clone()))
        };
        let delivery = machine.fetching_boot().and_then(dated);
        let has_no_config =
            (machine.fetching_boot()).is_some_and(|it| it.has_no_config && !it.live);
        let mut served: Vec<(Millis, Arc<Delivery>)> = Vec::new();
        for (at, one) in machine.boots().rev().filter_map(dated) {
            if served
                .iter()
                .all(|(_, seen)| (&seen.server, &seen.pool) != (&one.server, &one.pool))
            {
                served.push((at, one));
            }
        }
        let mut former_names = Vec::new();
        for earlier in machine.boots() {
            for name in earlier
                .identity
                .hostname
                .iter()
                .chain(&earlier.former_hostname)
                .chain(earlier.ids())
            {
                if identity.names().all(|known| *known != **name) && !former_names.contains(name) {
                    former_names.push(name.clone());
                }
            }
        }
        let id_byte = |at| identity.id.as_bytes().get(at).copied().unwrap_or(0);
        Self {
            id_order: u128::from_be_bytes(std::array::from_fn(id_byte)),
            identity,
            former_names: former_names.into(),
            addresses: boot.addresses.clone(),
            switches: machine
                .boots()
                .find_map(|boot| Some(boot.switches.as_ref()?.1.clone())),
            boot_id: boot.id.clone(),
            status: status.clone(),
            state,
            fault: rounds
                .into_iter()
                .flatten()
                .find(|round| round.fault.is_some())
                .cloned(),
            since: boot.started + deciding.since(),
            heard: boot.heard,
            patience: MISSED_HEARTBEATS * status.heartbeat,
            may_be_rebooting: match &*status.stage {
                stage::FETCH | stage::DISKS | stage::MOUNT => false,
                stage::FILES => status.is_ok(),
                // Also a unit that reports through `ignfetch report`, which has no heartbeats.
                _ => state == State::Running,
            },
            live: boot.live,
            progress: match has_no_config {
                true => "booted with no config",
                false => progress(status, boot.live),
            },
            passed: boot.passed(),
            has_no_config,
            pool: machine
                .boots()
                .find_map(|boot| Some(boot.pool.as_ref()?.1.clone())),
            warnings: boot.warnings.iter().map(|(_, code)| code.clone()).collect(),
            reboots,
            has_newer_inner_spec: delivery.as_ref().is_some_and(|(_, delivery)| {
                let major = |spec: &Option<Text>| Some(Spec::parse(spec.as_ref()?)?.major());
                major(&delivery.spec).is_some()
                    && major(&delivery.inner_spec) > major(&delivery.spec)
            }),
            delivery,
            served: served.into(),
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

    pub fn is_refused_its_pool(&self) -> bool {
        self.status
            .fault
            .as_ref()
            .is_some_and(|fault| fault.may_be_unknown_pool)
    }
}

/// How far the machine has really come, which a stage's `ok` alone would overstate.
fn progress(status: &Status, live: bool) -> &'static str {
    match (&*status.stage, status.is_ok()) {
        _ if live => "installing",
        (stage::FETCH, false) => "fetching config",
        (stage::INITRAMFS, _) => "in the initramfs",
        (stage::FILES, true) => "config applied",
        (stage::FIRSTBOOT, false) => "in first boot",
        (stage::FIRSTBOOT, true) => "first boot done",
        (stage::JOIN, false) => "joining",
        (stage::JOIN, true) if status.is_of_bootstrap => "bootstrap done",
        (stage::JOIN, true) => "joined",
        (name, _) if name == stage::FETCH || stage::APPLYING.contains(&name) => "config delivered",
        (_, false) => "in another stage",
        (_, true) => "another stage done",
    }
}
