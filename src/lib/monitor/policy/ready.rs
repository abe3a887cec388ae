//! The stage `ready`. It ends when the kubelet has called its registered node Ready.

use super::super::boot::Boot;
use super::super::stall::Limits;
use super::join::node;
use super::verdict::Verdict;
use crate::failure::Code;
use crate::unit::KUBELET;

pub fn verdict(boot: &Boot) -> Verdict {
    let (kubelet, node) = (&boot.kubelet, node(boot));
    if kubelet.is_ready {
        return Verdict::Done(node);
    }
    let Some(unit) = boot.units.get(KUBELET) else {
        return Verdict::Working(node);
    };
    if let Some(verdict) = boot.looping(Code::JoinKubeletRestarts, unit) {
        return verdict.with(&node);
    }
    let limits = Limits::for_cluster(boot.options.stuck_after);
    // Whoever saves a log has been waiting already, and a few lines do not show for how long.
    let grace = match (boot.has_log_ended, kubelet.registered_at) {
        (false, _) => limits.erring,
        (true, Some(_)) => limits.erring / 2,
        (true, None) => core::time::Duration::ZERO,
    };
    let last_sign = kubelet
        .not_ready
        .as_ref()
        .map(|(.., at)| *at)
        .max(kubelet.registered_at);
    match kubelet.not_ready(boot.now) {
        Some((error, since)) if boot.now - since >= grace => {
            let mut failure = boot.failure(Code::NodeNotReady, unit).with_evidence(&node);
            unit.add_error(error, &mut failure, boot.options.words);
            limits.stall(since, boot.now).verdict(failure)
        }
        None if unit.has_failed() && boot.snapshot.is_some() => {
            boot.failed(Code::StageFailed, unit)
        }
        // The kubelet says that it is Ready only with `--v=2`, and the journal may drop that line.
        None if !boot.has_log_ended
            && boot.now - last_sign.unwrap_or(unit.since) >= limits.stuck =>
        {
            Verdict::Unfollowed("the kubelet has not logged whether the node is Ready")
        }
        _ => Verdict::Working(node),
    }
}
