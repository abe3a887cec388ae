//! For a machine with a stock image, tells afterwards what the journal holds of Ignition's fetch.

use ignfetch::codec::gzip;
use ignfetch::config::Spec;
use ignfetch::failure::{Evidence, Failure};
use ignfetch::monitor::Entry;
use ignfetch::progress::Observer;
use ignfetch::stage::FETCH;
use ignfetch::stock::{self, DELEGATED, Line, Log, Omission};
use ignfetch::time::Instant;
use static_cell::ConstStaticCell;

use crate::host::systemd::{self, Cursor};
use crate::ignition::Release;
use crate::session::Session;

const CACHE: &str = "/run/ignition.json";
static WINDOW: ConstStaticCell<gzip::Window> = ConstStaticCell::new([0; _]);

/// Says nothing in a boot in which Ignition has not run.
pub async fn report_fetch(session: &Session<'_>) {
    let (mut log, mut omission, mut version) = (Log::default(), None, None);
    let (mut first_request, mut ended, mut last_error) = (None::<Instant>, None, None);
    let take = &mut |entry: &Entry<'_>| {
        if ended.is_some() {
            return;
        }
        log.feed(entry.message, entry.is_cut);
        omission = Omission::in_line(entry.message).or(omission);
        version = version
            .take()
            .or_else(|| Release::named_in(entry.message.strip_prefix("Ignition ")?));
        last_error = log.fault().map(|fault| fault.failure.code()).or(last_error);
        first_request =
            first_request
                .or(matches!(Line::parse(entry.message), Some(Line::Attempt(_)))
                    .then_some(entry.at));
        ended = entry.message.ends_with(" passed").then_some(entry.at);
    };
    let filters = ["SYSLOG_IDENTIFIER=ignition"];
    let read = systemd::read_journal(session.poller, &mut Cursor::default(), &filters, take).await;
    let (Ok(()), Some(ended)) = (read, ended) else {
        return;
    };
    let (reporter, mut evidence) = (session.reporter, Evidence::new());
    reporter.enter_late(FETCH, ended - first_request.unwrap_or(ended));
    reporter.attempting(log.served.as_ref().unwrap_or(&log.target), log.attempt);
    evidence.flag(DELEGATED, true);
    last_error.inspect(|code| evidence.text("last_code", code));
    omission.inspect(|omission| omission.add_to(&mut evidence));
    let asked = version
        .and_then(|it| it.listed_spec())
        .unwrap_or(Spec::NEWEST);
    let warn = &|warning: &Failure| reporter.warn(warning);
    stock::cached_facts(
        session.host.files,
        CACHE,
        asked,
        WINDOW.take(),
        &mut evidence,
        warn,
    );
    reporter.expect_more(Some(true));
    reporter.succeeded(&evidence);
}
