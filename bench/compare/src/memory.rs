//! Peak resident memory.

use std::time::Duration;
use std::{fs, thread};

use kit::encode::{data_url, gzip};
use kit::json;
use kit::pki::Template;

use crate::rig::{self, Rig, SERVER, config_of, ignfetch, ignition, on_server, peak_mib, words};
use crate::table::{Table, interleaved, median};

const SIZES: [usize; 3] = [400_000, 4_000_000, 40_000_000];
const MOST_MIB: f64 = 2.5;

pub fn measure(table: &mut Table) {
    let rig = Rig::new();
    let pointers =
        SIZES.map(|size| rig.pointer_to(&rig.serve(&size.to_string(), &config_of(size))));
    let peaks_of = |rounds, command: &dyn Fn(&str) -> rig::Words| {
        let [small, medium, large] = pointers
            .each_ref()
            .map(|pointer| move || peak_mib(&command(pointer)));
        interleaved(rounds, [&small, &medium, &large])
    };
    let theirs = peaks_of(3, &ignition)
        .map(|peak| format!("{peak:.0}"))
        .join(", ");
    for net in ["kernel", "smoltcp"] {
        let peaks = peaks_of(15, &|pointer| ignfetch(pointer, net));
        let (least, most) = (
            peaks.into_iter().fold(f64::MAX, f64::min),
            peaks.into_iter().fold(0.0, f64::max),
        );
        table.row(
            &format!("Peak RSS at 0.4, 4 and 40 MB, {net}"),
            &format!("{} MiB", peaks.map(|peak| format!("{peak:.2}")).join(", ")),
            &format!("Ignition {theirs} MiB"),
            "2.5 MiB, within 10%",
            most <= MOST_MIB && most <= least * 1.1,
        );
    }
    heaviest(&rig, table);
}

/// As a unit in an initramfs, where a parent supervises the fetch.
fn heaviest(rig: &Rig, table: &Table) {
    rig.sandbox.install("/etc/initrd-release", "ID=bench\n");
    let spare_root = Template::authority("spare").rsa(4096).self_signed();
    let roots = spare_root.pem().repeat(149) + rig.authority.pem();
    let child =
        json!({"source": rig.serve("packed", &gzip(config_of(SIZES[2]))), "compression": "gzip"});
    let section = json!({"version": "3.2.0", "config": {"merge": [child]}, "security": {"tls": {"certificateAuthorities": [{"source": data_url(roots)}]}}});
    let pointer = rig.config_directory(json!({ "ignition": section }).to_string().as_bytes());
    let sink = on_server(|| {
        rig.sandbox
            .sink_at(&format!("{SERVER}:8443"), Some(&rig.identity))
    });
    let reporting = words(&[
        "--report",
        &sink.url(),
        "--report-ca",
        &rig.sandbox.path("ca.pem"),
    ]);
    for net in ["kernel", "smoltcp"] {
        let runs: Vec<_> = (0..7)
            .map(|_| sampled_mib(&[ignfetch(&pointer, net), reporting.clone()].concat()))
            .collect();
        let [rss, pss] = [0, 1].map(|kind| median(runs.iter().map(|run| run[kind]).collect()));
        let measure =
            format!("Both processes with 150 roots, 40 MB in gzip and an HTTPS sink, {net}");
        table.untargeted_row(
            &measure,
            &format!("{rss:.2} MiB RSS summed; {pss:.2} MiB with shared pages counted once"),
            "",
        );
    }
    assert!(sink.reports().iter().any(|report| report.state() == "ok"));
}

/// The highest summed RSS and PSS of a process and its children, sampled every few milliseconds.
fn sampled_mib(command: &[String]) -> [f64; 2] {
    let (mut parent, mut peaks, mut saw_child) = (rig::spawn(command), [0.0f64; 2], false);
    let id = parent.id().to_string();
    while parent.try_wait().unwrap().is_none() {
        let read = |id: &str, name: &str| {
            fs::read_to_string(format!("/proc/{id}/{name}")).unwrap_or_default()
        };
        let children = read(&id, &format!("task/{id}/children"));
        saw_child |= !children.is_empty();
        let totals: String = children
            .split_whitespace()
            .chain([id.as_str()])
            .map(|id| read(id, "smaps_rollup"))
            .collect();
        for (peak, key) in peaks.iter_mut().zip(["Rss:", "Pss:"]) {
            let kib = totals.lines().filter_map(|line| {
                line.strip_prefix(key)?
                    .split_whitespace()
                    .next()?
                    .parse::<f64>()
                    .ok()
            });
            *peak = peak.max(kib.sum::<f64>() / 1024.0);
        }
        thread::sleep(Duration::from_millis(2));
    }
    assert!(parent.wait().unwrap().success() && saw_child);
    peaks
}
