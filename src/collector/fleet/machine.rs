//! One machine's recent boots, folded from reports that may come late and in any order.

use std::sync::Arc;

use crate::report::{Identity, Report, STAGES, stage_rank};
use crate::time::{HOUR, Millis, SECOND};

const BOOTS_KEPT: usize = 16;
const WARNINGS_KEPT: usize = 8;
/// A report that waited in a queue can look this much newer than it is.
const DELIVERY_SLACK: Millis = 30 * SECOND;
/// Boots further apart than this are separate tries, not a loop.
const LONGEST_LOOP_GAP: Millis = 2 * HOUR;

#[derive(Clone)]
pub struct Boot {
    /// The newest report that gives the state; a warning only while there is nothing else.
    pub latest: Arc<Report>,
    /// The report of the successful fetch.
    pub delivery: Option<Arc<Report>>,
    pub warnings: Vec<Arc<Report>>,
    pub live: bool,
    /// When the newest report arrived.
    pub heard: Millis,
    /// Arrival less uptime, from the report that travelled fastest.
    pub started: Millis,
    newest_seq: i64,
    /// The uptime at which `latest`'s state began.
    since: Millis,
    /// Two steps for each stage: begun, and done.
    progress: usize,
    pool: Option<String>,
}

impl Boot {
    fn new(report: &Arc<Report>, received: Millis) -> Self {
        let mut boot = Self {
            latest: report.clone(),
            delivery: None,
            warnings: Vec::new(),
            live: false,
            heard: received,
            started: Millis::MAX,
            newest_seq: report.seq,
            since: report.uptime(),
            progress: 0,
            pool: None,
        };
        boot.record(report, received);
        boot
    }

    fn record(&mut self, report: &Arc<Report>, received: Millis) {
        self.started = self.started.min(received - report.uptime());
        self.live |= report.live;
        let is_newest = report.seq >= self.newest_seq;
        if is_newest {
            (self.newest_seq, self.heard) = (report.seq, received);
        }
        if report.pool.is_some() && (is_newest || self.pool.is_none()) {
            self.pool.clone_from(&report.pool);
        }
        if report.is_warning() {
            self.record_warning(report);
        } else {
            self.record_state(report);
        }
    }

    fn record_warning(&mut self, report: &Arc<Report>) {
        let is_new = self.warnings.iter().all(|seen| seen.code != report.code);
        if is_new && self.warnings.len() < WARNINGS_KEPT {
            self.warnings.push(report.clone());
        }
    }

    fn record_state(&mut self, report: &Arc<Report>) {
        if let Some(rank) = stage_rank(&report.stage) {
            self.progress = self.progress.max(2 * rank + usize::from(report.is_ok()));
        }
        // Once a pool's config has been fetched, no other fetch of this boot stands for it.
        let has_pool = self
            .delivery
            .as_ref()
            .is_some_and(|delivery| delivery.pool.is_some());
        if report.stage == "fetch" && report.is_ok() && !has_pool {
            self.delivery = Some(report.clone());
        }
        // Some other unit's news does not undo a failure.
        let is_aside = stage_rank(&report.stage).is_none() && report.stage != self.latest.stage;
        if is_aside && self.latest.state == "failed" {
            return;
        }
        if report.seq < self.latest.seq && !self.latest.is_warning() {
            return;
        }
        let same_fault = (&report.stage, &report.code) == (&self.latest.stage, &self.latest.code);
        match report.fault().and(report.lasted()) {
            Some(lasted) => self.since = report.uptime() - lasted,
            None if same_fault && report.is_ok() == self.latest.is_ok() => {}
            None => self.since = report.uptime(),
        }
        self.latest = report.clone();
    }

    pub fn id(&self) -> &str {
        &self.latest.boot_id
    }

    /// When a report of this boot was made, by the collector's clock.
    pub fn time_of(&self, report: &Report) -> Millis {
        self.started + report.uptime()
    }

    pub fn last_event(&self) -> Millis {
        self.time_of(&self.latest)
    }

    pub fn since(&self) -> Millis {
        self.started + self.since
    }

    /// The furthest of the usual stages that this boot has got past.
    pub fn passed(&self) -> Option<&'static str> {
        Some(STAGES[self.progress.checked_sub(1)? / 2])
    }

    /// Whether provisioning may end here. A standalone image ends with `fetch`, a drop-in with
    /// `files` or `firstboot`; a live boot has only started the installer.
    pub fn is_finished(&self) -> bool {
        let is_within_a_stage = self.progress > 0 && self.progress.is_multiple_of(2);
        let more_must_follow =
            is_within_a_stage || matches!(self.passed(), Some("kargs" | "disks" | "mount"));
        self.latest.is_ok() && !self.live && !more_must_follow
    }
}

