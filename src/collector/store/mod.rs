//! The reports in SQLite, each exactly as it was sent.

mod schema;
mod writer;

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use rusqlite::{Connection, OpenFlags, params};

pub use writer::{Limits, Outcome, Writer};

use crate::fleet::Fleet;
use crate::report::Report;
use crate::text::{counted, log};
use crate::time::Millis;

/// Deleting goes in steps this small, so that reports never wait long for it.
const PRUNE_STEP: usize = 500;

pub struct Stored {
    pub received: Millis,
    pub json: String,
}

/// The one connection that writes.
pub struct Store {
    connection: Connection,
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
        let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        schema::migrate(&mut connection, schema::MIGRATIONS)?;
        // FULL syncs the log at each commit, so that a 202 outlives a power cut too.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA cache_size = -32768;
             PRAGMA wal_autocheckpoint = 8192;
             PRAGMA journal_size_limit = 67108864;",
        )?;
        Ok(Self {
            connection,
            _lock: lock,
        })
    }

    /// Rebuilds the fleet, and tells when the last report arrived.
    pub fn replay(&self) -> anyhow::Result<(Fleet, Millis)> {
        let (mut fleet, mut received, mut unreadable) = (Fleet::default(), 0, 0);
        let mut select = self
            .connection
            .prepare("SELECT received_ms, json FROM reports ORDER BY id")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            received = row.get(0)?;
            match Report::parse(row.get_ref(1)?.as_str()?) {
                Ok(report) => fleet.record(report, received),
                Err(_) => unreadable += 1,
            }
        }
        if unreadable > 0 {
            log(format_args!(
                "left out {} that cannot be read",
                counted(unreadable, "stored report")
            ));
        }
        Ok((fleet, received))
    }

    /// Stores all or none, and tells which were new.
    fn insert<'a>(
        &mut self,
        reports: impl Iterator<Item = (&'a Report, &'a Stored)>,
    ) -> rusqlite::Result<Vec<bool>> {
        let transaction = self.connection.transaction()?;
        let mut insert = transaction.prepare_cached(
            "INSERT INTO reports (boot_id, seq, machine_id, is_heartbeat, received_ms, json)
             VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (boot_id, seq) DO NOTHING",
        )?;
        let mut are_new = Vec::new();
        for (report, Stored { received, json }) in reports {
            let Report {
                boot_id,
                seq,
                machine,
                ..
            } = report;
            let row = params![
                boot_id,
                seq,
                machine.id,
                report.is_heartbeat(),
                received,
                json
            ];
            are_new.push(insert.execute(row)? == 1);
        }
        drop(insert);
        transaction.commit()?;
        Ok(are_new)
    }

    fn forget(&self, machine_id: &str) -> rusqlite::Result<usize> {
        self.connection
            .execute("DELETE FROM reports WHERE machine_id = ?", [machine_id])
    }

    /// Deletes some heartbeats that a later report has replaced. Tells whether there may be more.
    fn prune_heartbeats(&self, cutoff: Millis) -> rusqlite::Result<bool> {
        let deleted = self.connection.execute(
            "DELETE FROM reports WHERE id IN (
                SELECT id FROM reports AS old WHERE is_heartbeat = 1 AND received_ms < ?
                AND EXISTS (SELECT 1 FROM reports WHERE boot_id = old.boot_id AND seq > old.seq)
                LIMIT ?)",
            params![cutoff, PRUNE_STEP as i64],
        )?;
        Ok(deleted == PRUNE_STEP)
    }

    /// Deletes some reports that are past retention. Tells whether there may be more.
    fn prune_reports(&self, cutoff: Millis, kept_machines: Vec<&str>) -> rusqlite::Result<bool> {
        let deleted = self.connection.execute(
            "DELETE FROM reports WHERE id IN (
                SELECT id FROM reports WHERE is_heartbeat IN (0, 1) AND received_ms < ?
                AND machine_id NOT IN (SELECT value FROM json_each(?))
                LIMIT ?)",
            params![
                cutoff,
                serde_json::Value::from(kept_machines).to_string(),
                PRUNE_STEP as i64
            ],
        )?;
        Ok(deleted == PRUNE_STEP)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heartbeats {
    All,
    /// Only one that is the boot's last word.
    Last,
}

/// A connection for timelines, which does not wait for the writer.
pub struct History(Connection);

impl History {
    pub const LONGEST: i64 = 500;

    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let path = std::path::absolute(path)?;
        Ok(Self(Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?))
    }

    /// Up to [`Self::LONGEST`] reports, newest first.
    pub fn of_boot(&self, boot_id: &str, heartbeats: Heartbeats) -> anyhow::Result<Vec<Stored>> {
        let mut select = self.0.prepare_cached(
            "SELECT received_ms, json FROM reports WHERE boot_id = ?1
             AND (?2 OR NOT is_heartbeat OR seq = (SELECT max(seq) FROM reports WHERE boot_id = ?1))
             ORDER BY seq DESC LIMIT ?3",
        )?;
        let wanted = params![boot_id, heartbeats == Heartbeats::All, Self::LONGEST];
        let rows = select.query_map(wanted, |row| {
            Ok(Stored {
                received: row.get(0)?,
                json: row.get(1)?,
            })
        })?;
        rows.collect::<Result<_, _>>()
            .context("cannot read the database")
    }
}
