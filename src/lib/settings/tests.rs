use std::prelude::v1::*;

use super::*;
use crate::cmdline::Cmdline;

const HASH: &str = "sha256-0000000000000000000000000000000000000000000000000000000000000000";

fn flag(key: &'static str, value: &'static str) -> Assignment<'static> {
    Assignment {
        origin: Origin::Flag,
        key,
        value: Some(value),
    }
}

/// The settings, and the warnings as text.
fn load<'a>(
    file: &'a str,
    cmdline: &'a str,
    flags: &'a [Assignment<'a>],
) -> (Settings<'a>, Vec<String>) {
    let mut warnings = Vec::new();
    let sources = Sources {
        file: Ok(file),
        cmdline: Cmdline::new(cmdline),
        flags,
    };
    let settings = Settings::load(sources, &mut |complaint| {
        warnings.push(complaint.failure().evidence().to_string());
    });
    (settings, warnings)
}

fn sinks<'a>(settings: &Settings<'a>) -> Vec<&'a str> {
    settings.report.iter().map(|sink| sink.text).collect()
}

#[test]
fn flags_outrank_kernel_arguments_which_outrank_the_file() {
    let flags = [flag("out", "/flag")];
    let (settings, warnings) = load(
        "out=/file\nattempts=1\nntp=file.test\nproxy=http://file.test",
        "ro ignfetch.out=/karg ignfetch.attempts=2 ignfetch.firstboot ignfetch.proxy=",
        &flags,
    );
    assert_eq!(warnings, [""; 0]);
    assert_eq!((settings.out, settings.attempts), ("/flag", Some(2)));
    assert_eq!((settings.ntp, settings.proxy), (Some("file.test"), None));
    assert_eq!(settings.firstboot, Some(true));
}

#[test]
fn a_report_list_replaces_lower_ones_unless_all_of_it_is_bad() {
    let file = "report=http://a\nreport=syslog://b\nreport=http://a";
    for (cmdline, expected) in [
        ("", &["http://a", "syslog://b"][..]),
        ("ignfetch.report=http://c", &["http://c"]),
        ("ignfetch.report=ftp://c", &["http://a", "syslog://b"]),
        ("ignfetch.report=x ignfetch.report=http://c", &["http://c"]),
        ("ignfetch.report=", &[]),
    ] {
        assert_eq!(sinks(&load(file, cmdline, &[]).0), expected, "{cmdline}");
    }
}

#[test]
fn a_fifth_sink_is_refused() {
    let file: String = (1..=5).map(|n| format!("report=http://s{n}\n")).collect();
    let (settings, warnings) = load(&file, "", &[]);
    assert_eq!(settings.report.len(), 4);
    let expected =
        "setting: report; source: /etc/ignfetch.conf; line: 5; rule: there may be at most 4 sinks";
    assert_eq!(warnings, [expected]);
}

#[test]
fn delegate_always_refuses_https_sinks_wherever_it_is_set() {
    let file = "report=https://a\nreport=http://b\nreport-proxy=https://p";
    let (settings, warnings) = load(file, "ignfetch.delegate=always", &[]);
    assert_eq!(sinks(&settings), ["http://b"]);
    assert_eq!(settings.report_proxy, None);
    assert_eq!(warnings.concat().matches("delegate=always").count(), 2);
}

#[test]
fn a_bad_hash_ca_or_proxy_fails_the_fetch_unless_it_is_overridden() {
    let good = format!("ignfetch.hash={HASH} ignfetch.ca=/ca.pem ignfetch.proxy=http://p");
    for bad in [
        "hash=",
        "hash",
        "hash=md5-00",
        "ca=http://a",
        "proxy=p:3128",
    ] {
        let (settings, _) = load(bad, "", &[]);
        let failure = settings.job(Source::Path("x")).err().expect(bad);
        assert_eq!(failure.state(), State::Failed);
        assert!(load(bad, &good, &[]).0.job(Source::Path("x")).is_ok());
    }
    let (settings, warnings) = load("", "ignfetch.deadline=soon", &[]);
    assert_eq!(settings.job(Source::Path("x")).unwrap().deadline, None);
    assert_eq!(warnings.len(), 1);
}

