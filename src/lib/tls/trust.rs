//! Whom to trust, and by which clock.

use core::cell::Cell;
use core::pin::pin;
use core::time::Duration;

use embedded_io::Read;

use super::certificate::{Certificate, Utc};
use crate::codec::{Emit, data_url, pem};
use crate::failure::{Clue, Code, Failure, State};
use crate::host::{FileError, Files, Host, LocalFile};
use crate::net::sntp;
use crate::time::{Instant, within};

/// The system's roots are always trusted, as in Ignition; `roots` adds to them.
#[derive(Clone, Copy)]
pub struct Trust<'a> {
    pub roots: &'a dyn Roots,
    pub clock: &'a CertificateClock<'a>,
}

pub trait Roots {
    /// Streams the trusted certificates as PEM.
    fn read_pem(&self, files: &dyn Files, emit: Emit<'_>) -> Result<(), Failure>;
}

/// The value of a `ca` or `report-ca` setting: a path or a `data:` URL.
#[derive(Clone, Copy)]
pub struct CaSetting<'a>(pub Option<&'a str>);

impl Roots for CaSetting<'_> {
    fn read_pem(&self, files: &dyn Files, emit: Emit<'_>) -> Result<(), Failure> {
        let Some(setting) = self.0 else { return Ok(()) };
        if data_url::is_data_url(setting.as_bytes()) {
            return data_url::decode(setting, emit);
        }
        let unreadable = |error| match error {
            FileError::NotFound => Failure::new(Code::ConfigNotFound)
                .list("places", [setting])
                .noting(Clue::NoSuchFile),
            other => Failure::from(other).text("path", setting),
        };
        let mut file = LocalFile::open(files, setting).map_err(unreadable)?;
        let mut buffer = [0; 4096];
        loop {
            match file.read(&mut buffer).map_err(unreadable)? {
                0 => return Ok(()),
                length => emit(&buffer[..length])?,
            }
        }
    }
}

impl CaSetting<'_> {
    /// Fails unless the setting is absent or gives at least one certificate.
    pub fn check(&self, files: &dyn Files) -> Result<(), Failure> {
        match count_certificates(self, files) {
            Ok((0, _)) if self.0.is_some() => Err(pem::not_pem("the CA holds no PEM certificate")),
            counted => counted.map(drop),
        }
        .map_err(|failure| failure.starting_as(State::Failed))
    }
}

/// Fails if a block is not a certificate.
pub fn count_certificates(
    roots: &dyn Roots,
    files: &dyn Files,
) -> Result<(usize, pem::Ending), Failure> {
    let mut count = 0;
    let ending = each_block(&mut pem::Decoder::default(), roots, files, &mut |der| {
        count += 1;
        Certificate::parse(der)
            .map(drop)
            .ok_or_else(|| pem::not_pem("a PEM block is not a certificate"))
    })?;
    Ok((count, ending))
}

fn each_block(
    decoder: &mut pem::Decoder,
    roots: &dyn Roots,
    files: &dyn Files,
    emit: Emit<'_>,
) -> Result<pem::Ending, Failure> {
    roots.read_pem(files, &mut |text| decoder.feed(text, emit))?;
    decoder.finish(emit)
}

/// Visits every certificate that can be read. One that cannot is simply not trusted. Gives the
/// number of damaged PEM blocks.
pub(super) fn each_root(
    roots: &dyn Roots,
    files: &dyn Files,
    visit: &mut dyn FnMut(&Certificate<'_>),
) -> u32 {
    let mut decoder = pem::Decoder::skipping_bad_blocks();
    let _ = each_block(&mut decoder, roots, files, &mut |der| {
        Certificate::parse(der).iter().for_each(&mut *visit);
        Ok(())
    });
    decoder.damaged_blocks()
}

/// A silent SNTP server delays a handshake, so it is not asked before every one.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);
/// After a power cut, a server may itself be wrong until it has found its own source.
const REFRESH_AFTER: Duration = Duration::from_secs(32);

/// The time that certificates are held against: an SNTP server's if one is named and answers,
/// else the machine's.
pub struct CertificateClock<'a> {
    ntp: Option<&'a str>,
    /// The server's time, and when it was told.
    answer: Cell<Option<(i64, Instant)>>,
    next_query: Cell<Instant>,
    deadline: Cell<Instant>,
}

impl<'a> CertificateClock<'a> {
    pub const fn new(ntp: Option<&'a str>) -> Self {
        Self {
            ntp,
            answer: Cell::new(None),
            next_query: Cell::new(Instant::from_millis(0)),
            deadline: Cell::new(Instant::NEVER),
        }
    }

    /// The server gets half of the time left, so that a silent one leaves the rest to the request.
    pub(crate) fn answer_before(&self, deadline: Instant) {
        self.deadline.set(deadline);
    }

    pub(super) async fn now(&self, host: Host<'_>) -> Utc {
        if let Some(server) = self.ntp
            && host.clock.now() >= self.next_query.get()
        {
            let patience = (self.deadline.get() - host.clock.now()) / 2;
            let time = within(host.clock, patience, pin!(sntp::query(host, server)))
                .await
                .flatten();
            let told = time.map(|time| (time, host.clock.now()));
            self.answer.set(told.or(self.answer.get()));
            let pause = self.answer.get().map_or(ASK_AGAIN_AFTER, |_| REFRESH_AFTER);
            self.next_query.set(host.clock.now() + pause);
        }
        let time = match self.answer.get() {
            Some((time, told)) => time + (host.clock.now() - told).as_secs() as i64,
            None => host.clock.unix_time(),
        };
        Utc(time.try_into().unwrap_or(0))
    }

    /// Adds where the time came from.
    pub(super) fn with_source(&self, failure: Failure) -> Failure {
        let (source, failure) = match (self.ntp, self.answer.get()) {
            (None, _) => ("machine", failure),
            (Some(_), None) => (
                "machine, as ntp did not answer",
                failure.noting(Clue::NtpSilent),
            ),
            (Some(_), Some(_)) => ("ntp", failure.noting(Clue::NtpTime)),
        };
        failure.text("clock_source", source)
    }
}
