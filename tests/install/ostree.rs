//! The system of `qemu/ostree` at a [`Site`]: Debian 13 with an ostree root and SELinux enforcing.

use std::process::Command;

use kit::guest::{Guest, prepared};
use kit::{Report, Value};

use crate::guest::wait_for_report;
use crate::shell;
use crate::site::{BOOT, Site};

pub const SETTINGS: &str = "report=http://192.0.2.2:9622/v1/reports\nreport-token=CANARY-token\n";

/// The directory of `qemu/ostree/build`, which the suite's `prepare` script has filled.
pub fn system() -> String {
    shell("qemu/ostree/build", &[]).stdout.trim_end().into()
}

/// The config of a `worker` or a `bootstrap` machine, with stand-ins for OpenShift's units.
pub fn config(role: &str) -> Value {
    serde_json::from_str(&shell(r#"qemu/ostree/config "$1""#, &[role]).stdout).unwrap()
}

pub struct Machine {
    pub site: Site,
    name: &'static str,
}

impl Machine {
    /// With the stock image on its disk, and nothing for Ignition yet. `name` starts the names of its logs.
    pub fn stock(name: &'static str) -> Self {
        let site = Site::new();
        let copy = r#"cp --sparse=always "$1/disk.img" "$2""#;
        shell(copy, &[&system(), &site.disk]);
        Self { site, name }
    }

    /// With ignfetch, and with a pointer to an MCS that serves `config`.
    pub fn worker(name: &'static str, config: &Value) -> Self {
        let machine = Self::stock(name);
        let cluster = &machine.site.cluster;
        (cluster.mcs).set_pool("worker", config.to_string().as_bytes());
        machine.embed_ignfetch();
        machine.give_config(&cluster.pointer("worker"));
        machine
    }

    /// With ignfetch. Its config is on its disk, and comes from no MCS.
    pub fn bootstrap(name: &'static str) -> Self {
        let machine = Self::stock(name);
        machine.embed_ignfetch();
        machine.give_config(&config("bootstrap").to_string());
        machine
    }

    pub fn embed_ignfetch(&self) {
        let Site { disk, sandbox, .. } = &self.site;
        let tool = kit::binary("ignfetch-image").display().to_string();
        let settings = sandbox.write("site.conf", SETTINGS);
        let embed =
            r#""$1" embed "$2" --settings "$3" --binary "$4" --out "$2.new"; mv "$2.new" "$2""#;
        shell(
            embed,
            &[&tool, disk, &settings, &prepared("x86_64", "ignfetch")],
        );
    }

    /// Where coreos-installer puts it.
    pub fn give_config(&self, config: &str) {
        let file = self.site.sandbox.write("config.ign", config);
        self.site.debugfs(BOOT, "mkdir ignition");
        (self.site).debugfs(BOOT, &format!("write {file} ignition/config.ign"));
    }

    /// Powers it on until it reboots or powers off. The stand-ins take faults as kernel arguments.
    pub fn boot(&self, log: &str, arguments: &str) -> Guest {
        let mut command = Command::new(kit::repository().join("qemu/ostree/power-on"));
        Guest::start(
            &format!("install/ostree-{}-{log}", self.name),
            command.args([&self.site.disk, arguments]),
        )
    }

    #[track_caller]
    pub fn wait_for(&self, guest: &Guest, wanted: impl Fn(&Report) -> bool) -> Report {
        wait_for_report(guest, &self.site.sink, wanted)
    }
}

/// Boots one of the system's initrds with the overlay, as a PXE server would. The disk is blank.
pub fn boot_initrd(name: &str, site: &Site, initrd: &str, arguments: &str) -> Guest {
    let (system, sandbox) = (system(), &site.sandbox);
    let tool = kit::binary("ignfetch-image").display().to_string();
    let overlay =
        r#"cd "$1"; "$2" overlay --settings site.conf --binary "$3" --append-to "$4" --out ."#;
    sandbox.write("site.conf", SETTINGS);
    let (program, initrd) = (prepared("x86_64", "ignfetch"), format!("{system}/{initrd}"));
    shell(overlay, &[&sandbox.path(""), &tool, &program, &initrd]);
    let (kernel, initrd) = (format!("{system}/vmlinuz"), sandbox.path("combined.img"));
    let arguments = format!("ignition.firstboot ignition.platform.id=metal {arguments}");
    site.power_on(
        &format!("ostree-{name}"),
        &["kernel", &kernel, &initrd, &arguments],
    )
}

/// What the stand-in `inspect` has said on this console once ignfetch had gone.
pub fn inspection(console: &str) -> Vec<&str> {
    let said = console.lines().filter_map(|it| it.split_once("inspect: "));
    said.map(|(_, finding)| finding.trim_end()).collect()
}

/// Debian's policy denies some things to its own programs on an ostree root. It gives ours, and the
/// tools that it runs, the domain `initrc_t`.
#[track_caller]
pub fn assert_nothing_of_ours_was_denied(console: &str) {
    assert!(
        console.contains("lsm=selinux res=1"),
        "no policy was loaded"
    );
    let ours = ["ignfetch", "scontext=system_u:system_r:initrc_t"];
    let denials = console.lines().filter(|line| line.contains("avc:  denied"));
    let of_ours: Vec<_> = denials
        .filter(|line| ours.iter().any(|word| line.contains(word)))
        .collect();
    assert!(of_ours.is_empty(), "{of_ours:#?}");
}

#[track_caller]
pub fn assert_no_alarm(reports: &[Report]) {
    let is_alarm = |it: &&Report| !it.code().is_empty() || !matches!(it.state(), "running" | "ok");
    let alarms: Vec<_> = reports.iter().filter(is_alarm).collect();
    assert!(!reports.is_empty() && alarms.is_empty(), "{alarms:#?}");
}
