//! Takes the unit's files off the machine.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use rustix::mount::{MountFlags, MountPropagationFlags, mount_change, mount_remount};

use super::layout;
use crate::host::entries;
use crate::sys::namespace;

const RUNNING_UNIT: &str = "/run/systemd/system/ignfetch-firstboot.service";

/// The process goes on. It holds its program and its settings in memory.
pub fn remove_everything() {
    // After a reload of systemd, a unit with no file would not be stopped before the network.
    let _ = fs::copy(layout::UNIT, RUNNING_UNIT);
    layout::remove(Path::new("/"));
    // An OS update copies /etc, and keeps the old one for a rollback.
    let deployments = entries("/sysroot/ostree/deploy").flat_map(|os| entries(os.join("deploy")));
    for deployment in deployments {
        let hook = layout::place(&deployment, layout::HOOK).and_then(fs::remove_file);
        if hook.is_err_and(|error| error.kind() == ErrorKind::ReadOnlyFilesystem) {
            make_sysroot_writable();
        }
        layout::remove(&deployment);
    }
}

/// For this process alone, as ostree's own commands do.
fn make_sysroot_writable() {
    let _ = namespace::unshare_mounts()
        .and_then(|()| mount_change("/sysroot", MountPropagationFlags::PRIVATE))
        .and_then(|()| mount_remount("/sysroot", MountFlags::BIND, ""));
}
