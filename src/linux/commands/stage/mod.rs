//! `ignfetch stage -- IGNITION ARGS...`
//!
//! This process is the [`parent`]: it starts Ignition, passes its output on and ends as Ignition
//! did. All the rest, fetching and reporting, is left to the [`worker`] in a supervised child, so
//! that no fault there can take Ignition down or keep it from running.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`channel`], [`relay`], [`outcome`] | The two sides' messages; Ignition's output; how it ended |
//! | [`delegation`], [`opening`] | What is left to Ignition; holding a stage's first reports back |
//! | [`guard`], [`explain`] | Refusing a unit that bypasses `hash`; showing a failure again |
//! | [`direct`] | Whether Ignition goes through a proxy |
//! | [`diagnosis`] | Ignition's own fetch, in our codes |
//! | [`follow`] | One run of Ignition, as the worker sees it |
//! | [`trial`] | The safety net |
//! | [`fetching`] | A stage that fetches |
//! | [`parent`], [`worker`] | The two processes |

mod channel;
mod delegation;
mod diagnosis;
mod direct;
mod explain;
mod fetching;
mod follow;
mod guard;
mod opening;
mod outcome;
mod parent;
mod relay;
mod trial;
mod worker;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;

use ignfetch::failure::Clue;
use ignfetch::settings::{Delegate, Settings};
use ignfetch::stage::DISKS;

use crate::cli::{Invocation, Usage};
use crate::host::file_error;
use crate::ignition::command::{IgnitionCommand, Stage};
use crate::session::Role;
use crate::sys::exit::{complain, status_of};

/// The exit status that a shell gives for a program that it cannot run.
const CANNOT_RUN: u8 = 127;

/// One run of one stage.
#[derive(Clone, Copy)]
struct Task<'a> {
    stage: Stage,
    ignition: IgnitionCommand<'a>,
    settings: &'a Settings<'static>,
    /// Whether Ignition may come to fetch in this stage, as old releases do wherever they find no cache.
    may_fetch: bool,
}

pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    let ignition = IgnitionCommand::new(&invocation.operands)
        .ok_or("stage needs Ignition's command line after --")?;
    let setup = invocation.setup(Role::Unit)?;
    // Only the generator and its units use these three forms.
    match invocation.operands[..] {
        ["pin"] => {
            let answer = ["unpinned", "pinned"][usize::from(is_pinned(&setup.settings))];
            return Ok(status_of(&writeln!(io::stdout(), "{answer}")));
        }
        ["guard", unit] => return Ok(guard::main(&setup, unit)),
        ["explain"] => return Ok(explain::main(&setup)),
        _ => {}
    }
    let Some(stage) = ignition.stage() else {
        return Ok(become_ignition(ignition));
    };
    let task = Task {
        stage,
        ignition,
        settings: &setup.settings,
        may_fetch: match stage {
            Stage::Later(name) => {
                (name == DISKS || is_pinned(&setup.settings)) && !ignition.cache().exists()
            }
            Stage::FetchOffline | Stage::Fetch => true,
        },
    };
    if task.reports_after_offline() {
        // Without the flag the reports wait for the real root, but the boot goes on.
        let _ = task.ask_for_network();
    }
    Ok(parent::run(task, &|channel| {
        worker::main(task, setup.clone(), channel)
    }))
}

/// A setting that could not be read may have been a `hash`.
fn is_pinned(settings: &Settings<'_>) -> bool {
    settings.hash.is_some() || settings.check_guards().is_err()
}

/// Replaces this process with Ignition. Returns only if that is impossible.
fn become_ignition(ignition: IgnitionCommand<'_>) -> u8 {
    let error = file_error(ignition.as_given().exec());
    complain(&format_args!("cannot run {}: {error}", ignition.program));
    CANNOT_RUN
}

impl Task<'_> {
    /// Whether there are sinks that this stage comes too early to reach.
    fn reports_after_offline(&self) -> bool {
        self.stage == Stage::FetchOffline && !self.settings.report.is_empty()
    }

    /// Why stock Ignition must not fetch, if it must not.
    fn delegation_ban(&self) -> Option<Clue> {
        if is_pinned(self.settings) || self.settings.ca.is_some() {
            Some(Clue::RefusedForPin)
        } else {
            (self.settings.delegate == Delegate::Never).then_some(Clue::RefusedBySetting)
        }
    }

    fn may_delegate(&self) -> bool {
        self.delegation_ban().is_none()
    }

    fn ask_for_network(&self) -> io::Result<()> {
        let flag = self.ignition.neednet();
        flag.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create(flag).map(drop)
    }

    /// Where the spool is.
    fn directory(&self) -> &Path {
        Path::new(self.settings.out)
            .parent()
            .unwrap_or(Path::new("/"))
    }
}
