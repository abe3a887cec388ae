//! The stage `firstboot`, in which the operator's daemon updates the OS.

use core::time::Duration;

use super::super::boot::Boot;
use super::super::input::Snapshot;
use super::super::unit::{Phase, Unit};
use super::verdict::{Verdict, about};
use crate::failure::{Clue, Code, Evidence, Failure};
use crate::time::Instant;
use crate::unit::{DEFAULT_TARGET, Role, UPDATE_DAEMON};

/// The daemon asks for its reboot and exits without waiting for it.
const REBOOT_DUE: Duration = Duration::from_secs(60);
const REBOOT_POSSIBLE: Duration = Duration::from_secs(5);

pub fn verdict(boot: &Boot) -> Verdict {
    let steps =
        || (boot.units.iter()).filter(|unit| matches!(unit.role, Role::Update | Role::UpdateCheck));
    if let Some(unit) = steps()
        .find(|unit| unit.has_failed() && (unit.restarts.count == 0 || boot.snapshot.is_some()))
    {
        return boot.failed(Code::StageFailed, unit);
    }
    // The daemon may leave its pull to a unit of its own, and wait for that in silence.
    if let Some(unit) = steps().rfind(|unit| unit.is_starting() || unit.has_failed()) {
        let stalled = boot.stalled(Code::StageStalled, unit, boot.limits());
        return stalled.unwrap_or_else(|| Verdict::Working(unit.evidence()));
    }
    if let Some(unit) = steps().find(|unit| unit.phase == Phase::Queued) {
        return queued(boot, &unit.name, unit.since);
    }
    let last = steps()
        .filter(|unit| unit.role == Role::Update && unit.has_started())
        .max_by_key(|unit| unit.since);
    match &boot.snapshot {
        Some(snapshot) => with_nothing_running(boot, snapshot, last),
        None if has_join_begun(boot) => Verdict::Done(last.map(Unit::evidence).unwrap_or_default()),
        None => Verdict::Working(Evidence::new()),
    }
}

fn with_nothing_running(boot: &Boot, snapshot: &Snapshot, last: Option<&Unit>) -> Verdict {
    let signs = &boot.signs;
    let daemon = snapshot
        .get(UPDATE_DAEMON)
        .filter(|daemon| daemon.is_loaded);
    let is_owed = signs.is_update_pending && daemon.is_some_and(|daemon| !daemon.had_its_turn);
    let is_applied = signs.is_update_applied && !signs.is_update_pending;
    match last.filter(|_| !is_owed) {
        Some(unit)
            if boot.now - unit.since
                < if is_applied {
                    REBOOT_DUE
                } else {
                    REBOOT_POSSIBLE
                } =>
        {
            Verdict::Working(unit.evidence())
        }
        Some(unit) => Verdict::Done(unit.evidence()),
        None if is_applied && daemon.is_some() => Verdict::Done(about(UPDATE_DAEMON)),
        // The default target waits for the kubelet, which is the next stage's matter.
        None if boot.will_join() && !is_owed => Verdict::Done(Evidence::new()),
        None if !snapshot.has_reached_default_target => {
            let changed = boot.running_jobs().map(|unit| unit.since).max();
            queued(boot, DEFAULT_TARGET, changed.unwrap_or(boot.followed_since))
        }
        None if is_owed => {
            let failure = Failure::new(Code::StageFailed).with_evidence(&about(UPDATE_DAEMON));
            Verdict::Faulty(
                failure
                    .text("result", "not started")
                    .noting(Clue::NotStarted),
                boot.now,
            )
        }
        None => Verdict::Done(about(DEFAULT_TARGET)),
    }
}

/// A unit that waits for others is stalled once none of those shows progress.
fn queued(boot: &Boot, unit: &str, since: Instant) -> Verdict {
    let limits = boot.limits();
    let is_idle = |job: &Unit| {
        job.clock
            .silent(limits, boot.now)
            .or(job.clock.erring(limits, boot.now))
            .is_some()
    };
    if boot.now - since < limits.silent || !boot.running_jobs().all(is_idle) {
        return Verdict::Working(Evidence::new());
    }
    let failure = Failure::new(Code::StageStalled).with_evidence(&about(unit));
    (limits.stall(since, boot.now))
        .verdict(failure.with_evidence(&boot.jobs()).noting(Clue::Queued))
}

fn has_join_begun(boot: &Boot) -> bool {
    let is_of_join = |unit: &Unit| unit.role.is_of_openshift() && unit.role != Role::Update;
    boot.units
        .find(|unit| is_of_join(unit) && (unit.has_started() || unit.failed_dependency.is_some()))
        .is_some()
}
