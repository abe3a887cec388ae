//! post-install in a live boot: which disk it takes, and when it may stop the install.

use std::fs;

use kit::{HttpSink, Output, Process, Sandbox, json};

use crate::boot_directory::*;
use crate::shell;

const GOES_ON: &str = "the install goes on, and the machine boots without ignfetch";

/// A loop device with the file system `boot` as its second partition.
struct Disk(String);

impl Disk {
    fn has_ignfetch(&self) -> bool {
        let script = r#"debugfs -R "cat /$2" "$1p2" | tail -c 256"#;
        (shell(script, &[&self.0, INITRD]).stdout).contains("ignfetch")
    }

    fn checksum(&self) -> String {
        shell(r#"md5sum "$1p2""#, &[&self.0]).stdout
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        shell(r#"losetup --detach "$1""#, &[&self.0]);
    }
}

/// A live system with no kernel argument that says so, and no disks yet.
struct Installer<'a> {
    boot: BootDirectory<'a>,
    sink: HttpSink,
    sandbox: &'a Sandbox,
}

impl<'a> Installer<'a> {
    fn new(sandbox: &'a Sandbox, arch: &str, settings: &str) -> Self {
        let (boot, sink) = (BootDirectory::new(sandbox, arch), sandbox.sink());
        boot.build(arch, &format!("report={}\n{settings}", sink.url()));
        sandbox.install("/run/ostree-live", "");
        // The host's disks, and those of other tests, are not this machine's.
        shell("mount -t tmpfs none /sys/block", &[]);
        Self {
            boot,
            sink,
            sandbox,
        }
    }

    /// It holds what the boot directory does now. All have one UUID, as copies of an image do.
    fn add_disk(&self, name: &str) -> Disk {
        let script = r#"
            truncate --size 8M "$1"
            printf 'label: gpt\nsize=1M\nsize=4M\n' | sfdisk --quiet "$1"
            mke2fs -q -t ext4 -L boot -U 96d15588-3596-4b3c-adca-a2ff7279ea63 -d "$2" -E offset=$((2 << 20)) "$1" 4M
            device=$(losetup --find --show --partscan "$1")
            ln -s "../devices/virtual/block/${device##*/}" /sys/block
            partx --update "$device"
            echo "$device""#;
        let device = shell(script, &[&self.sandbox.path(name), &self.boot.path]).stdout;
        Disk(device.trim_end().to_owned())
    }

    fn add_disk_that_has_booted(&self, name: &str) -> Disk {
        fs::remove_file(self.boot.at("ignition.firstboot")).unwrap();
        let disk = self.add_disk(name);
        self.boot.write("ignition.firstboot", "");
        disk
    }

    fn hook(&self) -> Output {
        self.boot.run(&[])
    }

    /// The console and the last report both give the consequence and the cause.
    #[track_caller]
    fn assert_failed(&self, output: &Output, status: i32, consequence: &str, cause: &str) {
        assert_refused(output, status, cause);
        assert!(output.stderr.contains(consequence), "{output}");
        let report = self.sink.reports().pop().unwrap();
        let evidence = json!({ "message": format!("*{consequence}*{cause}*") });
        report.expect("STAGE_FAILED", "failed", evidence);
        assert_eq!(
            (&report["stage"], &report["live"]),
            (&json!("post-install"), &json!(true))
        );
    }
}

#[test]
fn it_takes_the_one_disk_that_has_never_booted_and_touches_no_other() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "x86_64", "");
    let older = installer.add_disk_that_has_booted("older");
    let (new, untouched) = (installer.add_disk("new"), older.checksum());
    // A script that ran before the installer has chosen another disk than the config's.
    let config = format!("dest-device: {}\n", older.0);
    sandbox.install("/etc/coreos/installer.d/0000-customize.yaml", config);
    installer.hook().success();
    assert!(new.has_ignfetch());
    assert_eq!(older.checksum(), untouched);
    installer.sink.reports()[0].expect("", "ok", json!({}));
    let mounts = fs::read_to_string("/proc/thread-self/mounts").unwrap();
    assert!(!mounts.contains(&format!("{}p2", new.0)), "{mounts}");
}

