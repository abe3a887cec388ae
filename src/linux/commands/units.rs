//! Connects a monitor to this machine: to systemd, the journal and the reporter.

use std::path::Path;
use std::time::Duration;

use ignfetch::failure::{Evidence, Fact, Failure};
use ignfetch::fetch::STUCK_AFTER;
use ignfetch::monitor::{Entry, Monitor, Options, Record, SYSTEMD, Signs, Stage, Update, Words};
use ignfetch::progress::{Observer, Target};
use ignfetch::time::{Clock, Instant};
use ignfetch::unit::Role;

use crate::host::systemd::{self, Cursor};
use crate::host::{is_confidential, read_end, read_fact};
use crate::session::{Session, boot};

/// systemd is asked when it has logged something, and otherwise only at every so many looks.
const LOOKS_PER_SNAPSHOT: u32 = 6;
/// It does not answer while it reloads. After so many failures, the journal alone must do.
const MOST_FAILED_SNAPSHOTS: u32 = 5;
/// Enough of a bootstrap machine's record for its last run.
const END_OF_RECORD: u64 = 16 * 1024;

pub struct Follower<'a, 's> {
    session: &'a Session<'s>,
    pub monitor: Monitor,
    cursor: Cursor,
    looks_until_snapshot: u32,
    failed_snapshots: u32,
    /// Goes into every report.
    pub context: Evidence,
    /// What the reports say is wrong.
    pub fault: Option<Failure>,
}

impl<'a, 's> Follower<'a, 's> {
    pub fn new(session: &'a Session<'s>, stage: Stage) -> Self {
        let settings = &session.setup.settings;
        let words = match settings.logs {
            _ if is_confidential() => Words::Nobodys,
            true => Words::Everybodys,
            false => Words::Shipped,
        };
        let options = Options {
            stuck_after: settings.stuck_after.unwrap_or(STUCK_AFTER),
            words,
        };
        Self {
            session,
            monitor: Monitor::new(stage, options, session.poller.now()),
            cursor: Cursor::default(),
            looks_until_snapshot: 0,
            failed_snapshots: 0,
            context: Evidence::new(),
            fault: None,
        }
    }

    /// Brings the monitor up to date, and gives what there is to report.
    pub async fn look(&mut self, is_past_approval: bool) -> Vec<(Stage, Update)> {
        let known_failure = self.monitor.last_failure();
        self.read().await;
        if self.monitor.last_failure() > known_failure
            && systemd::sync_journal(self.session.poller).await.is_ok()
        {
            self.read().await;
        }
        if (1..MOST_FAILED_SNAPSHOTS).contains(&self.failed_snapshots) {
            return Vec::new();
        }
        self.monitor.set_signs(Signs {
            has_stage_failed: boot::has(boot::Mark::StageFailed),
            is_past_approval,
            hostname: read_fact("/proc/sys/kernel/hostname").unwrap_or_default(),
            ..Signs::of_files(&|path| Path::new(path).exists())
        });
        self.read_record();
        self.monitor.poll(self.session.poller.now())
    }

    /// The journal comes first, so that a unit which a shutdown has killed is not seen without that.
    async fn read(&mut self) {
        let (monitor, looks) = (&mut self.monitor, &mut self.looks_until_snapshot);
        let feed = &mut |entry: &Entry<'_>| {
            *looks *= u32::from(entry.program != SYSTEMD);
            monitor.feed(entry);
        };
        let read = systemd::read_journal(self.session.poller, &mut self.cursor, &[], feed).await;
        match self
            .looks_until_snapshot
            .checked_sub(1)
            .filter(|_| read.is_ok())
        {
            Some(looks) => self.looks_until_snapshot = looks,
            None => drop(self.ask_systemd().await),
        }
    }

    /// Says whether it has answered.
    pub async fn ask_systemd(&mut self) -> bool {
        let snapshot = systemd::snapshot(self.session.poller).await.ok();
        (self.failed_snapshots, self.looks_until_snapshot) = match snapshot {
            Some(_) => (0, LOOKS_PER_SNAPSHOT),
            None => (self.failed_snapshots.saturating_add(1), 0),
        };
        self.monitor
            .set_snapshot(snapshot, self.session.poller.now());
        self.failed_snapshots == 0
    }

    /// For when something has happened that the journal may not show.
    pub fn ask_at_next_look(&mut self) {
        self.looks_until_snapshot = 0;
    }

    fn read_record(&mut self) {
        let Some(unit) = self.monitor.recording_unit().map(String::from) else {
            return;
        };
        let path = format!(
            "/var/log/openshift/{}.json",
            unit.trim_end_matches(".service")
        );
        let json = read_end(Path::new(&path), END_OF_RECORD).unwrap_or_default();
        self.monitor
            .set_record(unit, Record::of_json(&String::from_utf8_lossy(&json)));
    }

    /// For while one of Ignition's stages runs.
    pub fn keep_quiet_for(&mut self, period: Duration, now: Instant) {
        if self.monitor.keep_quiet_for(period, now) {
            self.session.reporter.rest();
        }
    }

    pub async fn report(&mut self, stage: Stage, update: Update) {
        let (session, reporter) = (self.session, self.session.reporter);
        let in_context = |mut evidence: Evidence| {
            evidence.append(&self.context);
            evidence
        };
        let with_machine =
            |failure: Failure| session.in_context(failure.with_evidence(&self.context));
        match update {
            Update::Start(evidence) => {
                self.fault = None;
                reporter.start_with(stage.name(), &Target::default(), &in_context(evidence));
            }
            Update::Working(evidence) => reporter.working_on(&in_context(evidence)),
            Update::Log(unit) => self.send_log(&unit).await,
            Update::Failing(failure) if !failure.has(Fact::Error) && stage.is_of_first_boot() => {
                reporter.failing(self.fault.insert(failure.with_evidence(&self.context)));
            }
            Update::Failing(failure) => reporter.failing(self.fault.insert(with_machine(failure))),
            Update::Failed(failure) => {
                reporter.failed(self.fault.insert(with_machine(failure)));
                // Heartbeats would print over what a person types in the shell.
                if self.monitor.is_in_emergency() {
                    reporter.rest();
                }
            }
            Update::Done { evidence, has_more } => {
                if stage.is_of_first_boot() {
                    reporter.expect_more(Some(has_more));
                }
                reporter.succeeded(&in_context(evidence));
            }
            Update::Rest => {
                reporter.recovered();
                reporter.rest();
            }
        }
    }

    async fn send_log(&self, unit: &str) {
        if !self.session.setup.settings.logs {
            return;
        }
        // Only a stage knows which of Ignition's lines are safe, so of those units only systemd is heard.
        let of_systemd = format!("UNIT={unit}");
        let filters = if Role::of(unit) == Role::Ignition {
            ["_PID=1", &of_systemd]
        } else {
            ["--unit", unit]
        };
        if let Ok(tail) = systemd::tail(self.session.poller, &filters).await {
            self.session.send_log(unit, &tail);
        }
    }
}
