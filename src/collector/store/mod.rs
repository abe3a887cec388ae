//! The reports in SQLite, each exactly as it was sent.

mod clock;
mod history;
mod knowledge;
mod prune;
mod room;
mod schema;
mod writer;

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use rusqlite::{Connection, OpenFlags, Transaction, params};

pub use history::{Heartbeats, History};
pub use writer::{Limits, Outcome, SharedFleet, Writer};

use self::clock::{Clock, ClockRecord};
use crate::fleet::{Fleet, Holdings};
use crate::report::Report;
use crate::text::{counted, log};
use crate::time::{self, Millis};

/// Deleting goes in steps of this many rows, so that reports never wait long for it.
const STEP: usize = 250;

pub struct Stored {
    pub received: Millis,
    pub json: String,
}

/// The one connection that writes.
pub struct Store {
    connection: Connection,
    path: PathBuf,
    /// A second collector would keep its own, different, picture of the fleet.
    _lock: File,
}

impl Store {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut options = File::options();
        let lock = options.create(true).append(true).mode(0o640).open(path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another collector is using it"),
            locked => locked?,
        }
        // Without the URI flag, and absolute, so that no file name has a special meaning.
        let path = std::path::absolute(path)?;
        let mut connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        schema::migrate(&mut connection, schema::MIGRATIONS)?;
        // FULL syncs the log at each commit, so that a 202 outlives a power cut too.
        // A larger cache would only repeat the kernel's.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA cache_size = -4096;",
        )?;
        let store = Self {
            connection,
            path,
            _lock: lock,
        };
        store.fit_to_disk()?;
        Ok(store)
    }

    /// Rebuilds the fleet, and takes up the clock where the last collector left it.
    pub fn replay(&self) -> anyhow::Result<(Fleet, Clock)> {
        let (mut fleet, now) = (Fleet::default(), time::now());
        let (mut last_received, mut last_in_the_past, mut unreadable) = (0, 0, 0);
        let mut select = self
            .connection
            .prepare("SELECT received_ms, json FROM reports ORDER BY id")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let received = row.get::<_, Millis>(0)?.clamp(0, time::LONGEST);
            last_received = last_received.max(received);
            last_in_the_past = if received <= now {
                received
            } else {
                last_in_the_past
            };
            match row.get_ref(1)?.as_str().map(Report::parse) {
                Ok(Ok(report)) => fleet.record(&report, received),
                _ => unreadable += 1,
            }
        }
        if unreadable > 0 {
            log(format_args!(
                "left out {} that cannot be read",
                counted(unreadable, "stored report")
            ));
        }
        self.recall(&mut fleet)?;

        let query = "SELECT until_ms, trusted_ms, set_back_ms FROM listening";
        let stored = self.connection.query_row(query, [], |row| {
            Ok(ClockRecord {
                listened_until: row.get(0)?,
                trusted: row.get(1)?,
                set_back: row.get(2)?,
            })
        })?;
        let now = time::now();
        let clock = Clock::start(stored, last_received, now, time::uptime());
        if last_received > now {
            fleet.follow_clock(-clock.record.set_back, now);
        }
        fleet.downtime = stored.listened_until.max(last_in_the_past).min(now)..now;
        Ok((fleet, clock))
    }

    /// Not synced: after a power cut, an older time only gives quiet machines longer to speak.
    fn save_clock(&self, clock: ClockRecord) -> rusqlite::Result<()> {
        self.connection
            .pragma_update(None, "synchronous", "NORMAL")?;
        let saved = self.connection.execute(
            "UPDATE listening SET until_ms = ?, trusted_ms = ?, set_back_ms = ?",
            [clock.listened_until, clock.trusted, clock.set_back],
        );
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        saved.map(drop)
    }

    /// Stores all or none, and tells which were new.
    fn insert<'a>(
        &mut self,
        reports: impl Iterator<Item = (&'a Report, &'a Stored)>,
    ) -> rusqlite::Result<Vec<bool>> {
        let transaction = self.connection.transaction()?;
        let are_new = reports.map(|(report, stored)| insert_one(&transaction, report, stored));
        let are_new = are_new.collect::<Result<_, _>>()?;
        transaction.commit()?;
        Ok(are_new)
    }

    /// Oldest first, so that a failure midway leaves each machine's latest state.
    fn forget(&mut self, machines: &[Holdings]) -> rusqlite::Result<usize> {
        let mut rows = Vec::new();
        let mut select = (self.connection)
            .prepare_cached("SELECT id, boot_id FROM reports WHERE machine_id = ?")?;
        for machine in machines {
            for id in &machine.machine_ids {
                for row in
                    select.query_map([&**id], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?
                {
                    let (row, boot_id) = row?;
                    rows.extend((!machine.other_boots.contains(&*boot_id)).then_some::<i64>(row));
                }
            }
        }
        drop(select);
        rows.sort_unstable();
        rows.dedup();
        rows.chunks(STEP).try_for_each(|rows| self.delete(rows))?;
        Ok(rows.len())
    }

    fn delete(&mut self, rows: &[i64]) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction()?;
        for row in rows {
            transaction
                .prepare_cached("DELETE FROM reports WHERE id = ?")?
                .execute([row])?;
        }
        transaction.commit()
    }
}

/// Copies the database as of one moment into the empty file `to`. A running collector does not wait for it.
pub fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    File::open(from)?;
    let connection =
        Connection::open_with_flags(std::path::absolute(from)?, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let id: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
    ensure!(
        id == schema::APPLICATION_ID,
        "it is not a collector's database"
    );
    connection.execute("VACUUM INTO ?", [to.to_string_lossy()])?;
    Ok(())
}

/// A report whose `seq` another of its boot has taken is filed under a negative number, made of
/// its fingerprint, so that its own repeats are known too.
fn insert_one(
    transaction: &Transaction,
    report: &Report,
    stored: &Stored,
) -> rusqlite::Result<bool> {
    let insert = |seq: i64| {
        let mut insert = transaction.prepare_cached(
            "INSERT INTO reports (boot_id, seq, machine_id, is_heartbeat, received_ms, json)
             VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (boot_id, seq) DO NOTHING",
        )?;
        let row = params![
            report.boot_id,
            seq,
            report.machine.id,
            report.is_heartbeat(),
            stored.received,
            stored.json
        ];
        Ok::<_, rusqlite::Error>(insert.execute(row)? == 1)
    };
    if insert(report.seq)? {
        return Ok(true);
    }
    let first: String = transaction
        .prepare_cached("SELECT json FROM reports WHERE boot_id = ? AND seq = ?")?
        .query_row(params![report.boot_id, report.seq], |row| row.get(0))?;
    let fingerprint = report.fingerprint();
    if Report::parse(&first).is_ok_and(|first| first.fingerprint() == fingerprint) {
        return Ok(false);
    }
    insert(fingerprint.cast_signed() | i64::MIN)
}
