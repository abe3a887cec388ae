//! Consoles of a real kernel.

use std::fs;

use kit::guest::HOST;
use kit::{Behaviour, Report, untangled, wait_until};

use crate::image::Arch;
use crate::rig::Rig;
use crate::verdict::Verdict;

#[test]
fn every_active_console_gets_the_report_and_a_missing_one_blocks_nothing() {
    let mut rig = Rig::new(Arch::X86_64);
    let log = rig.sandbox.path("hvc0.log");
    rig.qemu(&format!("-chardev file,id=hvc,path={log}"));
    rig.qemu("-device virtio-serial-pci -device virtconsole,chardev=hvc");
    rig.append("console=hvc0 console=ttyUSB0");
    let guest = rig.offer_pointer().boot();
    let done = guest.expect_success();
    wait_until("hvc0 has the report", || {
        Report::all_in(&untangled(&fs::read_to_string(&log).unwrap())).contains(&done)
    });
}

#[test]
fn a_machine_with_no_console_at_all_still_reports() {
    let mut rig = Rig::new(Arch::X86_64);
    let sink = rig.sandbox.sink();
    let report = format!("ignfetch.report={}", sink.url_at(HOST, "/v1/reports"));
    // This replaces the usual kernel arguments.
    rig.qemu_words(&["-append", &format!("console=ttyUSB0 {report}")]);
    rig.cluster.server.play(Behaviour::Status(500));
    let guest = rig.offer_pointer().boot();
    sink.wait_for_code("HTTP_5XX");
    assert!(guest.reports().is_empty());
}
