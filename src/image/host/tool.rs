//! The programs that know the file systems and image formats.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};

pub struct Tool {
    name: &'static str,
    package: &'static str,
}

pub const DEBUGFS: Tool = Tool {
    name: "debugfs",
    package: "e2fsprogs",
};
pub const E2FSCK: Tool = Tool {
    name: "e2fsck",
    package: "e2fsprogs",
};
pub const QEMU_IMG: Tool = Tool {
    name: "qemu-img",
    package: "qemu-img (qemu-utils on Debian)",
};
pub const XZ: Tool = Tool {
    name: "xz",
    package: "xz (xz-utils on Debian)",
};

impl Tool {
    /// With no input, and with its output captured.
    pub fn command(&self) -> Result<Command> {
        let Self { name, package } = self;
        let path = env::var_os("PATH").unwrap_or_default();
        // Some systems keep tools that need no privilege on root's path alone.
        let program = (env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]))
            .map(|directory| directory.join(name))
            .find(|program| program.is_file())
            .with_context(|| format!("{name} is missing; install the package {package}"))?;
        let mut command = Command::new(program);
        command.env("LC_ALL", "C").stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let die_with_us = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(die_with_us)
        };
        Ok(command)
    }

    pub fn start(&self, command: &mut Command) -> Result<Child> {
        command
            .spawn()
            .with_context(|| format!("cannot run {}", self.name))
    }

    /// Whatever its exit status.
    pub fn output(&self, command: &mut Command) -> Result<Output> {
        Ok(self.start(command)?.wait_with_output()?)
    }

    /// Its standard output, if it succeeded.
    pub fn check(&self, output: Output) -> Result<Vec<u8>> {
        ensure!(
            output.status.success(),
            "{} ended with {}: {}",
            self.name,
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(output.stdout)
    }
}
