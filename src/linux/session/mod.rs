//! Wires the machine, the network and the reporter together, and runs one task among them.

pub mod boot;
mod context;
mod observer;
mod outlet;
mod setup;

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::time::Duration;

use embassy_futures::join::join3;
use embassy_futures::select::{select, select_slice, select5};
use ignfetch::failure::{Failure, State};
use ignfetch::fetch::Workspace;
use ignfetch::host::Host;
use ignfetch::http;
use ignfetch::net::Startup;
use ignfetch::report::{self, Access, MOST_SINKS, Outbox, PendingStore, Queue, Reporter, Retries};
use ignfetch::time::Clock;
use static_cell::ConstStaticCell;

use crate::host::{LocalFiles, Poller, SystemEntropy, variable};
use crate::net::{self, Networks};
use crate::sys::arena;
use outlet::ProcessOutlet;
pub use setup::{Role, Setup};

/// How long the last reports may keep a process from ending.
const LINGER: Duration = Duration::from_secs(1);
/// Nothing waits for a failed stage, and its report is the one that matters most.
const LINGER_AFTER_FAILURE: Duration = Duration::from_secs(3);

// Each is taken once: a process has one session, and a session one fetch.
static QUEUES: ConstStaticCell<[Queue; MOST_SINKS]> =
    ConstStaticCell::new([const { Queue::new() }; _]);
static BUFFERS: ConstStaticCell<[http::Buffers; MOST_SINKS]> =
    ConstStaticCell::new([const { http::Buffers::new() }; _]);
static WORKSPACE: ConstStaticCell<Workspace> = ConstStaticCell::new(Workspace::new());

pub struct Session<'a> {
    pub setup: &'a Setup,
    /// What a fetch runs on. Its spool is in the directory of `out`.
    pub host: Host<'a>,
    pub poller: &'a Poller,
    pub reporter: &'a Reporter<'a>,
    outboxes: &'a [Outbox<'a>],
    outlet: &'a ProcessOutlet<'a>,
    networks: &'a Networks,
    may_rescue: Cell<Option<bool>>,
    startup: Cell<Startup>,
}

