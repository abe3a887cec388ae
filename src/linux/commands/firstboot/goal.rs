//! What a machine is meant to become, by what Ignition has written into its root.

use std::path::Path;

use ignfetch::cmdline::Cmdline;
use ignfetch::monitor::Signs;

use super::layout;
use crate::host::{entries, kernel_cmdline, read_fact};

/// Ignition enables a unit by a line here.
const PRESETS: &str = "/etc/systemd/system-preset/20-ignition.preset";
const KUBELET_LINK: &str = "/etc/systemd/system/multi-user.target.wants/kubelet.service";
const INSTALLER_CONFIGS: &str = "/etc/coreos/installer.d";
/// Of the assisted and the agent-based installers.
const AGENT: &str = "/etc/systemd/system/agent.service";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Node,
    Bootstrap,
    /// To write a disk, whose boot has a goal of its own.
    Install,
    /// To leave the initramfs with a config applied.
    Boot,
}

impl Goal {
    pub fn of(root: &Path, is_live: bool) -> Self {
        let place = |path: &str| layout::place(root, path).unwrap_or_default();
        let exists = |path: &str| place(path).symlink_metadata().is_ok();
        let signs = Signs::of_files(&exists);
        let presets = read_fact(place(PRESETS)).unwrap_or_default();
        let has_kubelet =
            presets.lines().any(|line| line == "enable kubelet.service") || exists(KUBELET_LINK);
        let has_installer = Cmdline::new(kernel_cmdline())
            .value("coreos.inst.install_dev")
            .is_some()
            || entries(place(INSTALLER_CONFIGS)).next().is_some()
            || exists(AGENT);
        match () {
            () if signs.is_bootstrap && signs.bootstraps_in_place => Self::Node,
            () if is_live && has_installer => Self::Install,
            () if signs.is_bootstrap => Self::Bootstrap,
            () if has_kubelet || signs.is_update_pending => Self::Node,
            () => Self::Boot,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Bootstrap => "bootstrap",
            Self::Install => "install",
            Self::Boot => "boot",
        }
    }
}
