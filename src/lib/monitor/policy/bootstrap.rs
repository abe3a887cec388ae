//! The stage `join` of a bootstrap machine. It ends when bootkube has handed over to the control plane.

use super::super::boot::Boot;
use super::super::stall::Limits;
use super::super::unit::Phase;
use super::join::blocked;
use super::verdict::Verdict;
use crate::failure::{Code, Evidence, Fact};
use crate::unit::{BOOTKUBE, Role};

pub fn verdict(boot: &Boot) -> Verdict {
    let is_done = boot.signs.is_bootkube_done || boot.bootkube.is_done;
    let mut kind = boot.kind();
    match is_done {
        true if boot.signs.bootstraps_in_place => writing_disk(boot),
        true => {
            kind.text(Fact::Unit.key(), &BOOTKUBE);
            Verdict::Done(kind)
        }
        false => under_way(boot).with(&kind),
    }
}

fn under_way(boot: &Boot) -> Verdict {
    let is_running = |phase| matches!(phase, Phase::Starting | Phase::Up | Phase::Restarting);
    // systemd's lines alone do not tell that it is about to be started again.
    let will_restart = |phase| phase == Phase::Failed && boot.snapshot.is_none();
    let Some(unit) = boot
        .units
        .get(BOOTKUBE)
        .filter(|it| is_running(it.phase) || will_restart(it.phase))
    else {
        return blocked(boot, BOOTKUBE);
    };
    // A failed step of the image's overlay is for good, and bootkube does not require it.
    if let Some(step) = boot
        .units
        .find(|it| it.role.is_of_bootstrap() && it.role != Role::Bootkube && it.has_failed())
    {
        return boot.failed(Code::BootstrapNoImage, step);
    }
    let mut pod = Evidence::new();
    if let Some((name, state)) = boot.bootkube.awaited_pod() {
        pod.text(Fact::Pod.key(), name);
        pod.text("pod_state", state);
    }
    let limits = Limits::for_cluster(boot.options.stuck_after);
    (boot.looping(Code::BootstrapRestarts, unit))
        .or_else(|| boot.stalled(Code::BootstrapStalled, unit, limits))
        .unwrap_or_else(|| Verdict::Working(unit.evidence()))
        .with(&pod)
}

/// A single node goes on to install itself, and then boots a disk that has no ignfetch.
fn writing_disk(boot: &Boot) -> Verdict {
    let limits = Limits::for_cluster(boot.options.stuck_after);
    match boot.units.find(|unit| unit.role == Role::Installer) {
        Some(unit) if unit.phase != Phase::Ended => {
            (boot.stalled(Code::StageStalled, unit, limits))
                .or_else(|| {
                    unit.has_failed()
                        .then(|| boot.failed(Code::StageFailed, unit))
                })
                .unwrap_or_else(|| Verdict::Working(unit.evidence()))
        }
        _ => Verdict::Unfollowed("the single node reboots into its own disk"),
    }
}
