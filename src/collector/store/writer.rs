//! The thread that changes the database and the fleet. Reports that arrive during one commit
//! share the next, so a slow disk costs latency and not throughput.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::ErrorCode;
use tokio::sync::oneshot;

use super::clock::Clock;
use super::prune::{Evictor, Pruner};
use super::{Store, Stored};
use crate::fleet::Fleet;
use crate::report::Report;
use crate::text::log;
use crate::time::{self, Millis};

const QUEUE_LENGTH: usize = 4096;
/// Small enough for the log on a small disk.
const LARGEST_COMMIT: usize = 128;
const TICK: Duration = Duration::from_secs(1);

pub struct Limits {
    pub machines: usize,
    pub retention: Duration,
}

#[derive(Clone)]
pub enum Outcome {
    Stored,
    Repeat,
    TooManyMachines,
    Busy,
    Failed(String),
}

struct Submission {
    report: Report,
    stored: Stored,
    reply: oneshot::Sender<Outcome>,
}

enum Job {
    Store(Submission),
    /// The machine that has this boot.
    Forget(String, oneshot::Sender<rusqlite::Result<()>>),
}

#[derive(Clone)]
pub struct SharedFleet(Arc<RwLock<Fleet>>);

impl SharedFleet {
    pub fn new(fleet: Fleet) -> Self {
        Self(Arc::new(fleet.into()))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Fleet> {
        self.0.read().expect("a panic ends the program")
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Fleet> {
        self.0.write().expect("a panic ends the program")
    }
}

/// What a full disk has cost.
#[derive(Default)]
struct Evictions {
    reports: AtomicUsize,
    last: AtomicI64,
}

pub struct Writer {
    jobs: SyncSender<Job>,
    evictions: Arc<Evictions>,
}

impl Writer {
    /// The thread ends once the `Writer` is dropped.
    pub fn start(
        store: Store,
        fleet: SharedFleet,
        clock: Clock,
        limits: Limits,
    ) -> (Self, JoinHandle<()>) {
        let (jobs, queue) = mpsc::sync_channel(QUEUE_LENGTH);
        let evictions = Arc::<Evictions>::default();
        let worker = Worker {
            store,
            fleet,
            clock,
            retention: time::span(limits.retention),
            pruner: Pruner::new(limits.retention),
            evictor: Evictor::new(0),
            evictions: evictions.clone(),
            max_machines: limits.machines,
            is_failing: false,
        };
        (
            Self { jobs, evictions },
            thread::spawn(move || worker.run(&queue)),
        )
    }

    /// How many reports were deleted early to make room, and when the last was.
    pub fn evictions(&self) -> (usize, Millis) {
        (
            self.evictions.reports.load(Relaxed),
            self.evictions.last.load(Relaxed),
        )
    }

    /// Answers once the report is on disk and in the fleet.
    pub async fn store(&self, report: Report, json: String) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        let stored = Stored {
            received: time::now(),
            json,
        };
        // A job that finds no room is dropped, and its reply with it.
        let _ = self.jobs.try_send(Job::Store(Submission {
            report,
            stored,
            reply,
        }));
        outcome.await.unwrap_or(Outcome::Busy)
    }

    /// Forgets the machine that has this boot.
    pub async fn forget(&self, boot_id: &str) -> anyhow::Result<()> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.jobs.try_send(Job::Forget(boot_id.into(), reply));
        Ok(outcome
            .await
            .map_err(|_| anyhow::anyhow!("the collector is too busy"))??)
    }
}

