//! A whole fetch on a machine with no operating system. A port implements [`Board`], gives the heap an
//! allocator and `getrandom` a source, and calls [`fetch`]. `qemu/firmware` is the example.
//!
//! | Module | Job |
//! |---|---|
//! | `board` | What a port provides |
//! | `files`, `platform` | The spool in RAM; the board as the rest of the library sees a machine |

mod board;
mod files;
mod platform;

use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::prelude::v1::*;

use embassy_futures::select::{Either, select, select_slice};

pub use self::board::Board;
use self::files::{POINTER, RamFiles};
use self::platform::Platform;
use crate::cmdline::Cmdline;
use crate::fetch::{self, Source, Workspace};
use crate::host::Host;
use crate::http;
use crate::net::args::Arguments;
use crate::net::stack::{self, Purpose, Stack, Tables};
use crate::report::{self, Access, Outbox, Queue, Reporter, Retries};
use crate::settings::{Settings, Sources};
use crate::stage::FETCH;

/// How long the last report may wait for a sink.
const WAIT_FOR_SINKS: Duration = Duration::from_secs(10);

/// The fixed buffers of a fetch that reports to at most `SINKS` sinks. Keep it in a `static`.
pub struct Memory<const SINKS: usize> {
    workspace: Workspace,
    queues: [Queue; SINKS],
    couriers: [http::Buffers; SINKS],
    stack: [u8; stack::buffer_size(1)],
}

impl<const SINKS: usize> Memory<SINKS> {
    #[allow(clippy::new_without_default, reason = "it is too large for a stack")]
    pub const fn new() -> Self {
        Self {
            workspace: Workspace::new(),
            queues: [const { Queue::new() }; _],
            couriers: [const { http::Buffers::new() }; _],
            stack: [0; _],
        }
    }
}

/// Fetches what `pointer` leads to, and reports to the board's console and to the sinks. `arguments`
/// are as a kernel's, with `ip=` and `ignfetch.NAME=`. Gives the verified config, or `None` after a
/// final failure.
pub fn fetch<const SINKS: usize>(
    board: &dyn Board,
    arguments: &str,
    pointer: &[u8],
    memory: &mut Memory<SINKS>,
) -> Option<Vec<u8>> {
    let cmdline = Cmdline::new(arguments);
    let sources = Sources {
        cmdline,
        file: Ok(""),
        flags: &[],
    };
    let settings = Settings::load(sources, &mut |it| {
        board.print(format_args!("ignfetch: {it}\n"))
    });
    let (platform, files, mut tables) = (
        Platform::new(board),
        RamFiles::new(pointer),
        Tables::default(),
    );
    let (clock, entropy) = (&platform, &platform);
    let below = stack::Platform {
        links: &platform,
        clock,
        entropy,
        arguments: Arguments::new(cmdline),
    };
    let net = &Stack::new(
        below,
        Purpose::Fetch,
        stack::Memory::new(&mut tables, &mut memory.stack),
    );
    let host = Host {
        clock,
        entropy,
        files: &files,
        net,
    };
    let outlet = platform.outlet(net);
    if settings.report.len() > SINKS {
        board.print(format_args!(
            "ignfetch: this firmware reports only to its first {SINKS} of the sinks\n"
        ));
    }
    let sinks = settings.report.iter().zip(&mut memory.queues);
    let outboxes: Vec<_> = sinks
        .map(|(sink, queue)| Outbox::new(*sink, queue, None, clock))
        .collect();
    let reporter = &Reporter::new(clock, entropy, &outlet, &outboxes, settings.heartbeat);

    let fetching = async {
        reporter.expect_more(Some(false));
        reporter.start(FETCH);
        match settings
            .check_guards()
            .and_then(|()| settings.job(Source::Path(POINTER)))
        {
            Ok(job) => {
                reporter.finished(&fetch::run(host, &job, reporter, &mut memory.workspace).await)
            }
            Err(failure) => reporter.failed(&failure),
        }
    };
    let work = async {
        select(fetching, reporter.heartbeats()).await;
        reporter.flush(WAIT_FOR_SINKS, Retries::UntilLimit).await;
    };
    let access = Access {
        ca: settings.report_ca,
        token: settings.report_token,
        ..Access::default()
    };
    let couriers = outboxes.iter().zip(&mut memory.couriers);
    let deliver =
        |(outbox, buffers)| Box::pin(report::deliver(host, reporter, outbox, access, buffers));
    let mut deliveries: Vec<_> = couriers.map(deliver).collect();
    let mut tasks = pin!(select(work, select_slice(Pin::new(&mut deliveries[..]))));
    net.start();
    loop {
        net.poll();
        if let Poll::Ready(Either::First(())) =
            tasks.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            return files.take_published();
        }
        board.idle(platform.take_wake());
    }
}
