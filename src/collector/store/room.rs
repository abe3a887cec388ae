//! Keeps the database from taking the last of its disk. SQLite needs room in its log even to
//! delete, so a database that fills the disk could never shrink again.

use super::Store;

const MIB: u64 = 1 << 20;
/// A quarter of what the database could take is left for the log, up to this.
const LARGEST_RESERVE: u64 = 128 * MIB;

impl Store {
    /// Sets how far the database may grow, by what is free now.
    pub(super) fn fit_to_disk(&self) -> rusqlite::Result<()> {
        let size = |suffix: &str| {
            let mut path = self.path.clone().into_os_string();
            path.push(suffix);
            std::fs::metadata(path).map_or(0, |file| file.len())
        };
        let disk = rustix::fs::statvfs(&self.path)
            .ok()
            .filter(|disk| disk.f_blocks > 0);
        let free = disk.map_or(u64::from(u32::MAX) * MIB, |disk| {
            disk.f_bavail * disk.f_frsize
        });
        let room = free + size("") + size("-wal");
        let reserve = (room / 4).min(LARGEST_RESERVE);
        let page = self.number("page_size")?;
        // SQLite raises a limit that is too low to the size that the database has.
        self.connection.execute_batch(&format!(
            "PRAGMA max_page_count = {}; PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {};",
            ((room - reserve) / page).clamp(1, u64::from(u32::MAX - 1)),
            (reserve / 4 / page).max(1),
            reserve / 2,
        ))
    }

    /// Lets the log be written from its start again, which needs no new room.
    pub(super) fn fold_log(&self) -> rusqlite::Result<()> {
        self.connection
            .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
    }

    /// Whether enough pages stand empty for `bytes` of reports, and for a good many after them.
    pub(super) fn has_empty_pages_for(&self, bytes: usize) -> rusqlite::Result<bool> {
        let page = self.number("page_size")?;
        let spare = (self.number("page_count")? / 50).clamp(8, 256);
        Ok(self.number("freelist_count")? >= spare + 3 * bytes as u64 / page)
    }

    fn number(&self, pragma: &str) -> rusqlite::Result<u64> {
        (self.connection)
            .pragma_query_value(None, pragma, |row| row.get::<_, u32>(0).map(u64::from))
    }
}
