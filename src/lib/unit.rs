//! What is known of the units that systemd, CoreOS and OpenShift ship.

/// What a unit means to an install.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One of Ignition's stages. Only `ignfetch stage` knows which of its lines are safe.
    Ignition,
    /// The initramfs cannot do without it.
    Initramfs,
    /// Downloads a live system.
    Rootfs,
    Device,
    Mount,
    EmergencyShell,
    /// Its job leads to the real root, or to a reboot.
    WayOut,
    Installer,
    /// With `coreos.inst.skip_reboot`, its job lasts for as long as the shell after an install.
    ShellAfterInstall,
    /// Takes part in the OS update of first boot.
    Update,
    /// Fails in the boot after an update that could not be finalised.
    UpdateCheck,
    /// Comes before the kubelet.
    Prerequisite,
    /// Waits for a host name other than `localhost`.
    NameWait,
    /// Writes `resolv.conf`. The kubelet fails until it has, but is not ordered after it.
    Prepender,
    Kubelet,
    /// Pulls one of a bootstrap machine's images.
    BootstrapPull,
    /// Comes before bootkube.
    BootstrapStep,
    Bootkube,
    /// Any other unit that comes with the system.
    System,
    /// Not known to come with the system, so its words may hold anything.
    Site,
}

pub const KUBELET: &str = "kubelet.service";
pub const BOOTKUBE: &str = "bootkube.service";
pub const UPDATE_DAEMON: &str = "machine-config-daemon-firstboot.service";
pub const DEFAULT_TARGET: &str = "default.target";

/// The first name that fits decides. A name with no dot is a service's, and `*` is any text.
/// Patterns are narrow, because a site may well call its own unit `coreos-something`.
const NAMES: &[(Role, &str)] = &[
    (Role::Kubelet, "kubelet"),
    (
        Role::Ignition,
        "ignition-fetch-offline ignition-fetch ignition-kargs ignition-disks ignition-mount ignition-files",
    ),
    (Role::Rootfs, "coreos-livepxe-rootfs"),
    (Role::Device, "*.device"),
    (Role::Mount, "*.mount"),
    (
        Role::EmergencyShell,
        "emergency emergency.target dracut-emergency",
    ),
    (Role::WayOut, "initrd-switch-root.target shutdown.target"),
    (Role::Installer, "coreos-installer install-to-disk"),
    (Role::ShellAfterInstall, "coreos-installer-noreboot"),
    (Role::Update, "machine-config-daemon-* pivot"),
    (Role::UpdateCheck, "ostree-boot-complete"),
    (
        Role::Prerequisite,
        "crio crio-wipe kubelet-auto-node-size nodeip-configuration ovs-configuration wait-for-br-ex-up \
        wait-for-node-ip wait-for-primary-ip afterburn aws-kubelet-nodename aws-kubelet-providerid \
        gcp-hostname openstack-kubelet-nodename vsphere-hostname",
    ),
    (Role::NameWait, "node-valid-hostname"),
    (Role::Prepender, "on-prem-resolv-prepender"),
    (Role::BootstrapPull, "release-image node-image-pull"),
    (
        Role::BootstrapStep,
        "node-image-overlay node-image-finish release-image-pivot crio-configure",
    ),
    (Role::Bootkube, "bootkube"),
    (
        Role::Initramfs,
        "ignition-ostree-* ignition-remount-sysroot coreos-ignition-setup-user coreos-ignition-unique-boot \
        coreos-boot-edit coreos-check-kernel coreos-copy-firstboot-network coreos-enable-network \
        coreos-gpt-setup coreos-kargs-reboot coreos-liveiso-persist-osmet coreos-post-ignition-checks \
        coreos-teardown-initramfs coreos-unique-boot rhcos-fips rhcos-fips-finish afterburn-hostname \
        afterburn-network-kargs ostree-prepare-root initrd-switch-root",
    ),
    (
        Role::System,
        "*.target *.swap systemd-* dracut-* ostree-* coreos-ignition-* coreos-multipath-* NetworkManager* \
        nm-initrd nm-wait-online-initrd rpm-ostreed multipathd openvswitch ovs-vswitchd ovsdb-server",
    ),
];

impl Role {
    pub fn of(unit: &str) -> Self {
        let name = unit.strip_suffix(".service").unwrap_or(unit);
        let fits = |pattern: &str| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == pattern,
        };
        let known = NAMES.iter().find(|(_, names)| names.split(' ').any(fits));
        known.map_or(Self::Site, |(role, _)| *role)
    }

    /// Whether its failure ends the initramfs in an emergency.
    pub fn is_of_initramfs(self) -> bool {
        matches!(self, Self::Ignition | Self::Initramfs | Self::Rootfs)
    }

    pub fn is_of_bootstrap(self) -> bool {
        matches!(
            self,
            Self::BootstrapPull | Self::BootstrapStep | Self::Bootkube
        )
    }

    pub fn precedes_kubelet(self) -> bool {
        matches!(self, Self::Prerequisite | Self::NameWait)
    }

    /// Whether only a node or a bootstrap machine has it.
    pub fn is_of_openshift(self) -> bool {
        self.is_of_bootstrap()
            || self.precedes_kubelet()
            || matches!(self, Self::Update | Self::Prepender | Self::Kubelet)
    }
}

/// Whether `word` has the form of a unit's name.
pub fn is_name(word: &str) -> bool {
    const KINDS: [&str; 8] = [
        "service", "mount", "device", "target", "scope", "socket", "swap", "path",
    ];
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:@\\".contains(&byte);
    word.rsplit_once('.').is_some_and(|(name, kind)| {
        KINDS.contains(&kind) && !name.is_empty() && name.bytes().all(is_allowed)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_merely_looks_shipped_is_the_sites() {
        for (unit, role) in [
            ("coreos-unlock.service", Role::Site),
            ("ignition-mine.service", Role::Site),
            ("kubelet-extra.service", Role::Site),
            ("crio.service", Role::Prerequisite),
            ("machine-config-daemon-bootupd.service", Role::Update),
            ("emergency.target", Role::EmergencyShell),
            ("var-data.mount", Role::Mount),
        ] {
            assert_eq!(Role::of(unit), role, "{unit}");
        }
    }
}