#[test]
fn a_line_of_several_settings_gives_them_all() {
    for line in [
        "ignfetch.report=http://a ignfetch.hash=HASH",
        "ignfetch.hash=HASH\tignfetch.report=http://a # pasted",
        "ro quiet ignfetch.report=\"http://a\" ignfetch.hash=HASH",
        "report = http://a   hash = HASH",
        "--report http://a --hash HASH",
        "report=http://a\u{a0}hash=HASH",
        "exec=/bin/sh -l ignfetch.hash=HASH ignfetch.report=http://a",
    ] {
        let line = line.replace("HASH", HASH);
        let (settings, _) = load(&line, "", &[]);
        assert_eq!(sinks(&settings), ["http://a"], "{line}");
        let job = settings.job(Source::Path("x")).expect(&line);
        assert_eq!(job.hash, Digest::parse(HASH).ok(), "{line}");
    }
}

#[test]
fn what_only_looks_like_a_second_setting_is_left_alone() {
    let file = "exec=/bin/next --out /a json=1\nntp=a.test # ca=/old.pem\nout='/a json=b'\nreport=http://a/?hash=1";
    let (settings, warnings) = load(file, "", &[]);
    assert_eq!(warnings, [""; 0]);
    assert_eq!(settings.exec, Some("/bin/next --out /a json=1"));
    assert_eq!((settings.ca, settings.out), (None, "/a json=b"));
}

#[test]
fn a_pin_in_the_wrong_place_fails_the_fetch() {
    for (file, cmdline) in [
        ("report=http://a/;hash=HASH", ""),
        ("\"ignfetch.report=http://a ignfetch.hash=HASH\"", ""),
        ("hahs=HASH", ""),
        ("HASH", ""),
        ("", "ignfetch.report=http://a/,ignfetch.hash=HASH"),
        ("", "ignfetch.exec=\"/bin/sh ignfetch.hash=HASH"),
        ("", "ignfetch.report=http://a/ignfetch.ca=/ca.pem"),
        ("", "ignfetch.sha256=HASH"),
        ("", "rd.ignfetch.hash=HASH"),
        ("", "rd.ignfetch.hash=0000"),
        ("", "ignfetch-hash=HASH"),
        ("", "IGNFETCH_HASH=HASH"),
        ("", "ingfetch.hash=HASH"),
        ("", "ignfech.hsah=HASH"),
        ("", "quietignfetch.hash=HASH"),
        ("", "ignfetch hash=HASH"),
        ("", "x=\"a ignition.config.url=http://a ignfetch.hash=HASH"),
        ("", "\"quiet ignfetch.ca=/ca.pem"),
    ] {
        let (file, cmdline) = (file.replace("HASH", HASH), cmdline.replace("HASH", HASH));
        let (settings, warnings) = load(&file, &cmdline, &[]);
        assert!(settings.check_guards().is_err(), "{file}{cmdline}");
        assert!(!warnings.is_empty() && !warnings.concat().contains("0000"));
    }
}

#[test]
fn warnings_never_repeat_what_may_be_secret() {
    let each_name = Name::ALL.iter().map(|name| name.text());
    let mut file: String = each_name
        .map(|name| format!("{name}=ftp://u:CANARY x@h/\n"))
        .collect();
    file += "CANARY-token\nCANARYbase64==\ncanary\n";
    let (_, warnings) = load(&file, "ignfetch.report-tokenCANARY", &[]);
    assert!(warnings.len() > 15);
    assert!(!warnings.concat().to_uppercase().contains("CANARY"));
}

#[test]
fn a_misspelt_name_is_shown() {
    let expected = "setting: reprot; source: kernel command line; rule: there is no such setting";
    assert_eq!(load("", "ignfetch.reprot=http://a", &[]).1, [expected]);
}

#[test]
fn a_wrong_prefix_is_shown_and_other_programs_arguments_are_left_alone() {
    let (settings, warnings) = load("", "rd.ignfetch.report-ca=/ca.pem ignftech.ca=/ca.pem", &[]);
    let rule =
        "source: kernel command line; rule: the name must have exactly the prefix \"ignfetch.\"";
    assert_eq!(
        warnings,
        ["report-ca", "ca"].map(|name| format!("setting: {name}; {rule}"))
    );
    assert!(settings.check_guards().is_ok());
    let others = format!(
        "rd.ignfetch=1 initrd=ignfetch.img IGNFETCH_SHOW_ARENA=1 console=tty0 prefetch.hash={HASH} \
         ignition.fetch.timeout=9 coreos.inst.ignition_hash={HASH} roothash=00 hash=md5"
    );
    assert_eq!(load("", &others, &[]).1, [""; 0]);
}

