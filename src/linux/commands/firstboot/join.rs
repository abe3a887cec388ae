//! The stage `join`. It ends when the kubelet has registered its node, or on a bootstrap machine
//! when `bootkube.service` has handed over to the control plane.

use std::path::Path;
use std::time::Duration;

use ignfetch::failure::{Clue, Code, Failure};
use ignfetch::stage::JOIN;
use ignfetch::time::{Clock, Instant};

use super::journal::Journal;
use super::kubelet::Kubelet;
use super::restarts::Restarts;
use super::units::{self, BOOTKUBE, KUBELET, Unit, Units};
use super::watch::{Watch, add_result};
use crate::host::jobs::Jobs;

const BOOTKUBE_IS_DONE: &str = "/opt/openshift/.bootkube.done";
/// How the units begin that pull a bootstrap machine's images.
const BOOTSTRAP_PULLS: [&str; 2] = ["release-image", "node-image-pull"];
const WAITS_FOR_A_NAME: &str = "node-valid-hostname.service";
/// A run of this length is no part of a loop. A kubelet restarts after 10 s.
const KUBELET_CALM: Duration = Duration::from_secs(60);
/// One that waits in vain for the control plane ends after 20 minutes.
const BOOTKUBE_CALM: Duration = Duration::from_secs(1800);

