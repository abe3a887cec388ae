//! `decode` on the console of a machine with no ignfetch. Ignition's lines are recorded; those of the
//! kernel, systemd and the clouds' tools are written after their sources and manuals.

use std::fs;

use kit::{Process, Value, assert_clean, json};

use crate::forms::{folded, pieces};
use crate::harness::*;

const BANNER: &str = "[    0.000000] Linux version 5.14.0-570.el9.x86_64\n";
const EOF: &str = r#"[   12.250113] ignition[712]: GET https://api-int.demo.test:22623/config/worker: attempt #41
[   12.261020] ignition[712]: GET error: Get "https://api-int.demo.test:22623/config/worker": EOF"#;

fn recorded(name: &str) -> String {
    fs::read_to_string(kit::repository().join(format!("tests/data/ignition/{name}.log"))).unwrap()
}

fn reports_of(log: impl AsRef<[u8]>) -> Vec<Value> {
    let site = Site::new();
    site.write("worker-a.log", log);
    let output = site.run(&["decode", "--json", "worker-a.log"]).success();
    assert_clean(&output.stdout);
    let parse = |line: &str| line.parse().unwrap();
    output.stdout.lines().map(parse).collect()
}

/// The last report's stage, state and code.
fn verdict(log: impl AsRef<[u8]>) -> String {
    let last = reports_of(log).pop().unwrap();
    let words = ["stage", "state", "code"].map(|key| last[key].as_str().unwrap_or("-"));
    words.join(" ")
}

