//! From the installer to the end of first boot.

mod append_to;
mod boot_directory;
mod boots;
mod bundle;
mod cpio;
mod firstboot;
mod guest;
mod hook;
mod iso_wrapper;
mod ostree;
mod ostree_initramfs;
mod ostree_installs;
mod post_install;
mod post_install_faults;
mod real_disks;
mod real_kubelet;
mod real_root;
mod site;
mod stock_image;
mod walkthroughs;
mod watcher;

use kit::guest::shell;

const PULL: &str = "machine-config-daemon-pull.service";
const MAIN: &str = "machine-config-daemon-firstboot.service";
const STAMP: &str = "/etc/ignition-machine-config-encapsulated.json";
