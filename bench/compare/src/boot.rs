//! The images, and boots of them under QEMU. Boots are timed by when lines arrive on the console.

use std::fs;
use std::process::Command;
use std::time::Instant;

use kit::guest::{HOST, PATIENCE, coreos_system, shell};
use kit::{Cluster, Process, Sandbox, pointer, repository};

use crate::rig::dist;
use crate::table::{Table, interleaved, milliseconds};

const ARCHITECTURES: [&str; 3] = ["x86_64", "aarch64", "s390x"];

fn mib_of(path: &str) -> f64 {
    fs::metadata(path).unwrap().len() as f64 / f64::from(1 << 20)
}

pub fn size(table: &mut Table) {
    let sizes = ARCHITECTURES.map(|architecture| mib_of(&dist(architecture, "ignfetch")));
    table.row(
        "Static binary: x86_64, aarch64, s390x",
        &format!("{} MiB", sizes.map(|size| format!("{size:.2}")).join(", ")),
        &format!(
            "Ignition {:.1} MiB on x86_64",
            mib_of(kit::ignition::BINARY)
        ),
        "1.5 MiB",
        sizes.iter().all(|&size| size <= 1.5),
    );
}

fn write_pointer(sandbox: &Sandbox, cluster: &Cluster, pool: &str) -> String {
    let url = cluster.server.url_at(HOST, &format!("/config/{pool}"));
    sandbox.write("pointer.ign", pointer("3.2.0", &url, cluster.authority))
}

/// Takes the arguments of `qemu/boot`.
pub fn qemu(arguments: &[&str]) -> Command {
    let mut qemu = Command::new(repository().join("qemu/boot"));
    qemu.arg("--isolated").args(arguments);
    qemu
}

fn seconds_between(arguments: &[&str], from: &str, to: &str) -> f64 {
    let guest = Process::start(&mut qemu(arguments)).patient_for(PATIENCE);
    guest.wait_for_text(from);
    let began = Instant::now();
    guest.wait_for_text(to);
    began.elapsed().as_secs_f64()
}

/// The uptime at which systemd logs `text`, by a clock that counts a nanosecond for each instruction
/// and real time while the guest waits. That leaves out what the emulator spends on translating code.
fn counted_seconds_until(arguments: &[&str], text: &str) -> f64 {
    let with_timestamps = ["--append", "systemd.log_target=kmsg printk.devkmsg=on"];
    let counting = ["--", "-icount", "shift=0,sleep=on"];
    let mut qemu = qemu(&[arguments, &with_timestamps, &counting].concat());
    let guest = Process::start(qemu.env("IGNFETCH_QEMU_ACCEL", "tcg")).patient_for(PATIENCE);
    guest.wait_for(text, |output| {
        let mut lines = output.stdout.lines().filter(|line| line.contains(text));
        lines.find_map(|line| {
            let (before, _) = line.split_once("] systemd[1]:")?;
            before.rsplit('[').next()?.trim().parse().ok()
        })
    })
}

const INIT: &str = "Run /init as init process";

pub fn standalone(table: &mut Table) {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let pointer = write_pointer(&sandbox, &cluster, "master");
    for architecture in ARCHITECTURES {
        let stock_image = dist(architecture, "stock.img");
        let boot = |more: &[&str], done| {
            seconds_between(
                &[&[architecture, "--pointer", &pointer], more].concat(),
                INIT,
                done,
            )
        };
        let [ours, stock] = interleaved(
            5,
            [&|| boot(&[], r#""event":"done","state":"ok""#), &|| {
                boot(
                    &["--initrd", &stock_image],
                    "Ignition finished successfully",
                )
            }],
        );
        table.row(
            &format!("Standalone on {architecture}, from `/init` to the config"),
            &format!("{}: {:.2} times", milliseconds(ours), ours / stock),
            &format!("busybox, kmod, udhcpc and Ignition {}", milliseconds(stock)),
            "0.5 times",
            ours <= 0.5 * stock,
        );
    }
}

pub fn drop_in(table: &mut Table) {
    let sandbox = Sandbox::new();
    let (cluster, sink) = (sandbox.cluster(), sandbox.sink());
    let pointer = write_pointer(&sandbox, &cluster, "worker");
    let system = coreos_system("x86_64");
    let (stock_initrd, initrd) = (format!("{system}/initrd.img"), sandbox.path("initrd.img"));
    let overlay = dist("x86_64", "overlay.img");
    shell(
        r#"cat "$1" "$2" >"$3""#,
        &[&stock_initrd, &overlay, &initrd],
    );
    let arguments = format!(
        "root=LABEL=root rw ip=dhcp ignition.firstboot ignition.platform.id=qemu mitigations=off \
        systemd.show_status=yes ignfetch.report={}",
        sink.url_at(HOST, "/v1/reports")
    );
    let boot = |initrd: &str, time: &dyn Fn(&[&str]) -> f64| {
        let disk = sandbox.path("disk.img");
        shell(
            r#"cp --sparse=always "$1/disk.img" "$2""#,
            &[&system, &disk],
        );
        let machine = [
            ["x86_64", "--memory=512"],
            ["--kernel", &format!("{system}/vmlinuz")],
            ["--initrd", initrd],
            ["--disk", &disk],
            ["--pointer", &pointer],
            ["--append", &arguments],
        ];
        time(machine.as_flattened())
    };
    // The first target after `files`. The host's clock would count QEMU's translating, which varies more than this.
    let time = |machine: &[&str]| counted_seconds_until(machine, "Ignition Complete");
    let [ours, stock] = interleaved(
        3,
        [&|| boot(&initrd, &time), &|| boot(&stock_initrd, &time)],
    );
    table.row(
        "A drop-in boot with the watcher, to the end of `files`, by a clock that counts instructions",
        &format!("{ours:.2} s: {:.2} times", ours / stock),
        &format!("without ignfetch {stock:.2} s"),
        "1.05 times",
        ours <= 1.05 * stock,
    );
    assert!(sink.reports().iter().any(|it| it["stage"] == "files"));
}
