//! The stage `join` of a node. It ends when the kubelet has registered that node.

use super::super::boot::Boot;
use super::super::kubelet::Obstacle;
use super::super::unit::{Phase, Unit};
use super::verdict::{Verdict, about};
use crate::failure::{Clue, Code, Evidence, Fact, Failure};
use crate::time::Instant;
use crate::unit::{KUBELET, Role};

pub fn verdict(boot: &Boot) -> Verdict {
    if has_registered(boot) && bad_name(boot).is_none() {
        return Verdict::Done(node(boot));
    }
    let Some(kubelet) = boot.units.get(KUBELET) else {
        return blocked(boot, KUBELET);
    };
    if boot.kubelet.lacks_resolv_conf
        && let Some(verdict) = awaiting_resolv_conf(boot, kubelet)
    {
        return verdict;
    }
    if let Some(verdict) = boot.looping(Code::JoinKubeletRestarts, kubelet) {
        return verdict;
    }
    match kubelet.phase {
        Phase::Starting | Phase::Up | Phase::Restarting => running(boot, kubelet),
        // systemd's lines alone do not tell that it is about to be started again.
        Phase::Failed if boot.snapshot.is_none() => running(boot, kubelet),
        _ => blocked(boot, KUBELET),
    }
}

fn has_registered(boot: &Boot) -> bool {
    let kubelet = &boot.kubelet;
    // Lines from a node's later life say only that it is not Ready.
    let is_implied = boot.has_log_ended
        && kubelet.node.is_none()
        && kubelet.not_ready(boot.now).is_some()
        && kubelet.obstacle(boot.now).is_none();
    kubelet.registered_at.is_some()
        || (boot.signs.has_run_a_pod && boot.had_run_a_pod == Some(false))
        || is_implied
}

pub fn node(boot: &Boot) -> Evidence {
    let mut evidence = Evidence::new();
    (boot.kubelet.node.iter()).for_each(|node| evidence.text("node", node));
    evidence
}

/// The fault of a machine that is, or is about to be, the node `localhost`.
fn bad_name(boot: &Boot) -> Option<Failure> {
    let name = boot.kubelet.node.as_ref().unwrap_or(&boot.signs.hostname);
    let is_bad = matches!(
        name.split('.').next(),
        Some("localhost" | "localhost4" | "localhost6" | "(none)")
    );
    let mut failure = is_bad.then(|| Failure::new(Code::JoinLocalhost).text("hostname", name))?;
    failure.note(Clue::Registered, boot.kubelet.registered_at.is_some());
    Some(failure)
}

fn awaiting_resolv_conf(boot: &Boot, kubelet: &Unit) -> Option<Verdict> {
    let limits = boot.limits();
    match boot.units.find(|unit| unit.role == Role::Prepender) {
        Some(unit) if unit.has_failed() && !unit.restarts.is_recent(boot.now) => {
            Some(boot.failed(Code::JoinBlocked, unit))
        }
        // The kubelet's restarts are normal while that unit pulls its image.
        Some(unit) if unit.is_starting() || unit.has_failed() => Some(
            boot.stalled(Code::JoinBlocked, unit, limits)
                .unwrap_or_else(|| Verdict::Working(unit.evidence())),
        ),
        _ => {
            let failure = Failure::new(Code::JoinBlocked)
                .with_evidence(&about("on-prem-resolv-prepender.service"));
            Some(boot.restart_loop(kubelet)?.verdict(failure))
        }
    }
}

fn running(boot: &Boot, unit: &Unit) -> Verdict {
    let (kubelet, words) = (&boot.kubelet, boot.options.words);
    let since = kubelet
        .certified_at
        .map_or(unit.since, |at| at.max(unit.since));
    let mut failure = boot.failure(Code::JoinKubeletError, unit);
    let is_evident = match (bad_name(boot), kubelet.obstacle(boot.now)) {
        (Some(bad_name), _) => {
            failure = bad_name.with_evidence(&unit.evidence());
            true
        }
        (_, Some(Obstacle::AwaitsApproval)) => {
            failure = pending(boot, failure.recoded(Code::JoinCsrPending));
            true
        }
        (_, Some(Obstacle::Error(error))) => {
            unit.add_error(error, &mut failure, words);
            true
        }
        (None, None) => {
            unit.add_complaint(&mut failure, words);
            false
        }
    };
    once_it_has_lasted(boot, failure, since, is_evident)
        .unwrap_or_else(|| Verdict::Working(unit.evidence()))
}

