//! A PXE install by the manual, and then first boots from its disk through OVMF and GRUB.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::LazyLock;

use kit::{Process, Report, Value, encode, json};

use crate::guest;
use crate::site::{ROOT, STAGES, Site, stages_done};
use crate::{MAIN, PULL, STAMP, shell};

const BOOT_IMAGE: &str = "9.6.20251212-1";

/// A disk that coreos-installer and post-install have written. Each test boots a copy.
struct Installed {
    disk: File,
    console: String,
    live_reports: Vec<Report>,
}

static INSTALLED: LazyLock<Installed> = LazyLock::new(|| {
    let site = Site::new();
    site.follow_manual(&["Write the settings", "PXE", "With iPXE"], "");
    let initramfs = std::fs::metadata(site.served("worker-initramfs.img")).unwrap();
    assert_ne!(initramfs.len() % 4, 0, "the overlay would be aligned");
    Installed {
        console: site.install("ipxe-live", "ipxe"),
        disk: File::open(&site.disk).unwrap(),
        live_reports: site.sink.reports(),
    }
});

/// An installed machine whose MCS serves this config.
fn site_serving(config: &str) -> Site {
    let installed = format!(
        "/proc/{}/fd/{}",
        std::process::id(),
        INSTALLED.disk.as_raw_fd()
    );
    let site = Site::new();
    site.cluster.mcs.set_pool("worker", config.as_bytes());
    shell(r#"cp "$1" "$2""#, &[&installed, &site.disk]);
    site
}

fn config(files: &[Value], units: &[Value]) -> String {
    let (storage, systemd) = (json!({ "files": files }), json!({ "units": units }));
    json!({ "ignition": { "version": "3.3.0" }, "storage": storage, "systemd": systemd })
        .to_string()
}

fn file(path: &str, text: &str) -> Value {
    json!({ "path": path, "contents": { "source": encode::data_url(text) } })
}

fn unit(name: &str, unit: &str, service: &str) -> Value {
    let contents =
        format!("[Unit]\n{unit}\n[Service]\n{service}\n[Install]\nWantedBy=multi-user.target\n");
    json!({ "name": name, "enabled": true, "contents": contents })
}

/// A config with the operator's two units, whose daemon is this shell script.
fn worker_config(daemon: &str) -> String {
    let files = [
        file(STAMP, r#"{"pullSecret":"CANARY-pull"}"#),
        file(
            "/sysroot/.coreos-aleph-version.json",
            &json!({ "version": BOOT_IMAGE }).to_string(),
        ),
        file("/etc/daemon.sh", daemon),
    ];
    let oneshot = |command| format!("Type=oneshot\nRemainAfterExit=yes\nExecStart={command}");
    let when_pending = |after| format!("ConditionPathExists={STAMP}\nAfter={after}");
    let power_off = "ExecStart=sh -c 'while test -e /usr/local/bin/ignfetch-firstboot; \
        do sleep 1; done; systemctl --force poweroff'";
    let units = [
        unit(PULL, &when_pending("network.target"), &oneshot("true")),
        unit(MAIN, &when_pending(PULL), &oneshot("sh -e /etc/daemon.sh")),
        unit("power-off.service", "", power_off),
    ];
    config(&files, &units)
}

/// Its daemon updates the OS and reboots.
fn updating_config() -> String {
    // The initramfs's units must have left no trace. It waits to be seen, and for the network that the real one pulls its image over.
    let daemon = format!(
        "until journalctl -t ignfetch | grep -q {MAIN}; do sleep 2; done
        until ip -4 route | grep -q default; do sleep 2; done
        test -z \"$(systemctl list-units --no-legend 'ignfetch-[hw]*')\"
        mv {STAMP} {STAMP}.bak
        systemctl --no-block start reboot.target"
    );
    worker_config(&daemon)
}

#[test]
fn a_pxe_install_runs_post_install_and_all_its_reports_say_live() {
    let Installed {
        console,
        live_reports: reports,
        ..
    } = &*INSTALLED;
    assert!(console.contains("iPXE") && console.contains("Install complete."));
    assert_eq!(
        stages_done(reports),
        [&STAGES[..], &["post-install"]].concat()
    );
    assert!(reports.iter().all(|it| it["live"] == true), "{reports:#?}");
}

#[test]
#[ignore = "tests/run long runs it"]
fn an_install_is_reported_from_the_fetch_to_the_boot_after_the_update() {
    let site = site_serving(&updating_config());
    site.boot_disk("first-boot", &[]).finish();
    let first = site.sink.reports();
    assert_eq!(stages_done(&first), STAGES);
    assert!(
        first
            .iter()
            .any(|it| it.event() == "start" && it["evidence"]["unit"] == MAIN)
    );
    assert!(first.iter().any(|it| it["evidence"]["rebooting"] == true));
    let label = site.debugfs(ROOT, "ea_list /usr/local/bin/ignfetch-firstboot");
    assert!(label.contains("bin_t"), "{label}");

    let other_nic = ["-global", "virtio-net-pci.mac=52:54:00:00:00:01"];
    site.boot_disk("after-update", &other_nic).finish();
    let all = site.sink.reports();
    let done = all.iter().rfind(|it| it.event() == "done").unwrap();
    done.expect("", "ok", json!({ "unit": MAIN, "boot_image": BOOT_IMAGE }));
    assert_ne!(done["boot_id"], first[0]["boot_id"]);
    assert_eq!(done["machine"]["macs"], json!(["52:54:00:00:00:01"]));
    for report in &all {
        assert_eq!(
            report["machine"]["id"],
            INSTALLED.live_reports.last().unwrap()["machine"]["id"]
        );
        assert!(
            report["live"].is_null() && report.state() != "failed",
            "{report}"
        );
    }
    assert_eq!(site.cluster.server.requests().len(), 1);
    for directory in ["/var/lib", "/etc/systemd/system", "/usr/local/bin"] {
        let names = site.debugfs(ROOT, &format!("ls -p {directory}"));
        let is_left = |line: &str| line.contains("ignfetch") && !line.starts_with("/0/");
        assert!(
            names.contains("/../") && !names.lines().any(is_left),
            "{names}"
        );
    }
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_files_stage_that_fails_is_reported_without_the_config() {
    let mut secret = file("/etc/secret", "CANARY-contents");
    secret["user"] = json!({ "name": "nobody-here" });
    let site = site_serving(&config(
        &[secret],
        &[unit("a.service", "", "# CANARY-unit")],
    ));
    let guest = site.boot_disk("files-fail", &[]);
    let failed = guest::wait_for_report(&guest, &site.sink, |report| report.state() == "failed");
    failed.expect(
        "STAGE_FAILED",
        "failed",
        json!({ "error": "*nobody-here*" }),
    );
    assert_eq!(failed["stage"], "files");
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_first_boot_unit_that_hangs_is_waiting_and_then_stuck() {
    let daemon = "echo 'pull secret {CANARY-log}'
        while sleep 2; do echo 'Error: Get \"https://u:CANARY-url@quay.test/v2/\": i/o timeout'; done";
    let site = site_serving(&worker_config(daemon));
    site.add_first_boot_arguments("ignfetch.stuck-after=20");
    let guest = site.boot_disk("unit-hangs", &[]);
    let about_daemon =
        |state| move |it: &Report| it["evidence"]["unit"] == MAIN && it.state() == state;
    let evidence = json!({ "error": "*quay.test/v2/*i/o timeout", "boot_image": BOOT_IMAGE });
    guest::wait_for_report(&guest, &site.sink, about_daemon("stuck")).expect(
        "STAGE_STALLED",
        "stuck",
        evidence,
    );
    guest::wait_for_report(&guest, &site.sink, about_daemon("waiting")).expect(
        "STAGE_STALLED",
        "waiting",
        json!({}),
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_healthy_install_with_all_its_reboots_is_never_silent_and_raises_no_problem() {
    let site = Site::new();
    (site.cluster.mcs).set_pool("worker", updating_config().as_bytes());
    let collector = |words: &str| {
        let mut command = Command::new(kit::binary("ignfetch-collector"));
        Process::start(
            command
                .args(words.split(' '))
                .current_dir(site.sandbox.path("")),
        )
    };
    let server = collector("serve --listen 0.0.0.0:9623 --no-tokens");
    server.wait_for_text("listening on");
    // It also ends at the first `stuck`, `failed` or `silent`.
    let mut status = collector(
        "status http://127.0.0.1:9623 --wait 1 --through firstboot --fail-on-silent --json",
    );

    let sections = ["Write the settings", "PXE", "With iPXE"];
    site.follow_manual(&sections, "ignfetch.report=http://bastion:9623/v1/reports");
    site.install("healthy-live", "ipxe");
    site.boot_disk("healthy-first-boot", &[]).finish();
    site.boot_disk("healthy-after-update", &[]).finish();
    let fleet: Value = serde_json::from_str(&status.finish().success().stdout).unwrap();
    assert_eq!(fleet.as_array().unwrap().len(), 1, "{fleet}");
    assert_eq!(
        [
            &fleet[0]["progress"],
            &fleet[0]["flags"],
            &fleet[0]["warnings"]
        ],
        [&json!("first boot done"), &json!([]), &json!([])]
    );
}
