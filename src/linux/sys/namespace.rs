//! A view of the mounts that is this process's own.

use rustix::thread::{UnshareFlags, unshare_unsafe};

pub fn unshare_mounts() -> rustix::io::Result<()> {
    // SAFETY: Only a table of file descriptors is unsafe to unshare.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }
}
