//! The stages `initramfs` and `install`, in which any job may hold up the boot.

use super::super::boot::Boot;
use super::super::input::Job;
use super::super::stall::Limits;
use super::super::unit::{Phase, Unit};
use super::emergency::first_vital_failure;
use super::verdict::Verdict;
use crate::failure::{Code, Evidence};
use crate::unit::Role;

pub fn initramfs(boot: &Boot) -> Verdict {
    if boot.is_leaving() {
        return Verdict::Done(Evidence::new());
    }
    // On a machine, the emergency that follows shows which failure mattered.
    match first_vital_failure(boot).filter(|_| boot.has_log_ended) {
        Some(unit) => boot.failed(Code::StageFailed, unit),
        None => follow_jobs(boot),
    }
}

pub fn install(boot: &Boot) -> Verdict {
    let installer = boot.units.find(|unit| unit.role == Role::Installer);
    if let Some(unit) = installer.filter(|unit| unit.has_failed() && boot.has_log_ended) {
        return boot.failed(Code::StageFailed, unit);
    }
    let is_over = match &boot.snapshot {
        Some(snapshot) => {
            snapshot.units.iter().all(|unit| unit.job.is_none())
                && !installer.is_some_and(Unit::has_failed)
        }
        None => installer.is_some_and(|unit| matches!(unit.phase, Phase::Up | Phase::Ended)),
    };
    if is_over || boot.is_leaving() || boot.has_job(Role::ShellAfterInstall, Job::Running) {
        return Verdict::Done(Evidence::new());
    }
    match installer.filter(|unit| unit.has_failed() && boot.running_jobs().next().is_none()) {
        Some(unit) => boot.failed(Code::StageFailed, unit),
        None => follow_jobs(boot),
    }
}

/// One job's errors are a fault. Silence is one only if all jobs are silent, since some wait for others.
fn follow_jobs(boot: &Boot) -> Verdict {
    let limits = Limits::for_quiet_work(boot.options.stuck_after);
    let jobs = boot.running_jobs();
    let stalled = |unit| boot.stalled(Code::StageStalled, unit, limits);
    let erring = jobs
        .clone()
        .find_map(|unit| boot.erring(Code::StageStalled, unit, limits));
    let is_all_silent = jobs
        .clone()
        .all(|unit| unit.clock.silent(limits, boot.now).is_some());
    let fault = erring.or_else(|| jobs.clone().filter(|_| is_all_silent).find_map(stalled));
    let working = || Verdict::Working(jobs.clone().next().map(Unit::evidence).unwrap_or_default());
    fault.unwrap_or_else(working).with(&boot.jobs())
}