#[test]
fn the_token_goes_in_the_clear_only_where_no_https_sink_is_named() {
    let both = "report=https://a\nreport=http://b\nreport-token=t";
    for (file, cmdline, given_to) in [
        (
            "report=http://b\nreport=http://u:p@c\nreport-token=t",
            "",
            &["http://b"][..],
        ),
        (both, "", &["https://a"]),
        (both, "fips=1", &[]),
        (both, "ignfetch.report=http://c", &[]),
        ("report=HTTPS:/a\nreport=http://b\nreport-token=t", "", &[]),
    ] {
        let (settings, _) = load(file, cmdline, &[]);
        let takers = settings.report.iter().filter(|sink| sink.takes_token);
        assert_eq!(Vec::from_iter(takers.map(|sink| sink.text)), given_to);
        assert_eq!(settings.report_token.is_some(), !given_to.is_empty());
    }
}

#[test]
fn a_secret_is_known_wherever_it_is_written() {
    for file in [
        "report-token=t\nreport-token=",
        "## report-token = old",
        "proxy=http://u:p@proxy",
        "proxy=u:p@proxy",
        "report=http://a/?t",
        "report=http://a/hooks/q7Zx2LmP9vKd4RtB8nWc",
        "exec=/bin/next --password p",
    ] {
        assert!(load(file, "", &[]).0.holds_secret(), "{file}");
    }
    let plain =
        format!("# report to the bastion\nreport=http://a/v1/reports\nhash={HASH}\nreport-token=");
    assert!(!load(&plain, "", &[]).0.holds_secret());
}

#[test]
fn a_value_in_another_encoding_is_refused_with_the_cause() {
    let text = file::decoded(b"# Gr\xf6\xdfe\x85ca=/gr\xf6\xdfe.pem").to_string();
    let (settings, warnings) = load(&text, "", &[]);
    assert!(
        warnings
            .concat()
            .contains("line: 2; rule: it holds bytes that are not UTF-8")
    );
    assert!(settings.check_guards().is_err());
}

#[test]
fn durations_and_sizes_take_units() {
    for (text, millis) in [
        ("30", 30_000),
        ("0.25", 250),
        ("500ms", 500),
        ("10m", 600_000),
        ("10 min", 600_000),
        ("1m30s", 90_000),
        ("1.5h", 5_400_000),
    ] {
        assert_eq!(values::duration(text), Ok(Duration::from_millis(millis)));
    }
    for (text, bytes) in [("1000", 1000), ("4k", 4096), ("1.5 MiB", 3 << 19)] {
        assert_eq!(values::size(text), Ok(bytes));
    }
    let huge = "9".repeat(19);
    for text in ["", "-1", "1x", "s", "1m30", "1,5s", "1e3", "é", &huge] {
        assert!(values::duration(text).is_err(), "{text}");
    }
    for text in ["", "0", "4GiB", "1M1K", "1T", &huge] {
        assert!(values::size(text).is_err(), "{text}");
    }
}

#[test]
fn the_file_reads_the_same_however_it_was_saved() {
    let plain = "# Größe\nreport=http://a/#b\nexec=/bin/sh -l\njson\n";
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let saved: [Vec<u8>; _] = [
        plain.into(),
        windows.clone().into(),
        plain.replace('\n', "\r").into(),
        format!("{}\x1a\0\0\0", plain.trim_end()).into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(plain, u16::to_le_bytes),
        utf16(plain, u16::to_be_bytes),
        plain.chars().map(|c| c as u8).collect(),
        "\n  report = \"http://a/#b\" # ours\n; x\n\tEXEC='/bin/sh -l'\njson # too".into(),
        "ignfetch.report=http://a/#b  # ours\n--exec \u{201c}/bin/sh -l\u{201d}\njson: Yes".into(),
    ];
    for bytes in saved {
        let text = file::decoded(&bytes).to_string();
        let (settings, warnings) = load(&text, "", &[]);
        assert_eq!(warnings, [""; 0], "{text}");
        assert_eq!(sinks(&settings), ["http://a/#b"], "{text}");
        assert_eq!((settings.exec, settings.json), (Some("/bin/sh -l"), true));
    }
}
