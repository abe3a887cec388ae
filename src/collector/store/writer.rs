//! The thread that changes the database and the fleet. Reports that arrive during one commit
//! share the next, so a slow disk costs latency and not throughput.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::{Store, Stored};
use crate::fleet::{Fleet, Lists};
use crate::report::Report;
use crate::text::log;
use crate::time;

const QUEUE_LENGTH: usize = 4096;
const HEARTBEAT_RETENTION: Duration = Duration::from_secs(600);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60);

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
    Forget(String, oneshot::Sender<rusqlite::Result<bool>>),
}

#[derive(Clone)]
struct SharedFleet(Arc<Mutex<Fleet>>);

impl SharedFleet {
    fn lock(&self) -> MutexGuard<'_, Fleet> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Writer {
    jobs: SyncSender<Job>,
    fleet: SharedFleet,
}

impl Writer {
    /// The thread ends once the `Writer` is dropped.
    pub fn start(
        store: Store,
        fleet: Fleet,
        lists: watch::Receiver<Arc<Lists>>,
        limits: Limits,
    ) -> (Self, JoinHandle<()>) {
        let (jobs, queue) = mpsc::sync_channel(QUEUE_LENGTH);
        let fleet = SharedFleet(Arc::new(fleet.into()));
        let worker = Worker {
            store,
            fleet: fleet.clone(),
            lists,
            limits,
            is_failing: false,
        };
        (
            Self { jobs, fleet },
            thread::spawn(move || worker.run(&queue)),
        )
    }

    /// The fleet as of the last commit.
    pub fn fleet(&self) -> Fleet {
        self.fleet.lock().clone()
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

    /// Tells whether the machine was known.
    pub async fn forget(&self, id: String) -> anyhow::Result<bool> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.jobs.try_send(Job::Forget(id, reply));
        Ok(outcome
            .await
            .map_err(|_| anyhow::anyhow!("the collector is too busy"))??)
    }
}

struct Worker {
    store: Store,
    fleet: SharedFleet,
    lists: watch::Receiver<Arc<Lists>>,
    limits: Limits,
    is_failing: bool,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) {
        let mut next_prune = Instant::now();
        loop {
            if Instant::now() >= next_prune && !self.prune() {
                next_prune = Instant::now() + PRUNE_INTERVAL.min(self.limits.retention);
            }
            match queue.recv_timeout(next_prune.saturating_duration_since(Instant::now())) {
                Ok(first) => {
                    self.work(std::iter::once(first).chain(queue.try_iter().take(QUEUE_LENGTH)))
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn work(&mut self, jobs: impl Iterator<Item = Job>) {
        let mut batch = Vec::new();
        for job in jobs {
            match job {
                Job::Store(submission) => batch.push(submission),
                Job::Forget(id, reply) => {
                    let deleted = self.store.forget(&id);
                    let _ = reply.send(deleted.map(|_| self.fleet.lock().forget(&id)));
                }
            }
        }
        let admitted = self.admit(batch);
        if !admitted.is_empty() {
            self.commit(admitted);
        }
    }

    /// Turns away the reports of new machines for which there is no room.
    fn admit(&self, batch: Vec<Submission>) -> Vec<Submission> {
        let fleet = self.fleet.lock();
        let room = self.limits.machines.saturating_sub(fleet.len());
        let mut newcomers = HashSet::new();
        let (admitted, refused): (Vec<_>, _) = batch.into_iter().partition(|submission| {
            let id = &submission.report.machine.id;
            fleet.contains(id)
                || newcomers.contains(id)
                || (newcomers.len() < room && newcomers.insert(id.clone()))
        });
        for submission in refused {
            let _ = submission.reply.send(Outcome::TooManyMachines);
        }
        admitted
    }

    fn commit(&mut self, batch: Vec<Submission>) {
        let inserted = self
            .store
            .insert(batch.iter().map(|one| (&one.report, &one.stored)));
        match (&inserted, self.is_failing) {
            (Err(error), false) => log(format_args!("cannot store reports: {error}")),
            (Ok(_), true) => log("storing reports again"),
            _ => {}
        }
        self.is_failing = inserted.is_err();
        for (
            index,
            Submission {
                report,
                stored,
                reply,
            },
        ) in batch.into_iter().enumerate()
        {
            let _ = reply.send(match &inserted {
                Ok(are_new) if are_new[index] => {
                    self.fleet.lock().record(report, stored.received);
                    Outcome::Stored
                }
                Ok(_) => Outcome::Repeat,
                Err(error) => Outcome::Failed(error.to_string()),
            });
        }
    }

    /// Tells whether there is more to do.
    fn prune(&self) -> bool {
        let heartbeats = time::now() - time::span(HEARTBEAT_RETENTION);
        let more = match self.store.prune_heartbeats(heartbeats) {
            Ok(false) => self.prune_past_retention(),
            more => more,
        };
        more.inspect_err(|error| log(format_args!("cannot prune: {error}")))
            .unwrap_or(false)
    }

    fn prune_past_retention(&self) -> rusqlite::Result<bool> {
        let cutoff = time::now() - time::span(self.limits.retention);
        let (fleet, lists) = (self.fleet.lock().clone(), self.lists.borrow().clone());
        // Forgetting an expected machine would turn it into one that never reported.
        let kept: HashSet<_> = fleet
            .machines()
            .filter(|machine| {
                machine.current.heard < cutoff && !lists.entries_for(machine).is_empty()
            })
            .map(|machine| machine.identity().id.as_str())
            .collect();
        let more = self
            .store
            .prune_reports(cutoff, kept.iter().copied().collect())?;
        if !more {
            self.fleet
                .lock()
                .forget_before(cutoff, |id| kept.contains(id));
        }
        Ok(more)
    }
}
