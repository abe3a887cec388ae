//! The names of the stages in reports. `ignfetch report` may add any other.

/// Stands for both of Ignition's fetch stages.
pub const FETCH: &str = "fetch";
pub const KARGS: &str = "kargs";
pub const DISKS: &str = "disks";
pub const MOUNT: &str = "mount";
pub const FILES: &str = "files";
/// In the real root.
pub const FIRSTBOOT: &str = "firstboot";
/// Follows first boot on a machine that has a kubelet.
pub const JOIN: &str = "join";
/// Follows the join of a node.
pub const READY: &str = "ready";

/// The initramfs's other units, which run before, between and after Ignition's stages.
pub const INITRAMFS: &str = "initramfs";
/// The units of a live system, the installer among them.
pub const INSTALL: &str = "install";

/// The commands that try something out, and are no part of a boot.
pub const CHECK: &str = "check";
pub const VERIFY: &str = "verify";

/// The stages of a boot, in order.
pub const OF_A_BOOT: [&str; 8] = [FETCH, KARGS, DISKS, MOUNT, FILES, FIRSTBOOT, JOIN, READY];
/// Those in which Ignition applies the config.
pub const APPLYING: [&str; 4] = [KARGS, DISKS, MOUNT, FILES];
