//! The file systems that a bare kernel leaves to its first process.

use std::ffi::CStr;
use std::fs;

use rustix::mount::{MountFlags, mount};

use crate::host::{error_words, kernel_log};

const NO_DEVICES: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);
const DATA_ONLY: MountFlags = NO_DEVICES.union(MountFlags::NOEXEC);

/// `/dev` is first, because the kernel's log is there.
const MOUNTS: [(&str, &str, MountFlags, Option<&CStr>); 4] = [
    ("devtmpfs", "/dev", MountFlags::NOSUID, Some(c"mode=755")),
    ("proc", "/proc", DATA_ONLY, None),
    ("sysfs", "/sys", DATA_ONLY, None),
    ("tmpfs", "/run", NO_DEVICES, Some(c"mode=755")),
];

/// Leaves alone what an earlier `/init` has mounted.
pub fn mount_all() {
    for (kind, path, flags, options) in MOUNTS {
        let _ = fs::create_dir(path);
        if !is_mount_point(path)
            && let Err(errno) = mount(kind, path, kind, flags, options)
        {
            kernel_log(format_args!("cannot mount {path}: {}", error_words(errno)));
        }
    }
}

fn is_mount_point(path: &str) -> bool {
    let device = |path| rustix::fs::stat(path).map(|status| status.st_dev);
    device(path) != device("/")
}
