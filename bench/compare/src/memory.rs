//! What a boot pays in memory. An initramfs is in RAM, so that is the program's whole file and the
//! anonymous memory of its processes.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use kit::encode::{data_url, gzip};
use kit::pki::Template;
use kit::{HttpSink, json};

use crate::rig::{self, Rig, SERVER, config_of, ignition, on_server, staged_ignition, words};
use crate::table::{Table, interleaved, median};

const SIZES: [usize; 3] = [400_000, 4_000_000, 40_000_000];
const MIB: f64 = (1 << 20) as f64;
const MOST_MIB_WAITING: f64 = 1.9;

pub fn measure(table: &mut Table) {
    let rig = Rig::new();
    rig.sandbox.install("/etc/initrd-release", "ID=bench\n");
    let sink = on_server(|| rig.sandbox.sink_at(&format!("{SERVER}:9622"), None));
    rig.sandbox
        .install("/etc/ignfetch.conf", format!("report={}\n", sink.url()));
    waiting(&rig, &sink, table);
    by_size(&rig, table);
    heaviest(&rig, table);
}

fn ours() -> String {
    rig::dist("x86_64", "ignfetch")
}

fn waiting(rig: &Rig, sink: &HttpSink, table: &mut Table) {
    let pointer = rig.pointer_to(&format!("https://{SERVER}:22623/config/worker"));
    let after_a_while = |command: &[String], program: &str| {
        let mut process = rig::spawn(command);
        thread::sleep(Duration::from_secs(15));
        let (mib, _) = cost(program);
        let pid = rustix::process::Pid::from_child(&process);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        process.wait().unwrap();
        mib
    };
    let mib = after_a_while(&staged_ignition(&pointer), &ours());
    assert!(sink.reports().iter().any(|it| it.code() == "TCP_REFUSED"));
    table.row(
        "A stage that waits for the MCS, with a sink",
        &format!("{mib:.2} MiB"),
        &format!(
            "Ignition {:.1} MiB",
            after_a_while(&ignition(&pointer), kit::ignition::BINARY)
        ),
        &format!("{MOST_MIB_WAITING} MiB"),
        mib <= MOST_MIB_WAITING,
    );
}

fn by_size(rig: &Rig, table: &mut Table) {
    let pointers =
        SIZES.map(|size| rig.pointer_to(&rig.serve(&size.to_string(), &config_of(size))));
    let peaks_of = |command: &dyn Fn(&str) -> rig::Words, program: &str| {
        let [small, medium, large] =
            (pointers.each_ref()).map(|it| move || peak(&command(it), program).0);
        interleaved(3, [&small, &medium, &large])
    };
    let (peaks, theirs) = (
        peaks_of(&staged_ignition, &ours()),
        peaks_of(&ignition, kit::ignition::BINARY),
    );
    table.row(
        "The peak of a stage that fetches 0.4, 4 and 40 MB",
        &format!("{} MiB", peaks.map(|peak| format!("{peak:.2}")).join(", ")),
        &format!(
            "Ignition {} MiB",
            theirs.map(|peak| format!("{peak:.0}")).join(", ")
        ),
        "The same within 5%",
        peaks
            .iter()
            .all(|peak| (peak / peaks[0] - 1.0).abs() <= 0.05),
    );
}

/// The drop-in's processes: the three of a stage, and the watcher.
fn heaviest(rig: &Rig, table: &mut Table) {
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
    let mut watcher = rig::spawn(&words(&[&ours(), "watch"]));
    let run = |_| {
        let (mib, processes) = peak(&staged_ignition(&pointer), &ours());
        assert!(processes >= 4);
        mib
    };
    let mib = median((0..3).map(run).collect());
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    table.row(
        "All four drop-in processes with 150 roots, 40 MB in gzip and an HTTPS sink",
        &format!("{mib:.2} MiB"),
        "",
        "3 MiB",
        mib <= 3.0,
    );
    assert!(sink.reports().iter().any(|report| report.state() == "ok"));
}

/// In MiB, with the number of the program's processes. A page that they share counts once.
fn cost(program: &str) -> (f64, usize) {
    let program = fs::canonicalize(program).unwrap();
    let anonymous_kib = |process: &Path| {
        (fs::read_link(process.join("exe")).ok()? == program).then_some(())?;
        let text = fs::read_to_string(process.join("smaps_rollup")).ok()?;
        text.split_once("Pss_Anon:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let kib: Vec<_> = processes
        .filter_map(|it| anonymous_kib(&it.path()))
        .collect();
    let file = fs::metadata(&program).unwrap().len() as f64;
    ((file + 1024.0 * kib.iter().sum::<f64>()) / MIB, kib.len())
}

/// The highest cost and the most processes, sampled while `command` runs.
fn peak(command: &[String], program: &str) -> (f64, usize) {
    rig::remove_results();
    let (mut parent, mut peak) = (rig::spawn(command), (0.0f64, 0));
    while parent.try_wait().unwrap().is_none() {
        let (mib, processes) = cost(program);
        peak = (peak.0.max(mib), peak.1.max(processes));
    }
    assert!(parent.wait().unwrap().success());
    peak
}
