//! One boot, wired as the standalone image wires it.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::pin::{Pin, pin};
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Waker};
use std::time::Duration;

use embassy_futures::select::{select, select_slice};
use fakes::{MemoryFiles, SeededEntropy, VirtualClock, as_equipment, as_product};
use ignfetch::cmdline::Cmdline;
use ignfetch::failure::Code;
use ignfetch::fetch::{self, Source, Workspace};
use ignfetch::host::Host;
use ignfetch::http;
use ignfetch::net::args::Arguments;
use ignfetch::net::stack::{self, Purpose, Stack, Tables};
use ignfetch::report::{self, Access, MOST_SINKS, Outbox, Outlet, Queue, Reporter, Retries};
use ignfetch::settings::{Settings, Sources};
use ignfetch::time::Clock;

use crate::arena::{self, Usage};
use crate::fault::Millis;
use crate::scenario::{CA_PATH, POINTER_PATH, Scenario};
use crate::world::{Log, World, pki};

/// More polls than this in one moment are a busy loop.
const MOST_POLLS_AT_ONCE: u32 = 10_000;

struct Memory {
    workspace: Workspace,
    queues: [Queue; MOST_SINKS],
    couriers: [http::Buffers; MOST_SINKS],
    stack: [u8; stack::buffer_size(1)],
}

/// Its lock also gives each boot the arena to itself.
static MEMORY: Mutex<Memory> = Mutex::new(Memory {
    workspace: Workspace::new(),
    queues: [const { Queue::new() }; _],
    couriers: [const { http::Buffers::new() }; _],
    stack: [0; _],
});

pub struct Boot {
    pub published: Option<Vec<u8>>,
    pub reports: Vec<Report>,
    pub log: Log,
    pub arena: Usage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub at: Millis,
    pub json: String,
}

impl Report {
    /// The value of a text field, or nothing.
    pub fn text(&self, name: &str) -> &str {
        let rest = self
            .json
            .split_once(&format!("\"{name}\":\""))
            .map_or("", |(_, rest)| rest);
        rest.split('"').next().unwrap_or_default()
    }

    pub fn code(&self) -> Option<Code> {
        Code::from_name(self.text("code"))
    }
}

impl Boot {
    pub fn events(&self, event: &str) -> impl Iterator<Item = &Report> {
        self.reports
            .iter()
            .filter(move |report| report.text("event") == event)
    }

    /// The codes of the `failure` reports, without repeats in a row.
    pub fn codes(&self) -> Vec<Code> {
        let mut codes: Vec<_> = self.events("failure").filter_map(Report::code).collect();
        codes.dedup();
        codes
    }

    #[track_caller]
    pub fn done(&self) -> &Report {
        let last = self.reports.last().map(|report| &report.json);
        self.events("done")
            .next()
            .unwrap_or_else(|| panic!("the fetch did not end: {last:?}"))
    }
}

pub fn boot(scenario: &Scenario) -> Boot {
    let files = MemoryFiles::default()
        .with(POINTER_PATH, [scenario.pointer.as_bytes()])
        .with(CA_PATH, [pki::get().ca_pem.as_bytes()]);
    let clock = VirtualClock::default();
    let world = World::new(scenario, &clock);
    let recorder = Recorder {
        clock: &clock,
        seq: Cell::new(0),
        reports: RefCell::default(),
    };
    let memory = &mut *MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
    arena::take_usage();
    as_product(|| run(scenario, &world, &files, &recorder, memory));
    assert_eq!(files.open_count(), 0, "a file is left open");
    Boot {
        published: files.published(),
        reports: recorder.reports.take(),
        log: world.into_log(),
        arena: arena::take_usage(),
    }
}

fn run(
    scenario: &Scenario,
    world: &World<'_>,
    files: &MemoryFiles,
    recorder: &Recorder<'_>,
    memory: &mut Memory,
) {
    let (clock, entropy) = (recorder.clock, &SeededEntropy::new(scenario.seed));
    let cmdline = Cmdline::new(&scenario.cmdline);
    let settings = Settings::load(
        Sources {
            cmdline,
            file: Ok(""),
            flags: &[],
        },
        &mut |complaint| panic!("{complaint}"),
    );
    let mut tables = Tables::default();
    let stack = Stack::new(
        stack::Platform {
            links: world,
            clock,
            entropy,
            arguments: Arguments::new(cmdline),
        },
        Purpose::Fetch,
        stack::Memory::new(&mut tables, &mut memory.stack),
    );
    let host = Host {
        clock,
        entropy,
        files,
        net: &stack,
    };
    let sinks = settings.report.iter().zip(&mut memory.queues);
    let outboxes: Vec<_> = sinks
        .map(|(sink, queue)| Outbox::new(*sink, queue, None, clock))
        .collect();
    let reporter = Reporter::new(clock, entropy, recorder, &outboxes, settings.heartbeat);
    let source = match scenario.source.as_str() {
        POINTER_PATH => Source::Path(POINTER_PATH),
        url => Source::Url(url),
    };
    let job = settings.job(source).expect("valid settings");
    let fetching = async {
        reporter.start("fetch");
        reporter.finished(&fetch::run(host, &job, &reporter, &mut memory.workspace).await);
    };
    let work = async {
        select(fetching, reporter.heartbeats()).await;
        reporter
            .flush(Duration::from_secs(1), Retries::UntilLimit)
            .await;
    };
    let access = Access {
        ca: settings.report_ca,
        token: settings.report_token,
        ..Access::default()
    };
    let mut deliveries: Vec<_> = (outboxes.iter().zip(&mut memory.couriers))
        .map(|(outbox, buffers)| {
            Box::pin(report::deliver(host, &reporter, outbox, access, buffers))
        })
        .collect();
    let tasks = pin!(select(work, select_slice(Pin::new(&mut deliveries[..]))));
    stack.start();
    poll_until(scenario.ends_at, world, clock, &stack, tasks);
}

/// Polls only when the real loop would wake, so that a forgotten wake-up shows as a hang.
fn poll_until(
    end: Millis,
    world: &World<'_>,
    clock: &VirtualClock,
    stack: &Stack<'_>,
    mut tasks: Pin<&mut impl Future>,
) {
    let mut polls = 0;
    while clock.now().as_millis() < end {
        stack.poll();
        if tasks
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_ready()
        {
            break;
        }
        let before = clock.now();
        as_equipment(|| world.run_until_news(end.min(clock.take_wake().as_millis())));
        polls = if clock.now() == before { polls + 1 } else { 0 };
        assert!(
            polls < MOST_POLLS_AT_ONCE,
            "the machine spins at {before:?}"
        );
    }
}

struct Recorder<'a> {
    clock: &'a VirtualClock,
    seq: Cell<u64>,
    reports: RefCell<Vec<Report>>,
}

impl Outlet for Recorder<'_> {
    fn boot_id(&self) -> &str {
        "simulated"
    }

    fn next_seq(&self) -> u64 {
        self.seq.update(|seq| seq + 1);
        self.seq.get()
    }

    fn machine(&self) -> report::Identity {
        report::Identity::default()
    }

    fn record(&self, json: &str) {
        let at = self.clock.now().as_millis();
        as_equipment(|| {
            self.reports.borrow_mut().push(Report {
                at,
                json: json.into(),
            })
        });
    }

    fn show(&self, _: &dyn Display) {}
}
