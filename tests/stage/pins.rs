//! Only `rd.ignfetch=0` switches a `hash` off, however else the drop-in comes to step aside.

use std::fs;
use std::path::Path;
use std::process::Command;

use kit::{Output, Process, Sandbox, encode, ignition, json};

use crate::generator::{GENERATOR, image};
use crate::initramfs::*;

const STAGES: [&str; 6] = ["fetch-offline", "fetch", "kargs", "disks", "mount", "files"];

fn wrong_hash() -> String {
    format!("sha256-{}", "0".repeat(64))
}

/// The command that the generator puts before every stage, if any.
fn guard(sandbox: &Sandbox) -> Option<String> {
    let unit = "[Service]\nExecStart=/usr/bin/ignition-wrapper --stage=fetch\n";
    sandbox.install("/run/systemd/system/ignition-fetch.service", unit);
    let directory = tempfile::tempdir().unwrap();
    let mut generator = Command::new(kit::repository().join(GENERATOR));
    Process::start(generator.arg(directory.path()))
        .finish()
        .success();
    let guards = STAGES.map(|stage| {
        let path = format!("ignition-{stage}.service.d/zz-ignfetch-guard.conf");
        let text = fs::read_to_string(directory.path().join(path)).ok()?;
        Some(
            text.strip_prefix("[Service]\nExecStartPre=")
                .unwrap()
                .trim()
                .to_owned(),
        )
    });
    assert!(guards.iter().all(|guard| *guard == guards[0]));
    guards[0].clone()
}

fn shell(line: &str) -> Output {
    Process::start(Command::new("bash").args(["-c", line])).finish()
}

#[test]
fn a_program_that_cannot_run_stops_a_pinned_boot_and_no_other() {
    let hash = wrong_hash();
    let utf16 = |text: String| -> Vec<u8> {
        (format!("\u{feff}{text}").encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let foreign = tempfile::NamedTempFile::new().unwrap();
    let sandbox = image(foreign.path());
    sandbox.cover("/dev/kmsg", "");
    for (file, cmdline, is_pinned) in [
        (format!("hash={hash}").into(), "quiet".into(), true),
        (
            format!("logs=on\r  HASH: '{hash}'\r").into(),
            String::new(),
            true,
        ),
        (
            format!("# why\rhsah = {hash}\r").into(),
            String::new(),
            true,
        ),
        (utf16(format!("hash={hash}\r\n")), String::new(), true),
        (b"hash=mistyped".into(), String::new(), true),
        (Vec::new(), format!("ro ignfetch.hash={hash}"), true),
        (Vec::new(), format!("ingfetch.hash=\"{hash}\""), true),
        (
            Vec::new(),
            format!("ignfetch.hash={hash} rd.ignfetch=0"),
            false,
        ),
        (utf16(format!("# hash={hash}\n")), String::new(), false),
        (
            format!("logs=on # hash={hash}\n").into(),
            String::new(),
            false,
        ),
        (
            b"ca=/etc/ca.pem".into(),
            format!("roothash=00 ignition.config.url=http://h/ignfetch/{hash}"),
            false,
        ),
    ] {
        sandbox.install("/etc/ignfetch.conf", &file);
        sandbox.set_cmdline(&cmdline);
        let (guard, file) = (guard(&sandbox), String::from_utf8_lossy(&file));
        assert_eq!(guard.is_some(), is_pinned, "{file:?} {cmdline}");
        if let Some(guard) = guard {
            let refusal = shell(&guard);
            assert_eq!(refusal.code(), Some(1));
            assert!(refusal.stdout.contains("hash is set"), "{refusal}");
        }
    }
}

#[test]
fn an_empty_file_that_a_shell_would_run_is_no_program() {
    let sandbox = image(Path::new("/bin/true"));
    sandbox.cover("/dev/kmsg", "");
    sandbox.install(
        "/etc/ignfetch.cmdline",
        format!("ignfetch.hash={}", wrong_hash()),
    );
    assert_eq!(shell(&guard(&sandbox).unwrap()).code(), Some(1));
}

#[test]
fn with_a_program_that_runs_only_a_pinned_boot_is_guarded() {
    let sandbox = image(&kit::binary("ignfetch"));
    sandbox.cover("/dev/kmsg", "");
    assert_eq!(guard(&sandbox), None);
    sandbox.set_cmdline(&format!("ignfetch.hash={}", wrong_hash()));
    assert_eq!(guard(&sandbox).unwrap(), "/usr/bin/ignfetch stage guard %n");
}

/// The guard of a unit whose command line, as systemd shows it, starts so.
fn run_guard(initramfs: &Initramfs, command: &str) -> kit::Run {
    let shown = format!("echo 'ExecStart={{ path=/x ; argv[]={command} --stage=fetch ; }}'");
    initramfs.script("systemctl", &shown);
    let path = format!("{}:/usr/bin", initramfs.path(""));
    let guard = initramfs.ignfetch(&["stage", "guard", "ignition-fetch.service"]);
    guard.env("PATH", &path).run()
}

#[test]
fn the_guard_passes_only_what_ignfetch_has_checked_or_will() {
    const WRAPPED: &str = "/usr/bin/ignfetch stage -- /usr/bin/ignition";
    const ALONE: &str = "/usr/bin/ignition-wrapper";
    let config = writing("/etc/a", "data:,a");
    let initramfs = Initramfs::with_pointer(&config);
    initramfs.configure(&format!("hash={}", encode::sha512(&config)));
    let evidence = json!({"unit": "ignition-fetch.service", "delegation_refused": true});
    let refusal = run_guard(&initramfs, ALONE).fails_with("DELEGATED", evidence.clone());
    refusal.last().advises("rd.ignfetch=0");
    run_guard(&initramfs, WRAPPED).success();

    // Some other unit has made the cache.
    initramfs.stock("fetch-offline").success();
    run_guard(&initramfs, WRAPPED).fails_with("DELEGATED", evidence);

    initramfs.fetch_stages().success();
    run_guard(&initramfs, ALONE).success();
}

/// Releases of the spec 2 line fetch in any stage that finds no cache.
#[test]
fn a_later_stage_with_no_cache_checks_the_pin_whatever_the_release() {
    let mut initramfs = Initramfs::with_pointer(r#"{"ignition":{"version":"2.2.0"}}"#);
    initramfs.mock("Ignition v0.35.0", "touch /run/ignition-ran");
    initramfs.configure(&format!("hash={}", wrong_hash()));
    for stage in ["disks", "files"] {
        initramfs
            .stage(stage)
            .run()
            .fails_with("HASH_MISMATCH", json!({}));
    }
    assert!(!exists("/run/ignition-ran"));
}

#[test]
fn systemd_takes_both_guards() {
    for program in [kit::binary("ignfetch"), "/bin/true".into()] {
        std::thread::spawn(move || {
            let sandbox = image(&program);
            sandbox.cover("/dev/kmsg", "");
            sandbox.set_cmdline(&format!("ignfetch.hash={}", wrong_hash()));
            let (guard, start) = (guard(&sandbox).unwrap(), ignition::BINARY);
            let unit = format!("[Service]\nExecStartPre={guard}\nExecStart={start}\n");
            let verified = shell(&format!(
                "systemd-analyze verify {}",
                sandbox.write("a.service", unit)
            ));
            assert!(!verified.stderr.contains("a.service"), "{verified}");
            verified.success();
        })
        .join()
        .unwrap();
    }
}
