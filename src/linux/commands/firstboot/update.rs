//! The stage `firstboot`, in which the operator's daemon updates the OS.

use std::time::Duration;

use ignfetch::failure::{Clue, Code, Failure};
use ignfetch::stage::FIRSTBOOT;
use ignfetch::time::Clock;

use super::phase::{Phase, Stamp};
use super::units::{DEFAULT_TARGET, Units};
use super::watch::Watch;
use crate::host::jobs::Jobs;

/// Returns once it has succeeded, and says whether the stage `join` follows.
pub async fn follow(watch: &mut Watch<'_, '_>) -> bool {
    let clock = watch.session.poller;
    watch.start(FIRSTBOOT, "");
    watch.session.warn_of_settings();
    let (mut phase, mut since) = (Phase::Queued(DEFAULT_TARGET), clock.now());
    loop {
        let units = Units::ask(clock).await;
        if let Some(units) = &units {
            let now = Phase::of(units, Stamp::read());
            if now != phase {
                (phase, since) = (now, clock.now());
                begin(watch, phase, units).await;
            }
        }
        let lasted = clock.now() - since;
        match (phase, units) {
            (Phase::Finishing(unit, wait), Some(units)) if lasted >= wait => {
                watch.succeed(&watch.evidence(unit), units.will_join());
                return units.will_join();
            }
            (Phase::Queued(unit), _) => judge_queued(watch, unit, lasted).await,
            (Phase::Running(unit), _) => judge_running(watch, unit, lasted).await,
            _ => {}
        }
        watch.pause().await;
    }
}

async fn begin(watch: &mut Watch<'_, '_>, phase: Phase, units: &Units) {
    match phase {
        Phase::Running(unit) => {
            watch.journal.forget_error();
            watch.start(FIRSTBOOT, unit);
        }
        Phase::Failed(name) | Phase::PassedOver(name) => {
            let mut failure = Failure::new(Code::StageFailed);
            if phase == Phase::PassedOver(name) {
                failure.evidence_mut().text("result", &"not started");
                failure.note(Clue::NotStarted, true);
            }
            if let Some(unit) = units.workers.iter().find(|unit| unit.name == name) {
                watch.failed(name, unit, &mut failure).await;
            }
        }
        Phase::Queued(_) | Phase::Finishing(..) => watch.recover(),
        Phase::ShuttingDown => {}
    }
}

async fn judge_queued(watch: &mut Watch<'_, '_>, unit: &str, lasted: Duration) {
    if lasted >= watch.limit() / 2 {
        let jobs = Jobs::list(watch.session.poller).await.running;
        let failure = Failure::new(Code::StageStalled).noting(Clue::Queued);
        watch.stalled(unit, &failure.list("jobs", &jobs), lasted, false);
    }
}

async fn judge_running(watch: &mut Watch<'_, '_>, unit: &str, lasted: Duration) {
    if lasted >= watch.limit() / 20 {
        let mut failure = Failure::new(Code::StageStalled);
        let has_error = watch.add_error(unit, &mut failure).await;
        watch.stalled(unit, &failure, lasted, has_error);
    }
}