/// Runs `task` while heartbeats, delivery and the network go on beside it, then gives the last
/// reports a moment to get out. Call it once in a process.
pub fn run<T>(setup: &Setup, task: impl AsyncFnOnce(&Session<'_>) -> T) -> T {
    let (mut task, mut output) = (Some(task), None);
    open(setup, &mut |session| {
        if let Some(task) = task.take() {
            // Pinned where it is made: each move of a future this large costs as much stack again.
            let task = pin!(task(session));
            session.drive(pin!(async { output = Some(task.await) }));
        }
    });
    output.expect("a session runs its task to the end")
}

/// Not generic, so that the binary holds it once.
fn open(setup: &Setup, body: &mut dyn FnMut(&Session<'_>)) {
    let settings = &setup.settings;
    let poller: &'static Poller = Box::leak(Box::new(Poller::new()));
    let manager = match setup.role {
        Role::Init => net::Manager::Nobody,
        _ if setup.is_early_boot() => net::Manager::Initramfs,
        _ if setup.follows_first_boot => net::Manager::FirstBoot,
        _ => net::Manager::System,
    };
    let networks = Networks::start(settings.net, manager, !settings.report.is_empty(), poller);
    let host = Host {
        clock: poller,
        entropy: &SystemEntropy::default(),
        files: &LocalFiles::publishing_to(settings.out, poller),
        net: networks.for_fetch(),
    };
    let outlet = ProcessOutlet::new(setup, poller, networks.for_reports());
    let store = outlet.boot.as_ref().map(|boot| boot as &dyn PendingStore);
    let outboxes: Vec<_> = (settings.report.iter().zip(QUEUES.take()))
        .map(|(sink, queue)| Outbox::new(*sink, queue, store, poller))
        .collect();
    let reporter = Reporter::new(poller, host.entropy, &outlet, &outboxes, settings.heartbeat);
    if setup.role != Role::Command {
        reporter.name_the_machine();
    }
    if setup.role != Role::Unit {
        reporter.expect_no_successor();
    }
    body(&Session {
        setup,
        host,
        poller,
        reporter: &reporter,
        outboxes: &outboxes,
        outlet: &outlet,
        networks: &networks,
        may_rescue: Cell::new(setup.follows_first_boot.then_some(false)),
        startup: Cell::new(if setup.is_early_boot() {
            Startup::NotBegun
        } else {
            Startup::Over
        }),
    });
}

impl Session<'_> {
    /// Reports the start of a stage, and what was wrong with the settings.
    pub fn start(&self, stage: &str) {
        self.reporter.start(stage);
        self.warn_of_settings();
    }

    /// The memory for this session's one fetch.
    pub fn workspace(&self) -> &'static mut Workspace {
        WORKSPACE.take()
    }

    /// Whether reports may go out through smoltcp while the kernel has no address. Without this
    /// call they may only in early boot, once one of them has told of a fault. So a healthy boot's
    /// NICs are left alone.
    pub fn allow_rescue(&self, is_allowed: bool) {
        self.may_rescue.set(Some(is_allowed));
        self.poller.wake_at(self.poller.now());
    }

    /// Whether `fault` is not worth a report, as the boot's network may still be coming up.
    pub fn network_is_starting(&self, fault: &Failure) -> bool {
        let mut startup = self.startup.get();
        let is_starting = startup.excuses(fault, self.poller.now());
        self.startup.set(startup);
        is_starting
    }

    /// Once in a boot is enough, though each of its processes reads the same settings.
    pub fn warn_of_settings(&self) {
        for warning in self.setup.warnings(self.host.files) {
            let boot = self.outlet.boot.as_ref();
            if boot.is_none_or(|boot| boot.is_first_to_tell(&warning.to_string())) {
                self.reporter.warn(&warning);
            }
        }
    }

    fn drive(&self, task: Pin<&mut dyn Future<Output = ()>>) {
        let work = async {
            select(task, self.reporter.heartbeats()).await;
            self.show_arena_if_asked();
            self.linger().await;
        };
        let all = pin!(select5(
            work,
            self.deliver(),
            self.warn_of_network(),
            self.outlet.consoles.keep_writing(),
            self.outlet.standard_output.keep_writing(),
        ));
        let has_told_of_fault = || self.outlet.worst_state.get() >= State::Waiting;
        let may_rescue = || self.may_rescue.get().unwrap_or_else(has_told_of_fault);
        self.poller.block_on(self.networks.drive(all, &may_rescue));
    }

    async fn deliver(&self) -> ! {
        let settings = &self.setup.settings;
        let host = Host {
            net: self.networks.for_reports(),
            ..self.host
        };
        let access = Access {
            ca: settings.report_ca,
            token: settings.report_token,
            proxy: settings.report_proxy,
            ntp: settings.ntp,
        };
        // Boxed, so that memory is spent only on the sinks that there are.
        let mut deliveries: Vec<_> = (self.outboxes.iter().zip(BUFFERS.take()))
            .map(|(outbox, buffers)| {
                Box::pin(report::deliver(
                    host,
                    self.reporter,
                    outbox,
                    access,
                    buffers,
                ))
            })
            .collect();
        select_slice(Pin::new(&mut deliveries[..])).await.0
    }

    async fn warn_of_network(&self) -> ! {
        loop {
            self.reporter.warn(&self.networks.warning().await);
        }
    }

    fn show_arena_if_asked(&self) {
        if variable("IGNFETCH_SHOW_ARENA").is_some() {
            let (peak, size) = (arena::high_water_mark(), arena::SIZE);
            self.reporter.say(&format_args!(
                "arena: at most {peak} of {size} bytes in use"
            ));
        }
    }

    async fn linger(&self) {
        let limit = if self.reporter.has_failed() {
            LINGER_AFTER_FAILURE
        } else {
            LINGER
        };
        // PID 1 has only just begun to bring the network up, and no later process will deliver.
        let retries = match self.setup.role {
            Role::Init => Retries::UntilLimit,
            Role::Unit | Role::Command => Retries::Once,
        };
        join3(
            self.reporter.flush(limit, retries),
            self.outlet.consoles.drain(limit),
            self.outlet.standard_output.drain(limit),
        )
        .await;
    }
}
