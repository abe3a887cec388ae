//! `backup`: copies a database, also while a collector is using it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use crate::store;

#[derive(clap::Args)]
pub struct Options {
    /// The collector's database
    #[arg(long, value_name = "FILE", default_value = "ignfetch-collector.db")]
    db: PathBuf,
    /// A new file for the copy, or - for standard output
    out: PathBuf,
}

pub fn run(Options { db, out }: &Options) -> anyhow::Result<ExitCode> {
    let is_streamed = out == Path::new("-");
    ensure!(
        is_streamed || !out.exists(),
        "{} exists already",
        out.display()
    );
    // A container may have no other place that can be written than the database's.
    let beside = std::path::absolute(if is_streamed { db } else { out })?;
    let directory = beside.parent().unwrap_or(&beside);
    let draft = NamedTempFile::new_in(directory)
        .with_context(|| format!("cannot write in {}", directory.display()))?;
    store::copy(db, draft.path()).with_context(|| format!("cannot copy {}", db.display()))?;
    if is_streamed {
        let copied = io::copy(&mut File::open(draft.path())?, &mut io::stdout().lock());
        // A copy that was cut short must not pass for whole, as a closed pipe otherwise would.
        copied.map_err(|error| anyhow::anyhow!("cannot write the copy: {error}"))?;
    } else {
        draft.as_file().sync_all()?;
        (draft.persist_noclobber(out))
            .with_context(|| format!("cannot write {}", out.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
