//! The same lines give the same code, error and hint on a machine and in `decode`.

use std::fs;
use std::process::Command;

use fakes::install::Install;
use fakes::systemd::Logged;
use kit::{Process, Value, json};

use crate::report;

const SEEDS: u64 = 120;

/// As journalctl's `short-monotonic` form has them, or its `json` form.
fn written(line: &Logged, is_json: bool) -> String {
    let (program, pid) = match line.unit.as_str() {
        _ if line.is_systemds => ("systemd", 1),
        "kubelet.service" => ("kubenswrapper", 2),
        "machine-config-daemon-firstboot.service" => ("machine-config-daemon", 3),
        "ovs-configuration.service" => ("configure-ovs.sh", 4),
        "release-image.service" => ("release-image-download.sh", 5),
        "bootkube.service" => ("bootkube.sh", 6),
        "ostree-boot-complete.service" => ("ostree", 7),
        _ => ("sh", 8),
    };
    let seconds = 10 + line.at.as_millis() / 1000;
    let fields = json!({
        "__MONOTONIC_TIMESTAMP": format!("{seconds}000000"), "SYSLOG_IDENTIFIER": program, "_PID": pid.to_string(),
        "_SYSTEMD_UNIT": line.unit, "MESSAGE": line.message,
    });
    match is_json {
        true => format!("{fields}\n"),
        false => format!(
            "[{seconds:5}.000000] localhost {program}[{pid}]: {}\n",
            line.message
        ),
    }
}

#[test]
fn a_journal_is_decoded_as_its_machine_has_reported() {
    let (directory, mut expected) = (tempfile::tempdir().unwrap(), Vec::new());
    for seed in 0..SEEDS {
        let Install { mut machine, .. } = Install::play(seed);
        machine.wait(1).log("sshd.service", "Server listening");
        for (form, is_json) in [("short", false), ("json", true)] {
            let name = format!("{form}-{seed}");
            let log: String = machine
                .journal
                .iter()
                .map(|line| written(line, is_json))
                .collect();
            fs::write(directory.path().join(&name), log).unwrap();
            expected.push((name, report(&machine)));
        }
    }
    let mut decode = Command::new(kit::binary("ignfetch-collector"));
    decode
        .args(["decode", "--json"])
        .args(expected.iter().map(|(name, _)| name));
    let output = Process::start(decode.current_dir(&directory))
        .finish()
        .success()
        .stdout;
    kit::assert_clean(&output);
    let reports: Vec<Value> = output.lines().map(|line| line.parse().unwrap()).collect();
    let gist = |it: &Value| {
        let evidence = ["unit", "error", "mirror_error"].map(|key| it["evidence"][key].clone());
        (
            ["stage", "state", "code", "hint"].map(|key| it[key].clone()),
            evidence,
        )
    };
    for (name, live) in expected {
        let decoded = reports
            .iter()
            .rfind(|it| it["machine"]["id"] == name)
            .unwrap();
        assert_eq!(gist(decoded), gist(&live), "{name}");
    }
}
