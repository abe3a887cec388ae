//! What the follower costs a node that stays stuck.

use kit::guest::{HOST, PATIENCE, coreos_system, shell};
use kit::{Process, Sandbox, json};

use crate::boot::qemu;
use crate::rig::dist;
use crate::table::Table;

/// It fails a few seconds after each start, having logged as much as a real one. Each restart makes
/// the follower ask systemd as well as the journal.
const KUBELET: &str = r#"[Service]
Restart=always
RestartSec=10
ExecStart=sh -c 'seq -f "I0101 00:00:00.000000 1 flags.go:64] FLAG: --flag-%%g=value" 200; sleep 3; echo "Error: failed to run Kubelet"; exit 1'"#;
/// The follower's unit counts the programs that it starts too. Its looks have become rarest after 5 minutes.
const METER: &str = r#"[Service]
StandardOutput=file:/dev/console
ExecStart=sh -c 'used() { systemctl show --value -p CPUUsageNSec ignfetch-firstboot; }; sleep 300; a=$$(used); sleep 120; echo "follower used $$(($$(used) - a)) ns"'"#;
const WINDOW_NS: f64 = 120e9;

pub fn measure(table: &mut Table) {
    let sandbox = Sandbox::new();
    let (sink, system) = (sandbox.sink(), coreos_system("x86_64"));
    let unit = |(name, text)| {
        let contents = format!("{text}\n[Install]\nWantedBy=multi-user.target\n");
        json!({"name": name, "enabled": true, "contents": contents})
    };
    let units = [("kubelet.service", KUBELET), ("meter.service", METER)].map(unit);
    let config = json!({"ignition": {"version": "3.3.0"}, "systemd": {"units": units}});
    let lay_out =
        r#"cat "$1/initrd.img" "$2" >"$3/initrd.img"; cp --sparse=always "$1/disk.img" "$3""#;
    shell(
        lay_out,
        &[&system, &dist("x86_64", "overlay.img"), &sandbox.path("")],
    );
    let arguments = format!(
        "quiet root=LABEL=root rw ip=dhcp ignition.firstboot ignition.platform.id=qemu mitigations=off ignfetch.report={}",
        sink.url_at(HOST, "/v1/reports")
    );
    let machine = [
        ["x86_64", "--memory=512"],
        ["--kernel", &format!("{system}/vmlinuz")],
        ["--initrd", &sandbox.path("initrd.img")],
        ["--disk", &sandbox.path("disk.img")],
        [
            "--pointer",
            &sandbox.write("config.ign", config.to_string()),
        ],
        ["--append", &arguments],
    ];
    let mut qemu = qemu(
        &[
            machine.as_flattened(),
            &["--", "-icount", "shift=0,sleep=on"],
        ]
        .concat(),
    );
    let guest = Process::start(qemu.env("IGNFETCH_QEMU_ACCEL", "tcg")).patient_for(2 * PATIENCE);
    let used: f64 = guest.wait_for("the meter's result", |output| {
        let (_, rest) = output.stdout.split_once("follower used ")?;
        rest.split_once(" ns")?.0.parse().ok()
    });
    assert!(
        sink.reports()
            .iter()
            .any(|it| it.code() == "JOIN_KUBELET_RESTARTS")
    );
    let share = 100.0 * used / WINDOW_NS;
    table.row(
        "The follower's CPU on a node whose kubelet keeps failing, with the programs that it starts",
        &format!("{share:.2}%"),
        "",
        "under 0.5%",
        share > 0.0 && share < 0.5,
    );
}
