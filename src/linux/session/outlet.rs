//! Where this process's reports come from and are shown.

use std::cell::{Cell, OnceCell};
use std::fmt::Display;

use ignfetch::host::{Entropy, Network};
use ignfetch::report::{Identity, News, Outlet, Shown};

use super::boot::Boot;
use super::{Role, Setup};
use crate::host::machine::{self, printable};
use crate::host::{Audience, Consoles, Poller, SystemEntropy};
use crate::sys::notes;

pub struct ProcessOutlet<'a> {
    pub consoles: Consoles<'a>,
    /// Bare reports for the `json` setting.
    pub standard_output: Consoles<'a>,
    pub boot: Option<Boot>,
    setup: &'a Setup,
    net: &'a dyn Network,
    /// These two number the reports where there is no boot to share.
    own_id: String,
    own_seq: Cell<u64>,
    machine_id: OnceCell<String>,
}

impl<'a> ProcessOutlet<'a> {
    pub fn new(setup: &'a Setup, poller: &'a Poller, net: &'a dyn Network) -> Self {
        Self {
            consoles: Consoles::new(setup.audience(), poller),
            standard_output: Consoles::new(Audience::StandardOutput, poller),
            boot: (setup.role != Role::Command).then(Boot::join).flatten(),
            setup,
            net,
            own_id: random_uuid(&SystemEntropy::default()),
            own_seq: Cell::new(0),
            machine_id: OnceCell::new(),
        }
    }

    fn first_machine_id(&self, found: &str) -> String {
        let own = if found.is_empty() {
            self.boot_id()
        } else {
            found
        };
        (self.boot.as_ref()).map_or_else(|| own.to_owned(), |boot| boot.settle_machine_id(own))
    }
}

impl Outlet for ProcessOutlet<'_> {
    fn boot_id(&self) -> &str {
        self.boot.as_ref().map_or(&self.own_id, |boot| &boot.id)
    }

    fn next_seq(&self) -> u64 {
        self.own_seq.update(|seq| seq + 1);
        self.boot
            .as_ref()
            .map_or(self.own_seq.get(), Boot::next_seq)
    }

    fn machine(&self) -> Identity {
        let mut machine = machine::describe();
        let id = self
            .machine_id
            .get_or_init(|| self.first_machine_id(&machine.id));
        machine.id = printable(id);
        machine.switches = self.net.switches();
        machine.ignition = printable(self.setup.ignition_version());
        let assigned = self
            .net
            .status()
            .into_iter()
            .flat_map(|status| status.addresses);
        let addresses = assigned.map(|assigned| assigned.cidr.address());
        machine.addresses = addresses.take(machine.addresses.capacity()).collect();
        machine
    }

    fn observe(&self, news: News<'_>) {
        notes::note_report(news);
    }

    fn record(&self, json: &str) {
        if self.setup.settings.json {
            self.standard_output.write(&format_args!("{json}\n"));
        }
    }

    fn show(&self, lines: &dyn Display) {
        self.consoles.write(lines);
    }

    fn show_report(&self, report: Shown<'_>) {
        self.consoles.show(report);
    }
}

/// Shaped like the kernel's boot id: a version 4 UUID.
fn random_uuid(entropy: &dyn Entropy) -> String {
    let (high, low) = (entropy.random(), entropy.random());
    format!(
        "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
        high >> 32,
        (high >> 16) & 0xffff,
        high & 0xfff,
        (low >> 50) | 0x8000,
        low & 0xffff_ffff_ffff
    )
}
