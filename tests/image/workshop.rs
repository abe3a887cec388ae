//! A directory to work in, with a stand-in for each boot program.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kit::{Output, Process};
use tempfile::TempDir;

pub const SETTINGS: &str = "report=http://collector.test:9622/v1/reports\nreport-token=CANARY-1\n";

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        let shop = Self(tempfile::tempdir().unwrap());
        shop.write("site.conf", SETTINGS);
        for arch in ["x86_64", "aarch64", "s390x"] {
            shop.write(&format!("programs/{arch}/ignfetch"), program(arch));
        }
        shop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Shell text that runs here, with our programs on the path, the functions of disk.sh, and
    /// the repository as `$REPO`.
    pub fn start(&self, text: &str) -> Process {
        let (programs, path) = (kit::binary(""), std::env::var("PATH").unwrap());
        let text = format!("umask 022; source \"$REPO/tests/image/disk.sh\"; {text}");
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &text])
            .current_dir(self.path(""))
            .env(
                "PATH",
                format!("{}:{path}:/usr/sbin:/sbin", programs.display()),
            )
            .env("REPO", kit::repository())
            .env("IGNFETCH_BOOT_PROGRAMS", self.path("programs"));
        Process::start(&mut bash).patient_for(kit::guest::PATIENCE)
    }

    #[track_caller]
    pub fn run(&self, text: &str) -> Output {
        self.start(text).finish().success()
    }

    /// What it printed, without the last line end.
    #[track_caller]
    pub fn sh(&self, text: &str) -> String {
        self.run(text).stdout.trim_end().into()
    }

    /// It must fail with these words, and leave every file as it was.
    #[track_caller]
    pub fn refuses(&self, text: &str, words: &str) -> Output {
        let files = || self.sh("find . -type f -printf '%p %i %s %T@\n' | sort");
        let before = files();
        let output = self.start(text).finish();
        assert_eq!(output.code(), Some(1), "{text}\n{output}");
        assert!(output.stderr.contains(words), "{text}\n{output}");
        assert!(!output.stderr.contains("CANARY"), "{output}");
        assert_eq!(files(), before);
        output
    }
}

/// An ELF header without segments, and the text by which ignfetch tells its version.
pub fn program(arch: &str) -> Vec<u8> {
    [&kit::encode::elf_header(arch)[..], b"ignfetch 7.8.9\n"].concat()
}
