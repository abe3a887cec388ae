//! `decode`, from files and from standard input. The decoder's own tests cover each kind of damage.

use std::io::Write;

use kit::{Process, Value, json};

use crate::harness::*;

fn line(report: &Value) -> String {
    let json = report.to_string();
    format!(
        "@ignfetch {:08x} {json}\r\n",
        crc32fast::hash(json.as_bytes())
    )
}

#[test]
fn several_boots_and_logs_make_one_table_and_torn_reports_are_counted() {
    let site = Site::new();
    let refused = changed(
        fault("waiting", "TCP_REFUSED", "worker"),
        json!({"for_ms": 120_000}),
    );
    let boots = ["a", "b", "c"].map(|boot| {
        line(&report(
            "looping",
            200,
            changed(refused.clone(), json!({"boot_id": boot})),
        ))
    });
    site.write("one.log", boots.join("\x1bcSeaBIOS\r\n"));
    let fine = line(&report("fine", 2, reached_real_root()));
    site.write(
        "two.log",
        [&fine, &fine, &fine.replace("goal", "gaol")]
            .map(String::as_str)
            .concat(),
    );

    let output = site.run(&["decode", "one.log", "missing.log", "two.log"]);
    assert_fails(&output, 1, "cannot read missing.log");
    assert!(output.stderr.ends_with("4 reports, 1 torn\n"), "{output}");
    assert_eq!(
        output.stdout.lines().take(3).collect::<Vec<_>>(),
        [
            "MACHINE  NAME  POOL    STATE    STAGE      FOR  DETAIL",
            "looping  -     worker  waiting  fetch      2m   TCP_REFUSED, reboot-loop",
            "fine     -     -       ok       initramfs  0s   config applied",
        ]
    );
}

#[test]
fn json_follows_a_console_that_is_still_open() {
    let site = Site::new();
    let (mut decode, mut console) =
        Process::start_interactive(&mut site.command(&["decode", "--json"]));
    let report = report("m", 1, json!({"from_the_future": [1]}));
    console.write_all(line(&report).as_bytes()).unwrap();
    decode.wait_for_text("from_the_future");
    drop(console);
    assert_eq!(decode.finish().success().stdout, format!("{report}\n"));
}

#[test]
fn a_file_that_is_no_log_is_an_error() {
    let output = Site::new().run(&["decode", "/bin/sh"]);
    assert_eq!(output.stdout, "no machines\n");
    assert_fails(&output, 1, "nothing in /bin/sh was understood; expected ");
}

/// Excerpts from two boots of the standalone image under QEMU. In the first, kernel tracing is on, so
/// that messages break into the lines.
#[test]
fn real_serial_logs_are_read_as_recorded_and_after_a_console_server_has_been_at_them() {
    let site = Site::new();
    let stuck = site.write("stuck.log", include_bytes!("data/qemu-stuck.log"));
    site.write("ok.log", include_bytes!("data/qemu-ok.log"));
    let table = site.run(&["decode", &stuck]).success().stdout;
    assert!(
        table.contains("52:54:00:12:34:56  -     worker  stuck  fetch  2s   NET_NO_CARRIER"),
        "{table}"
    );

    let recorded = site
        .run(&["decode", "--json", "stuck.log", "ok.log"])
        .success();
    assert_eq!(recorded.stderr, "ignfetch-collector: 5 reports, 0 torn\n");
    let stamp = "sed 's/^/2026-03-01 10:00:00 /'";
    for filter in [
        "fold -w 80",
        "fold -w 132 | sed 's/ $//'",
        stamp,
        &format!("fold -w 80 | {stamp}"),
    ] {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("cat stuck.log ok.log | {filter} >both.log")]);
        Process::start(shell.current_dir(site.path("")))
            .finish()
            .success();
        let decoded = site.run(&["decode", "--json", "both.log"]).success();
        assert_eq!(
            (&decoded.stdout, &decoded.stderr),
            (&recorded.stdout, &recorded.stderr),
            "{filter}"
        );
    }
    let table = site.run(&["decode", "both.log"]).success().stdout;
    assert!(table.ends_with("1 machine: 1 ok\n"), "{table}");
}
