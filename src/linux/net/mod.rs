//! The network back ends, and the choice between them.

mod hardware;
mod kernel;
mod links;
mod listener;
mod loans;
mod netlink;
pub mod znet;

use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::task::Poll;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::Failure;
use ignfetch::host::Network;
use ignfetch::net::args::Arguments;
use ignfetch::net::stack::{Memory, Platform, Purpose, Stack, Tables, buffer_size};
use ignfetch::net::{Backend, Need, Overlay, Rescue};
use static_cell::{ConstStaticCell, StaticCell};

use crate::host::{Poller, SystemEntropy, entries, kernel_cmdline, read_start};
use hardware::Sysfs;
use kernel::Kernel;
use links::PacketLinks;

/// A connection attempt may have two sockets for each of two addresses.
static FOR_FETCH: Storage<{ buffer_size(4) }> = Storage::new();
static FOR_RESCUE: Storage<{ buffer_size(0) }> = Storage::new();

/// Who looks after the machine's network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    /// ignfetch is PID 1.
    Nobody,
    /// The image's network manager, which may fail.
    Initramfs,
    /// The real root's network manager, which emergency mode does not start.
    FirstBoot,
    /// A running system.
    System,
}

pub struct Networks {
    kernel: &'static Kernel<'static>,
    arguments: Arguments<'static>,
    /// The fetch's stack, if that is smoltcp.
    stack: Option<&'static Stack<'static>>,
    rescue: Option<Rescue<'static>>,
    for_fetch: &'static dyn Network,
    for_reports: &'static dyn Network,
}

impl Networks {
    /// Call this once in a process.
    pub fn start(
        choice: Backend,
        manager: Manager,
        has_sinks: bool,
        poller: &'static Poller,
    ) -> Self {
        let cmdline = Cmdline::new(dracut_cmdline().leak());
        let kernel = forever(Kernel::new(poller, cmdline));
        let mut networks = Self {
            kernel,
            arguments: Arguments::new(cmdline),
            stack: None,
            rescue: None,
            for_fetch: kernel,
            for_reports: kernel,
        };
        if choice == Backend::Smoltcp || (choice, manager) == (Backend::Auto, Manager::Nobody) {
            let stack = FOR_FETCH.build(Purpose::Fetch, poller, cmdline);
            stack.start();
            networks.stack = Some(stack);
            networks.for_fetch = forever(Overlay {
                base: kernel,
                stack,
            });
            networks.for_reports = networks.for_fetch;
        }
        if choice == Backend::Auto && manager != Manager::System && has_sinks {
            let (base, stack) = (
                networks.for_fetch,
                FOR_RESCUE.build(Purpose::Rescue, poller, cmdline),
            );
            let need = match manager {
                Manager::Nobody => Need::UnmetArguments,
                Manager::FirstBoot => Need::Emergency,
                Manager::Initramfs | Manager::System => Need::NoAddress,
            };
            networks.rescue = Some(Rescue::new(base, need, stack, poller));
            networks.for_reports = forever(Overlay { base, stack });
        }
        networks
    }

    pub fn for_fetch(&self) -> &dyn Network {
        self.for_fetch
    }

    pub fn for_reports(&self) -> &dyn Network {
        self.for_reports
    }

    /// Runs `future`, and beside it whatever keeps the network up. No socket works outside it.
    pub async fn drive<F: Future>(&self, future: F, may_rescue: &dyn Fn() -> bool) -> F::Output {
        let mut future = pin!(future);
        let output = poll_fn(|context| {
            self.poll(may_rescue());
            future.as_mut().poll(context)
        })
        .await;
        if let Some(rescue) = &self.rescue {
            rescue.stop();
            self.give_nics_back();
        }
        output
    }

    /// Whoever has set up one NIC may be waiting for a link or a lease on the others asked for.
    fn give_nics_back(&self) {
        loans::give_back(&|nic| {
            let mut nic = nic.clone();
            nic.aliases = Sysfs::system().predictable_names(&nic).collect();
            let has_address = (self.kernel.status()).is_some_and(|it| !it.addresses.is_empty());
            (has_address || self.stack.is_some()) && self.arguments.asks_for(&nic)
        });
    }

    /// The next `NET_RESCUED`.
    pub async fn warning(&self) -> Failure {
        poll_fn(|_| {
            self.rescue
                .as_ref()
                .and_then(Rescue::take_warning)
                .map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    fn poll(&self, may_rescue: bool) {
        if let Some(stack) = self.stack {
            stack.poll();
        }
        if let Some(rescue) = &self.rescue {
            if rescue.poll(may_rescue) {
                self.give_nics_back();
            }
            self.kernel
                .set_autoconfiguration(rescue.autoconfiguration());
        }
    }
}

/// Room for one stack, which takes no memory until it is used.
struct Storage<const BYTES: usize> {
    buffer: ConstStaticCell<[u8; BYTES]>,
    tables: StaticCell<Tables<'static>>,
    stack: StaticCell<Stack<'static>>,
}

impl<const BYTES: usize> Storage<BYTES> {
    const fn new() -> Self {
        Self {
            buffer: ConstStaticCell::new([0; BYTES]),
            tables: StaticCell::new(),
            stack: StaticCell::new(),
        }
    }

    #[inline(never)]
    fn build(
        &'static self,
        purpose: Purpose,
        poller: &'static Poller,
        cmdline: Cmdline<'static>,
    ) -> &'static Stack<'static> {
        let platform = Platform {
            links: forever(PacketLinks::new(poller, cmdline, purpose)),
            clock: poller,
            entropy: forever(SystemEntropy::default()),
            arguments: Arguments::new(cmdline),
        };
        let memory = Memory::new(self.tables.init_with(Tables::default), self.buffer.take());
        (self.stack.uninit()).write(Stack::new(platform, purpose, memory))
    }
}

fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// The kernel's arguments among those that dracut reads from files, in dracut's order.
fn dracut_cmdline() -> String {
    let mut text = String::new();
    let before = conf_files("/etc/cmdline.d")
        .into_iter()
        .chain(["/etc/cmdline".into()]);
    before.for_each(|path| append_arguments(&mut text, &path));
    text.push_str(kernel_cmdline());
    text.push('\n');
    conf_files("/run/initramfs/cmdline.d")
        .iter()
        .for_each(|path| append_arguments(&mut text, path));
    text
}

fn conf_files(directory: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in entries(directory) {
        if path
            .extension()
            .is_some_and(|extension| extension == "conf")
        {
            files.insert(files.partition_point(|earlier| *earlier < path), path);
        }
    }
    files
}

fn append_arguments(text: &mut String, path: &Path) {
    const LONGEST: usize = 16 * 1024;
    let bytes = read_start(path, LONGEST.saturating_sub(text.len())).unwrap_or_default();
    for line in String::from_utf8_lossy(&bytes)
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        text.extend([line, "\n"]);
    }
}
