//! What follows the fetch. The matrix covers powering off.

use std::fs;

use kit::json;

use crate::image::Arch;
use crate::rig::Rig;
use crate::verdict::Verdict;

/// Leaves ignfetch a child that has exited, as an earlier stage of a boot might.
const EARLIER_INIT: &str = "
    busybox true &
    exec /init
";
const NEXT_INIT: &str = r#"
    echo "pid $$ got $# arguments: $*"
    echo "out: $(busybox stat -c '%a' /run/ignfetch/user.ign) $(/usr/bin/ignfetch verify /run/ignfetch/user.ign >/dev/null 2>&1 && echo valid)"
    echo "left over: $(busybox ps -o stat,comm | busybox grep -c -E '^Z|ignfetch|init$')"
    busybox ip link add probe type dummy && echo "the kernel could ask for a module"
    busybox poweroff -f
"#;

#[test]
fn exec_takes_over_pid_1_with_the_config_in_place_and_no_process_left() {
    let mut rig = Rig::new(Arch::X86_64);
    rig.sandbox.write("tree/earlier", EARLIER_INIT);
    rig.sandbox.write("tree/next", NEXT_INIT);
    let tree = rig.sandbox.path("tree");
    fs::create_dir(format!("{tree}/bin")).unwrap();
    fs::copy(Arch::X86_64.busybox(), format!("{tree}/bin/busybox")).unwrap();
    rig.build_with(&["--include", &tree, "--module", "dummy"]);
    rig.append(r#"ignfetch.exec="busybox sh /next a b" rdinit=/bin/busybox -- sh /earlier"#);
    let mut guest = rig.offer_pointer().boot();
    guest.expect_success();
    guest.expect_power_off();
    let console = guest.console();
    for line in [
        "pid 1 got 2 arguments: a b",
        "out: 600 valid",
        "left over: 0",
        "the kernel could ask for a module",
    ] {
        assert!(console.contains(line), "no {line:?} in\n{console}");
    }
}

#[test]
fn an_exec_that_cannot_run_is_reported_and_the_machine_stays_up() {
    let mut rig = Rig::new(Arch::Aarch64);
    rig.append("ignfetch.exec=/sbin/absent ignfetch.heartbeat=1");
    let guest = rig.offer_pointer().boot();
    guest.expect_success();
    let report = guest.wait_for_reports(2, |report| report.event() == "done");
    let evidence = json!({ "program": "/sbin/absent", "error": "No such file" });
    report.expect("HOST_IO", "failed", evidence);
    kit::wait_until("the report is repeated", || {
        guest.console().matches("HOST_IO").count() > 4
    });
    let numbers: Vec<_> = guest.reports().iter().map(|r| r["seq"].as_u64()).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b), "{numbers:?}");
}
