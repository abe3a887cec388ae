//! Deletes reports: those that have had their time, and on a full disk those that are least missed.
//! Each step looks at a bounded number of rows, however many of them must stay.

use std::time::{Duration, Instant};

use rusqlite::params;

use super::{STEP, SharedFleet, Store};
use crate::fleet::Fleet;
use crate::time::{self, MINUTE, Millis};

const HEARTBEAT_RETENTION: Millis = 10 * MINUTE;
const INTERVAL: Duration = Duration::from_secs(60);
/// A row that had to stay is looked at again after this.
const REVISIT_INTERVAL: Duration = Duration::from_secs(3600);
const MACHINES_IN_A_STEP: usize = 1000;
/// How long reports may wait for room to be made.
const EVICTION_LIMIT: Duration = Duration::from_millis(300);
const PAUSE_WHEN_NOTHING_CAN_GO: Duration = Duration::from_secs(5);

struct Candidate {
    row: i64,
    boot_id: String,
    seq: i64,
}

/// Goes through the heartbeats or through the other reports, oldest first.
struct Sweep {
    of_heartbeats: bool,
    /// The arrival time and the row that it has come to.
    after: (Millis, i64),
}

impl Sweep {
    fn new(of_heartbeats: bool) -> Self {
        Self {
            of_heartbeats,
            after: (Millis::MIN, 0),
        }
    }

    fn next(&mut self, store: &Store, before: Millis) -> rusqlite::Result<Vec<Candidate>> {
        let mut select = store.connection.prepare_cached(
            "SELECT received_ms, id, boot_id, iif(seq < 0, json ->> 'seq', seq) FROM reports
             WHERE is_heartbeat = ?1 AND received_ms >= ?2 AND (received_ms > ?2 OR id > ?3)
             AND received_ms < ?4 ORDER BY received_ms, id LIMIT ?5",
        )?;
        let (received, row) = self.after;
        let wanted = params![self.of_heartbeats, received, row, before, STEP as i64];
        let found = select.query_map(wanted, |row| {
            self.after = (row.get(0)?, row.get(1)?);
            Ok(Candidate {
                row: row.get(1)?,
                boot_id: row.get(2)?,
                seq: row.get(3)?,
            })
        })?;
        found.collect()
    }

    /// Gives how many it deleted, or `None` at the end.
    fn step(
        &mut self,
        store: &mut Store,
        fleet: &SharedFleet,
        before: Millis,
        stays: impl Fn(&Fleet, &Candidate) -> bool,
    ) -> rusqlite::Result<Option<usize>> {
        let found = self.next(store, before)?;
        let fleet = fleet.read();
        let rows: Vec<_> = found
            .iter()
            .filter(|one| !stays(&fleet, one))
            .map(|one| one.row)
            .collect();
        drop(fleet);
        store.delete(&rows)?;
        Ok((!found.is_empty()).then_some(rows.len()))
    }
}

fn gives_a_state(fleet: &Fleet, report: &Candidate) -> bool {
    fleet
        .boot(&report.boot_id)
        .is_some_and(|boot| boot.rests_on(report.seq))
}

pub struct Pruner {
    retention: Duration,
    replaced: Sweep,
    expired: [Sweep; 2],
    swept_from_start: Instant,
    /// The time that the round under way prunes up to, and its place among the machines.
    round: Option<(Millis, usize)>,
    pub due: Instant,
}

impl Pruner {
    pub fn new(retention: Duration) -> Self {
        Self {
            retention,
            replaced: Sweep::new(true),
            expired: [true, false].map(Sweep::new),
            swept_from_start: Instant::now(),
            round: None,
            due: Instant::now(),
        }
    }

    pub fn step(
        &mut self,
        store: &mut Store,
        fleet: &SharedFleet,
        now: Millis,
    ) -> rusqlite::Result<()> {
        if self.round.is_none()
            && self.swept_from_start.elapsed() >= REVISIT_INTERVAL.min(self.retention)
        {
            *self = Self::new(self.retention);
        }
        let (now, from) = self.round.take().unwrap_or((now, 0));
        let next = self.advance(store, fleet, now, from);
        match next {
            Ok(Some(from)) => self.round = Some((now, from)),
            _ => self.due = Instant::now() + INTERVAL.min(self.retention),
        }
        next.map(drop)
    }

    fn advance(
        &mut self,
        store: &mut Store,
        fleet: &SharedFleet,
        now: Millis,
        from: usize,
    ) -> rusqlite::Result<Option<usize>> {
        let cutoff = now - time::span(self.retention);
        if self
            .replaced
            .step(
                store,
                fleet,
                time::now() - HEARTBEAT_RETENTION,
                gives_a_state,
            )?
            .is_some()
        {
            return Ok(Some(from));
        }
        for sweep in &mut self.expired {
            let stays = |fleet: &Fleet, report: &Candidate| {
                fleet.keeps(&report.boot_id, report.seq, cutoff)
            };
            if sweep.step(store, fleet, cutoff, stays)?.is_some() {
                return Ok(Some(from));
            }
        }
        Ok(fleet
            .write()
            .forget_before(cutoff, from, MACHINES_IN_A_STEP))
    }
}

/// Gives up history first: replaced heartbeats, then the oldest reports that no state rests on.
/// Only when none is left does it forget machines, and then only those that finished without a fault.
pub struct Evictor {
    history: [Sweep; 2],
    machines: Sweep,
    /// Whether this pass through the history has found anything.
    has_found: bool,
    paused_until: Instant,
    /// Reports so far.
    pub evicted: usize,
}

impl Evictor {
    pub fn new(evicted: usize) -> Self {
        Self {
            history: [true, false].map(Sweep::new),
            machines: Sweep::new(false),
            has_found: false,
            paused_until: Instant::now(),
            evicted,
        }
    }

    pub fn make_room(
        &mut self,
        store: &mut Store,
        fleet: &SharedFleet,
        bytes: usize,
    ) -> rusqlite::Result<()> {
        let began = Instant::now();
        while began >= self.paused_until
            && began.elapsed() < EVICTION_LIMIT
            && !store.has_empty_pages_for(bytes)?
        {
            self.step(store, fleet)?;
        }
        Ok(())
    }

    fn step(&mut self, store: &mut Store, fleet: &SharedFleet) -> rusqlite::Result<()> {
        for sweep in &mut self.history {
            if let Some(deleted) = sweep.step(store, fleet, Millis::MAX, gives_a_state)? {
                self.evicted += deleted;
                self.has_found |= deleted > 0;
                return Ok(());
            }
        }
        if self.has_found {
            *self = Self::new(self.evicted);
            return Ok(());
        }
        let found = self.machines.next(store, Millis::MAX)?;
        let known = fleet.read();
        let spare: Vec<_> = found
            .iter()
            .map(|one| &one.boot_id)
            .filter(|boot| known.can_spare(boot))
            .collect();
        let holdings: Vec<_> = spare
            .iter()
            .filter_map(|boot| known.holdings(boot))
            .collect();
        drop(known);
        self.evicted += store.forget(&holdings)?;
        spare.iter().for_each(|boot| fleet.write().forget(boot));
        self.has_found = !spare.is_empty();
        if found.is_empty() {
            *self = Self::new(self.evicted);
            self.paused_until += PAUSE_WHEN_NOTHING_CAN_GO;
        }
        Ok(())
    }
}
