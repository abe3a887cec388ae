//! All that is known of one boot. Policies read it, and never change it.

use std::prelude::v1::*;

use super::bootkube::{Bootkube, Record};
use super::input::{Entry, Job, Options, SYSTEMD, Signs, Snapshot};
use super::kubelet::Kubelet;
use super::systemd::Change;
use super::text::Line;
use super::units::Units;
use crate::failure::Evidence;
use crate::time::Instant;
use crate::unit::{BOOTKUBE, KUBELET, Role};

pub struct Boot {
    pub options: Options,
    pub now: Instant,
    /// When the monitor was made.
    pub followed_since: Instant,
    pub units: Units,
    pub kubelet: Kubelet,
    pub bootkube: Bootkube,
    /// With the name of its unit.
    pub record: Option<(String, Record)>,
    /// A log has none.
    pub snapshot: Option<Snapshot>,
    pub signs: Signs,
    /// `None` until the signs are first read. An earlier boot's pod is no proof of a join, since the
    /// node may have had another name.
    pub had_run_a_pod: Option<bool>,
    pub has_switched_root: bool,
    /// The entries are of a saved log, and there will be no more.
    pub has_log_ended: bool,
}

impl Boot {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            now: Instant::default(),
            followed_since: Instant::default(),
            units: Units::default(),
            kubelet: Kubelet::default(),
            bootkube: Bootkube::default(),
            record: None,
            snapshot: None,
            signs: Signs::default(),
            had_run_a_pod: None,
            has_switched_root: false,
            has_log_ended: false,
        }
    }

    pub fn feed(&mut self, entry: &Entry<'_>) {
        self.now = self.now.max(entry.at);
        if entry.program == SYSTEMD {
            return self.feed_systemd(entry);
        }
        let mut lines = entry.message.lines().peekable();
        let mut is_continuation = entry.is_continuation;
        while let Some(text) = lines.next() {
            let line = Line::new(text, entry.is_cut && lines.peek().is_none());
            self.feed_line(entry, &line, is_continuation);
            is_continuation = true;
        }
    }

    fn feed_systemd(&mut self, entry: &Entry<'_>) {
        if entry.message.starts_with("Switching root") {
            // The real root has units of the same names.
            (self.units, self.has_switched_root) = (Units::default(), true);
        } else if let Some((change, subject)) = Change::of(entry.message) {
            let name = if entry.unit.is_empty() {
                subject
            } else {
                entry.unit
            };
            self.units.on_change(name, change, entry.message, entry.at);
            if name == KUBELET && matches!(change, Change::Starting | Change::Started) {
                self.units.end_those_before_kubelet(entry.at);
            }
        }
    }

    fn feed_line(&mut self, entry: &Entry<'_>, line: &Line<'_>, is_continuation: bool) {
        match entry.unit {
            KUBELET => self.kubelet.on_line(line, entry.at),
            BOOTKUBE => self.bootkube.on_line(line.text),
            _ => {}
        }
        let unit = self.units.get_or_add(entry.unit, entry.at);
        // The kubelet's chatter is most of a node's journal, and never says why it ended.
        let is_chatter = entry.unit == KUBELET && matches!(line.level, Some(b'I' | b'W'));
        if is_chatter {
            unit.heard = Some(entry.at);
        } else {
            unit.on_line(line, is_continuation, entry.at);
        }
    }

    pub fn set_signs(&mut self, signs: Signs) {
        self.had_run_a_pod.get_or_insert(signs.has_run_a_pod);
        if signs.has_certificate {
            self.kubelet.certified_at.get_or_insert(self.now);
        }
        self.signs = signs;
    }

    pub fn has_job(&self, role: Role, job: Job) -> bool {
        let mut units = self.snapshot.iter().flat_map(|snapshot| &snapshot.units);
        units.any(|unit| unit.job == Some(job) && Role::of(&unit.name) == role)
    }

    /// For the real root, or a reboot.
    pub fn is_leaving(&self) -> bool {
        self.has_job(Role::WayOut, Job::Waiting)
            || self
                .units
                .find(|unit| unit.role == Role::WayOut && unit.has_started())
                .is_some()
    }

    /// Evidence that marks a bootstrap machine. A single node is to be a node.
    pub fn kind(&self) -> Evidence {
        let mut evidence = Evidence::new();
        if self.signs.is_bootstrap && !self.signs.bootstraps_in_place {
            evidence.flag("bootstrap", true);
        }
        evidence
    }

    /// A kubelet that is merely installed makes no node.
    pub fn will_join(&self) -> bool {
        let kubelet = self
            .snapshot
            .as_ref()
            .and_then(|snapshot| snapshot.get(KUBELET));
        self.signs.is_bootstrap
            || kubelet.is_some_and(|it| it.is_loaded && (it.is_enabled || it.job.is_some()))
            || self.units.get(KUBELET).is_some_and(|it| it.has_started())
    }
}
