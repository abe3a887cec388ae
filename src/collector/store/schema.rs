//! The database's layout and its upgrades.

use anyhow::{Context, ensure};
use rusqlite::Connection;

/// "ignf", which tells our files from other programs'.
pub const APPLICATION_ID: i32 = 0x6967_6e66;

/// Step N takes a database from version N to N + 1. A released step never changes: add another.
pub const MIGRATIONS: &[&str] = &[
    "
CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    boot_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    machine_id TEXT NOT NULL,
    is_heartbeat INTEGER NOT NULL,
    received_ms INTEGER NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (boot_id, seq)
) STRICT;
CREATE INDEX reports_by_age ON reports (is_heartbeat, received_ms);
",
    "
CREATE INDEX reports_by_machine ON reports (machine_id);
CREATE TABLE listening (until_ms INTEGER NOT NULL) STRICT;
INSERT INTO listening VALUES (0);
",
    "
ALTER TABLE listening ADD COLUMN trusted_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE listening ADD COLUMN set_back_ms INTEGER NOT NULL DEFAULT 0;
CREATE TABLE ready_nodes (boot_id TEXT PRIMARY KEY, since_ms INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE owners (
    boot_id TEXT PRIMARY KEY,
    source TEXT NOT NULL,
    cluster TEXT NOT NULL,
    machine TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    deleted_ms INTEGER
) STRICT, WITHOUT ROWID;
CREATE TABLE removed (expected_id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
CREATE TRIGGER forget_boot AFTER DELETE ON reports
WHEN NOT EXISTS (SELECT 1 FROM reports WHERE boot_id = OLD.boot_id)
BEGIN
    DELETE FROM ready_nodes WHERE boot_id = OLD.boot_id;
    DELETE FROM owners WHERE boot_id = OLD.boot_id;
END;
",
];

/// Upgrades in one transaction. A file that is refused is left untouched.
pub fn migrate(connection: &mut Connection, steps: &[&str]) -> anyhow::Result<()> {
    let transaction = connection.transaction()?;
    let number = |query| transaction.query_row(query, [], |row| row.get::<_, i32>(0));
    let is_empty = number("SELECT count(*) FROM sqlite_schema")? == 0;
    let is_ours = number("PRAGMA application_id")? == APPLICATION_ID;
    ensure!(is_empty || is_ours, "it is another program's database");

    let (found, newest) = (number("PRAGMA user_version")?, steps.len());
    let pending = usize::try_from(found)
        .ok()
        .and_then(|found| steps.get(found..));
    let pending = pending.with_context(|| {
        format!(
            "it has schema version {found}, and this collector knows versions up to {newest}: \
             run a newer collector, or give --db another file"
        )
    })?;
    if pending.is_empty() {
        return Ok(());
    }
    for step in pending {
        transaction
            .execute_batch(step)
            .context("cannot upgrade its schema")?;
    }
    transaction.execute_batch(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {newest};"
    ))?;
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEXT: &str = "ALTER TABLE reports ADD COLUMN note TEXT";

    fn version(connection: &Connection) -> usize {
        let version = connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u8>(0));
        version.unwrap().into()
    }

    #[test]
    fn an_upgrade_runs_only_the_missing_steps_and_all_or_none_of_them() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection, MIGRATIONS).unwrap();

        migrate(&mut connection, &[MIGRATIONS, &[NEXT, "NOT SQL"]].concat()).unwrap_err();
        assert_eq!(version(&connection), MIGRATIONS.len());

        migrate(&mut connection, &[MIGRATIONS, &[NEXT]].concat()).unwrap();
        assert_eq!(version(&connection), MIGRATIONS.len() + 1);
        connection.prepare("SELECT note FROM reports").unwrap();
    }
}