struct Worker {
    store: Store,
    fleet: SharedFleet,
    clock: Clock,
    retention: Millis,
    pruner: Pruner,
    evictor: Evictor,
    evictions: Arc<Evictions>,
    max_machines: usize,
    is_failing: bool,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) {
        let mut next_tick = Instant::now() + TICK;
        loop {
            self.follow_clock();
            if Instant::now() >= next_tick {
                self.tick();
                next_tick = Instant::now() + TICK;
            }
            if Instant::now() >= self.pruner.due
                && let Err(error) =
                    self.pruner
                        .step(&mut self.store, &self.fleet, self.clock.trusted_now())
            {
                log(format_args!("cannot prune: {error}"));
            }
            let idle = next_tick
                .min(self.pruner.due)
                .saturating_duration_since(Instant::now());
            match queue.recv_timeout(idle) {
                Ok(first) => self.work(
                    std::iter::once(first)
                        .chain(queue.try_iter())
                        .take(LARGEST_COMMIT),
                ),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.tick(),
            }
        }
    }

    /// If these fail, so will the next report, and that is told.
    fn tick(&mut self) {
        let _ = self.store.fit_to_disk();
        let _ = self.store.save_clock(self.clock.record);
        let _ = self.save_knowledge();
    }

    fn save_knowledge(&mut self) -> rusqlite::Result<()> {
        let unsaved = self.fleet.read().unsaved.clone();
        if !unsaved.is_empty() {
            self.store.save(&unsaved)?;
            self.fleet.write().unsaved.drain(..unsaved.len());
        }
        Ok(())
    }

    fn follow_clock(&mut self) {
        let now = time::now();
        if let Some(step) = self.clock.advance(now, time::uptime(), self.retention) {
            let way = if step < 0 { "back" } else { "forward" };
            log(format_args!(
                "the clock was set {way} by {}",
                time::rounded(step.abs())
            ));
            self.fleet.write().follow_clock(step, now);
        }
    }

    fn work(&mut self, jobs: impl Iterator<Item = Job>) {
        self.follow_clock();
        let mut batch = Vec::new();
        for job in jobs {
            match job {
                Job::Store(submission) => self.admit(submission, &mut batch),
                Job::Forget(boot_id, reply) => _ = reply.send(self.forget(&boot_id)),
            }
        }
        self.commit(batch);
    }

    /// Turns away the report of a new machine for which there is no room.
    fn admit(&mut self, submission: Submission, batch: &mut Vec<Submission>) {
        let Submission { report, stored, .. } = &submission;
        let has_room = |fleet: &SharedFleet, waiting, limit| fleet.read().len() + waiting < limit;
        if !has_room(&self.fleet, batch.len(), self.max_machines)
            && !self.fleet.write().knows(report, stored.received)
        {
            // Only once those before it are in the fleet is the count exact.
            self.commit(std::mem::take(batch));
            if !has_room(&self.fleet, 0, self.max_machines)
                && !self.fleet.write().knows(report, stored.received)
            {
                let _ = submission.reply.send(Outcome::TooManyMachines);
                return;
            }
        }
        batch.push(submission);
    }

    fn forget(&mut self, boot_id: &str) -> rusqlite::Result<()> {
        let holdings = self.fleet.read().holdings(boot_id);
        self.store.forget(holdings.as_slice())?;
        self.fleet.write().forget(boot_id);
        self.save_knowledge()
    }

    fn commit(&mut self, batch: Vec<Submission>) {
        if batch.is_empty() {
            return;
        }
        let inserted = self.insert(&batch);
        match (&inserted, self.is_failing) {
            (Err(error), false) => log(format_args!("cannot store reports: {error}")),
            (Ok(_), true) => log("storing reports again"),
            _ => {}
        }
        self.is_failing = inserted.is_err();
        let mut fleet = self.fleet.write();
        for (index, one) in batch.into_iter().enumerate() {
            let _ = one.reply.send(match &inserted {
                Ok(are_new) if are_new[index] => {
                    fleet.record(&one.report, one.stored.received);
                    Outcome::Stored
                }
                Ok(_) => Outcome::Repeat,
                Err(error) => Outcome::Failed(error.to_string()),
            });
        }
    }

    fn insert(&mut self, batch: &[Submission]) -> rusqlite::Result<Vec<bool>> {
        let insert =
            |store: &mut Store| store.insert(batch.iter().map(|one| (&one.report, &one.stored)));
        let is_full = |result: &rusqlite::Result<_>| {
            (result.as_ref())
                .is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DiskFull))
        };
        let first = insert(&mut self.store);
        if !is_full(&first) {
            return first;
        }
        // Someone may have made room.
        self.store.fit_to_disk()?;
        self.store.fold_log()?;
        let second = insert(&mut self.store);
        if !is_full(&second) {
            return second;
        }
        let bytes = batch.iter().map(|one| one.stored.json.len()).sum();
        let made = self.evictor.make_room(&mut self.store, &self.fleet, bytes);
        let before = self.evictions.reports.swap(self.evictor.evicted, Relaxed);
        if before < self.evictor.evicted && self.evictions.last.swap(time::now(), Relaxed) == 0 {
            log("the disk is full: deleting the oldest history to make room");
        }
        made.and_then(|()| insert(&mut self.store))
    }
}
