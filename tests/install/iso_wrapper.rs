//! The script that an ISO holds in place of post-install.

use std::fs;
use std::process::Command;

use kit::{Output, Process, Sandbox, json};

use crate::boot_directory::{BootDirectory, assert_refused};

const WEB_SERVER: &str = "127.0.0.1:8080";

/// Runs it, with no patience for a download that fails.
fn run_wrapper(sandbox: &Sandbox) -> Output {
    sandbox.install("/run/ostree-live", "");
    let text = fs::read_to_string(sandbox.path("out/get-post-install")).unwrap();
    let script = sandbox.write(
        "wrapper",
        text.replace("\nPATIENCE_S=120\n", "\nPATIENCE_S=0\n"),
    );
    let output = Process::start(
        Command::new("bash")
            .arg(script)
            .env_clear()
            .env("PATH", "/usr/bin"),
    )
    .finish();
    kit::assert_clean(&output.stderr);
    output
}

#[test]
fn it_runs_the_script_that_was_written_with_it_and_no_other() {
    let sandbox = Sandbox::new();
    let (boot, sink) = (BootDirectory::empty(&sandbox, "x86_64"), sandbox.sink());
    boot.build("x86_64", &format!("report={}\n", sink.url()));
    sandbox.set_cmdline("coreos.inst.install_dev=/run/no-disk");
    let script = fs::read_to_string(&boot.script).unwrap();
    let _web = sandbox.nginx(WEB_SERVER, None, "");
    for (served, message) in [
        (&script[..], "*/run/no-disk does not exist"),
        (
            "touch /run/was-run",
            "*not the one that this ISO was made for",
        ),
    ] {
        sandbox.write("www/post-install", served);
        assert_refused(&run_wrapper(&sandbox), 0, "the install goes on");
        let report = sink.reports().pop().unwrap();
        report.expect("STAGE_FAILED", "failed", json!({ "message": message }));
    }
    assert!(!fs::exists("/run/was-run").unwrap());
}

#[test]
fn a_bastion_that_is_down_is_reported_to_every_kind_of_sink() {
    let sandbox = Sandbox::new();
    let (boot, cluster) = (BootDirectory::empty(&sandbox, "x86_64"), sandbox.cluster());
    let secure = sandbox.sink_at("127.0.0.1:0", Some(cluster.identity));
    let (plain, mut syslog) = (sandbox.sink(), sandbox.syslog_sink());
    let settings = format!(
        "report=http://127.0.0.1:9/\nreport={}\nreport={}\nreport={}\nreport-token=it's-CANARY-$token\nreport-ca={}\n",
        secure.url(),
        plain.url(),
        syslog.url(),
        cluster.authority.data_url(),
    );
    boot.build("x86_64", &settings);
    assert_refused(&run_wrapper(&sandbox), 0, "could not download post-install");
    let report = secure.wait_for_code("STAGE_FAILED");
    let evidence = json!({"message": "the install goes on*connect*"});
    report.expect("STAGE_FAILED", "failed", evidence);
    assert_eq!(syslog.wait_for_report(|_| true), report);
    let requests = secure.requests();
    assert_eq!(
        requests[0].header("authorization"),
        Some("Bearer it's-CANARY-$token")
    );
    assert_eq!(plain.requests()[0].header("authorization"), None);
}

#[test]
fn it_stops_the_install_if_a_pin_would_go_unenforced() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::empty(&sandbox, "x86_64");
    boot.build(
        "x86_64",
        &format!("hash={}\n", kit::encode::sha256("a config")),
    );
    assert_refused(&run_wrapper(&sandbox), 1, "would go unenforced");
}
