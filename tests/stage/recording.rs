//! Makes the logs in `tests/data/ignition`: what Ignition, with no ignfetch, logs of each fault. They
//! are saved if `IGNFETCH_RECORD` names a directory.

use std::process::Command;
use std::{env, fs, thread};

use ignfetch::stock::Log;
use kit::{Behaviour, Process, Response, json};

use crate::faults::{FATAL, RETRIED, Site, site_with};

/// As in its unit, what it prints goes to the journal too.
fn start(site: &Site, stage: &str) -> Process {
    let words = match stage {
        "mount" | "files" => site.initramfs.ignition_command(stage),
        _ => site.unit(stage),
    };
    Process::start(
        Command::new("systemd-cat")
            .args(["-t", "ignition"])
            .args(words),
    )
}

/// In the form that a console shows.
fn journal(site: &Site) -> String {
    let read = "journalctl --sync; journalctl -qa -t ignition -o short-monotonic --no-hostname";
    let log = Process::start(Command::new("sh").args(["-c", read])).finish();
    log.stdout.replace(&site.initramfs.path(""), "/")
}

fn save(name: &str, journal: &str) {
    if let Ok(directory) = env::var("IGNFETCH_RECORD") {
        fs::write(format!("{directory}/{name}.log"), journal).unwrap();
    }
}

#[test]
#[ignore = "it waits for Go's timeouts; tests/run stage:recording runs it"]
fn each_fault_of_the_installed_ignition_gets_its_code() {
    let record = |code: &str, kind: &str| {
        let mut site = site_with(code, kind);
        site.start_journal();
        start(&site, "fetch-offline").finish();
        let fetch = site.initramfs.fetch_is_due().then(|| start(&site, "fetch"));
        kit::wait_until("it has failed or tries again", || {
            thread::sleep(std::time::Duration::from_millis(500));
            fetch.as_ref().is_none_or(Process::has_exited) || journal(&site).contains("attempt #2")
        });
        let (journal, mut log) = (journal(&site), Log::default());
        save(&format!("{code}.{kind}"), &journal);
        for (_, text) in journal.lines().filter_map(|line| line.split_once("]: ")) {
            log.feed(text, false);
        }
        let found = log.ending().or(log.fault());
        let found = found.map_or("STAGE_FAILED", |failed| failed.failure.code().name());
        assert_eq!(found, code, "{journal}");
    };
    thread::scope(|scope| {
        for (code, kind, _) in RETRIED.iter().chain(FATAL) {
            scope.spawn(|| record(code, kind));
        }
    });
}

#[test]
#[ignore = "tests/run stage:recording runs it"]
fn whole_boots_end_as_they_should() {
    for (name, source, end) in [
        ("OK.boot", "data:,CANARY-file", "files: files passed"),
        ("STAGE_FAILED.files", "data:,CANARY-file", "Full config:"),
        (
            "STAGE_STALLED.files",
            "http://127.0.0.1:1/a?CANARY-token",
            "attempt #3",
        ),
    ] {
        let mut site = Site::new();
        site.start_journal();
        let forgery = "ignition[1]: Ignition failed: CANARY-forged";
        let config = json!({"ignition": {"version": "3.2.0"},
            "storage": {"files": [{"path": "/etc/a", "contents": {"source": source}}]},
            "systemd": {"units": [{"name": "a.service", "contents": format!("[Unit]\nDescription={forgery}")}]}});
        let reply = Behaviour::Reply(Response::ok(config.to_string()));
        site.cluster.server.play(reply);
        if name == "STAGE_FAILED.files" {
            site.initramfs.write("sysroot/etc/a", "in the way");
        }
        site.initramfs
            .write("sysroot/etc/selinux/config", "SELINUXTYPE=targeted\n");
        site.initramfs.overlay("/usr/sbin");
        site.initramfs.install("/usr/sbin/setfiles", "");
        let copy = ["--remove-destination", "/bin/true", "/usr/sbin/setfiles"];
        Process::start(Command::new("cp").args(copy))
            .finish()
            .success();
        for stage in ["fetch-offline", "fetch", "kargs", "disks", "mount"] {
            start(&site, stage).finish().success();
        }
        let files = start(&site, "files");
        kit::wait_until(end, || {
            files.has_exited() || journal(&site).contains("attempt #3")
        });
        let journal = journal(&site);
        assert!(journal.contains(end), "{journal}");
        save(name, &journal);
    }
}
