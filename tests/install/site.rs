//! A site as the manual imagines it: a bastion, a cluster, a sink and one machine.

use std::fs::{self, File};
use std::process::Command;

use kit::guest::{Guest, PATIENCE};
use kit::{Cluster, HttpSink, Mcs, Process, Release, Report, Sandbox};

use crate::shell;

pub const STAGES: [&str; 5] = ["fetch", "kargs", "disks", "mount", "files"];
/// Where the file systems of `qemu/coreos/build` start.
pub const BOOT: u32 = 8 << 20;
pub const ROOT: u32 = 128 << 20;

pub struct Site {
    pub sink: HttpSink,
    pub cluster: Cluster,
    pub disk: String,
    _bastion: Process,
    pub sandbox: Sandbox,
}

impl Site {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("www")).unwrap();
        let mut bastion = Command::new(kit::repository().join("qemu/coreos/bastion"));
        let bastion = Process::start_listening(bastion.arg(sandbox.path("www")), 80);
        let mcs = Mcs::new(Release::LATEST);
        mcs.set_pool("worker", kit::mcs_reply("small-3.3.0.ign"));
        let cluster = sandbox.cluster_at("192.0.2.5:22623", mcs);
        sandbox.write("worker.ign", cluster.pointer("worker"));
        let disk = sandbox.path("disk");
        File::create(&disk).unwrap().set_len(1 << 30).unwrap();
        Self {
            sink: sandbox.sink_at("192.0.2.2:9622", None),
            cluster,
            disk,
            _bastion: bastion,
            sandbox,
        }
    }

    /// Does what these sections of `docs/installing.md` print.
    pub fn follow_manual(&self, sections: &[&str], kernel_arguments: &str) {
        let tool = kit::binary("ignfetch-image");
        let path = format!(
            "{}:{}",
            tool.parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut follow = Command::new(kit::repository().join("qemu/coreos/follow-manual"));
        follow.arg(self.sandbox.path("")).args(sections);
        follow
            .env("PATH", path)
            .env("KERNEL_ARGUMENTS", kernel_arguments);
        follow.env(
            "IGNFETCH_BOOT_PROGRAMS",
            kit::repository().join("target/test-images"),
        );
        Process::start(&mut follow)
            .patient_for(PATIENCE)
            .finish()
            .success();
    }

    /// The file that the bastion serves under this name.
    pub fn served(&self, name: &str) -> String {
        self.sandbox.path(&format!("www/{name}"))
    }

    /// Powers the machine on with its disk empty, and gives its console once it reboots.
    pub fn install(&self, log: &str, from: &str) -> String {
        let mut guest = self.power_on(log, &[from]);
        guest.wait_for_any(&["reboot: ", "emergency mode", "Shell>"]);
        assert!(guest.console().contains("reboot: "), "{}", guest.console());
        guest.finish()
    }

    pub fn boot_disk(&self, log: &str, qemu_arguments: &[&str]) -> Guest {
        self.power_on(log, &[&["ipxe"], qemu_arguments].concat())
    }

    /// Boots the live kernel and the sandbox's `initrd`, with neither firmware nor a boot loader.
    pub fn boot_kernel(&self, log: &str, arguments: &str) -> Guest {
        let (kernel, initrd) = (
            self.sandbox.path("rhcos-live-kernel-x86_64"),
            self.sandbox.path("initrd"),
        );
        self.power_on(log, &["kernel", &kernel, &initrd, arguments])
    }

    /// Takes the arguments of `qemu/coreos/power-on`.
    pub fn power_on(&self, log: &str, arguments: &[&str]) -> Guest {
        let mut command = Command::new(kit::repository().join("qemu/coreos/power-on"));
        Guest::start(
            &format!("install/{log}"),
            command.arg(&self.disk).args(arguments),
        )
    }

    /// As coreos-installer keeps the live boot's network arguments.
    pub fn add_first_boot_arguments(&self, arguments: &str) {
        let text = format!("set ignition_network_kcmdline=\"{arguments}\"\n");
        let stamp = self.sandbox.write("stamp", text);
        self.debugfs(BOOT, "rm ignition.firstboot");
        self.debugfs(BOOT, &format!("write {stamp} ignition.firstboot"));
    }

    pub fn debugfs(&self, file_system: u32, request: &str) -> String {
        let place = format!("{}?offset={file_system}", self.disk);
        shell(r#"debugfs -w -R "$1" "$2""#, &[request, &place]).stdout
    }
}

/// The stages of one boot that ended well, in their order. The watcher's are there only in a slow boot.
pub fn stages_done(reports: &[Report]) -> Vec<&str> {
    let done = reports
        .iter()
        .filter(|it| (it.event(), it.state()) == ("done", "ok") && !it.is_watchers());
    let mut done: Vec<_> = done.collect();
    done.sort_by_key(|report| (report["stage"] == "firstboot", report["seq"].as_u64()));
    let mut stages: Vec<_> = done.iter().filter_map(|it| it["stage"].as_str()).collect();
    // A sink may get a report twice.
    stages.dedup();
    stages
}