#[test]
fn with_no_such_disk_or_several_it_changes_nothing_and_the_install_goes_on() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "x86_64", "");
    let older = installer.add_disk_that_has_booted("older");
    installer.assert_failed(&installer.hook(), 0, GOES_ON, "no disk has");
    let [first, second] = ["first", "second"].map(|name| installer.add_disk(name));
    installer.assert_failed(&installer.hook(), 0, GOES_ON, "several disks");
    assert!([older, first, second].iter().all(|it| !it.has_ignfetch()));
}

#[test]
fn the_installers_kernel_argument_chooses_among_several() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "x86_64", "");
    let [other, new] = ["other", "new"].map(|name| installer.add_disk(name));
    for device in [&new.0[..], &new.0["/dev/".len()..]] {
        sandbox.set_cmdline(&format!("coreos.inst.install_dev={device}"));
        installer.hook().success();
        assert!(new.has_ignfetch() && !other.has_ignfetch());
        installer.boot.run(&["--undo", &new.0]).success();
        assert!(!new.has_ignfetch());
    }
    assert_eq!(installer.sink.reports().len(), 2, "--undo reports nothing");
}

#[test]
fn no_other_failure_of_the_hook_stops_the_install() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "s390x", "");
    let _disk = installer.add_disk("new");
    let zipl = sandbox.path("bin/zipl");
    fs::remove_file(&zipl).unwrap();
    installer.assert_failed(&installer.hook(), 0, GOES_ON, "zipl is missing");

    let mut no_scratch = installer.boot.command();
    let output = Process::start(no_scratch.env("TMPDIR", "/run/nowhere")).finish();
    assert_refused(&output, 0, GOES_ON);

    let script = fs::read_to_string(&installer.boot.script).unwrap();
    fs::write(&installer.boot.script, script.replace("\nH4sI", "\nH4sJ")).unwrap();
    assert_refused(&installer.hook(), 0, "damaged");
}

#[test]
fn a_hook_that_is_told_to_stop_does_not_report_success() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "x86_64", "");
    let _disk = installer.add_disk("new");
    let stopper = sandbox.write("bin/flock", "#!/bin/sh\nkill -TERM $PPID\n");
    shell(r#"chmod +x "$1""#, &[&stopper]);
    assert!(installer.hook().stderr.contains(GOES_ON));
    let evidence = json!({"message": "*was stopped*"});
    installer.sink.reports()[0].expect("STAGE_FAILED", "failed", evidence);
}

#[test]
fn a_failed_zipl_stops_the_install() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "s390x", "");
    let _disk = installer.add_disk("new");
    sandbox.write("bin/zipl.fails", "");
    installer.assert_failed(&installer.hook(), 1, "the disk may not boot", "zipl failed");
}

#[test]
fn a_pin_that_would_go_unenforced_stops_the_install() {
    let sandbox = Sandbox::new();
    let pin = format!("hash={}\n", kit::encode::sha256("a config"));
    let installer = Installer::new(&sandbox, "x86_64", &pin);
    installer.assert_failed(&installer.hook(), 1, "unenforced", "no disk has");
}

#[test]
fn given_a_disk_in_a_live_boot_it_reports_and_keeps_its_exit_status() {
    let sandbox = Sandbox::new();
    let installer = Installer::new(&sandbox, "x86_64", "");
    let disk = installer.add_disk("new");
    // The reboot follows, so the report must outwait a sink that is busy.
    let busy = kit::Response::status(503).header("Retry-After", "2");
    let script = kit::Script::new().times(2, kit::Behaviour::Reply(busy));
    installer.sink.play(script);
    installer.boot.run(&[&disk.0]).success();
    assert_eq!(installer.sink.requests().len(), 3);
    installer
        .sink
        .reports()
        .pop()
        .unwrap()
        .expect("", "ok", json!({}));

    let unlabelled = installer.boot.run(&[&format!("{}p1", disk.0)]);
    installer.assert_failed(
        &unlabelled,
        1,
        "ignfetch was not added",
        "0 file systems labelled",
    );

    let so_far = installer.sink.requests().len();
    fs::remove_file("/run/ostree-live").unwrap();
    installer.boot.run(&[&disk.0]).success();
    assert_eq!(installer.sink.requests().len(), so_far);
}
