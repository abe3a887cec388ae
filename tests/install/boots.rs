//! Whole installs: a live boot, then boots from the disk through OVMF and systemd-boot.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use kit::guest::Guest;
use kit::{Cluster, HttpSink, Report, Sandbox, Value, encode, json};

use crate::guest::{self, SINK_URL};
use crate::{MAIN, PULL, STAMP, shell};

const STAGES: [&str; 5] = ["fetch", "kargs", "disks", "mount", "files"];
const BOOT_IMAGE: &str = "9.6.20251212-1";
/// Kernel arguments for a processor that is slow, and on a busy host also stalls.
const EMULATED: &str = "quiet systemd.show_status=no mitigations=off no_timer_check cryptomgr.notests norandmaps \
    systemd.default_timeout_start_sec=900";
/// Where `make-disk` puts the root file system, as debugfs takes it.
const ROOT_PARTITION: &str = "?offset=269484032";

/// A disk on which post-install has run. Each test boots a copy.
struct Installed {
    disk: File,
    live_reports: Vec<Report>,
}

static INSTALLED: LazyLock<Installed> = LazyLock::new(install);

fn install() -> Installed {
    let sandbox = Sandbox::new();
    let (sink, cluster, web) = (guest::sink(&sandbox), sandbox.cluster(), sandbox.http());
    let url = cluster.server.url_at("10.0.2.2", "/config/worker");
    let pointer = sandbox.write("worker.ign", kit::pointer("3.2.0", &url, cluster.authority));
    let (disk, live_root) = (sandbox.path("disk"), sandbox.path("live-root"));
    let script = r#"tests/install/make-disk "$1" "$2" "$4"
        system=$(qemu/debian/build); cp "$system/disk.img" "$3"; printf %s "$system""#;
    let system = shell(script, &[&pointer, &disk, &live_root, EMULATED]).stdout;

    let settings = format!("report={SINK_URL}\nreport-token=CANARY-token\n");
    guest::build(
        &sandbox,
        "x86_64",
        &settings,
        &format!("{system}/initrd.img"),
    );
    web.file(
        "/script",
        std::fs::read(sandbox.path("dist/post-install")).unwrap(),
    );
    web.file("/live.ign", live_config(&web.url_at("10.0.2.2", "/script")));
    let arguments = format!(
        "root=/dev/vda rw {EMULATED} ip=dhcp ignition.firstboot ignition.platform.id=metal \
         coreos.liveiso=test coreos.inst.install_dev=/dev/vdb ignfetch.firstboot \
         ignition.config.url={}",
        web.url_at("10.0.2.2", "/live.ign")
    );
    let machine = [
        ["x86_64", "--memory=768"],
        ["--kernel", &format!("{system}/vmlinuz")],
        ["--initrd", &sandbox.path("dist/combined.img")],
        ["--append", &arguments],
        ["--disk", &live_root],
        ["--disk", &disk],
    ];
    Guest::boot("install/live", machine.as_flattened()).finish();
    Installed {
        disk: File::open(disk).unwrap(),
        live_reports: sink.reports(),
    }
}

