//! The stages after the fetch are watched, and nothing about them changes.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use kit::{Behaviour, HttpSink, Process, Signal, json};

use crate::initramfs::*;

/// After the fetch stages. Reports go to the sink only, so the streams hold Ignition's output alone.
fn fetched(config: &str) -> (Initramfs, HttpSink) {
    let initramfs = Initramfs::with_pointer(config);
    initramfs.fetch_stages().success();
    let sink = initramfs.sink();
    initramfs.configure(&format!(
        "console=null heartbeat=200ms report={}",
        sink.url()
    ));
    let policy = initramfs.path("sysroot/etc/selinux");
    fs::create_dir_all(&policy).unwrap();
    fs::write(format!("{policy}/config"), "SELINUXTYPE=targeted\n").unwrap();
    initramfs.overlay("/usr/sbin");
    initramfs.install("/usr/sbin/setfiles", "");
    Process::start(Command::new("cp").args([
        "--remove-destination",
        "/bin/true",
        "/usr/sbin/setfiles",
    ]))
    .finish()
    .success();
    (initramfs, sink)
}

#[test]
fn every_stage_reports_its_start_and_result_in_one_sequence() {
    let (initramfs, _) = fetched(&writing("/etc/a", "data:,hello"));
    initramfs.configure("");
    let mut reports = Vec::new();
    for stage in ["kargs", "disks", "mount", "files"] {
        let run = initramfs.stage(stage).run().success();
        assert_eq!(events(&run.reports), ["start", "done"]);
        assert_eq!(
            (&run.last()["stage"], run.last().state()),
            (&json!(stage), "ok")
        );
        assert!(run.last()["machine"]["ignition"].is_string());
        reports.extend(run.reports);
    }
    assert!(
        reports
            .iter()
            .map(|report| report["seq"].as_u64().unwrap())
            .eq(3..=10)
    );
    assert_eq!(
        fs::read_to_string(initramfs.path("sysroot/etc/a")).unwrap(),
        "hello"
    );
    assert!(initramfs.stage("umount").run().success().reports.is_empty());
}

#[test]
fn a_failing_stage_prints_its_dump_as_ever_and_reports_one_line() {
    let (initramfs, sink) = fetched(&writing("/etc/taken", "data:,CANARY-secret"));
    initramfs.write("sysroot/etc/taken", "");
    let stock = initramfs.stock("files");
    let wrapped = initramfs.unchecked("files").finish();

    assert!(stock.stderr.contains("CANARY-secret"));
    assert_eq!(
        (wrapped.code(), &wrapped.stdout, &wrapped.stderr),
        (Some(1), &stock.stdout, &stock.stderr)
    );
    let evidence = json!({"error": "failed to create files: *file exists*", "exit_status": 1});
    sink.wait_for_code("STAGE_FAILED")
        .expect("STAGE_FAILED", "failed", evidence);
}

#[test]
fn a_password_hash_in_a_failed_command_is_not_reported() {
    let user = json!({"name": "core", "passwordHash": "$6$CANARY-has-a:colon"});
    let (initramfs, sink) = fetched(
        &json!({"ignition": {"version": "3.2.0"}, "passwd": {"users": [user]}}).to_string(),
    );
    initramfs.write("sysroot/etc/passwd", "");
    let wrapped = initramfs.unchecked("files").finish();
    assert!(
        wrapped
            .stdout
            .lines()
            .any(|line| line.contains("Ignition failed") && line.contains("CANARY-")),
        "{wrapped}"
    );
    sink.wait_for_code("STAGE_FAILED").expect(
        "STAGE_FAILED",
        "failed",
        json!({"error": "*useradd said: useradd: invalid field *"}),
    );
}

#[test]
fn with_logs_the_last_lines_are_sent_and_none_of_the_dump() {
    let user = json!({"name": "core", "passwordHash": "$6$CANARY-has-a:colon"});
    let long = format!("data:,{}", "CANARY-long".repeat(9000));
    let file = json!({"path": "/etc/a", "contents": {"source": long}});
    let config = json!({
        "ignition": {"version": "3.2.0"}, "passwd": {"users": [user]}, "storage": {"files": [file]}
    });
    let (initramfs, sink) = fetched(&config.to_string());
    initramfs.write("sysroot/etc/passwd", "");
    initramfs.unchecked("files").finish();
    assert!(sink.reports().iter().all(|it| it.code() != "UNIT_LOG"));

    initramfs.configure(&format!("console=null logs=on report={}", sink.url()));
    let wrapped = initramfs.unchecked("files").finish();
    assert!(wrapped.stderr.contains("CANARY-long"));
    // The sink itself refuses any canary.
    let evidence = json!({"unit": "ignition-files.service", "line_01": "INFO*Ignition *"});
    sink.wait_for_code("UNIT_LOG")
        .expect("UNIT_LOG", "running", evidence);
    let all = format!("{:?}", sink.reports());
    assert!(all.contains("CRITICAL : Ignition failed") && !all.contains("DEBUG"));
}

