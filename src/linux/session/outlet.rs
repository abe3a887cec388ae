//! Where this process's reports come from and are shown.

use std::cell::{Cell, OnceCell};
use std::fmt::Display;

use ignfetch::failure::State;
use ignfetch::host::{Entropy, Network};
use ignfetch::report::{Banner, Identity, News, Outlet, Shown};

use super::boot::{self, Boot};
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
    /// `own_id` and `own_seq` number the reports where there is no boot to share.
    own_id: String,
    own_seq: Cell<u64>,
    machine_id: OnceCell<String>,
    /// The worst among all this process's reports so far.
    pub worst_state: Cell<State>,
    /// Whether the report being shown is one of a failed stage.
    is_final_failure: Cell<bool>,
}

impl<'a> ProcessOutlet<'a> {
    pub fn new(setup: &'a Setup, poller: &'a Poller, net: &'a dyn Network) -> Self {
        Self {
            consoles: setup.consoles(poller),
            standard_output: Consoles::new(Audience::StandardOutput, poller),
            boot: (setup.role != Role::Command).then(Boot::join).flatten(),
            setup,
            net,
            own_id: random_uuid(&SystemEntropy::default()),
            own_seq: Cell::new(0),
            machine_id: OnceCell::new(),
            worst_state: Cell::new(State::Ok),
            is_final_failure: Cell::new(false),
        }
    }

    /// A NIC's driver may load long after the first report. So a stand-in for its MAC is kept only
    /// once the machine has an address, and reports can leave under that id.
    fn settled_machine_id(&self, machine: &Identity, is_lasting: bool) -> Option<&String> {
        self.machine_id.get().or_else(|| {
            let candidate =
                Some(&*machine.id).filter(|_| is_lasting || !machine.addresses.is_empty());
            let id = match &self.boot {
                Some(boot) => boot.settle_machine_id(candidate)?,
                None => candidate?.to_owned(),
            };
            Some(self.machine_id.get_or_init(|| id))
        })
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
        let (mut machine, is_lasting) = machine::identify();
        machine.switches = self.net.switches();
        machine.ignition = printable(self.setup.ignition_version());
        let assigned = self
            .net
            .status()
            .into_iter()
            .flat_map(|status| status.addresses);
        let addresses = assigned.map(|assigned| assigned.cidr.address());
        machine.addresses = addresses.take(machine.addresses.capacity()).collect();
        if machine.id.is_empty() {
            machine.id = printable(self.boot_id());
        }
        if let Some(id) = self.settled_machine_id(&machine, is_lasting) {
            machine.id = printable(id);
        }
        machine
    }

    fn observe(&self, news: News<'_>) {
        self.worst_state.update(|worst| worst.max(news.state));
        self.is_final_failure.set(news.state == State::Failed);
        notes::keep_last_report(news);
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
        if let Banner::Fault(explanation) = report.banner
            && self.is_final_failure.get()
            && self.setup.is_early_boot()
        {
            boot::save_explanation(explanation);
        }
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