/// Runs the script as `coreos-installer pxe customize --post-install` has it run, and reboots.
fn live_config(script: &str) -> String {
    let path = "/usr/local/bin/post-install-post-install";
    let unit = unit(
        "post-install.service",
        "After=NetworkManager.service\nSuccessAction=reboot-force\nFailureAction=poweroff-force",
        &format!("Type=oneshot\nExecStart={path}\nStandardError=kmsg+console"),
    );
    config(
        &[json!({ "path": path, "mode": 0o700, "contents": { "source": script } })],
        &[unit],
    )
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

/// One installed machine and its cluster.
struct Site {
    sink: HttpSink,
    cluster: Cluster,
    disk: String,
    _sandbox: Sandbox,
}

impl Site {
    fn serving(config: &str) -> Self {
        let installed = format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            INSTALLED.disk.as_raw_fd()
        );
        let sandbox = Sandbox::new();
        let (cluster, disk) = (sandbox.cluster(), sandbox.path("disk"));
        cluster.mcs.set_pool("worker", config.as_bytes());
        shell(r#"cp "$1" "$2""#, &[&installed, &disk]);
        Self {
            sink: guest::sink(&sandbox),
            cluster,
            disk,
            _sandbox: sandbox,
        }
    }

    /// QEMU is given no kernel, initrd or kernel argument.
    fn boot(&self, name: &str, qemu_arguments: &[&str]) -> Guest {
        let firmware = ["--firmware", "/usr/share/ovmf/OVMF.fd"];
        let machine = ["x86_64", "--memory=768", "--disk", &self.disk, "--"];
        Guest::boot(
            &format!("install/{name}"),
            &[&firmware[..], &machine, qemu_arguments].concat(),
        )
    }

    fn debugfs(&self, request: &str) -> String {
        let root = format!("{}{ROOT_PARTITION}", self.disk);
        shell(r#"debugfs -R "$1" "$2""#, &[request, &root]).stdout
    }
}

fn stages_done(reports: &[Report]) -> Vec<&str> {
    let done = reports
        .iter()
        .filter(|it| (it.event(), it.state()) == ("done", "ok"));
    let mut done: Vec<_> = done.collect();
    done.sort_by_key(|report| (report["stage"] == "firstboot", report["seq"].as_u64()));
    done.iter().filter_map(|it| it["stage"].as_str()).collect()
}

#[test]
fn a_live_boot_runs_post_install_and_all_its_reports_say_live() {
    let reports = &INSTALLED.live_reports;
    assert_eq!(
        stages_done(reports),
        [&STAGES[..], &["post-install"]].concat()
    );
    assert!(reports.iter().all(|it| it["live"] == true), "{reports:#?}");
}

#[test]
fn an_install_is_reported_from_the_fetch_to_the_boot_after_the_update() {
    // It waits to be seen, and does what CoreOS does to keep Ignition from running again.
    let daemon = format!(
        "until journalctl -t ignfetch | grep -q {MAIN}; do sleep 2; done
        mount /dev/vda1 /boot; sed -i /ignition.firstboot/d /boot/loader/entries/debian.conf
        mv {STAMP} {STAMP}.bak
        systemctl --no-block start reboot.target"
    );
    let site = Site::serving(&worker_config(&daemon));
    site.boot("first-boot", &[]).finish();
    let first = site.sink.reports();
    assert_eq!(stages_done(&first), STAGES);
    assert!(
        first
            .iter()
            .any(|it| it.event() == "start" && it["evidence"]["unit"] == MAIN)
    );
    assert!(first.iter().any(|it| it["evidence"]["rebooting"] == true));
    let label = site.debugfs("ea_list /usr/local/bin/ignfetch-firstboot");
    assert!(label.contains("bin_t"), "{label}");

    let other_nic = ["-global", "virtio-net-pci.mac=52:54:00:00:00:01"];
    site.boot("after-update", &other_nic).finish();
    let all = site.sink.reports();
    let done = all.iter().rfind(|it| it.event() == "done").unwrap();
    done.expect("", "ok", json!({ "unit": MAIN, "boot_image": BOOT_IMAGE }));
    assert_ne!(done["boot_id"], first[0]["boot_id"]);
    assert_eq!(done["machine"]["macs"], json!(["52:54:00:00:00:01"]));
    for report in &all {
        assert_eq!(
            report["machine"]["id"],
            INSTALLED.live_reports[0]["machine"]["id"]
        );
        assert!(
            report["live"].is_null() && report.state() != "failed",
            "{report}"
        );
    }
    assert_eq!(site.cluster.server.requests().len(), 1);
    for directory in ["/etc", "/etc/systemd/system", "/usr/local/bin"] {
        let names = site.debugfs(&format!("ls -p {directory}"));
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
    let site = Site::serving(&config(
        &[secret],
        &[unit("a.service", "", "# CANARY-unit")],
    ));
    let guest = site.boot("files-fail", &[]);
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
    let daemon = "echo pull secret CANARY-log
        echo 'Error: Get \"https://u:CANARY-url@quay.test/v2/\": i/o timeout'
        exec sleep infinity";
    let site = Site::serving(&worker_config(daemon));
    let shorten_patience = r#"entry=::loader/entries/debian.conf
        { mtype -i "$1@@1M" $entry; echo options ignfetch.stuck-after=20; } >"$1.conf"
        mcopy -o -i "$1@@1M" "$1.conf" $entry"#;
    shell(shorten_patience, &[&site.disk]);
    let guest = site.boot("unit-hangs", &[]);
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
