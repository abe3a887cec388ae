//! `ignfetch fetch [SOURCE]`

use std::io::{self, IsTerminal};
use std::pin::pin;

use ignfetch::failure::{Code, Failure};
use ignfetch::fetch::{self, Source, Spooled};
use ignfetch::progress::{FailedAttempt, Fetched};

use crate::cli::{Invocation, Usage};
use crate::ignition::search;
use crate::session::{self, Role, Session};
use crate::sys::exit::status_of;
use crate::{host, supervisor};

pub const STAGE: &str = ignfetch::stage::FETCH;

pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    let named = invocation.at_most_one_operand()?.map(search::named);
    // In an emergency shell it is a person's command, and not a step of the boot.
    let is_unit = host::in_initramfs() && !io::stdin().is_terminal() && !io::stderr().is_terminal();
    let setup = invocation.setup(if is_unit { Role::Unit } else { Role::Command })?;
    let work = || {
        session::run(&setup, async |session| {
            session.start(STAGE);
            let result = fetch(session, named.map_or_else(search::find, Ok)).await;
            session.reporter.finished(&result);
            status_of(&result)
        })
    };
    Ok(if is_unit {
        supervisor::run(&setup, STAGE, work)
    } else {
        work()
    })
}

/// Fetches to `out` as the settings say. The caller reports the start and the result.
pub async fn fetch(
    session: &Session<'_>,
    source: Result<Source<'static>, Failure>,
) -> Result<Fetched, FailedAttempt> {
    session.reporter.expect_more(Some(false));
    let job = session.setup.job(source)?;
    let workspace = session.workspace();
    let spooled = pin!(fetch::spool(session.host, &job, session, workspace));
    let result = spooled.await.and_then(Spooled::publish);
    result.map_err(|mut failed| {
        if matches!(failed.failure.code(), Code::HostIo | Code::HostNoSpace) {
            failed
                .failure
                .evidence_mut()
                .text("out", &session.setup.settings.out);
        }
        failed
    })
}