#[derive(Clone)]
pub struct Machine {
    pub current: Boot,
    /// Oldest first.
    earlier: Vec<Boot>,
}

impl Machine {
    pub(super) fn new(report: &Arc<Report>, received: Millis) -> Self {
        Self {
            current: Boot::new(report, received),
            earlier: Vec::new(),
        }
    }

    /// Boots follow each other in the order they were first heard. A straggler does not bring an
    /// old boot back, but one that plainly still runs was never over.
    pub(super) fn record(&mut self, report: &Arc<Report>, received: Millis) {
        if self.current.id() == report.boot_id {
            return self.current.record(report, received);
        }
        let Some(index) = self
            .earlier
            .iter()
            .position(|boot| boot.id() == report.boot_id)
        else {
            return self.make_current(Boot::new(report, received));
        };
        self.earlier[index].record(report, received);
        if self.earlier[index].last_event() > self.current.last_event() + DELIVERY_SLACK {
            let boot = self.earlier.remove(index);
            self.make_current(boot);
        }
    }

    fn make_current(&mut self, boot: Boot) {
        self.earlier
            .push(std::mem::replace(&mut self.current, boot));
        if self.earlier.len() == BOOTS_KEPT {
            self.earlier.remove(0);
        }
    }

    /// Tells whether anything is left.
    pub(super) fn forget_before(&mut self, cutoff: Millis) -> bool {
        self.earlier.retain(|boot| boot.heard >= cutoff);
        self.current.heard >= cutoff
    }

    /// Newest first.
    pub fn boots(&self) -> impl Iterator<Item = &Boot> + Clone {
        std::iter::once(&self.current).chain(self.earlier.iter().rev())
    }

    pub fn identity(&self) -> &Identity {
        &self.current.latest.machine
    }

    /// Every name the machine has gone by. Lists are the first thing cut from a long report, so
    /// the latest alone would not do.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let reports = self
            .boots()
            .flat_map(|boot| [Some(&boot.latest), boot.delivery.as_ref()]);
        reports.flatten().flat_map(|report| {
            let machine = &report.machine;
            std::iter::once(&machine.id)
                .chain(&machine.hostname)
                .chain(&machine.serial)
                .chain(&machine.macs)
                .map(String::as_str)
        })
    }

    /// A machine that DHCP has not named yet calls itself `localhost`, like all the others.
    pub fn hostname(&self) -> Option<&str> {
        let mut names = self
            .boots()
            .filter_map(|boot| boot.latest.machine.hostname.as_deref());
        names.find(|name| name.split('.').next() != Some("localhost"))
    }

    pub fn pool(&self) -> Option<&str> {
        self.boots().find_map(|boot| boot.pool.as_deref())
    }

    /// The boot that fetched the config the machine now has, with its report.
    pub fn delivery(&self) -> Option<(&Boot, &Report)> {
        let fetched = |boot: &&Boot| boot.delivery.is_some() || boot.latest.stage == "fetch";
        let boot = self.boots().find(fetched)?;
        Some((boot, boot.delivery.as_deref()?))
    }

    /// How many boots in a row have got no further than one before them.
    pub fn fruitless_reboots(&self) -> usize {
        if self.current.is_finished() {
            return 0;
        }
        let (mut best, mut fruitless) = (None, 0);
        for boot in self.unfinished_boots().iter().rev() {
            let may_catch_up = boot.id() == self.current.id() && Some(boot.progress) < best;
            if Some(boot.progress) > best {
                (best, fruitless) = (Some(boot.progress), 0);
            } else if !may_catch_up {
                fruitless += 1;
            }
        }
        fruitless
    }

    /// The boots to compare the current one with, newest first. A live boot runs every stage and
    /// still is not as far as a boot from disk, so each is compared with its own kind.
    fn unfinished_boots(&self) -> Vec<&Boot> {
        let mut boots = vec![&self.current];
        for (later, boot) in self.boots().zip(self.boots().skip(1)) {
            let long_before = later.started - boot.last_event() > LONGEST_LOOP_GAP;
            if boot.is_finished() || long_before || (self.current.live && !boot.live) {
                break;
            }
            if boot.live == self.current.live {
                boots.push(boot);
            }
        }
        boots
    }
}