fn pending(boot: &Boot, mut failure: Failure) -> Failure {
    (boot.kubelet.csr.iter()).for_each(|csr| failure.evidence_mut().text("csr", csr));
    if boot.kubelet.is_approved {
        failure = failure.flag(Fact::Approved.key(), true);
    }
    failure.note(Clue::PastApproval, boot.signs.is_past_approval);
    failure.with_evidence(&node(boot))
}

/// A log may lack the line that ended a wait, so only what it shows plainly is a fault there.
fn once_it_has_lasted(
    boot: &Boot,
    failure: Failure,
    since: Instant,
    is_evident: bool,
) -> Option<Verdict> {
    let (limits, lasted) = (boot.limits(), boot.now - since);
    let is_due = match is_evident {
        true => lasted >= limits.erring || boot.has_log_ended,
        false => lasted >= limits.silent && !boot.has_log_ended,
    };
    is_due.then(|| limits.stall(since, boot.now).verdict(failure))
}

/// For a kubelet or a bootkube that does not run.
pub fn blocked(boot: &Boot, name: &str) -> Verdict {
    let awaited = boot.units.get(name);
    let is_queued = awaited.is_some_and(|unit| unit.phase == Phase::Queued);
    let is_step = |unit: &Unit| {
        unit.role.precedes_kubelet() || (unit.role.is_of_bootstrap() && unit.name != name)
    };
    let dependency = awaited.and_then(|unit| boot.units.get(unit.failed_dependency.as_ref()?));
    let failed = dependency
        .filter(|unit| unit.has_failed())
        .or(boot.units.find(|unit| is_step(unit) && unit.has_failed()));
    if let Some(unit) = failed.filter(|_| !is_queued) {
        return boot.failed(code_for(unit), unit);
    }
    if let Some(unit) = awaited.filter(|unit| unit.has_failed()) {
        return boot.failed(Code::StageFailed, unit);
    }
    let ordered = boot
        .snapshot
        .as_ref()
        .and_then(|snapshot| boot.units.get(snapshot.blocker_of(name)?));
    let stalled_in_log = || {
        boot.running_jobs()
            .find(|unit| boot.has_log_ended && waiting_for(boot, unit).is_some())
    };
    // A bootstrap machine may pull its OS before it has queued anything else.
    let blocker = (boot
        .units
        .find(|unit| unit.role == Role::BootstrapPull && unit.is_starting()))
    .or(ordered)
    .or(boot.units.find(|unit| is_step(unit) && unit.is_starting()))
    .or_else(stalled_in_log);
    if let Some(unit) = blocker {
        return waiting_for(boot, unit).map_or_else(
            || Verdict::Working(unit.evidence()),
            |it| it.with(&boot.jobs()),
        );
    }
    let mut failure = Failure::new(Code::JoinBlocked)
        .with_evidence(&about(name))
        .with_evidence(&boot.jobs());
    failure.note(Clue::NotStarted, !is_queued);
    let since = boot
        .units
        .iter()
        .filter(|unit| unit.role.is_of_openshift())
        .map(|unit| unit.since)
        .max();
    once_it_has_lasted(boot, failure, since.unwrap_or(boot.followed_since), false)
        .unwrap_or_else(|| Verdict::Working(about(name)))
}

fn waiting_for(boot: &Boot, unit: &Unit) -> Option<Verdict> {
    match bad_name(boot).filter(|_| unit.role == Role::NameWait) {
        Some(failure) => once_it_has_lasted(
            boot,
            failure.with_evidence(&unit.evidence()),
            unit.since,
            true,
        ),
        None => boot.stalled(code_for(unit), unit, boot.limits()),
    }
}

fn code_for(unit: &Unit) -> Code {
    match unit.role {
        Role::BootstrapPull => Code::BootstrapNoImage,
        _ => Code::JoinBlocked,
    }
}