/// Returns once it has succeeded.
pub async fn follow(watch: &mut Watch<'_, '_>) {
    watch.start(JOIN, "");
    let mut join = Join {
        kubelet: Kubelet::new(),
        ..Join::default()
    };
    loop {
        let units = Units::ask(watch.session.poller).await;
        if let Some(units) = units.filter(|units| !units.is_shutting_down()) {
            if join.has_finished(watch, &units).await {
                return join.finish(watch, units.awaited());
            }
            join.judge(watch, &units).await;
        }
        watch.pause().await;
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    #[default]
    Blocking,
    Failed,
    Looping,
    Running,
    /// The kubelet has its client certificate.
    Certified,
}

#[derive(Default)]
struct Join {
    kubelet: Kubelet,
    /// Apart from the watch's, so that no search for an error reads past a line that `kubelet` needs.
    kubelet_journal: Journal,
    kubelet_restarts: Restarts,
    bootkube_restarts: Restarts,
    /// The unit that all depends on just now, what it is doing, and since when.
    unit: String,
    step: Activity,
    since: Instant,
}

impl Join {
    async fn has_finished(&mut self, watch: &Watch<'_, '_>, units: &Units) -> bool {
        if units.bootkube.is_loaded {
            return Path::new(BOOTKUBE_IS_DONE).exists();
        }
        if units.kubelet.is_running() {
            let clock = watch.session.poller;
            let note = &mut |line: &str| self.kubelet.note(line, clock.now());
            self.kubelet_journal.read(clock, KUBELET, note).await;
        }
        self.kubelet.has_joined()
    }

    fn finish(&self, watch: &Watch<'_, '_>, unit: &Unit) {
        let mut evidence = watch.evidence(unit.name);
        if unit.name == BOOTKUBE {
            evidence.flag("bootstrap", true);
        } else if let Some(node) = &self.kubelet.node {
            evidence.text("node", node);
        }
        watch.succeed(&evidence, false);
    }

    async fn judge(&mut self, watch: &mut Watch<'_, '_>, units: &Units) {
        let (now, awaited) = (watch.session.poller.now(), units.awaited());
        if !awaited.is_running() {
            return self.judge_not_running(watch, awaited).await;
        }
        if let Some((unit, lasted)) = self.find_loop(units, now, watch.limit()) {
            if self.reach(watch, unit.name, Activity::Looping) {
                watch.send_log(unit.name).await;
            }
            let mut failure = restarting(unit);
            watch.add_error(unit.name, &mut failure).await;
            return watch.stalled(unit.name, &failure, lasted, true);
        }
        if awaited.name == BOOTKUBE {
            // It runs for as long as the control plane takes to come up.
            self.reach(watch, BOOTKUBE, Activity::Running);
        } else {
            self.judge_kubelet(watch, now);
        }
    }

    fn find_loop<'u>(
        &mut self,
        units: &'u Units,
        now: Instant,
        limit: Duration,
    ) -> Option<(&'u Unit, Duration)> {
        if let Some(lasted) = (self.kubelet_restarts).note(&units.kubelet, now, KUBELET_CALM) {
            return Some((&units.kubelet, lasted));
        }
        let lasted = (self.bootkube_restarts).note(&units.bootkube, now, BOOTKUBE_CALM)?;
        let may_be_mended = now - self.bootkube_restarts.last() > limit;
        let most = if may_be_mended { limit / 2 } else { lasted };
        Some((&units.bootkube, lasted.min(most)))
    }

    fn judge_kubelet(&mut self, watch: &mut Watch<'_, '_>, now: Instant) {
        let step = if Kubelet::has_certificate() {
            Activity::Certified
        } else {
            Activity::Running
        };
        self.reach(watch, KUBELET, step);
        let obstacle = self.kubelet.obstacle(now);
        let is_evident = obstacle.is_some();
        let failure = obstacle.unwrap_or_else(|| {
            let mut failure = Failure::new(Code::JoinKubeletError);
            (self.kubelet_journal.error.as_ref()).inspect(|error| error.add_to(&mut failure));
            failure
        });
        watch.stalled(KUBELET, &failure, now - self.since, is_evident);
    }

    async fn judge_not_running(&mut self, watch: &mut Watch<'_, '_>, awaited: &Unit) {
        let clock = watch.session.poller;
        let blocker = units::blocker_of(clock, awaited).await;
        let (name, failed) = match &blocker {
            Some((name, unit)) => (name.as_str(), (!awaited.is_queued).then_some(unit)),
            None => (awaited.name, Some(awaited).filter(|it| it.has_failed())),
        };
        if let Some(unit) = failed {
            if self.reach(watch, name, Activity::Failed) {
                let mut failure = match blocker {
                    Some(_) => self.blocked_by(name),
                    None => Failure::new(Code::StageFailed),
                };
                watch.failed(name, unit, &mut failure).await;
            }
            return;
        }
        let jobs = Jobs::list(clock).await.running;
        // A bootstrap machine may pull its OS before it has queued anything else.
        let pull = jobs.iter().find(|job| is_bootstrap_pull(job));
        let name = pull.map_or(name, String::as_str);
        self.reach(watch, name, Activity::Blocking);
        let mut failure = self.blocked_by(name);
        let has_error = watch.add_error(name, &mut failure).await;
        failure.note(Clue::NotStarted, name == awaited.name && !awaited.is_queued);
        failure.evidence_mut().list("jobs", &jobs);
        let is_evident = has_error || failure.code() == Code::JoinLocalhost;
        watch.stalled(name, &failure, clock.now() - self.since, is_evident);
    }

    fn blocked_by(&self, unit: &str) -> Failure {
        match self.kubelet.bad_name() {
            Some(failure) if unit == WAITS_FOR_A_NAME => failure,
            _ if is_bootstrap_pull(unit) => Failure::new(Code::BootstrapNoImage),
            _ => Failure::new(Code::JoinBlocked),
        }
    }

    /// Says whether the step is a new one.
    fn reach(&mut self, watch: &mut Watch<'_, '_>, unit: &str, step: Activity) -> bool {
        let is_new = (unit, step) != (&self.unit, self.step);
        if is_new {
            (self.unit, self.step, self.since) = (unit.into(), step, watch.session.poller.now());
            if !matches!(step, Activity::Failed | Activity::Looping) {
                watch.start(JOIN, unit);
            }
        }
        is_new
    }
}

fn restarting(unit: &Unit) -> Failure {
    let mut failure = Failure::new(match unit.name {
        BOOTKUBE => Code::BootstrapRestarts,
        _ => Code::JoinKubeletRestarts,
    });
    failure.evidence_mut().number("restarts", unit.restarts);
    add_result(unit, failure.evidence_mut());
    failure
}

fn is_bootstrap_pull(unit: &str) -> bool {
    BOOTSTRAP_PULLS.iter().any(|start| unit.starts_with(start))
}
