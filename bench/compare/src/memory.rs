//! Peak resident memory.

use std::time::Duration;
use std::{fs, thread};

use kit::encode::{data_url, gzip};
use kit::json;
use kit::pki::Template;

use crate::rig::{
    self, Rig, SERVER, config_of, ignfetch, ignition, on_server, peak_mib, staged_ignition, words,
};
use crate::table::{Table, interleaved, median};

const SIZES: [usize; 3] = [400_000, 4_000_000, 40_000_000];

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
            "The same within 10%",
            most <= least * 1.1,
        );
    }
    heaviest(&rig, table);
}

/// The drop-in's processes: the three of a stage, and the watcher.
fn heaviest(rig: &Rig, table: &mut Table) {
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
    let settings = format!(
        "report={}\nreport-ca={}\n",
        sink.url(),
        rig.sandbox.path("ca.pem")
    );
    rig.sandbox.install("/etc/ignfetch.conf", settings);
    let mut watcher = rig::spawn(&words(&[&rig::dist("x86_64", "ignfetch"), "watch"]));
    let pss = median(
        (0..5)
            .map(|_| sampled_pss_mib(&staged_ignition(&pointer)))
            .collect(),
    );
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    table.row(
        "All four drop-in processes with 150 roots, 40 MB in gzip and an HTTPS sink",
        &format!("{pss:.2} MiB PSS"),
        "",
        "4 MiB",
        pss <= 4.0,
    );
    assert!(sink.reports().iter().any(|report| report.state() == "ok"));
}

/// The highest summed PSS of all processes of the boot program, sampled while `command` runs.
fn sampled_pss_mib(command: &[String]) -> f64 {
    rig::remove_results();
    let program = fs::canonicalize(rig::dist("x86_64", "ignfetch")).unwrap();
    let (mut parent, mut peak, mut most) = (rig::spawn(command), 0.0f64, 0);
    while parent.try_wait().unwrap().is_none() {
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path());
        let ours =
            processes.filter(|it| fs::read_link(it.join("exe")).is_ok_and(|it| it == program));
        let kib: Vec<f64> = (ours
            .filter_map(|it| fs::read_to_string(it.join("smaps_rollup")).ok()))
        .filter_map(|text| {
            text.split_once("Pss:")?
                .1
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .collect();
        (peak, most) = (peak.max(kib.iter().sum()), most.max(kib.len()));
        thread::sleep(Duration::from_millis(2));
    }
    assert!(parent.wait().unwrap().success() && most >= 4);
    peak / 1024.0
}
