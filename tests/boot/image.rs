//! Images, and the scripts that make them.

use std::path::{Path, PathBuf};
use std::process::Command;

use kit::guest::prepared;
use kit::{Output, Process, repository};

#[derive(Clone, Copy, PartialEq)]
pub enum Arch {
    X86_64,
    Aarch64,
    S390x,
}

impl Arch {
    pub fn name(self) -> &'static str {
        ["x86_64", "aarch64", "s390x"][self as usize]
    }

    /// The directory of the image with no options.
    pub fn plain_image(self) -> PathBuf {
        prepared(self.name(), "").into()
    }

    pub fn binary(self) -> PathBuf {
        self.plain_image().join("ignfetch")
    }

    /// `initramfs/build` with the binary that is already built.
    pub fn builder(self, out: impl AsRef<Path>) -> Command {
        self.builder_in(&repository(), out.as_ref())
    }

    pub fn builder_in(self, checkout: &Path, out: &Path) -> Command {
        let mut builder = Command::new(checkout.join("initramfs/build"));
        builder.args([self.name(), "--allow-large", "--binary"]);
        builder.arg(self.binary()).arg("--out").arg(out);
        builder
    }

    /// Where Debian's kernel package is unpacked.
    pub fn debian_kernel(self) -> PathBuf {
        cached_directory(&["kernel_directory", self.name()])
    }

    pub fn busybox(self) -> PathBuf {
        let package = cached_directory(&["unpacked_package", self.name(), "busybox-static"]);
        let places = ["bin/busybox", "usr/bin/busybox"].map(|path| package.join(path));
        places.into_iter().find(|path| path.exists()).unwrap()
    }
}

pub fn script(path: &str) -> Command {
    Command::new(repository().join(path))
}

pub fn run(command: &mut Command) -> Output {
    Process::start(command).finish()
}

/// The same as the kit's, for paths. Returns what it printed.
#[track_caller]
pub fn shell(text: &str, arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> String {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.as_ref().to_str().unwrap())
        .collect();
    kit::guest::shell(text, &words).stdout
}

fn cached_directory(call: &[&str]) -> PathBuf {
    let text = format!("source scripts/lib/common.sh; {}", call.join(" "));
    shell(&text, &[]).trim_end().into()
}
