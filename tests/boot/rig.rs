//! One machine to boot, and the cluster that it should join.

use std::path::PathBuf;

use kit::guest::Guest;
use kit::{Cluster, Sandbox, encode, json, mcs_reply};

use crate::image::{Arch, run};

pub const MASTER_URL: &str = "https://10.0.2.2:22623/config/master";

pub struct Rig {
    pub cluster: Cluster,
    pub sandbox: Sandbox,
    arch: Arch,
    image: PathBuf,
    options: Vec<String>,
    qemu_arguments: Vec<String>,
}

pub fn master_config() -> Vec<u8> {
    mcs_reply("master-3.3.0.ign")
}

impl Rig {
    pub fn new(arch: Arch) -> Self {
        let image = arch.plain_image();
        let sandbox = Sandbox::new();
        Self {
            cluster: sandbox.cluster(),
            sandbox,
            arch,
            image,
            options: Vec::new(),
            qemu_arguments: Vec::new(),
        }
    }

    /// The installer's pointer to the `master` pool.
    pub fn pointer(&self) -> String {
        kit::pointer("3.2.0", MASTER_URL, self.cluster.authority)
    }

    /// The same, with the hash of `expected` pinned.
    pub fn pinned_pointer(&self, expected: &[u8]) -> String {
        let mut pointer: kit::Value = serde_json::from_str(&self.pointer()).unwrap();
        let verification = json!({ "hash": encode::sha512(expected) });
        pointer["ignition"]["config"]["merge"][0]["verification"] = verification;
        pointer.to_string()
    }

    /// Boots an image built with these options of `initramfs/build`.
    pub fn build_with(&mut self, options: &[&str]) -> &mut Self {
        self.image = self.sandbox.path("image").into();
        run(self.arch.builder(&self.image).args(options)).success();
        self
    }

    /// Hands the pointer over as the platform does: in fw_cfg, or on a virtio disk.
    pub fn offer(&mut self, pointer: &str) -> &mut Self {
        let path = self.sandbox.write("offered.ign", pointer);
        self.options(&["--pointer", &path])
    }

    pub fn offer_pointer(&mut self) -> &mut Self {
        self.offer(&self.pointer())
    }

    pub fn append(&mut self, kernel_arguments: &str) -> &mut Self {
        self.options(&["--append", kernel_arguments])
    }

    /// Options of `qemu/boot`.
    pub fn options(&mut self, options: &[&str]) -> &mut Self {
        self.options.extend(options.iter().map(|&o| o.into()));
        self
    }

    pub fn qemu(&mut self, arguments: &str) -> &mut Self {
        self.qemu_words(&arguments.split(' ').collect::<Vec<_>>())
    }

    pub fn qemu_words(&mut self, words: &[&str]) -> &mut Self {
        self.qemu_arguments.extend(words.iter().map(|&w| w.into()));
        self
    }

    pub fn boot(&self) -> Guest {
        let file = |name| self.image.join(name).display().to_string();
        let (kernel, initrd) = (file("vmlinuz"), file("standalone.img"));
        let mut arguments = vec![self.arch.name(), "--append", "quiet"];
        arguments.extend(["--kernel", &kernel, "--initrd", &initrd]);
        arguments.extend(self.options.iter().map(String::as_str));
        arguments.push("--");
        arguments.extend(self.qemu_arguments.iter().map(String::as_str));
        Guest::boot_in_suite("boot", &arguments)
    }
}
