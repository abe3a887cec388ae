//! The one pass over arriving bytes: gunzip, hash, scan and spool.

use crate::codec::gzip;
use crate::config::{Digest, Hasher, Outliner, sniff};
use crate::failure::{Code, Fact, Failure};
use crate::json::{Scanner, SyntaxError};
use crate::mcs;
use crate::spool::SpoolFile;

pub(super) struct Intake<'a, 'w> {
    gzip: Option<gzip::Decoder<'w>>,
    unused_window: Option<&'w mut gzip::Window>,
    expected: Option<Digest>,
    hasher: Hasher,
    file: SpoolFile<'a>,
    scan: Scan,
}

/// Bytes that are whole and match their hash. What they are is still to be judged.
pub(super) struct Body<'a> {
    pub file: SpoolFile<'a>,
    pub scan: Scan,
    /// The length and hash of the bytes as they were served, after any declared gzip.
    pub length: u32,
    pub sha512: [u8; 64],
}

impl Body<'_> {
    /// For when its file has been replaced.
    pub(super) fn scan_again(&mut self) -> Result<(), Failure> {
        self.scan = Scan::default();
        self.file.since(0).read(&mut |bytes| {
            self.scan.feed(bytes);
            Ok(())
        })
    }
}

impl<'a, 'w> Intake<'a, 'w> {
    pub(super) fn new(
        file: SpoolFile<'a>,
        expected: Option<Digest>,
        window: &'w mut gzip::Window,
    ) -> Self {
        Self {
            gzip: None,
            unused_window: Some(window),
            expected,
            hasher: Hasher::to_check(expected.as_ref()),
            file,
            scan: Scan::default(),
        }
    }

    /// Declares, before the first byte, that they are gzip.
    pub(super) fn expect_gzip(&mut self) {
        if let Some(window) = self.unused_window.take() {
            self.gzip = Some(gzip::Decoder::new(window));
        }
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let store = &mut |bytes: &[u8]| {
            self.file.append(bytes)?;
            self.hasher.update(bytes);
            self.scan.feed(bytes);
            Ok(())
        };
        match &mut self.gzip {
            Some(gzip) => gzip.feed(bytes, store),
            None => store(bytes),
        }
    }

    /// Whether the content stops in the middle, for a transport that cannot tell.
    pub(super) fn stops_early(&self) -> bool {
        match &self.gzip {
            Some(gzip) => gzip.finish().is_err(),
            None => matches!(self.scan.result(), Err(SyntaxError::Unfinished { .. })),
        }
    }

    pub(super) fn length(&self) -> u32 {
        self.file.length()
    }

    pub(super) fn finish(self) -> Result<Body<'a>, Failure> {
        self.gzip.as_ref().map_or(Ok(()), gzip::Decoder::finish)?;
        let (actual, sha512) = self.hasher.finish();
        let length = self.file.length();
        let Some(expected) = self.expected.filter(|&expected| expected != actual) else {
            return Ok(Body {
                file: self.file,
                scan: self.scan,
                length,
                sha512,
            });
        };
        let failure = Failure::new(Code::HashMismatch)
            .text("expected", expected)
            .text("actual", actual)
            .with(Fact::Bytes, length);
        Err(
            match sniff::recognise(self.file.since(0).read_start(&mut [0; sniff::START])?) {
                Some((_, kind)) => sniff::with_kind(failure, kind),
                None => failure,
            },
        )
    }
}

/// Reads bytes as a config. An error is kept for later, since a cut body or a wrong hash is the
/// better explanation.
#[derive(Default)]
pub(super) struct Scan {
    scanner: Scanner,
    error: Option<SyntaxError>,
    pub outliner: Outliner,
    pub reply: mcs::Reply,
}

impl Scan {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        if self.error.is_none() {
            let scanned = self.scanner.feed(bytes, &mut |event| {
                self.outliner.visit(&event);
                self.reply.visit(&event);
            });
            self.error = scanned.err();
        }
    }

    pub(super) fn result(&self) -> Result<(), SyntaxError> {
        self.error.map_or_else(|| self.scanner.finish(), Err)
    }
}
