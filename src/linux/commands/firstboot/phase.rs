//! How far first boot has come. Nothing is remembered: units and stamp files tell all.

use std::path::Path;
use std::time::Duration;

use super::units::{DEFAULT_TARGET, MAIN_WORKER, Unit, Units};

const CONFIG: &str = "/etc/ignition-machine-config-encapsulated.json";
const APPLIED_CONFIG: &str = "/etc/ignition-machine-config-encapsulated.json.bak";
/// The daemon asks for its reboot and exits without waiting for it.
const REBOOT_DUE: Duration = Duration::from_secs(60);
const REBOOT_POSSIBLE: Duration = Duration::from_secs(5);

/// What the daemon has done with the encapsulated MachineConfig.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stamp {
    Pending,
    /// Renamed, which it does just before it reboots.
    Applied,
    /// There never was one, or it called for no change.
    Absent,
}

impl Stamp {
    pub fn read() -> Self {
        if Path::new(CONFIG).exists() {
            Self::Pending
        } else if Path::new(APPLIED_CONFIG).exists() {
            Self::Applied
        } else {
            Self::Absent
        }
    }
}

/// Each names the unit that it is about, if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Waiting for other units.
    Queued(&'static str),
    Running(&'static str),
    Failed(&'static str),
    /// The boot is over, and the unit's turn never came.
    PassedOver(&'static str),
    /// Finished, unless a reboot begins within this time.
    Finishing(&'static str, Duration),
    ShuttingDown,
}

impl Phase {
    pub fn of(units: &Units, stamp: Stamp) -> Self {
        let first = |is: fn(&Unit) -> bool| units.workers.iter().find(|unit| is(unit));
        let last = |is: fn(&Unit) -> bool| units.workers.iter().rfind(|unit| is(unit));
        let main = first(|unit| unit.name == MAIN_WORKER && unit.is_loaded);
        let is_main_owed = stamp == Stamp::Pending && main.is_some_and(|main| !main.had_its_turn);
        if units.is_shutting_down() {
            Self::ShuttingDown
        } else if let Some(unit) = first(Unit::has_failed) {
            Self::Failed(unit.name)
        } else if let Some(unit) = first(Unit::is_running) {
            Self::Running(unit.name)
        } else if let Some(unit) = first(|unit| unit.is_queued) {
            Self::Queued(unit.name)
        } else if let (Some(unit), false) = (last(|unit| unit.has_started), is_main_owed) {
            let is_due = stamp == Stamp::Applied;
            Self::Finishing(unit.name, if is_due { REBOOT_DUE } else { REBOOT_POSSIBLE })
        } else if stamp == Stamp::Applied && main.is_some() {
            Self::Finishing(MAIN_WORKER, Duration::ZERO)
        } else if units.will_join() && !is_main_owed {
            // The default target waits for the kubelet, which is the next stage's matter.
            Self::Finishing("", Duration::ZERO)
        } else if units.default_target.active_state != "active" {
            Self::Queued(DEFAULT_TARGET)
        } else if is_main_owed {
            Self::PassedOver(MAIN_WORKER)
        } else {
            Self::Finishing(DEFAULT_TARGET, Duration::ZERO)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::units::WORKERS;
    use super::Phase::*;
    use super::Stamp::*;
    use super::*;

    const PULL: &str = WORKERS[0];
    const MAIN: &str = MAIN_WORKER;
    const V42: &str = WORKERS[2];

    /// `states` has a word for each of: pull, main, v42, the default target and the shutdown.
    fn phase(states: &str, stamp: Stamp) -> Phase {
        let names = [PULL, MAIN, V42, DEFAULT_TARGET, "shutdown.target"];
        let mut units: Vec<_> = (names.into_iter().zip(states.split(' ')))
            .map(|(name, state)| Unit {
                name,
                is_loaded: state != "-",
                is_queued: matches!(state, "queued" | "activating"),
                had_its_turn: !matches!(state, "-" | "idle" | "queued"),
                has_started: matches!(state, "activating" | "active" | "failed"),
                active_state: state.into(),
                ..Unit::default()
            })
            .collect();
        let units = Units {
            shutdown: units.pop().unwrap(),
            default_target: units.pop().unwrap(),
            workers: units,
            kubelet: Unit::default(),
            bootkube: Unit::default(),
        };
        Phase::of(&units, stamp)
    }

    #[track_caller]
    fn assert_story(steps: &[(&str, Stamp, Phase)]) {
        for (states, stamp, expected) in steps {
            assert_eq!(phase(states, *stamp), *expected, "{states}");
        }
    }

    #[test]
    fn an_update_is_finished_only_after_its_reboot() {
        assert_story(&[
            ("queued queued - queued idle", Pending, Queued(PULL)),
            ("activating queued - queued idle", Pending, Running(PULL)),
            ("active activating - queued idle", Pending, Running(MAIN)),
            (
                "active active - active idle",
                Applied,
                Finishing(MAIN, REBOOT_DUE),
            ),
            ("active failed - idle queued", Applied, ShuttingDown),
            ("queued queued - queued idle", Applied, Queued(PULL)),
            (
                "skipped skipped - queued idle",
                Applied,
                Finishing(MAIN, Duration::ZERO),
            ),
        ]);
    }

    #[test]
    fn with_nothing_to_update_no_reboot_is_expected() {
        let finishing = Finishing(MAIN, REBOOT_POSSIBLE);
        assert_story(&[("active active - queued idle", Absent, finishing)]);
    }

    #[test]
    fn an_old_image_pivots_and_leaves_the_stamp() {
        let finished = Finishing(DEFAULT_TARGET, Duration::ZERO);
        assert_story(&[
            ("- skipped activating queued idle", Pending, Running(V42)),
            ("- skipped idle active idle", Pending, finished),
        ]);
    }

    #[test]
    fn without_such_units_the_default_target_is_the_end() {
        let finished = Finishing(DEFAULT_TARGET, Duration::ZERO);
        assert_story(&[
            ("- - - queued idle", Absent, Queued(DEFAULT_TARGET)),
            ("- - - active idle", Absent, finished),
            ("- - - active idle", Pending, finished),
        ]);
    }

    #[test]
    fn a_unit_that_fails_or_loses_a_dependency_is_no_success() {
        assert_story(&[
            ("failed idle - active idle", Pending, Failed(PULL)),
            ("active failed - active idle", Applied, Failed(MAIN)),
            ("active idle - queued idle", Pending, Queued(DEFAULT_TARGET)),
            ("active idle - active idle", Pending, PassedOver(MAIN)),
        ]);
    }
}
