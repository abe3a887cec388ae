//! Whole fetches: from bytes that a file or a server gives to the result that is published.

use std::cell::RefCell;

use fakes::{MemoryFiles, VirtualClock};
use ignfetch::failure::{Code, Failure};
use ignfetch::fetch::{self, Job, Source, Workspace};
use ignfetch::host::{Entropy, Host};
use ignfetch::progress::{FailedAttempt, Observer, Target};
use ignfetch::tftp;
use ignfetch::time::Instant;
use ignfetch::trace::Trace;
use ignfetch::url::Url;
use serde::de::IgnoredAny;

use crate::canned::Canned;
use crate::codecs::{Decoded, collect};
use crate::split::{Split, however_split};
use crate::{assert_printable, parts};

const PATH: &str = "/config.ign";

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub published: Decoded,
    warnings: Vec<Failure>,
    requests: Vec<Vec<u8>>,
}

/// The first part is the source. The others are served, in order, for whatever it refers to.
pub fn config(input: &[u8]) -> Outcome {
    let parts = parts(input);
    let reply = |body: &&[u8]| {
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
        [head.as_bytes(), body].concat()
    };
    let replies: Vec<_> = parts[1..].iter().map(reply).collect();
    let replies: Vec<_> = replies.iter().map(Vec::as_slice).collect();
    let outcome = however_split(input, |split| {
        run(Source::Path(PATH), parts[0], &replies, split)
    });
    if let Ok(result) = &outcome.published {
        assert_is_self_contained(result);
    }
    outcome
}

/// Each part is all that a server sends on one connection.
pub fn http(input: &[u8]) -> Result<Vec<u8>, Code> {
    let (source, replies) = (
        Source::Url("http://me:secret@192.0.2.1/a/b?secret"),
        parts(input),
    );
    // A TLS record in place of a head is recognised only if its first bytes come together.
    let (published, _) = however_split(input, |split| {
        let Outcome {
            published,
            requests,
            ..
        } = run(source, b"", &replies, split);
        (published.map_err(|failure| failure.code()), requests)
    });
    published
}

/// Each part is a datagram.
pub fn tftp(input: &[u8]) -> Decoded {
    let (clock, net) = (
        VirtualClock::default(),
        Canned::new(&parts(input), Split::Whole),
    );
    let host = Host {
        clock: &clock,
        entropy: &NoTls,
        files: &MemoryFiles::default(),
        net: &net,
    };
    let url = Url::parse("tftp://192.0.2.1/a").expect("a valid URL");
    collect(|emit| {
        clock.block_on(tftp::get(
            host,
            &url,
            Instant::NEVER,
            Trace::default(),
            emit,
        ))
    })
    .inspect_err(|failure| assert_printable(failure))
}

fn assert_is_self_contained(result: &[u8]) {
    assert!(result.is_empty() || serde_json::from_slice::<IgnoredAny>(result).is_ok());
    match run(Source::Path(PATH), result, &[], Split::Whole).published {
        Ok(_) => {}
        // Embedding makes documents longer.
        Err(failure) if failure.code() == Code::BodyTooLarge => {}
        Err(failure) => panic!("{failure} in {}", String::from_utf8_lossy(result)),
    }
}

fn run(source: Source<'_>, file: &[u8], replies: &[&[u8]], split: Split) -> Outcome {
    thread_local! {
        // Used again and again, as in a long run of retries.
        static WORKSPACE: RefCell<Workspace> = const { RefCell::new(Workspace::new()) };
    }
    let (clock, net) = (VirtualClock::default(), Canned::new(replies, split));
    let files = MemoryFiles::default().with(PATH, split.apply(file));
    let host = Host {
        clock: &clock,
        entropy: &NoTls,
        files: &files,
        net: &net,
    };
    let job = Job {
        attempts: Some(1),
        max_size: 1 << 20,
        ..Job::new(source)
    };
    let warnings = Warnings::default();
    let result = WORKSPACE
        .with_borrow_mut(|workspace| clock.block_on(fetch::run(host, &job, &warnings, workspace)));
    assert_eq!(files.open_count(), 0, "a file is left open");
    let published = match (result, files.published()) {
        (Ok(_), Some(result)) => Ok(result),
        (
            Err(FailedAttempt {
                failure, target, ..
            }),
            None,
        ) => {
            assert_printable(format_args!("{failure} {}", target.url));
            assert_ne!(failure.code(), Code::Internal);
            assert_ne!(failure.code(), Code::HostIo, "{failure}");
            Err(failure)
        }
        (result, published) => panic!("{result:?}, but published {published:?}"),
    };
    let requests = net.requests.take();
    requests
        .iter()
        .for_each(|request| assert_is_one_head(request));
    Outcome {
        published,
        warnings: warnings.0.take(),
        requests,
    }
}

/// Nothing from a config or a redirect can add a line or a request of its own.
fn assert_is_one_head(request: &[u8]) {
    let request = String::from_utf8_lossy(request);
    let Some(head) = request.strip_suffix("\r\n\r\n") else {
        return assert_eq!(request, "");
    };
    assert_eq!(
        head.lines().next().map(|line| line.split(' ').count()),
        Some(3)
    );
    for line in head.split("\r\n") {
        assert!(
            !line.is_empty() && !line.contains(['\r', '\n', '\0']),
            "{request:?}"
        );
    }
}

/// Keeps a fetch from starting handshakes, which would be slow and differ from run to run.
struct NoTls;

impl Entropy for NoTls {
    fn is_seeded(&self) -> bool {
        false
    }

    fn random(&self) -> u64 {
        0
    }
}

#[derive(Default)]
struct Warnings(RefCell<Vec<Failure>>);

impl Observer for Warnings {
    fn attempting(&self, _: &Target, _: u32) {}

    fn retrying(&self, _: &FailedAttempt) {}

    fn recovered(&self) {}

    fn warning(&self, warning: &Failure, _: &Target) {
        assert_printable(warning);
        self.0.borrow_mut().push(warning.clone());
    }

    fn last_code(&self) -> Option<Code> {
        None
    }
}
