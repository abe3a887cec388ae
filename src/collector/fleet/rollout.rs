//! The phases of an install, and how long machines take over each.

use super::boot::Boot;
use super::machine::Machine;
use super::stage::Step;
use crate::time::Millis;

struct Phase {
    name: &'static str,
    /// In links.
    key: &'static str,
    /// It ends when the last of these has passed. The installer has none: a live boot is that phase.
    steps: &'static [Step],
}

const PHASES: [Phase; 6] = [
    Phase {
        name: "Installing",
        key: "install",
        steps: &[],
    },
    Phase {
        name: "Fetching the config",
        key: "fetch",
        steps: &[Step::Fetch],
    },
    Phase {
        name: "Applying the config",
        key: "apply",
        steps: &[Step::Kargs, Step::Disks, Step::Mount, Step::Files],
    },
    Phase {
        name: "First boot",
        key: "firstboot",
        steps: &[Step::Firstboot],
    },
    Phase {
        name: "Joining",
        key: "join",
        steps: &[Step::Join],
    },
    Phase {
        name: "Becoming Ready",
        key: "ready",
        steps: &[Step::Ready],
    },
];

#[derive(Clone, Copy, Default)]
pub enum Passage {
    #[default]
    Unseen,
    /// At that time.
    Begun(Millis),
    /// With how long it took, unless only its end was reported.
    Done { at: Millis, took: Option<u32> },
}

impl Passage {
    pub(super) fn between(began: Option<Millis>, ended: Millis) -> Self {
        let took = began.and_then(|began| u32::try_from(ended - began).ok());
        Self::Done {
            at: ended,
            took: took.filter(|&took| took > 0),
        }
    }

    pub(super) fn is_seen(&self) -> bool {
        !matches!(self, Self::Unseen)
    }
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
                    // A fault tells how long it has lasted, even if the stage's first report was lost.
                    stages.map(|stage| boot.started + stage.began.min(stage.since()))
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
            (Some(began), None) => Passage::Begun(began),
            (began, Some(ended)) => Passage::between(began, ended),
        }
    })
}

/// The place of the phase with this key.
pub fn phase_of(key: &str) -> Option<usize> {
    PHASES.iter().position(|phase| phase.key == key)
}

pub fn keys() -> [&'static str; PHASES.len()] {
    PHASES.map(|phase| phase.key)
}

/// Whether it has reported this phase or a later one.
pub fn has_reached(passages: &Passages, phase: usize) -> bool {
    passages[phase..].iter().any(Passage::is_seen)
}

pub fn is_within(passages: &Passages, phase: usize) -> bool {
    matches!(passages[phase], Passage::Begun(_)) && !has_reached(passages, phase + 1)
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
    pub key: &'static str,
    pub reached: usize,
    /// Those that are in it now.
    pub within: usize,
    /// The median and the longest. A machine that is still in it counts with its time so far.
    pub times: Option<(Millis, Millis)>,
}

/// Each machine comes with the time until which it is known to have gone on. A phase that none has
/// reported is left out.
pub fn tally(machines: &[(Passages, Millis)]) -> Vec<Tally> {
    let phases = PHASES.iter().enumerate();
    let seen = phases.filter(|(index, _)| machines.iter().any(|(it, _)| it[*index].is_seen()));
    let tally = |(index, phase): (usize, &Phase)| {
        let count = |test: fn(&Passages, usize) -> bool| {
            machines.iter().filter(|(it, _)| test(it, index)).count()
        };
        let time = |(passages, until): &(Passages, Millis)| match passages[index] {
            Passage::Begun(at) if is_within(passages, index) => Some((until - at).max(0)),
            Passage::Done { took, .. } => took.map(Millis::from),
            _ => None,
        };
        let mut times: Vec<_> = machines.iter().filter_map(time).collect();
        times.sort_unstable();
        let median = || times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]);
        Tally {
            name: phase.name,
            key: phase.key,
            reached: count(has_reached),
            within: count(is_within),
            times: times.last().map(|&longest| (median(), longest)),
        }
    };
    seen.map(tally).collect()
}