fn row(log: impl AsRef<[u8]>) -> String {
    let site = Site::new();
    site.write("worker-a.log", log);
    let table = site.run(&["decode", "worker-a.log"]).success().stdout;
    let row = table.lines().nth(1).unwrap().split_whitespace();
    row.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_recorded_fault_gets_its_code_and_no_secret_gets_out() {
    let files = fs::read_dir(kit::repository().join("tests/data/ignition")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names
        .filter_map(|it| Some(it.strip_suffix(".log")?.to_owned()))
        .collect();
    assert!(names.len() > 40);
    for name in names {
        let log = recorded(&name);
        let last = reports_of(&log).pop().unwrap();
        let code = last["code"].as_str().unwrap_or("OK");
        assert_eq!(name.split('.').next(), Some(code), "{last}");
        assert_eq!(
            last["state"] == "failed",
            log.contains("Ignition failed"),
            "{last}"
        );
        let has_pool = last["stage"] == "fetch" && log.contains("GET https");
        assert_eq!(last["pool"].is_string(), has_pool, "{last}");
    }
}

#[test]
fn two_lines_are_enough_for_the_table() {
    assert_eq!(
        row(EOF),
        "worker-a - worker waiting fetch 12s TLS_CLOSED_EARLY"
    );
    let hint = reports_of(EOF)[0]["hint"].to_string();
    assert!(hint.contains("no MCS behind it"), "{hint}");
}

#[test]
fn stuck_goes_by_the_time_stamps_or_else_by_the_attempts() {
    let later =
        |seconds: &str, attempt: &str| EOF.replace("  12.", seconds).replace("#41", attempt);
    let stuck = "fetch stuck TLS_CLOSED_EARLY";
    assert_eq!(verdict(later("900.", "#170")), stuck);
    assert_eq!(
        verdict(format!("{}\n{}", later("20.", "#1"), later("700.", "#20"))),
        stuck
    );
    let from_journal = EOF.replace("[   12.250113]", "Mar 01 10:00:00 localhost");
    let from_journal = from_journal.replace("[   12.261020]", "Mar 01 10:00:00 localhost");
    assert_eq!(verdict(from_journal.replace("#41", "#170")), stuck);

    let answered = |attempt| {
        let log = later("9000.", attempt);
        verdict(
            log.split("GET error").next().unwrap().to_owned() + "GET result: Internal Server Error",
        )
    };
    assert_eq!(answered("#170"), "fetch waiting HTTP_5XX");
    assert_eq!(answered("#800"), "fetch stuck HTTP_5XX");
}

#[test]
fn a_log_is_taken_as_each_cloud_saves_it() {
    let text = format!("{BANNER}{EOF}\n").replace('\n', "\r\n");
    let aws = |id: &str, output: &str| {
        format!(
            "{:#}\n",
            json!({"InstanceId": id, "Output": output, "Timestamp": "2026-03-01T10:00:00+00:00"})
        )
    };
    let link =
        "https://cloud.test/compute/v1/projects/p/zones/z/instances/demo-worker-b/serialPort";
    let utf16 = format!("\u{feff}{}", aws("i-0abc", &text));
    for (saved, id) in [
        (text.clone().into_bytes(), "worker-a"),
        (aws("i-0abc", &text).into(), "i-0abc"),
        (
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "i-0abc",
        ),
        (
            format!("i-0abc\t{text}\t2026-03-01T10:00:00+00:00\n").into(),
            "i-0abc",
        ),
        (
            json!({"contents": text, "selfLink": link})
                .to_string()
                .into(),
            "demo-worker-b",
        ),
        (json!(text).to_string().into(), "worker-a"),
        (format!("\"cut\": here\n{text}").into(), "worker-a"),
    ] {
        let report = reports_of(saved).pop().unwrap();
        assert_eq!(
            (&report["machine"]["id"], &report["code"]),
            (&json!(id), &json!("TLS_CLOSED_EARLY"))
        );
    }
    assert_eq!(
        reports_of(aws("i-0a", &text) + &aws("i-0b", &text)).len(),
        2
    );
    let empty = reports_of(r#"{"InstanceId": "i-0abc"}"#).remove(0);
    assert_eq!(empty["evidence"]["unfollowed"], "the log is empty");

    let site = Site::new();
    site.write("cut.json", &aws("i-0abc", &text)[..150]);
    assert_fails(&site.run(&["decode", "cut.json"]), 1, "cut or damaged");
    site.write("raw.json", aws("i-0abc", &kit::encode::base64(&text)));
    assert_fails(&site.run(&["decode", "raw.json"]), 1, "base64 -d");
}

#[test]
fn the_machine_is_named_by_its_log_or_else_by_its_file() {
    let told = "[    2.100000] ena 0000:00:05.0: Elastic Network Adapter (ENA) found at mem c0400000, mac addr 0a:1b:2c:3d:4e:5f
[    2.200000] systemd[1]: Hostname set to <localhost>.
[    4.000000] NetworkManager[640]: <info>  [1772359204.0000] dhcp4 (ens5): state changed new lease, address=10.0.1.5
[    4.100000] NetworkManager[640]: <info>  [1772359204.1000] policy: set-hostname: set hostname to 'ip-10-0-1-5' (from DHCPv4)\n";
    let machine = json!({"id": "ip-10-0-1-5", "hostname": "ip-10-0-1-5", "addresses": ["10.0.1.5"], "macs": ["0a:1b:2c:3d:4e:5f"]});
    assert_eq!(reports_of(format!("{told}{EOF}"))[0]["machine"], machine);

    let site = Site::new();
    let logs = ["a/console.log", "b/console.log", "c.demo.test"];
    for log in logs {
        fs::create_dir_all(site.path(log.split_once('/').map_or("", |it| it.0))).unwrap();
        site.write(log, EOF);
    }
    let table = site
        .run(&[&["decode"], &logs[..]].concat())
        .success()
        .stdout;
    assert!(
        logs.iter().all(|log| table.contains(&format!("\n{log} "))),
        "{table}"
    );
}

#[test]
fn a_node_is_not_ok_for_having_got_through_ignition() {
    let boot = recorded("OK.boot");
    assert_eq!(
        row(&boot),
        "worker-a - worker unconfirmed files 0s config applied"
    );
    for stage in ["kargs", "files"] {
        let before = &boot[..boot.find(&format!("Stage: {stage}")).unwrap()];
        assert!(!row(before).contains(" ok "), "{}", row(before));
    }
    let installer =
        format!("[    0.000000] Command line: coreos.inst.install_dev=/dev/vda\n{boot}");
    assert!(!row(&installer).contains(" ok "), "{}", row(&installer));
    let then_from_disk = format!("{installer}{BANNER}{EOF}");
    assert!(row(then_from_disk).ends_with("TLS_CLOSED_EARLY"));
    assert!(row(format!("{EOF}\n{BANNER}{boot}")).contains(" unconfirmed files "));
    assert!(row(format!("{BANNER}{EOF}\n").repeat(4)).contains("reboot-loop"));
}

#[test]
fn the_emergency_shell_is_a_failure_with_the_unit_that_led_to_it() {
    let shell =
        "[ 9000.000000] systemd[1]: coreos-boot-edit.service: Failed with result 'exit-code'.
[\x1b[0;32m  OK  \x1b[0m] Reached target \x1b[0;1;39mEmergency Mode\x1b[0m.\n";
    for before in [String::new(), recorded("OK.boot")] {
        let last = reports_of(before.clone() + shell).pop().unwrap();
        assert_eq!(last["evidence"]["unit"], "coreos-boot-edit.service");
        assert!(row(before + shell).contains(" failed initramfs "));
    }
    let refused = recorded("SPEC_UNSUPPORTED.served");
    let again = refused
        .lines()
        .rev()
        .take(8)
        .collect::<Vec<_>>()
        .into_iter()
        .rev();
    let again: String = again
        .map(|line| format!("Mar 01 10:00:00 {}\n", line.split_once("] ").unwrap().1))
        .collect();
    assert_eq!(
        verdict(refused + shell + &again),
        "fetch failed SPEC_UNSUPPORTED"
    );
}

#[test]
fn nothing_of_a_dump_gets_out_wherever_the_log_begins_or_wraps() {
    let log = recorded("STAGE_FAILED.files");
    let failed =
        "[ 9000.000000] systemd[1]: ignition-files.service: Failed with result 'exit-code'.\n";
    let (dump, forgery) = (
        log.find("Full config").unwrap(),
        log.find("ignition[1]").unwrap(),
    );
    for start in [0, dump, dump + 200, forgery - 30] {
        let last = reports_of(log[start..].to_owned() + failed).pop().unwrap();
        assert_eq!(
            (&last["stage"], &last["state"]),
            (&json!("files"), &json!("failed"))
        );
        assert!(
            last["evidence"]["error"]
                .to_string()
                .contains("file exists there"),
            "{last}"
        );
    }
    let line = log
        .lines()
        .find(|line| line.contains("ignition[1]"))
        .unwrap();
    for width in [40, 80, 132, line.find("ignition[1]").unwrap()] {
        assert!(verdict(folded(&log, width)).contains("failed STAGE_FAILED"));
    }
}

/// A console can lose any piece of a wrapped line, and with it the landmark of a secret.
#[test]
fn no_secret_gets_out_of_a_recorded_log_whichever_piece_of_it_is_lost() {
    let (site, mut logs) = (Site::new(), Vec::new());
    let recorded = fs::read_dir(kit::repository().join("tests/data/ignition")).unwrap();
    let recorded = recorded.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    // The user's name moves the seams.
    let useradd = (1..80).map(|length| {
        let (user, hash) = ("u".repeat(length), "CANARY-x7Qp/".repeat(8));
        format!(
            "[    5.100000] ignition[705]: INFO     : Stage: files\n\
             [    5.200000] ignition[705]: CRITICAL : Ignition failed: failed to create users/groups: failed to create user \"{user}\": \
             exit status 6: Cmd: \"useradd\" \"--root\" \"/sysroot\" \"--password\" \"$6$salt${hash}\" \"{user}\" Stdout: \"\" \
             Stderr: \"useradd: group 'lab' does not exist\\n\"\n"
        )
    });
    for log in recorded.chain(useradd) {
        let all = pieces(&log, 80);
        for lost in (0..all.len()).filter(|_| log.contains("CANARY")) {
            let rest = [&all[..lost], &all[lost + 1..]].concat().join(&b'\n');
            logs.push(site.write(&logs.len().to_string(), rest));
        }
    }
    assert!(logs.len() > 200, "{}", logs.len());
    let logs: Vec<_> = logs.iter().map(String::as_str).collect();
    let output = site.run(&[&["decode", "--json"], &logs[..]].concat());
    assert!(output.stdout.contains("useradd"));
    assert_clean(&output.to_string());
}

#[test]
fn each_file_is_one_machines_whatever_names_the_logs_tell() {
    let site = Site::new();
    let log = format!("Last login: Tue Mar  3 10:00:00 2026\nnode-0 login: \n{BANNER}{EOF}");
    let table = site
        .run(&[
            "decode",
            &site.write("a.log", &log),
            &site.write("b.log", &log),
        ])
        .success()
        .stdout;
    assert!(
        table.contains("\na ") && table.contains("\nb ") && !table.contains("Last"),
        "{table}"
    );
}

#[test]
fn wrapped_and_torn_lines_do_not_hide_the_cause() {
    let log = recorded("CERT_CA_KEY_MISMATCH.reinstalled");
    let torn = format!("{EOF}\n{}", &EOF[..EOF.len() - 20]);
    assert_eq!(verdict(torn), "fetch waiting TLS_CLOSED_EARLY");
    for width in [80, 132] {
        assert_eq!(
            verdict(folded(&log, width)),
            "fetch stuck CERT_CA_KEY_MISMATCH"
        );
    }
}

#[test]
fn a_boot_with_ignfetch_is_left_to_its_own_reports() {
    let own = report("own", 1, fault("waiting", "TCP_REFUSED", "worker")).to_string();
    let log = format!(
        "{EOF}\n@ignfetch {:08x} {own}\n",
        crc32fast::hash(own.as_bytes())
    );
    let after_a_stock_boot = format!("{}{BANNER}{log}", recorded("OK.boot"));
    for log in [log, after_a_stock_boot] {
        assert_eq!(reports_of(log), [own.parse::<Value>().unwrap()]);
    }
}

#[test]
fn send_puts_the_last_boot_into_a_collector_and_a_later_copy_supersedes_it() {
    let site = Site::new();
    site.write("token", "secret");
    let _collector = site.serve(&["--write-token-file", "token"]);
    let send = |log: &str, options: &[&str]| {
        let mut command = site.command(&["decode", "--send", &site.url]);
        Process::start_with_input(command.args(options), log.into()).finish()
    };
    let named = ["--token-file", "token", "--name", "worker-a"];
    assert_fails(&send(EOF, &named[..2]), 1, "give --name");
    assert_fails(&send(EOF, &named[2..]), 1, "401");

    let log = format!("{}{BANNER}{EOF}", recorded("OK.boot"));
    for _ in 0..2 {
        let output = send(&log, &named).success();
        assert!(
            output.stderr.ends_with("sent 1 report of 1 machine\n"),
            "{output}"
        );
    }
    let shown = |words: &str| {
        let table = site.status(&[]).success().stdout;
        assert!(
            table.contains(words) && table.contains("1 machine"),
            "{table}"
        );
    };
    shown("TLS_CLOSED_EARLY");
    let later = EOF.replace("  12.", "900.").replace("#41", "#170");
    send(&later, &named).success();
    shown("stuck");
    let mended = "[  905.000000] ignition[712]: GET result: OK
[  905.100000] ignition[712]: fetch: fetch passed
[  909.000000] ignition[790]: INFO     : files: files passed";
    send(&format!("{later}\n{mended}"), &named).success();
    shown("1 unconfirmed");
}
