//! What a monitor is told: its limits, log lines, systemd's view, and the files that mark progress.

use core::time::Duration;
use std::prelude::v1::*;

use crate::time::Instant;

#[derive(Clone, Copy)]
pub struct Options {
    /// How long a fault may last before a person is needed. The other limits follow from it.
    pub stuck_after: Duration,
    pub words: Words,
}

/// Whose words a report may repeat.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Words {
    Nobodys,
    /// Those of systemd, and of the units that come with CoreOS and OpenShift.
    Shipped,
    Everybodys,
}

/// The `program` of what PID 1 logs.
pub const SYSTEMD: &str = "systemd";

/// One message of a log. What the log does not tell is empty or zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry<'a> {
    pub at: Instant,
    /// The unit that logged it, or that systemd speaks of.
    pub unit: &'a str,
    pub program: &'a str,
    pub pid: u32,
    pub message: &'a str,
    /// It is a further line of the message before it.
    pub is_continuation: bool,
    /// The end of the message is missing.
    pub is_cut: bool,
}

/// What systemd says when it is asked. It covers each unit that has a start job or has failed, and
/// those of [`Self::ASKED`].
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub units: Vec<UnitState>,
    pub has_reached_default_target: bool,
}

#[derive(Clone, Debug, Default)]
pub struct UnitState {
    pub name: String,
    pub job: Option<Job>,
    pub activity: Activity,
    pub is_loaded: bool,
    pub is_enabled: bool,
    /// Whether its turn has come in this boot, even if a condition then had it skipped.
    pub had_its_turn: bool,
    /// The units with a job that it is ordered after.
    pub after: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Waiting,
    Running,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Inactive,
    Starting,
    Active,
    /// It has ended, and systemd will start it again.
    Restarting,
    Failed,
}

impl Snapshot {
    /// The last is asked last, so that a unit which a shutdown has killed is never seen without it.
    pub const ASKED: [&str; 7] = [
        "machine-config-daemon-pull.service",
        crate::unit::UPDATE_DAEMON,
        crate::unit::KUBELET,
        crate::unit::BOOTKUBE,
        "emergency.service",
        "dracut-emergency.service",
        "shutdown.target",
    ];

    pub fn get(&self, name: &str) -> Option<&UnitState> {
        self.units.iter().find(|unit| unit.name == name)
    }

    /// The nearest running job that the job of `name` waits for.
    pub(super) fn blocker_of(&self, name: &str) -> Option<&str> {
        let mut found = vec![self.get(name)?];
        let mut next = 0;
        while let Some(unit) = found.get(next).copied() {
            if next > 0 && unit.job == Some(Job::Running) {
                return Some(&unit.name);
            }
            for earlier in unit.after.iter().filter_map(|name| self.get(name)) {
                if found.iter().all(|known| known.name != earlier.name) {
                    found.push(earlier);
                }
            }
            next += 1;
        }
        None
    }
}

/// What the machine's files show. Only their existence counts, since some hold keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signs {
    /// The daemon has yet to apply the encapsulated MachineConfig.
    pub is_update_pending: bool,
    /// It has renamed that file, which it does just before it reboots.
    pub is_update_applied: bool,
    pub has_certificate: bool,
    /// The daemon's pod has run, which it does only on a registered node.
    pub has_run_a_pod: bool,
    pub is_bootstrap: bool,
    pub is_bootkube_done: bool,
    /// A single node that runs bootkube in its live system, and then writes its own disk.
    pub bootstraps_in_place: bool,
    /// One of Ignition's stages has reported its own failure.
    pub has_stage_failed: bool,
    /// The machine is too old for the machine API to approve its request.
    pub is_past_approval: bool,
    pub hostname: String,
}

impl Signs {
    /// By a test of whether a path exists in the real root.
    pub fn of_files(exists: &dyn Fn(&str) -> bool) -> Self {
        Self {
            is_update_pending: exists("/etc/ignition-machine-config-encapsulated.json"),
            is_update_applied: exists("/etc/ignition-machine-config-encapsulated.json.bak"),
            has_certificate: exists("/var/lib/kubelet/pki/kubelet-client-current.pem"),
            has_run_a_pod: exists("/etc/machine-config-daemon/node-annotation.json.bak"),
            // An installed single node has a bootkube unit for other work, but not this script.
            is_bootstrap: exists("/usr/local/bin/bootkube.sh"),
            is_bootkube_done: exists("/opt/openshift/.bootkube.done"),
            bootstraps_in_place: exists("/usr/local/bin/install-to-disk.sh"),
            ..Self::default()
        }
    }
}
