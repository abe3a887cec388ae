//! `ignfetch check [SOURCE]`

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};

use ignfetch::failure::{Evidence, Failure, Layer};
use ignfetch::fetch::{self, Job, Source};
use ignfetch::host::Host;
use ignfetch::mcs;
use ignfetch::progress::{FailedAttempt, Fetched};
use ignfetch::report::paragraph;
use ignfetch::time::{Instant, millis};
use ignfetch::trace::Trace;

use crate::cli::{Invocation, Usage};
use crate::host::LocalFiles;
use crate::ignition::search;
use crate::session::{self, Role, Session};
use crate::sys::exit::status_of;

pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    let named = invocation.at_most_one_operand()?.map(search::named);
    let mut setup = invocation.setup(Role::Command)?;
    setup.settings.report.clear();
    Ok(session::run(&setup, async |session| {
        session.reporter.enter(ignfetch::stage::CHECK);
        session.warn_of_settings();
        let table = Table::new(session);
        let result = check(session, &table, named.map_or_else(search::find, Ok)).await;
        if let Err(failed) = &result {
            table.failed(failed);
        }
        session.reporter.finished(&result);
        status_of(&result)
    }))
}

async fn check(
    session: &Session<'_>,
    table: &Table<'_>,
    source: Result<Source<'static>, Failure>,
) -> Result<Fetched, FailedAttempt> {
    let job = session.setup.job(source)?;
    let listener = |layer, facts: &Evidence| table.passed(layer, facts);
    let job = Job {
        gives_up_on: &|_| true,
        unwraps: true,
        is_strict: true,
        trace: Trace::to(&listener),
        ..job
    };
    let host = Host {
        files: &LocalFiles::temporary(session.poller),
        ..session.host
    };
    fetch::rehearse(host, &job, session.reporter, session.workspace()).await
}

/// A row for each layer, printed as soon as it is known.
struct Table<'a> {
    host: Host<'a>,
    /// With `--json`, standard output is for reports alone.
    avoids_stdout: bool,
    previous_row: Cell<Instant>,
    has_shown_machine: Cell<bool>,
}

impl<'a> Table<'a> {
    fn new(session: &Session<'a>) -> Self {
        Self {
            host: session.host,
            avoids_stdout: session.setup.settings.json,
            previous_row: Cell::new(session.host.clock.now()),
            has_shown_machine: Cell::new(false),
        }
    }

    fn passed(&self, layer: Layer, facts: &Evidence) {
        if layer != Layer::Config {
            self.show_machine_below(layer);
        }
        self.row(layer, &"ok", facts);
    }

    fn failed(&self, failed: &FailedAttempt) {
        let (failure, layer) = (&failed.failure, failed.failure.code().layer());
        if layer < Layer::Config {
            self.show_machine_below(layer);
        }
        self.row(
            layer,
            &format_args!("FAILED: {}", failure.code()),
            failure.evidence(),
        );
        if let Some(note) = mcs::firewall_note(failure, &failed.target.url) {
            self.print(&format_args!("Note: {note}"));
        }
    }

    /// The rows for this machine's own links and addresses, once something has needed them.
    fn show_machine_below(&self, layer: Layer) {
        let Some(status) = self
            .host
            .net
            .status()
            .filter(|_| !self.has_shown_machine.replace(true))
        else {
            return;
        };
        let (mut links, mut addresses) = (Evidence::new(), Evidence::new());
        links.list("interfaces", &status.nics);
        addresses.list("addresses", &status.addresses);
        addresses.list("gateways", &status.gateways);
        for (own, facts) in [(Layer::Link, links), (Layer::Address, addresses)] {
            if own < layer {
                self.print(&format_args!("{:<17}ok", own.name()));
                self.print_facts(&facts);
            }
        }
    }

    fn row(&self, layer: Layer, verdict: &dyn Display, facts: &Evidence) {
        let now = self.host.clock.now();
        let took = millis(now - self.previous_row.replace(now));
        self.print(&format_args!("{:<7}{took:>5} ms  {verdict}", layer.name()));
        self.print_facts(facts);
    }

    fn print_facts(&self, facts: &Evidence) {
        for (key, value) in facts.iter() {
            self.print(&format_args!("  {key}: {value}"));
        }
    }

    fn print(&self, text: &dyn Display) {
        let text = paragraph(text).to_string();
        let _ = match self.avoids_stdout {
            true => io::stderr().write_all(text.as_bytes()),
            false => io::stdout().write_all(text.as_bytes()),
        };
    }
}
