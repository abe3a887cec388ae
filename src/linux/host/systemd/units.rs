//! Asks systemd for its jobs and for the state of the units that matter.

use std::io;
use std::process::Command;

use ignfetch::monitor::{Activity, Job, Snapshot, UnitState};
use ignfetch::unit::DEFAULT_TARGET;

use super::super::{Poller, tool};

const PROPERTIES: &str =
    "--property=Id,LoadState,ActiveState,SubState,UnitFileState,ConditionTimestampMonotonic,After";
/// Bounds the memory. Running jobs are few, and always kept.
const MOST_UNITS: usize = 200;
/// A boot with more jobs than this is young, and their order is not worth the asking.
const MOST_JOBS_ASKED: usize = 32;

pub async fn snapshot(poller: &Poller) -> io::Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    let mut list = Command::new("systemctl");
    list.args(["list-jobs", "--no-legend", "--full"]);
    tool::run(poller, &mut list, &mut |line| {
        add_job(&mut snapshot.units, &String::from_utf8_lossy(line))
    })
    .await?;

    let mut show = Command::new("systemctl");
    // The state limits only the pattern, and the units that are named come first.
    show.args(["show", PROPERTIES, "--state=failed", "--", DEFAULT_TARGET]);
    if snapshot.units.len() <= MOST_JOBS_ASKED {
        show.args(snapshot.units.iter().map(|unit| &unit.name));
    }
    show.args(Snapshot::ASKED).arg("*");
    let (mut unit, mut answers) = (UnitState::default(), 0);
    let mut take_line = |line: &[u8]| match String::from_utf8_lossy(line).split_once('=') {
        Some((property, value)) => set_property(&mut unit, property, value, &snapshot),
        None => {
            let unit = std::mem::take(&mut unit);
            snapshot.has_reached_default_target |=
                answers == 0 && unit.activity == Activity::Active;
            answers += usize::from(!unit.name.is_empty());
            add_state(&mut snapshot.units, unit);
        }
    };
    tool::run(poller, &mut show, &mut take_line).await?;
    take_line(b"");
    match answers > Snapshot::ASKED.len() {
        true => Ok(snapshot),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// The unit's command lines, as all of its drop-ins leave them.
pub async fn exec_start(poller: &Poller, unit: &str) -> io::Result<String> {
    let mut show = Command::new("systemctl");
    show.args(["show", "--property=ExecStart", unit]);
    let shown = tool::output(poller, &mut show).await?;
    Ok(String::from_utf8_lossy(&shown).into_owned())
}

fn add_job(units: &mut Vec<UnitState>, line: &str) {
    let words: Vec<_> = line.split_whitespace().collect();
    let job = match words[..] {
        [_, name, "start" | "restart", "running"] => (name, Job::Running),
        [_, name, "start" | "restart", "waiting"] if units.len() < MOST_UNITS => {
            (name, Job::Waiting)
        }
        _ => return,
    };
    units.push(UnitState {
        name: job.0.into(),
        job: Some(job.1),
        ..UnitState::default()
    });
}

fn set_property(unit: &mut UnitState, property: &str, value: &str, known: &Snapshot) {
    match (property, value) {
        ("Id", _) => unit.name = value.into(),
        ("LoadState", _) => unit.is_loaded = value == "loaded",
        ("UnitFileState", _) => unit.is_enabled = value == "enabled",
        ("ConditionTimestampMonotonic", _) => unit.had_its_turn = !matches!(value, "" | "0"),
        ("SubState", _) if value.starts_with("auto-restart") => {
            unit.activity = Activity::Restarting
        }
        ("ActiveState", "activating") if unit.activity != Activity::Restarting => {
            unit.activity = Activity::Starting
        }
        ("ActiveState", "active" | "reloading" | "deactivating") => {
            unit.activity = Activity::Active
        }
        ("ActiveState", "failed") => unit.activity = Activity::Failed,
        ("After", _) => {
            let has_job = |name: &&str| known.get(name).is_some_and(|it| it.job.is_some());
            unit.after = value.split(' ').filter(has_job).map(String::from).collect();
        }
        _ => {}
    }
}

fn add_state(units: &mut Vec<UnitState>, unit: UnitState) {
    match units.iter().position(|known| known.name == unit.name) {
        Some(at) => {
            units[at] = UnitState {
                job: units[at].job,
                ..unit
            }
        }
        None if unit.is_loaded && units.len() < 2 * MOST_UNITS => units.push(unit),
        None => {}
    }
}
