//! The phases of an install, and how long machines take over each.

use super::boot::Boot;
use super::machine::Machine;
use super::stage::Step;
use crate::time::Millis;

struct Phase {
    name: &'static str,
    /// It ends when the last of these has passed. The installer has none: a live boot is that phase.
    steps: &'static [Step],
}

const PHASES: [Phase; 6] = [
    Phase {
        name: "Installing",
        steps: &[],
    },
    Phase {
        name: "Fetching the config",
        steps: &[Step::Fetch],
    },
    Phase {
        name: "Applying the config",
        steps: &[Step::Kargs, Step::Disks, Step::Mount, Step::Files],
    },
    Phase {
        name: "First boot",
        steps: &[Step::Firstboot],
    },
    Phase {
        name: "Joining",
        steps: &[Step::Join],
    },
    Phase {
        name: "Becoming Ready",
        steps: &[Step::Ready],
    },
];

#[derive(Clone, Copy, Default)]
pub enum Passage {
    #[default]
    Unseen,
    Begun,
    /// With how long it took, unless only its end was reported.
    Done(Option<u32>),
}

/// How one machine's latest install went through each phase.
pub type Passages = [Passage; PHASES.len()];

pub fn passages(machine: &Machine) -> Passages {
    let boots = latest_install(machine);
    let on_disk = || boots.iter().filter(|boot| !boot.live);
    PHASES.map(|phase| {
        let (began, ended) = match phase.steps.last() {
            None => {
                let live = boots.iter().filter(|boot| boot.live);
                let start = |boot: &&Boot| boot.started;
                (live.map(start).min(), on_disk().map(start).min())
            }
            Some(last) => {
                let starts = on_disk().flat_map(|boot| {
                    let stages = phase.steps.iter().filter_map(|&step| boot.stages.get(step));
                    stages.map(|stage| boot.started + stage.began)
                });
                let ends = on_disk().filter_map(|boot| {
                    let passed = boot
                        .stages
                        .get(*last)
                        .filter(|stage| stage.status.is_ok())?;
                    Some(boot.started + passed.at.uptime)
                });
                (starts.min(), ends.min())
            }
        };
        match (began, ended) {
            (None, _) => Passage::Unseen,
            (Some(_), None) => Passage::Begun,
            (Some(began), Some(ended)) => {
                Passage::Done(u32::try_from(ended - began).ok().filter(|&took| took > 0))
            }
        }
    })
}

/// Its boots, newest first. An install begins with the installer or with a fetch.
fn latest_install(machine: &Machine) -> Vec<&Boot> {
    let mut boots: Vec<&Boot> = Vec::new();
    for boot in machine.history().filter(|boot| boot.has_steps()) {
        let is_of_earlier_install = boots.last().is_some_and(|later| {
            let was_applied = boot.stages.get(Step::Firstboot).is_some() || boot.is_finished();
            (later.live && !boot.live) || (later.stages.get(Step::Fetch).is_some() && was_applied)
        });
        if is_of_earlier_install {
            break;
        }
        boots.push(boot);
    }
    boots
}

/// One phase over many machines.
pub struct Tally {
    pub name: &'static str,
    /// Those that reported this phase or a later one.
    pub reached: usize,
    /// Those that are in it now.
    pub within: usize,
    pub median: Option<Millis>,
    pub slowest: Option<Millis>,
}

/// Leaves out the installer and the phases of a node if no machine reported them.
pub fn tally(machines: &[Passages]) -> Vec<Tally> {
    let is_seen = |passage: &Passage| !matches!(passage, Passage::Unseen);
    let mut tallies = Vec::new();
    for (index, phase) in PHASES.iter().enumerate() {
        if matches!(phase.steps, [] | [Step::Join | Step::Ready])
            && !machines.iter().any(|steps| is_seen(&steps[index]))
        {
            continue;
        }
        let (mut reached, mut within, mut times) = (0, 0, Vec::new());
        for steps in machines {
            let is_further = steps[index + 1..].iter().any(is_seen);
            reached += usize::from(is_further || is_seen(&steps[index]));
            match steps[index] {
                Passage::Begun if !is_further => within += 1,
                Passage::Done(took) => times.extend(took.map(Millis::from)),
                _ => {}
            }
        }
        times.sort_unstable();
        tallies.push(Tally {
            name: phase.name,
            reached,
            within,
            median: times.get(times.len() / 2).copied(),
            slowest: times.last().copied(),
        });
    }
    tallies
}
