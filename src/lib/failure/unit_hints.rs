//! Hints that follow from a unit and its error. They go by the evidence alone, so a collector can
//! apply them to the reports of an older boot image. The first rule that fits is taken.

use super::Code::*;
use super::ErrorKind::*;
use super::rules::rules;
use super::{ErrorKind, Fact, Failure};
use crate::unit::Role;

rules! { it:
    // The machine explains the error.
    _ if is(it, NoSpace) && (it.has(Fact::RunFree) || it.has(Fact::RootFree)) =>
        "A file system in RAM is full, so this machine has too little memory. Give it more."
    _ if it.has(Fact::RootFree) && runs(it, Role::Rootfs) =>
        "The live system does not fit in the initramfs, so this machine has too little memory. Give it more."
    _ if it.has(Fact::Network) && (needs_dns(it) || is(it, Unreachable)) =>
        "This machine has no address. Check its link and the DHCP server, and that the kernel arguments ask for the network."
    _ if is(it, NoResolver) || (needs_dns(it) && it.has(Fact::DnsServers) && !it.lists(Fact::DnsServers)) =>
        "This machine has no DNS server. Have DHCP offer one, or set nameserver=."

    // The initramfs and the installer.
    _ if runs(it, Role::Device) =>
        "The device has not appeared. Check its name or label, that the disk is attached, and that the image has its driver."
    _ if is(it, NoRootfs) =>
        "Add the release's rootfs image as a second initrd, or name it in coreos.live.rootfs_url=."
    StageStalled if runs(it, Role::Rootfs) =>
        "The live system is not arriving. Check the server in coreos.live.rootfs_url=, and the way to it."
    _ if runs(it, Role::Rootfs) =>
        "Check that coreos.live.rootfs_url= names the rootfs image of this initramfs's release."
    _ if is(it, TwoBootDisks) =>
        "Another disk holds an earlier install, or multipath shows one disk twice. Wipe the other disk, or boot with rd.multipath=default."
    _ if is(it, NoDisk) && runs(it, Role::Installer) =>
        "The disk is not there. Correct coreos.inst.install_dev= or --dest-device, or add the disk's driver to the image."
    _ if is(it, BusyDisk) =>
        "The disk is in use, as by an old volume group, RAID set or mount, or it is the one that was booted. Wipe it, or choose another."
    _ if runs(it, Role::UpdateCheck) =>
        "The update could not be finalised, so the machine has booted its old OS. Mend what the error names, and provision it again."

    // The machine itself, and its boot image.
    _ if is(it, NoSpace) =>
        "A disk is full. Give the machine a larger one, or check the partitions that its config makes."
    _ if is(it, UnknownSpec) && runs(it, Role::Bootkube) =>
        "A manifest has an Ignition spec that this release does not take. Lower its ignition.version, and make the configs again."
    _ if is(it, UnknownSpec) =>
        "The boot image is too old for this config, and boot_image gives its version. Use the boot image of the cluster's release."
    _ if is(it, WrongImage) || (is(it, MissingProgram) && it.role().is_some_and(Role::is_of_openshift)) =>
        "The boot image is probably not this release's, and boot_image gives its version. Use the one in: openshift-install coreos print-stream-json"
    _ if is(it, WrongArchitecture) =>
        "A program is for another architecture. Use the release image and the boot image of this machine's."
    _ if is(it, Local) && it.role().is_some_and(Role::is_of_openshift) && it.code != JoinKubeletRestarts =>
        "The fault is on the machine itself, not at a registry. Check its disk, and that the boot image is the release's."

    // The API, and the rest of the cluster.
    _ if is(it, NoNetworkPlugin) =>
        "The node has no network plugin yet. Check 'oc get co network', the plugin's pod on this node, and that the node can pull its image."
    JoinKubeletError if is(it, Untrusted) || is(it, Expired) || is(it, NotYetValid) =>
        "The kubelet does not trust the API. Check the machine's clock, and that the balancer passes TLS through to this cluster."
    JoinKubeletError if needs_dns(it) =>
        "The API's name does not resolve. Check the api-int record and the machine's DNS servers."
    JoinKubeletError if is(it, NoAnswer) || is(it, Unreachable) =>
        "The kubelet cannot reach the API. Check the balancer of that address and port, and that a server behind it is up."
    JoinKubeletError if is(it, Unauthorized) =>
        "The API refuses the machine's credentials. They may have expired or be another cluster's: provision it again."
    BootstrapRestarts | BootstrapStalled if is(it, Expired) && !it.is_about_image() =>
        "The certificates in bootstrap.ign last 24 hours. Check the clock, or make new configs and begin the install again."
    _ if is(it, NoBootstrapApi) =>
        "The bootstrap machine's own API server is not up. If that lasts, read the logs of kube-apiserver and etcd there, with crictl ps -a and crictl logs."
    BootstrapRestarts | BootstrapStalled if it.has(Fact::Pod) && it.error_kind().is_none() =>
        "bootkube waits for this pod to be Ready on a master. Check that the masters have booted and joined, and then read the pod's log."

    // A pull.
    _ if is(it, Proxy) =>
        "The proxy does not pass the request. Check its address and credentials, and whether the server belongs in noProxy."
    _ if is(it, NotYetValid) =>
        "The server's certificate is not valid yet, so this machine's clock is probably slow. Set it."
    _ if is(it, Expired) =>
        "The server's certificate has expired, unless this machine's clock is fast. Check the clock, and renew the certificate."
    _ if it.has(Fact::MirrorError) && is(it, Unauthorized) =>
        "The mirror refuses the credentials, as mirror_error shows. Add the mirror to the pull secret."
    _ if it.has(Fact::MirrorError) && is(it, Untrusted) =>
        "The mirror's certificate is not trusted, as mirror_error shows. Put its CA in additionalTrustBundle, and check the names in it."
    _ if it.has(Fact::MirrorError) && is(it, MissingImage) =>
        "The mirror lacks the image, as mirror_error shows. Mirror this release, and check the path in the mirror rule."
    _ if it.has(Fact::MirrorError) =>
        "Mend what mirror_error names. On a disconnected site, the source's own error is to be expected."
    _ if it.is_about_image() && is(it, Unauthorized) =>
        "The registry refuses the credentials. Check that the pull secret is current and has an entry for this registry."
    _ if it.is_about_image() && is(it, Untrusted) =>
        "The registry's certificate is not trusted. Put its CA, or that of a proxy that ends TLS, in additionalTrustBundle."
    _ if is(it, MissingImage) =>
        "The registry lacks this image. Check the release's name, and that it has not been pruned. If it is on a mirror, add a mirror rule."
    _ if is(it, RateLimit) =>
        "The registry limits its rate. Wait, or pull through a mirror."
    _ if it.is_about_image() && needs_dns(it) =>
        "The registry's name does not resolve. Check the machine's DNS servers. On a disconnected site, the image lacks a mirror rule."
    _ if it.is_about_image() && (is(it, NoAnswer) || is(it, Unreachable)) =>
        "The registry cannot be reached. Check the firewall, or set a proxy. On a disconnected site, the image lacks a mirror rule."
    _ if needs_dns(it) =>
        "The name in the error does not resolve. Check its record, and the machine's DNS servers."
}

fn is(it: &Failure, kind: ErrorKind) -> bool {
    it.error_kind() == Some(kind)
}

fn needs_dns(it: &Failure) -> bool {
    is(it, Lookup) || is(it, NoResolver)
}

fn runs(it: &Failure, role: Role) -> bool {
    it.role() == Some(role)
}
