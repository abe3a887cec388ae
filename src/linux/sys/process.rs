//! Child processes.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::process::{self, Pid, Signal};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::exit::FAILED;

pub enum Forked {
    Parent { child: Pid },
    Child,
    Failed,
}

/// The child is killed if its parent is.
pub fn fork() -> Forked {
    let parent = process::getpid();
    // SAFETY: the process has one thread, so the child starts from a consistent state.
    let child = unsafe { libc::fork() };
    if child != 0 {
        return Pid::from_raw(child.max(0))
            .map_or(Forked::Failed, |child| Forked::Parent { child });
    }
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    if process::getppid() != Some(parent) {
        std::process::exit(FAILED.into());
    }
    Forked::Child
}

/// Runs `work` in a child that holds none of this process's files, sockets and locks.
pub fn in_background(work: fn()) {
    /// More than this program ever has open.
    const DESCRIPTORS: libc::c_int = 256;
    if let Forked::Child = fork() {
        for descriptor in 0..DESCRIPTORS {
            // SAFETY: the child never returns to the code that owns them.
            unsafe { libc::close(descriptor) };
        }
        work();
        std::process::exit(0);
    }
}

/// Has `command`, and no other process, see the file at `path` as `/proc/cmdline`.
pub fn cover_cmdline(command: &mut Command, path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let cover = move || {
        // SAFETY: the descriptor table stays shared, and a new process has one thread.
        unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;
        // systemd shares all mounts, so the cover would otherwise reach the whole system.
        mount_change(
            c"/",
            MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
        )?;
        Ok(mount_bind(path.as_c_str(), c"/proc/cmdline")?)
    };
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(cover) };
    Ok(())
}
