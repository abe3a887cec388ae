//! One attempt at one resource, by whatever scheme it has.

use embedded_io::Read;

use super::download::Download;
use super::intake::{Body, Intake};
use super::request::Buffers;
use super::retry::Retry;
use super::web;
use crate::codec::{data_url, gzip};
use crate::failure::{Clue, Code, Fact, Failure};
use crate::host::{FileError, LocalFile};
use crate::tftp;
use crate::time::{before, yield_now};
use crate::tree::{Origin, Scheme, Source};
use crate::url::{Url, redacted_path};

impl<'a> Download<'a, '_> {
    pub(super) async fn run(
        &self,
        retry: &mut Retry,
        window: &mut gzip::Window,
        buffers: &mut Buffers,
    ) -> Result<Body<'a>, Failure> {
        let resource = self.resource;
        let expected = match resource.origin {
            Origin::Job(_) => self.job.hash,
            Origin::Document(_) => resource.expected_hash()?,
        };
        let mut file = self.spool.create()?;
        if let (Scheme::Data, Origin::Document(url)) = (resource.scheme, resource.origin) {
            file.allow_copy(url.span.len());
        }
        let mut intake = Intake::new(file, expected, window);
        if resource.is_gzip {
            intake.expect_gzip();
        }
        match (resource.scheme, resource.origin) {
            (Scheme::Blank, _) => {}
            (_, Origin::Job(Source::Path(path) | Source::Padded(path))) => {
                self.read_file(path, buffers.spare(), &mut intake).await?
            }
            (Scheme::Data, Origin::Job(Source::Url(url))) => {
                data_url::decode(url, &mut |bytes| intake.feed(bytes))?
            }
            (Scheme::Data, Origin::Document(source)) => {
                source.read_data_url(&mut |bytes| intake.feed(bytes))?
            }
            (Scheme::Web, _) => web::get(self, retry, &mut intake, buffers).await?,
            (scheme, _) => {
                resource.load_url(&mut buffers.url)?;
                let url = Url::parse(&buffers.url)
                    .map_err(|rule| Failure::new(Code::ConfigInvalid).text("rule", rule))?;
                if scheme != Scheme::Tftp {
                    return Err(unsupported(&url));
                }
                tftp::get(
                    self.host,
                    &url,
                    self.deadline,
                    self.job.trace,
                    &mut |bytes| intake.feed(bytes),
                )
                .await?;
            }
        }
        intake.finish()
    }

    async fn read_file(
        &self,
        path: &str,
        buffer: &mut [u8],
        intake: &mut Intake<'_, '_>,
    ) -> Result<(), Failure> {
        let unreadable = |error| match error {
            FileError::NotFound => Failure::new(Code::ConfigNotFound)
                .list("places", [redacted_path(path)])
                .noting(Clue::NoSuchFile),
            other => Failure::from(other).text("path", redacted_path(path)),
        };
        let mut file = LocalFile::open(self.host.files, path).map_err(unreadable)?;
        loop {
            if before(self.host.clock, self.deadline, file.readable())
                .await
                .is_none()
            {
                return Err(unreadable(FileError::Other("The input has not ended"))
                    .with(Fact::Bytes, intake.length())
                    .text(Fact::GaveUp.key(), "deadline"));
            }
            match file.read(buffer).map_err(unreadable)? {
                0 => return Ok(()),
                length => intake.feed(&buffer[..length])?,
            }
            yield_now(self.host.clock).await;
        }
    }
}

fn unsupported(url: &Url<'_>) -> Failure {
    let failure = Failure::new(Code::SchemeUnsupported).text("scheme", url.scheme());
    if !url.has_unsupported_host() {
        return failure;
    }
    (failure.text("reason", "the host has an IPv6 zone or is not ASCII")).noting(Clue::InvalidName)
}
