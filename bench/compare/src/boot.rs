//! The standalone image of each architecture.

use std::fs;
use std::process::Command;
use std::time::Instant;

use kit::{Process, Sandbox, pointer, repository};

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

/// Timed by when the lines arrive on the serial console.
pub fn time(table: &mut Table) {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let pointer = sandbox.write(
        "pointer.ign",
        pointer(
            "3.2.0",
            &cluster.server.url_at("10.0.2.2", "/config/master"),
            cluster.authority,
        ),
    );
    let boot = |architecture, from| {
        let mut qemu = Command::new(repository().join("qemu/boot"));
        let mut guest =
            Process::start(qemu.args([architecture, "--isolated", "--pointer", &pointer]));
        guest.wait_for_text(from);
        let began = Instant::now();
        guest.wait_for_text(r#""event":"done","state":"ok""#);
        let took = began.elapsed();
        guest.finish().success();
        took.as_secs_f64()
    };
    let times_from = |line| {
        let [a, b, c] = ARCHITECTURES.map(|architecture| move || boot(architecture, line));
        interleaved(5, [&a, &b, &c])
    };
    let times = times_from("Run /init as init process");
    table.row(
        "From `/init` to config under QEMU: x86_64, aarch64, s390x",
        &times.map(milliseconds).join(", "),
        "",
        "under 1 s",
        times.iter().all(|&time| time < 1.0),
    );
    table.untargeted_row(
        "The same from when the drivers are loaded",
        &times_from(r#""event":"start""#)
            .map(milliseconds)
            .join(", "),
        "",
    );
}
