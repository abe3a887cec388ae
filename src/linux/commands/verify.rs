//! `ignfetch verify FILE`

use std::io::{self, IsTerminal};

use ignfetch::fetch::{self, Job, Source};
use ignfetch::host::Host;
use ignfetch::net::Backend;
use ignfetch::progress::{FailedAttempt, Fetched};

use crate::cli::{Invocation, Usage};
use crate::host::LocalFiles;
use crate::ignition::search;
use crate::session::{self, Role, Session};
use crate::sys::exit::status_of;

pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    let source = match invocation.at_most_one_operand()?.map(search::named) {
        Some(Source::Url(_)) => return Err("verify takes a file; for a URL, use check".into()),
        Some(file) => file,
        None => return Err("verify needs a file, or - for standard input".into()),
    };
    let mut setup = invocation.setup(Role::Command)?;
    setup.settings.report.clear();
    setup.settings.report_ca = None;
    setup.settings.net = Backend::Kernel;
    Ok(session::run(&setup, async |session| {
        if io::stderr().is_terminal() {
            session.reporter.show_words_only();
        }
        session.reporter.enter(ignfetch::stage::VERIFY);
        session.warn_of_settings();
        let result = verify(session, source).await;
        session.reporter.finished(&result);
        status_of(&result)
    }))
}

async fn verify(session: &Session<'_>, source: Source<'static>) -> Result<Fetched, FailedAttempt> {
    let job = Job {
        is_strict: true,
        ..session.setup.job(Ok(source))?
    };
    let host = Host {
        files: &LocalFiles::temporary(session.poller),
        ..session.host
    };
    fetch::verify(host, &job, session.reporter, session.workspace()).await
}