#[test]
fn a_remote_file_with_no_resolver_blames_the_resolver() {
    let (initramfs, sink) = fetched(&writing("/etc/a", "http://files.demo.test/a"));
    initramfs.ip("link add eth0 up type veth peer name switch0");
    initramfs.ip("link set switch0 up");
    initramfs.ip("address add 198.51.100.7/24 dev eth0");
    initramfs.cover("/etc/resolv.conf", "");
    let _files = initramfs.unchecked("files");
    let evidence = json!({
        "error": "*lookup files.demo.test*", "dns_servers": [], "addresses": ["eth0 198.51.100.7/24"]
    });
    let report = sink.wait_for_code("STAGE_STALLED");
    report.expect("STAGE_STALLED", "waiting", evidence);
    assert!(report["hint"].as_str().unwrap().contains("no DNS server"));
}

#[test]
fn a_full_run_is_put_down_to_memory() {
    let config = writing("/etc/a", &format!("data:,{}", "x".repeat(600_000)));
    let initramfs = Initramfs::with_pointer(config);
    let shrink = ["-t", "tmpfs", "-o", "size=256k", "tmpfs", "/run"];
    Process::start(Command::new("mount").args(shrink))
        .finish()
        .success();
    let run = initramfs.unchecked("fetch-offline").finish();
    let reports = kit::Report::all_in(&run.stderr);
    let faults: Vec<_> = reports.iter().filter(|it| !it.code().is_empty()).collect();
    assert_eq!(
        Vec::from_iter(faults.iter().map(|it| it.code())),
        ["DELEGATED", "STAGE_FAILED"]
    );
    for fault in faults {
        assert!(
            fault["hint"]
                .as_str()
                .unwrap()
                .contains("too little memory"),
            "{fault}"
        );
    }
}

#[test]
fn a_download_that_keeps_failing_is_reported_until_it_works() {
    let (initramfs, sink) = fetched(&writing("/etc/a", "http://127.0.0.1:8080/a?CANARY-token"));
    let mut files = initramfs.unchecked("files");
    sink.wait_for_code("STAGE_STALLED").expect(
        "STAGE_STALLED",
        "waiting",
        json!({"error": "*127.0.0.1:8080/a*refused"}),
    );
    let server = initramfs.server("127.0.0.1:8080", None);
    server.file("/a", "at last");
    server.play(Behaviour::Serve);
    files.finish().success();
    sink.wait_for_report(|report| report.state() == "ok");
}

#[test]
fn a_hanging_stage_has_heartbeats_turns_stuck_and_can_be_stopped() {
    let mut initramfs = Initramfs::new();
    initramfs.configure("json=on heartbeat=100ms stuck-after=1");
    initramfs.mock("", "exec sleep 600");
    let disks = initramfs.stage("disks").start();
    disks.wait_for_report(|report| report.event() == "heartbeat" && report["stage"] == "disks");
    disks
        .wait_for_code("STAGE_STALLED")
        .expect("STAGE_STALLED", "stuck", json!({}));
    disks.signal(Signal::TERM);
    let run = disks.finish();
    assert_eq!(run.status.unwrap().signal(), Some(Signal::TERM.as_raw()));
    run.last()
        .expect("STAGE_FAILED", "failed", json!({"signal": "SIGTERM"}));
}

#[test]
fn any_output_and_status_pass_through_in_order() {
    let mut initramfs = Initramfs::new();
    initramfs.configure("console=null");
    let noise = r"for i in {1..200}; do echo $i; echo -$i >&2; done; head -c 3000000 /dev/zero; printf '\xff\r'; exit 42";
    initramfs.mock("", noise);
    let through = |wrapper: &str| {
        let script = format!(r#"{{ {wrapper} "$@"; echo $?; }} 2>&1 | cksum"#);
        Process::start(
            Command::new("bash")
                .args(["-c", &script, "-"])
                .args(initramfs.ignition_command("disks")),
        )
        .finish()
        .success()
        .stdout
    };
    assert_eq!(
        through(&format!("{} stage --", kit::binary("ignfetch").display())),
        through("")
    );
}

#[test]
fn a_daemon_that_a_stage_leaves_behind_does_not_hold_it_up() {
    let mut initramfs = Initramfs::new();
    initramfs.mock("", "sleep 600 &");
    initramfs.stage("disks").run().success();
}

#[test]
fn a_crash_of_ignfetch_leaves_the_stage_unharmed() {
    let mut initramfs = Initramfs::new();
    initramfs.mock(
        "",
        "until [[ -e /run/go ]]; do sleep 0.05; done; echo finished",
    );
    let disks = initramfs.stage("disks").start();
    disks.wait_for_report(|report| report.event() == "start");
    kill_worker(&disks);
    disks.wait_for_code("INTERNAL");
    initramfs.install("/run/go", "");
    let run = disks.finish().success();
    assert_eq!(
        (run.stdout.as_str(), run.last().state()),
        ("finished\n", "ok")
    );
}

#[test]
fn a_missing_ignition_is_named() {
    let mut initramfs = Initramfs::new();
    initramfs.program = "/nowhere/ignition".into();
    for stage in ["fetch", "disks"] {
        let run = initramfs.stage(stage).run().exits(127);
        run.last().expect(
            "STAGE_FAILED",
            "failed",
            json!({"error": "cannot run /nowhere/ignition: No such file"}),
        );
    }
    assert!(
        initramfs
            .ignfetch(&["stage"])
            .run()
            .exits(2)
            .stderr
            .contains("after --")
    );
}
