use std::fs;

use kit::{Sandbox, json};

use crate::config;

#[test]
fn a_flag_outranks_a_kernel_argument_which_outranks_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("source", config("a"));
    let writes = |flags: &[&str], path: &str| {
        sandbox
            .ignfetch(&["fetch", "source"])
            .args(flags)
            .run()
            .success();
        fs::remove_file(path).unwrap();
    };
    writes(&[], "/run/ignfetch/user.ign");
    sandbox.install("/etc/ignfetch.conf", "out=/run/file");
    writes(&[], "/run/file");
    sandbox.set_cmdline("ro ignfetch.out=\"/run/kernel argument\" quiet");
    writes(&[], "/run/kernel argument");
    writes(&["--out", "/run/flag"], "/run/flag");
}

#[test]
fn a_file_saved_by_notepad_is_read() {
    let sandbox = Sandbox::new();
    let text = "\u{feff}# Rack 7\r\nheartbeat = \"2m\"  # slower\r\n";
    let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.install("/etc/ignfetch.conf", bytes);
    let run = sandbox.fetch_pointer(config("a")).run().success();
    assert_eq!(
        (run.codes(), &run.last()["heartbeat_s"]),
        (vec![], &json!(120))
    );
}

#[test]
fn a_bad_line_or_kernel_argument_is_a_warning_and_the_default_applies() {
    let sandbox = Sandbox::new();
    sandbox.install(
        "/etc/ignfetch.conf",
        "\nreport-token=CANARY-a b\nCANARY-stray\n",
    );
    sandbox.set_cmdline("ignfetch.heartbeat=CANARY-often");
    let run = sandbox.fetch_pointer(config("a")).run().success();
    let expected = [
        json!({"setting": "report-token", "source": "/etc/ignfetch.conf", "line": 2}),
        json!({"setting": null, "line": 3, "rule": "there is no such setting"}),
        json!({"setting": "heartbeat", "source": "kernel command line", "rule": "*seconds*"}),
    ];
    for (report, evidence) in run.reports[1..4].iter().zip(expected) {
        assert_eq!(
            report.expect("ARGS_INVALID", "running", evidence).event(),
            "warning"
        );
    }
    assert_eq!(run.last()["heartbeat_s"], 30);
}

#[test]
fn a_report_ca_that_is_missing_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.set_cmdline("ignfetch.report-ca=/etc/missing.pem");
    let run = sandbox.fetch_pointer(config("a")).run().success();
    run.report("ARGS_INVALID")
        .expect("ARGS_INVALID", "running", json!({"setting": "report-ca"}));
}

#[test]
fn a_bad_hash_ca_or_proxy_fails_the_fetch_before_any_request() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let url = server.file("/config", config("a"));
    for (name, value) in [
        ("hash", "sha256-12"),
        ("ca", "http://a/ca"),
        ("proxy", "socks5://CANARY-a@b"),
    ] {
        sandbox.set_cmdline(&format!("ignfetch.{name}={value}"));
        sandbox
            .fetch(&url)
            .run()
            .fails_with("ARGS_INVALID", json!({"setting": name}));
    }
    assert_eq!((server.connections(), sandbox.out()), (0, None));
}

#[test]
fn a_file_that_cannot_be_read_whole_fails_the_fetch_since_it_may_hold_a_hash() {
    let sandbox = Sandbox::new();
    sandbox.install("/etc/ignfetch.conf", "#".repeat(1 << 20));
    let run = sandbox.fetch_pointer(config("a")).run();
    run.fails_with(
        "ARGS_INVALID",
        json!({"source": "/etc/ignfetch.conf", "rule": "*64 KiB"}),
    );
}

#[test]
fn a_file_of_noise_gives_a_few_warnings() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    sandbox.install(
        "/etc/ignfetch.conf",
        Vec::from_iter((0..64 << 10).map(|_| random.u8(..))),
    );
    let run = sandbox.fetch_pointer(config("a")).run().success();
    assert_eq!(
        run.reports
            .iter()
            .filter(|report| report.event() == "warning")
            .count(),
        8
    );
}

#[test]
fn an_argument_split_across_80_column_records_is_read_whole() {
    let sandbox = Sandbox::new();
    let first = format!("{:>80}", "rd.neednet=1 ignfetch.heartbeat=1");
    sandbox.set_cmdline(&format!("{first}\n7s quiet"));
    let run = sandbox.fetch_pointer(config("a")).run().success();
    assert_eq!(run.last()["heartbeat_s"], 17);
}

#[test]
fn in_early_boot_a_command_line_that_fills_the_kernels_buffer_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.install("/etc/initrd-release", "");
    sandbox.set_cmdline(&format!("{:x<2047}", "ignfetch.console=stderr a="));
    let run = sandbox.fetch_pointer(config("a")).run().success();
    run.report("ARGS_INVALID")
        .expect("ARGS_INVALID", "running", json!({"rule": "*looks cut"}));
}
