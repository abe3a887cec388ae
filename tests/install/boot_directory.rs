//! A boot file system as coreos-installer leaves it, and a post-install script with a small overlay.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;

use kit::encode::elf_header;
use kit::{Output, Process, Sandbox};

use crate::{cpio, shell};

pub const KERNEL: &str = "ostree/rhcos-1f/vmlinuz";
pub const INITRD: &str = "ostree/rhcos-1f/initramfs.img";
pub const ENTRY: &str = "loader/entries/ostree-1.conf";
pub const OPTIONS: &str = "ignition.platform.id=metal ostree=/ostree/boot.1/rhcos/1f/0";
pub const SETTINGS: &str = "report=syslog://127.0.0.1\n";
pub const SCRIPT_URL: &str = "http://127.0.0.1:8080/post-install?CANARY-query";

/// Its length is not a multiple of four.
pub fn stock_initrd() -> Vec<u8> {
    (0..600_001_u32).map(|at| (at % 251) as u8 + 1).collect()
}

pub struct BootDirectory<'a> {
    sandbox: &'a Sandbox,
    pub path: String,
    pub script: String,
}

impl<'a> BootDirectory<'a> {
    pub fn new(sandbox: &'a Sandbox, arch: &str) -> Self {
        let boot = Self::empty(sandbox, arch);
        boot.fill();
        boot
    }

    /// On an ext4 file system of 4 MiB.
    pub fn on_ext4(sandbox: &'a Sandbox, arch: &str) -> Self {
        let boot = Self::empty(sandbox, arch);
        let script = r#"mke2fs -q -t ext4 -m 0 "$1" 4M; mount -o loop "$1" "$2""#;
        shell(script, &[&sandbox.path("boot.img"), &boot.path]);
        boot.fill();
        boot
    }

    /// Under the sandbox's `/run`, so that mounts end with it.
    pub fn empty(sandbox: &'a Sandbox, arch: &str) -> Self {
        let path = "/run/new boot".to_owned();
        fs::create_dir(&path).unwrap();
        let mock = kit::repository().join("tests/install/mocks/zipl");
        fs::create_dir(sandbox.path("bin")).unwrap();
        symlink(mock, sandbox.path("bin/zipl")).unwrap();
        let script = sandbox.path("out/post-install");
        let boot = Self {
            sandbox,
            path,
            script,
        };
        boot.build(arch, SETTINGS);
        boot
    }

    /// Writes the script anew, and the ISO's wrapper beside it. Its ignfetch calls the one under test.
    pub fn build(&self, arch: &str, settings: &str) {
        let ignfetch = kit::binary("ignfetch");
        let program = format!("#!/bin/sh\nexec '{}' \"$@\"\n", ignfetch.display());
        let mut tool = Command::new(kit::binary("ignfetch-image"));
        tool.args(["overlay", "--arch", arch])
            .args(["--binary", &self.sandbox.write("header", elf_header(arch))])
            .args(["--settings", &self.sandbox.write("settings", settings)])
            .args(["--post-install-url", SCRIPT_URL])
            .args(["--out", &self.sandbox.path("out")]);
        Process::start(&mut tool).finish().success();
        let program = self.sandbox.write("program", program);
        let swap = r#"tests/install/mocks/swap-program "$@""#;
        shell(swap, &[&self.sandbox.path("out"), &program]);
    }

    pub fn fill(&self) {
        let entry = format!("title RHCOS\noptions {OPTIONS}\nlinux /{KERNEL}\ninitrd /{INITRD}\n");
        self.write("loader.1/entries/ostree-1.conf", entry);
        let _may_exist = symlink("loader.1", self.at("loader"));
        self.write(KERNEL, "a kernel");
        self.write(INITRD, stock_initrd());
        self.write("ignition.firstboot", "");
        self.write("bootmap", self.place_of(INITRD));
    }

    pub fn at(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.sandbox.install(&self.at(name), content);
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.at(name)).unwrap()
    }

    /// The script, with the mock of zipl on its path.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.script);
        command.env("PATH", format!("{}:/usr/bin", self.sandbox.path("bin")));
        command.env("TMPDIR", "/run");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Process::start(self.command().args(arguments)).finish()
    }

    pub fn add(&self) -> Output {
        self.run(&[&self.path])
    }

    pub fn undo(&self) -> Output {
        self.run(&["--undo", &self.path])
    }

    /// The files that follow the stock initrd in this one.
    #[track_caller]
    pub fn added_to(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        let (initrd, stock) = (self.read(name), stock_initrd());
        assert!(initrd.starts_with(&stock), "{name} has lost its start");
        cpio::files_from(&initrd, stock.len())
    }

    #[track_caller]
    pub fn has_settings(&self, name: &str, settings: &str) -> bool {
        (self.added_to(name).get("etc/ignfetch.conf")).is_some_and(|it| it == settings.as_bytes())
    }

    /// The name, mode and digest of each file but the boot map.
    pub fn snapshot(&self) -> String {
        let script = r#"cd "$1"; find . -type f ! -name bootmap -printf '%m ' -exec md5sum {} \;"#;
        let listing = shell(script, &[&self.path]).stdout;
        let mut lines: Vec<_> = listing.lines().collect();
        lines.sort();
        lines.join("\n")
    }

    /// The arguments of each run of zipl, parted by `|`.
    pub fn zipl_runs(&self) -> Vec<String> {
        let log = fs::read_to_string(self.sandbox.path("bin/zipl.log")).unwrap_or_default();
        log.lines().map(str::to_owned).collect()
    }

    /// The file whose blocks zipl has recorded.
    #[track_caller]
    pub fn recorded_initrd(&self) -> String {
        let names = [INITRD.to_owned(), format!("{INITRD}.ignfetch-old")];
        let recorded = |name: &String| self.place_of(name).as_bytes() == self.read("bootmap");
        let found = names.into_iter().find(recorded);
        found.expect("the boot record lists blocks that have been freed")
    }

    fn place_of(&self, name: &str) -> String {
        let place = |file: fs::Metadata| format!("{} {}\n", file.ino(), file.len());
        fs::metadata(self.at(name)).map(place).unwrap_or_default()
    }
}

#[track_caller]
pub fn assert_refused(output: &Output, code: i32, words: &str) {
    let as_expected = output.code() == Some(code) && output.stderr.contains(words);
    assert!(as_expected, "expected {code} and {words:?}\n{output}");
}
