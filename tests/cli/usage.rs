use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use ignfetch::settings::Name;
use kit::Sandbox;

#[test]
fn help_fits_a_console_and_like_the_manual_names_every_setting() {
    let sandbox = Sandbox::new();
    let help = sandbox.ignfetch(&["--help"]).run().success().output.stdout;
    let manual = fs::read_to_string(kit::repository().join("docs/settings.md")).unwrap();
    for name in Name::ALL.iter().map(|name| name.text()) {
        assert!(help.contains(&format!("  --{name} ")), "{name}");
        let mut names = manual.lines().filter_map(|row| row.split('|').nth(1));
        assert!(names.any(|it| it.contains(&format!("`{name}`"))), "{name}");
    }
    assert_eq!(help.lines().find(|line| line.len() > 80), None);
    for arguments in [&["-h"][..], &["help"], &["fetch", "x", "--help"]] {
        assert_eq!(sandbox.ignfetch(arguments).run().success().stdout, help);
    }
}

#[test]
fn version_names_the_program() {
    let sandbox = Sandbox::new();
    let run = sandbox.ignfetch(&["--version"]);
    let expected = concat!("ignfetch ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(run.run().success().stdout, expected);
}

#[test]
fn wrong_usage_exits_with_2_names_the_cause_and_repeats_no_value() {
    let sandbox = Sandbox::new();
    for (arguments, cause) in [
        ("", "a command is needed"),
        ("fecth", "unknown command fecth"),
        ("https://me:CANARY-1@host/", "unknown command"),
        ("fetch a b", "fetch takes one source"),
        ("fetch --tokne=CANARY-1", "unknown option --tokne"),
        ("fetch -o out", "two dashes"),
        ("fetch --out", "--out needs a value"),
        ("fetch --out --json", "--out needs a value"),
        ("fetch --out dir/", "--out: it must be the path of a file"),
        ("fetch --hash=", "--hash: a hash must start with"),
        ("fetch --proxy ftp://me:CANARY-1@host", "--proxy: "),
        ("fetch --report host/CANARY-1", "--report: "),
        ("fetch --deadline soon", "--deadline: it must be seconds"),
        (
            "fetch --attempts 0",
            "--attempts: it must be a whole number above 0",
        ),
        ("fetch --spec 3.3", "--spec: it must be a spec version"),
        (
            "fetch --delegate always --report https://host",
            "delegate=always",
        ),
        ("fetch --stage x", "only the report command takes --stage"),
        ("verify", "verify needs a file"),
        ("verify https://host/CANARY-1", "for a URL, use check"),
        ("report --result ok", "report needs --stage"),
        ("report --stage a --result fine", "started, ok or failed"),
        ("report --stage a --result ok --message two words", "quote"),
    ] {
        let words: Vec<_> = arguments.split_whitespace().collect();
        let run = sandbox.ignfetch(&words).run().exits(2);
        assert!(run.stderr.contains(cause), "{arguments}: {}", run.stderr);
        assert_eq!((run.stdout.as_str(), run.reports.len()), ("", 0));
    }
}

#[test]
fn an_argument_that_is_not_utf_8_is_wrong_usage() {
    let sandbox = Sandbox::new();
    let launch = sandbox
        .ignfetch(&["fetch"])
        .with(|command| _ = command.arg(OsStr::from_bytes(b"\xff")));
    assert!(launch.run().exits(2).stderr.contains("UTF-8"));
}

#[test]
fn flags_go_anywhere_and_json_takes_no_value() {
    let sandbox = Sandbox::new();
    sandbox.write("on", crate::config("a"));
    let arguments = [
        "--firstboot",
        "off",
        "--out=result",
        "fetch",
        "--json",
        "on",
    ];
    let run = sandbox.ignfetch(&arguments).run().success();
    let bare: Vec<_> = run.stdout.lines().map(kit::Report::parse).collect();
    assert_eq!(bare, kit::Report::all_in(&run.stderr));
    assert_eq!(
        fs::read_to_string(sandbox.path("result")).unwrap(),
        crate::config("a")
    );
}
