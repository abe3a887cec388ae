//! Follows a boot as it happens.

use core::time::Duration;
use std::prelude::v1::*;

use super::boot::Boot;
use super::bootkube::Record;
use super::input::{Entry, Options, Signs, Snapshot};
use super::narrator::{Narrator, Update};
use super::policy::{Stage, Verdict};
use super::unit::Unit;
use crate::time::Instant;
use crate::unit::Role;

pub struct Monitor {
    boot: Boot,
    stage: Stage,
    narrator: Narrator,
    /// Until then, work that goes well is not worth a report.
    quiet_until: Instant,
}

impl Monitor {
    pub fn new(stage: Stage, options: Options, now: Instant) -> Self {
        let mut boot = Boot::new(options);
        (boot.now, boot.followed_since) = (now, now);
        Self {
            boot,
            stage,
            narrator: Narrator::Unheard,
            quiet_until: now,
        }
    }

    pub fn feed(&mut self, entry: &Entry<'_>) {
        if !entry.unit.is_empty() || entry.program == super::SYSTEMD {
            self.boot.feed(entry);
        }
    }

    /// `None` where systemd does not answer, which leaves the journal alone to go by.
    pub fn set_snapshot(&mut self, snapshot: Option<Snapshot>, now: Instant) {
        (snapshot.iter()).for_each(|snapshot| self.boot.units.on_snapshot(snapshot, now));
        self.boot.snapshot = snapshot;
    }

    pub fn set_signs(&mut self, signs: Signs) {
        self.boot.set_signs(signs);
    }

    /// The bootstrap machine's unit whose record is worth reading.
    pub fn recording_unit(&self) -> Option<&str> {
        let units = self
            .boot
            .units
            .iter()
            .filter(|unit| unit.role.is_of_bootstrap());
        let is_open = |unit: &&Unit| {
            unit.is_starting()
                || unit.has_failed()
                || (unit.role == Role::Bootkube && unit.has_started())
        };
        Some(&units.filter(is_open).max_by_key(|unit| unit.since)?.name)
    }

    pub fn set_record(&mut self, unit: String, record: Record) {
        self.boot.record = Some((unit, record));
    }

    /// When the last unit failed, or the emergency began. The journal may not have its lines yet.
    pub fn last_failure(&self) -> Option<Instant> {
        let failed = self.boot.units.iter().filter(|unit| unit.has_failed());
        failed
            .map(|unit| unit.since)
            .max()
            .max(self.boot.units.emergency)
    }

    /// For while one of Ignition's stages runs, which sends heartbeats of its own. Says whether this
    /// stage's are to stop.
    pub fn keep_quiet_for(&mut self, period: Duration, now: Instant) -> bool {
        self.quiet_until = now + period;
        let was_working = matches!(self.narrator, Narrator::Working(_));
        if was_working {
            self.narrator = Narrator::Resting;
        }
        was_working
    }

    /// Gives what there is to report, in order, each with its stage.
    pub fn poll(&mut self, now: Instant) -> Vec<(Stage, Update)> {
        self.boot.now = now;
        let mut updates = Vec::new();
        loop {
            let (stage, next) = (self.stage, self.stage.next(&self.boot));
            let verdict = self.verdict();
            let is_done = matches!(verdict, Verdict::Done(_));
            let tell = &mut |update| updates.push((stage, update));
            self.narrator
                .tell(verdict, stage.is_of_first_boot(), next.is_some(), tell);
            let Some(next) = next.filter(|_| is_done) else {
                return updates;
            };
            (self.stage, self.narrator) = (next, Narrator::Unheard);
            if !matches!(next.verdict(&self.boot), Verdict::Working(_)) {
                updates.push((next, Update::Start(self.boot.kind())));
            }
        }
    }

    fn verdict(&mut self) -> Verdict {
        let is_unheard = matches!(self.narrator, Narrator::Unheard);
        let is_silent = is_unheard || matches!(self.narrator, Narrator::Resting);
        match self.stage.verdict(&self.boot) {
            Verdict::Working(_) if is_silent && self.boot.now < self.quiet_until => {
                Verdict::Unchanged
            }
            // A live system that installs nothing has no such stage.
            Verdict::Done(_) if is_unheard && self.stage == Stage::Install => {
                self.narrator = Narrator::Done;
                Verdict::Unchanged
            }
            verdict => verdict,
        }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// Whether the last stage has passed, or the rest cannot be seen.
    pub fn is_done(&self) -> bool {
        matches!(self.narrator, Narrator::Done)
    }

    pub fn is_failing(&self) -> bool {
        matches!(self.narrator, Narrator::Failing(_))
    }

    pub fn is_in_emergency(&self) -> bool {
        self.boot.units.emergency.is_some()
    }

    pub fn is_leaving(&self) -> bool {
        self.boot.is_leaving() && !self.is_in_emergency()
    }

    /// Whether the node may be about to run pods, which take a change in `/etc` for tampering.
    pub fn may_run_pods(&self) -> bool {
        let kubelet = &self.boot.kubelet;
        self.stage == Stage::Ready
            || (self.stage == Stage::Join
                && (kubelet.is_approved || kubelet.certified_at.is_some()))
    }
}
