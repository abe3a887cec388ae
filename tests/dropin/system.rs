//! The CoreOS-like system of `qemu/coreos`, booted straight from its kernel.

use kit::guest::{Guest, coreos_system, prepared, shell};

use crate::site::{Site, served_files};

pub const ALL_STAGES_OK: [&str; 5] = ["fetch ok", "kargs ok", "disks ok", "mount ok", "files ok"];
/// The guest powers off in the real root, or instead of giving an emergency shell.
const ARGUMENTS: &str = "quiet mitigations=off systemd.show_status=0 \
    systemd.default_timeout_start_sec=900 root=LABEL=root rw ignition.firstboot ignition.platform.id=qemu \
    systemd.unit=poweroff.target rd.shell=0 rd.emergency=poweroff";

pub struct System {
    arch: &'static str,
    directory: String,
    /// More for QEMU.
    pub devices: Vec<String>,
}

impl System {
    pub fn of(arch: &'static str) -> Self {
        Self {
            arch,
            directory: coreos_system(arch),
            devices: Vec::new(),
        }
    }

    /// Joined as UEFI iPXE joins two initrds: with no padding.
    pub fn with_overlay(&self, site: &Site) -> String {
        let initrd = site.sandbox.path("initrd.img");
        let overlay = prepared(self.arch, "overlay.img");
        let join = r#"cat "$1/initrd.img" "$2" >"$3""#;
        shell(join, &[&self.directory, &overlay, &initrd]);
        initrd
    }

    pub fn boot_with_overlay(&self, site: &Site, pointer: &str, arguments: &str) -> Guest {
        self.boot(site, &self.with_overlay(site), pointer, arguments)
    }

    pub fn boot(&self, site: &Site, initrd: &str, pointer: &str, arguments: &str) -> Guest {
        let disk = site.sandbox.path("disk.img");
        let copy = r#"cp --sparse=always "$1/disk.img" "$2""#;
        shell(copy, &[&self.directory, &disk]);
        let kernel = format!("{}/vmlinuz", self.directory);
        let pointer = site.sandbox.write("pointer.ign", pointer);
        let machine = [
            [self.arch, "--memory=512"],
            ["--kernel", &kernel],
            ["--initrd", initrd],
            ["--disk", &disk],
            ["--pointer", &pointer],
            ["--append", ARGUMENTS],
            ["--append", arguments],
        ];
        let devices = self.devices.iter().map(String::as_str);
        let all = machine.into_iter().flatten().chain(["--"]).chain(devices);
        site.boot(&all.collect::<Vec<_>>())
    }
}

#[track_caller]
pub fn assert_provisioned_by_one_request(site: &Site) {
    let root = format!("{}?offset={}", site.sandbox.path("disk.img"), 128 << 20);
    let debugfs = |request: &str| {
        shell(
            r#"PATH=$PATH:/sbin debugfs -R "$1" "$2""#,
            &[request, &root],
        )
        .stdout
    };
    for (path, content) in served_files() {
        assert_eq!(debugfs(&format!("cat {path}")), content);
    }
    assert!(
        debugfs("stat /etc/machine-id").contains("Type: regular"),
        "the real root's systemd has run"
    );
    site.assert_ignfetch_asked_once();
}
