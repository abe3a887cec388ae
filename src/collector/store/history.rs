//! Reads timelines, on a connection that does not wait for the writer.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Context;
use rusqlite::{Connection, OpenFlags, params};

use super::Stored;
use crate::fleet::{Boot, Position};
use crate::report::Report;

const LONGEST_TIMELINE: i64 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heartbeats {
    All,
    /// Only one that is a stage's last word.
    Last,
}

pub struct History(Connection);

impl History {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let path = std::path::absolute(path)?;
        Ok(Self(Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?))
    }

    /// The last reports that arrived, newest first.
    pub fn of_boot(
        &self,
        boot: &Boot,
        heartbeats: Heartbeats,
    ) -> anyhow::Result<Vec<(Report, Stored)>> {
        let mut select = self.0.prepare_cached(
            "SELECT received_ms, json FROM reports WHERE id IN (
                SELECT id FROM reports WHERE boot_id = ?
                AND (? OR NOT is_heartbeat OR seq < 0 OR seq IN (SELECT value FROM json_each(?)))
                ORDER BY id DESC LIMIT ?)",
        )?;
        let last_words = serde_json::Value::from_iter(boot.stages.iter().map(|stage| stage.at.seq));
        let wanted = params![
            &*boot.id,
            heartbeats == Heartbeats::All,
            last_words.to_string(),
            LONGEST_TIMELINE
        ];
        let rows = select.query_map(wanted, |row| {
            Ok(Stored {
                received: row.get(0)?,
                json: row.get(1)?,
            })
        })?;
        let mut reports = Vec::new();
        for stored in rows {
            let stored = stored.context("cannot read the database")?;
            reports.extend(Report::parse(&stored.json).map(|report| (report, stored)));
        }
        reports.sort_by_key(|(report, _)| Reverse(Position::of(report)));
        Ok(reports)
    }
}
