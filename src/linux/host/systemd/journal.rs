//! Reads this boot's journal.

use std::io;
use std::process::Command;

use ignfetch::monitor::{Entry, Tail};

use super::super::{Poller, is_confidential, tool};
use super::export::{Export, FIELDS};

/// How far the journal has been read.
#[derive(Default)]
pub struct Cursor(String);

/// Gives `visit` each entry after `cursor` that journalctl's `filters` select.
pub async fn read_journal(
    poller: &Poller,
    cursor: &mut Cursor,
    filters: &[&str],
    visit: &mut dyn FnMut(&Entry<'_>),
) -> io::Result<()> {
    let mut journalctl = Command::new("journalctl");
    journalctl.args(["--quiet", "--no-pager", "--boot", "--output=export", FIELDS]);
    if !cursor.0.is_empty() {
        journalctl.args(["--after-cursor", &cursor.0]);
    }
    let mut export = Export::default();
    tool::stream(poller, journalctl.args(filters), &mut |bytes| {
        export.feed(bytes, &mut |entry, place| {
            place.clone_into(&mut cursor.0);
            visit(entry);
        });
    })
    .await
}

/// Waits until the journal has all that was written to it so far.
pub async fn sync_journal(poller: &Poller) -> io::Result<()> {
    tool::stream(
        poller,
        Command::new("journalctl").arg("--sync"),
        &mut |_| {},
    )
    .await
}

/// The newest entry with its time, so that it differs from an earlier one with the same words.
pub async fn newest_entry(poller: &Poller) -> io::Result<Vec<u8>> {
    let mut journalctl = Command::new("journalctl");
    journalctl.args(["--lines=1", "--output=short-monotonic"]);
    tool::output(poller, &mut journalctl).await
}

/// The last of the lines that `filters` select.
pub async fn tail(poller: &Poller, filters: &[&str]) -> io::Result<Tail> {
    let mut tail = Tail::default();
    if !is_confidential() {
        let add = &mut |entry: &Entry<'_>| {
            entry
                .message
                .lines()
                .for_each(|line| tail.add(line, entry.is_cut))
        };
        read_journal(
            poller,
            &mut Cursor::default(),
            &[&["--lines=60"], filters].concat(),
            add,
        )
        .await?;
    }
    Ok(tail)
}
