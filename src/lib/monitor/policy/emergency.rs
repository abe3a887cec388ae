//! Which unit has sent the boot into an emergency shell.

use super::super::boot::Boot;
use super::super::unit::Unit;
use super::verdict::Verdict;
use crate::failure::{Clue, Code, Failure};
use crate::unit::Role;

pub fn verdict(boot: &Boot) -> Option<Verdict> {
    let began = boot.units.emergency?;
    let cause = cause(boot);
    let is_of_stage =
        boot.units.earlier_emergencies == 0 || cause.is_some_and(|it| it.role == Role::Ignition);
    if boot.signs.has_stage_failed && is_of_stage {
        return Some(Verdict::ToldByStage);
    }
    let failure = match cause.map(|unit| boot.failed(Code::StageFailed, unit)) {
        Some(Verdict::Faulty(failure, _)) => failure,
        _ => Failure::new(Code::StageFailed),
    };
    Some(Verdict::Faulty(
        failure.flag("emergency", true).noting(Clue::Watched),
        began,
    ))
}

fn cause(boot: &Boot) -> Option<&Unit> {
    // dracut opens its shell from within the job that has waited too long.
    let waiting = || {
        boot.running_jobs()
            .next()
            .filter(|_| boot.snapshot.is_some())
    };
    match boot.units.trigger() {
        // A root cannot be mounted that another unit has failed to provide.
        Some(mount) if mount.role == Role::Mount => {
            first_failed(boot, Role::is_of_initramfs).or(Some(mount))
        }
        Some(unit) => Some(unit),
        None => first_vital_failure(boot)
            .or_else(waiting)
            .or_else(|| only_failed(boot)),
    }
}

/// Of the units that a boot cannot do without, the one that failed first.
pub fn first_vital_failure(boot: &Boot) -> Option<&Unit> {
    first_failed(boot, |role| {
        role.is_of_initramfs() || role == Role::Installer
    })
    .or_else(|| first_failed(boot, |role| matches!(role, Role::Device | Role::Mount)))
}

fn first_failed(boot: &Boot, is_wanted: fn(Role) -> bool) -> Option<&Unit> {
    let failed = boot
        .units
        .iter()
        .filter(|unit| unit.has_failed() && is_wanted(unit.role));
    failed.min_by_key(|unit| unit.since)
}

/// With several, a guess could blame a harmless one.
fn only_failed(boot: &Boot) -> Option<&Unit> {
    let mut failed = boot.units.iter().filter(|unit| unit.has_failed());
    failed.next().filter(|_| failed.next().is_none())
}
