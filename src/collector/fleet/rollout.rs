//! The steps of an install, and how long machines take over each.

use ignfetch::stage;

use super::Assessment;
use super::boot::Boot;
use super::cluster::Standing;
use super::machine::Machine;
use crate::time::Millis;

pub struct Milestone {
    pub name: &'static str,
    /// It ends when the last of these has passed. The installer has none: a live boot is that step.
    stages: &'static [&'static str],
}

pub const STEPS: [Milestone; 5] = [
    Milestone {
        name: "Installing",
        stages: &[],
    },
    Milestone {
        name: "Fetching the config",
        stages: &[stage::FETCH],
    },
    Milestone {
        name: "Applying the config",
        stages: &stage::APPLYING,
    },
    Milestone {
        name: "First boot",
        stages: &[stage::FIRSTBOOT],
    },
    Milestone {
        name: "Joining",
        stages: &[stage::JOIN],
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

/// How one machine's latest install went through [`STEPS`].
pub type Passages = [Passage; STEPS.len()];

pub fn passages(machine: &Machine) -> Passages {
    let boots = latest_install(machine);
    let on_disk = || boots.iter().filter(|boot| !boot.live);
    STEPS.map(|step| {
        let (began, ended) = match step.stages.last() {
            None => {
                let live = boots.iter().filter(|boot| boot.live);
                let start = |boot: &&Boot| boot.started;
                (live.map(start).min(), on_disk().map(start).min())
            }
            Some(last) => {
                let starts = on_disk().flat_map(|boot| {
                    let stages = step.stages.iter().filter_map(|name| boot.stage(name));
                    stages.map(|stage| boot.started + stage.began)
                });
                let ends = on_disk().filter_map(|boot| {
                    let passed = boot.stage(last).filter(|stage| stage.status.is_ok())?;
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

impl Assessment {
    /// With the cluster's word on the last step. `None` if nobody has heard from the machine.
    pub fn passages(&self) -> Option<Passages> {
        let reported = self.machine.as_ref().map(|machine| machine.passages);
        let known = match self.standing {
            Some(Standing::Joined) => Passage::Done(None),
            Some(Standing::CsrPending | Standing::NotReady) => Passage::Begun,
            _ => return reported,
        };
        let mut passages = reported.unwrap_or_default();
        let [.., joining] = &mut passages;
        if !matches!(joining, Passage::Done(_)) {
            *joining = known;
        }
        Some(passages)
    }
}

/// Its boots, newest first. An install begins with the installer or with a fetch.
fn latest_install(machine: &Machine) -> Vec<&Boot> {
    let mut boots: Vec<&Boot> = Vec::new();
    for boot in machine.boots().filter(|boot| boot.has_usual_stage()) {
        let is_of_earlier_install = boots.last().is_some_and(|later| {
            let was_applied = boot.stage(stage::FIRSTBOOT).is_some() || boot.is_finished();
            (later.live && !boot.live) || (later.stage(stage::FETCH).is_some() && was_applied)
        });
        if is_of_earlier_install {
            break;
        }
        boots.push(boot);
    }
    boots
}

/// One step over many machines.
pub struct Tally {
    pub name: &'static str,
    /// Those that reported this step or a later one.
    pub reached: usize,
    /// Those that are in it now.
    pub within: usize,
    pub median: Option<Millis>,
    pub slowest: Option<Millis>,
}

/// Leaves out the installer and the join if no machine reported them.
pub fn tally(machines: &[Passages]) -> Vec<Tally> {
    let is_seen = |passage: &Passage| !matches!(passage, Passage::Unseen);
    let mut tallies = Vec::new();
    for (index, step) in STEPS.iter().enumerate() {
        if matches!(step.stages, [] | [stage::JOIN])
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
            name: step.name,
            reached,
            within,
            median: times.get(times.len() / 2).copied(),
            slowest: times.last().copied(),
        });
    }
    tallies
}
