//! `qemu/firmware`: the library with no operating system beneath it.

use std::process::Command;

use kit::guest::Guest;
use kit::{Behaviour, Process, Value, json};

use crate::image::{Arch, script};
use crate::rig::{Rig, master_config};

fn boot(rig: &Rig, name: &str, pointer: &str, arguments: &str) -> Guest {
    let mut boot = script("qemu/firmware/boot");
    boot.args([
        "--isolated",
        &rig.sandbox.write("pointer.ign", pointer),
        arguments,
    ]);
    Guest::start(&format!("boot/firmware-{name}"), &mut boot)
}

#[test]
fn it_gets_a_lease_waits_for_the_mcs_verifies_the_config_and_tells_a_collector() {
    let rig = Rig::new(Arch::Aarch64);
    let collector = |words: &str| {
        let mut command = Command::new(kit::binary("ignfetch-collector"));
        Process::start(
            command
                .args(words.split(' '))
                .current_dir(rig.sandbox.path("")),
        )
    };
    let server = collector("serve");
    server.wait_for_text("listening on");
    rig.cluster.server.play(Behaviour::Absent);
    let pointer = rig.pinned_pointer(&master_config());
    let mut guest = boot(
        &rig,
        "healthy",
        &pointer,
        "ignfetch.report=http://10.0.2.2:9622/v1/reports",
    );
    let refused = guest.wait_for_code("TCP_REFUSED");
    assert_eq!(refused["machine"]["addresses"][0], "10.0.2.15");

    rig.cluster.server.play(Behaviour::Serve);
    let console = guest.finish();
    let done = guest.reports().pop().unwrap();
    done.expect("", "ok", json!({"bytes": master_config().len()}));
    assert!(console.contains("firmware: the config has "), "{console}");
    let fleet: Value = collector("status --json")
        .finish()
        .success()
        .stdout
        .parse()
        .unwrap();
    assert_eq!(
        [&fleet[0]["id"], &fleet[0]["state"]],
        ["52:54:00:12:34:56", "ok"]
    );
}

#[test]
fn it_gives_up_neither_a_config_with_another_hash_nor_one_that_does_not_fit() {
    let rig = Rig::new(Arch::Aarch64);
    let large = json!({"ignition": {"version": "3.2.0"}, "padding": "x".repeat(3 << 20)});
    rig.cluster
        .mcs
        .set_pool("large", large.to_string().as_bytes());
    for (code, pointer) in [
        ("HASH_MISMATCH", rig.pinned_pointer(b"another config")),
        ("HOST_NO_SPACE", rig.pointer().replace("/master", "/large")),
    ] {
        let mut guest = boot(&rig, code, &pointer, "ignfetch.attempts=1");
        let console = guest.finish();
        guest
            .reports()
            .pop()
            .unwrap()
            .expect(code, "failed", json!({}));
        assert!(!console.contains("firmware: "), "{console}");
    }
}
