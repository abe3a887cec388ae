//! Stores what the fleet knows that no report says.

use std::sync::Arc;

use rusqlite::{Row, params};

use super::Store;
use crate::fleet::{Fleet, Knowledge, Owner};

type Read = fn(&Row<'_>, &mut Fleet) -> rusqlite::Result<Knowledge>;

const TABLES: [(&str, Read); 3] = [
    ("SELECT boot_id, since_ms FROM ready_nodes", |row, _| {
        Ok(Knowledge::Ready(row.get(0)?, row.get(1)?))
    }),
    ("SELECT expected_id FROM removed", |row, _| {
        Ok(Knowledge::Removed(row.get(0)?, true))
    }),
    (
        "SELECT boot_id, source, cluster, machine, created_ms, deleted_ms FROM owners",
        |row, fleet| {
            let owner = Owner {
                source: fleet.shared_text(row.get_ref(1)?.as_str()?),
                cluster: fleet.shared_text(row.get_ref(2)?.as_str()?),
                name: row.get(3)?,
                created: row.get(4)?,
                deleted: row.get(5)?,
            };
            Ok(Knowledge::Owner(row.get(0)?, Some(Arc::new(owner))))
        },
    ),
];

impl Store {
    pub(super) fn recall(&self, fleet: &mut Fleet) -> rusqlite::Result<()> {
        for (query, read) in TABLES {
            let mut statement = self.connection.prepare(query)?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let knowledge = read(row, fleet)?;
                fleet.recall(&knowledge);
            }
        }
        Ok(())
    }

    pub(super) fn save(&mut self, all: &[Knowledge]) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction()?;
        let run = |statement, values: &[&dyn rusqlite::ToSql]| {
            transaction.prepare_cached(statement)?.execute(values)
        };
        for knowledge in all {
            match knowledge {
                Knowledge::Ready(boot, since) => run(
                    "REPLACE INTO ready_nodes VALUES (?, ?)",
                    params![boot, since],
                ),
                Knowledge::Owner(boot, Some(it)) => run(
                    "REPLACE INTO owners VALUES (?, ?, ?, ?, ?, ?)",
                    params![boot, it.source, it.cluster, it.name, it.created, it.deleted],
                ),
                Knowledge::Owner(boot, None) => {
                    run("DELETE FROM owners WHERE boot_id = ?", params![boot])
                }
                Knowledge::Removed(id, true) => run("REPLACE INTO removed VALUES (?)", params![id]),
                Knowledge::Removed(id, false) => {
                    run("DELETE FROM removed WHERE expected_id = ?", params![id])
                }
            }?;
        }
        transaction.commit()
    }
}
