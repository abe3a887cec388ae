//! Tells which unit a line is of, where a log's form leaves that out.

use std::prelude::v1::*;

use crate::unit::{BOOTKUBE, KUBELET, Role, UPDATE_DAEMON};

const PULL: &str = "machine-config-daemon-pull.service";
const ROOTFS: &str = "coreos-livepxe-rootfs.service";
const INSTALLER: &str = "coreos-installer.service";
const RELEASE_IMAGE: &str = "release-image.service";
const NODE_IMAGE: &str = "node-image-pull.service";
const PIVOT: &str = "release-image-pivot.service";
const OVS: &str = "ovs-configuration.service";
const PREPENDER: &str = "on-prem-resolv-prepender.service";
const UNIQUE_BOOT: &str = "coreos-unique-boot.service";

/// How a unit's description begins, in any case.
const DESCRIPTIONS: &[(&str, &str)] = &[
    ("Emergency Mode", "emergency.target"),
    ("Emergency Shell", "emergency.service"),
    ("Dracut Emergency Shell", "dracut-emergency.service"),
    ("Ignition (fetch-offline)", "ignition-fetch-offline.service"),
    ("Ignition (fetch)", "ignition-fetch.service"),
    ("Ignition (kargs)", "ignition-kargs.service"),
    ("Ignition (disks)", "ignition-disks.service"),
    ("Ignition (mount)", "ignition-mount.service"),
    ("Ignition (files)", "ignition-files.service"),
    ("Acquire Live PXE rootfs", ROOTFS),
    ("Ensure Unique `boot`", UNIQUE_BOOT),
    ("Ensure filesystem labeled `boot`", UNIQUE_BOOT),
    ("CoreOS Boot Edit", "coreos-boot-edit.service"),
    (
        "CoreOS Ignition User Config Setup",
        "coreos-ignition-setup-user.service",
    ),
    ("Afterburn Hostname", "afterburn-hostname.service"),
    ("Afterburn (Metadata)", "afterburn.service"),
    ("OSTree Prepare OS", "ostree-prepare-root.service"),
    ("OSTree Complete Boot", "ostree-boot-complete.service"),
    ("CoreOS Installer", INSTALLER),
    ("Machine Config Daemon Pull", PULL),
    ("Machine Config Daemon Firstboot", UPDATE_DAEMON),
    (
        "Machine Config Daemon Initial",
        "machine-config-daemon-host.service",
    ),
    ("Pivot Tool", "pivot.service"),
    ("Configures OVS", OVS),
    (
        "Writes IP address configuration",
        "nodeip-configuration.service",
    ),
    ("Wait for br-ex", "wait-for-br-ex-up.service"),
    (
        "Wait for a non-localhost hostname",
        "node-valid-hostname.service",
    ),
    (
        "Ensure the node hostname is valid",
        "node-valid-hostname.service",
    ),
    ("Populates resolv.conf", PREPENDER),
    ("Container Runtime Interface", "crio.service"),
    ("Open Container Initiative Daemon", "crio.service"),
    ("Kubernetes Kubelet", KUBELET),
    ("Download the OpenShift Release Image", RELEASE_IMAGE),
    ("Pivot bootstrap", PIVOT),
    ("Node Image Pull", NODE_IMAGE),
    ("Node Image Overlay", "node-image-overlay.service"),
    ("Node Image Finish", "node-image-finish.service"),
    ("Configure CRI-O", "crio-configure.service"),
    ("Bootstrap a Kubernetes cluster", BOOTKUBE),
    ("Install to disk", "install-to-disk.service"),
];

/// Those whose unit has another name than they do.
const PROGRAMS: &[(&str, &str)] = &[
    ("kubenswrapper", KUBELET),
    ("hyperkube", KUBELET),
    ("machine-config-daemon", UPDATE_DAEMON),
    ("coreos-installer-service", INSTALLER),
    ("release-image-download.sh", RELEASE_IMAGE),
    ("bootstrap-pivot.sh", PIVOT),
    ("configure-ovs.sh", OVS),
    ("resolv-prepender.sh", PREPENDER),
];

/// Any unit may run these.
const TOOLS: [&str; 7] = ["sh", "bash", "podman", "rdcore", "ostree", "curl", "mount"];
const FAMILIES: [&str; 3] = ["coreos-", "rhcos-", "afterburn-"];

/// Words that only one unit logs.
const WORDS: &[(&str, &str)] = &[
    (" kubelet.go:", KUBELET),
    (" kubelet_", KUBELET),
    (" certificate_manager.go:", KUBELET),
    (" csr.go:", KUBELET),
    (" csi_plugin.go:", KUBELET),
    ("kubelet configuration", KUBELET),
    ("resolv-prepender failed", KUBELET),
    ("MCC[BOOTSTRAP]", BOOTKUBE),
    (" update.go:", UPDATE_DAEMON),
    (" rpm-ostree.go:", UPDATE_DAEMON),
    (" firstboot_complete_machineconfig.go:", UPDATE_DAEMON),
    ("to update OS", UPDATE_DAEMON),
    ("Supported spec versions", UPDATE_DAEMON),
    ("filesystem labeled 'boot'", UNIQUE_BOOT),
    ("rootfs image", ROOTFS),
    ("coreos.live.rootfs_url", ROOTFS),
    ("checking for exclusive access", INSTALLER),
    ("Error: install failed", INSTALLER),
    ("Read disk ", INSTALLER),
    ("Pull failed. Retrying", RELEASE_IMAGE),
    ("single docker ref", NODE_IMAGE),
    ("bootkube.s", BOOTKUBE),
    ("Pod Status:", BOOTKUBE),
    ("checking pod status", BOOTKUBE),
    ("etcdctl failed", BOOTKUBE),
    ("failed to fetch discovery", BOOTKUBE),
    ("configure-ovs", OVS),
    ("suitable node IP", "nodeip-configuration.service"),
];

/// `None` for one that is not known.
pub fn described_as(description: &str) -> Option<String> {
    if description.starts_with('/') {
        return Some(of_path(description));
    }
    let fits = |start: &str| {
        description
            .get(..start.len())
            .is_some_and(|it| it.eq_ignore_ascii_case(start))
    };
    let (_, unit) = DESCRIPTIONS.iter().find(|(start, _)| fits(start))?;
    Some((*unit).into())
}

/// The unit that it would have by its name, if no other is known.
pub fn of_program(program: &str) -> String {
    match PROGRAMS.iter().find(|(known, _)| *known == program) {
        Some((_, unit)) => (*unit).into(),
        None => [program.trim_end_matches(".sh"), ".service"].concat(),
    }
}

/// Whether it comes with the system, but is not known to run only in `own_unit`.
pub fn is_tool(program: &str, own_unit: &str) -> bool {
    let is_of_family =
        FAMILIES.iter().any(|it| program.starts_with(it)) && Role::of(own_unit) == Role::Site;
    program.is_empty()
        || TOOLS.contains(&program)
        || program.starts_with("ignition-ostree-")
        || is_of_family
}

pub fn by_words(message: &str) -> Option<String> {
    let mounted = message
        .strip_prefix("mount: ")
        .and_then(|it| it.split_once(": "));
    match mounted.filter(|(path, _)| path.starts_with('/')) {
        Some((path, _)) => Some(of_path(path)),
        None => WORDS
            .iter()
            .find(|(words, _)| message.contains(words))
            .map(|(_, unit)| (*unit).into()),
    }
}

/// As systemd-escape makes it.
fn of_path(path: &str) -> String {
    let kind = if path.starts_with("/dev/") {
        "device"
    } else {
        "mount"
    };
    format!(
        "{}.{kind}",
        path[1..].replace('-', "\\x2d").replace('/', "-")
    )
}
