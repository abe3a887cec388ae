//! Who this machine is.

use std::fmt::Write;
use std::path::Path;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::Printable;
use ignfetch::report::{Identity, is_placeholder};

use super::{entries, kernel_cmdline, read_fact};

/// From `post-install`: the id of the installer's boot, and on a second line its firmware's UUID.
const CARRIED_ID: &str = "etc/ignfetch.id";

/// What the kernel and the image know. The id is empty if nothing names the machine.
pub fn describe() -> Identity {
    identify().0
}

/// Also says whether the id is the machine's lasting one, and no stand-in for the MAC of a NIC
/// that may yet appear.
pub fn identify() -> (Identity, bool) {
    identify_under(Path::new("/"))
}

/// As much of `text` as fits, made inert.
pub fn printable<const N: usize>(text: &str) -> heapless::String<N> {
    let mut printable = heapless::String::new();
    let _ = Printable(&mut printable).write_str(text);
    printable
}

fn identify_under(root: &Path) -> (Identity, bool) {
    let fact = |path: &str| read_fact(root.join(path));
    let sysinfo = fact("proc/sysinfo").unwrap_or_default();
    let permanent = macs(root, permanent_mac);
    let current = macs(root, |nic| read_fact(nic.join("address")));
    let firmware_uuid = fact("sys/class/dmi/id/product_uuid");
    let carried = carried_id(fact(CARRIED_ID), firmware_uuid.as_deref());
    let uuid = firmware_uuid
        .filter(|uuid| !is_placeholder(uuid))
        .map(|uuid| uuid.to_ascii_lowercase());
    let lasting = (zvm_guest(&sysinfo).or(carried)).or_else(|| permanent.first().cloned());
    let is_lasting = lasting.is_some();
    let id = lasting
        .or_else(|| uuid.clone())
        .or_else(|| value_in(&sysinfo, "VM00 UUID:"))
        .or_else(|| current.first().cloned())
        .or_else(|| fact("etc/machine-id").filter(|id| id != "uninitialized"));
    let others = current.iter().filter(|mac| !permanent.contains(mac));
    let serial = fact("sys/class/dmi/id/product_serial")
        .or_else(|| fact("sys/firmware/devicetree/base/serial-number"))
        .filter(|serial| !is_placeholder(serial));
    let instance = fact("sys/class/dmi/id/board_asset_tag").filter(|tag| tag.starts_with("i-"));
    let uuid = uuid.or_else(|| value_in(&sysinfo, "VM00 UUID:"));
    let releases = ["etc/os-release", "usr/lib/os-release", "etc/initrd-release"];
    let release = releases.into_iter().find_map(fact).unwrap_or_default();
    let mut machine = Identity {
        id: printable(&id.unwrap_or_default()),
        arch: std::env::consts::ARCH,
        os: printable(&os(&release)),
        hostname: hostname(),
        serial: printable(&serial.unwrap_or_default()),
        uuid: printable(&uuid.unwrap_or_default()),
        instance: printable(&instance.unwrap_or_default()),
        live: is_live(root),
        ..Identity::default()
    };
    let all = permanent.iter().chain(others).map(|mac| printable(mac));
    machine.macs = all.take(machine.macs.capacity()).collect();
    (machine, is_lasting)
}

/// The UUID keeps the clones of an installed disk from sharing its id.
fn carried_id(file: Option<String>, uuid: Option<&str>) -> Option<String> {
    let mut lines = file.as_deref()?.lines();
    let id = lines.next()?;
    (lines.next() == uuid).then(|| id.to_owned())
}

fn zvm_guest(sysinfo: &str) -> Option<String> {
    // `VM00` is the innermost of nested hypervisors.
    value_in(sysinfo, "VM00 Control Program:").filter(|program| program.starts_with("z/VM"))?;
    value_in(sysinfo, "VM00 Name:")
}

/// The Ethernet addresses that `read` gives, lowest first. A host with containers has hundreds.
fn macs(root: &Path, read: fn(&Path) -> Option<String>) -> Vec<String> {
    const MOST: usize = 16;
    let mut macs = Vec::new();
    for mac in entries(root.join("sys/class/net")).filter_map(|nic| read(&nic)) {
        let is_real = mac.len() == 17 && mac != "00:00:00:00:00:00";
        if let (true, Err(at)) = (is_real, macs.binary_search(&mac)) {
            macs.insert(at, mac);
            macs.truncate(MOST);
        }
    }
    macs
}

fn permanent_mac(nic: &Path) -> Option<String> {
    const NET_ADDR_PERM: &str = "0";
    // A USB NIC may be a BMC's, with the same address on every board, or be passed from hand to hand.
    let is_usb =
        std::fs::read_link(nic.join("device/subsystem")).is_ok_and(|bus| bus.ends_with("usb"));
    let fact = |name| read_fact(nic.join(name)).filter(|_| nic.join("device").exists() && !is_usb);
    fact("bonding_slave/perm_hwaddr").or_else(|| {
        fact("addr_assign_type").filter(|kind| kind == NET_ADDR_PERM)?;
        fact("address")
    })
}

fn os(release: &str) -> String {
    let parts = ["ID=", "VERSION_ID="].map(|key| value_in(release, key).unwrap_or_default());
    parts.join(" ").trim().to_owned()
}

fn hostname<const N: usize>() -> heapless::String<N> {
    match rustix::system::uname().nodename().to_str() {
        Ok("(none)" | "localhost" | "localhost.localdomain") | Err(_) => heapless::String::new(),
        Ok(name) => printable(name),
    }
}

/// CoreOS's live initramfs holds the first file, and leaves the second for the real root.
fn is_live(root: &Path) -> bool {
    let marks = ["etc/coreos-live-initramfs", "run/ostree-live"];
    let arguments = ["coreos.liveiso", "coreos.live.rootfs_url"];
    marks.iter().any(|mark| root.join(mark).exists())
        || (Cmdline::new(kernel_cmdline()).arguments()).any(|found| arguments.contains(&found.name))
}

fn value_in(text: &str, key: &str) -> Option<String> {
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().trim_matches(['"', '\'']).to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn machine_with(files: &[(&str, &str)]) -> Identity {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("-> ") {
                Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
                None => fs::write(path, format!("{text}\n")).unwrap(),
            }
        }
        identify_under(root.path()).0
    }

    const UUID: (&str, &str) = ("sys/class/dmi/id/product_uuid", "AB-CD");
    const NICS: [(&str, &str); 10] = [
        ("sys/class/net/lo/address", "00:00:00:00:00:00"),
        ("sys/class/net/veth/address", "02:00:00:00:00:01"),
        ("sys/class/net/veth/addr_assign_type", "0"),
        ("sys/class/net/a/address", "52:54:00:00:00:09"),
        ("sys/class/net/a/addr_assign_type", "0"),
        ("sys/class/net/a/device", ""),
        ("sys/class/net/b/address", "52:54:00:00:00:09"),
        ("sys/class/net/b/addr_assign_type", "3"),
        (
            "sys/class/net/b/bonding_slave/perm_hwaddr",
            "52:54:00:00:00:03",
        ),
        ("sys/class/net/b/device", ""),
    ];

    #[test]
    fn the_id_is_the_lowest_permanent_mac_even_within_a_bond() {
        let machine = machine_with(&[&NICS[..], &[UUID]].concat());
        assert_eq!(machine.id, "52:54:00:00:00:03");
        let macs = [
            "52:54:00:00:00:03",
            "52:54:00:00:00:09",
            "02:00:00:00:00:01",
        ];
        assert_eq!(machine.macs, macs);
    }

    #[test]
    fn a_zvm_guest_goes_by_its_name_and_a_kvm_guest_does_not() {
        for (program, id) in [
            ("z/VM    7.3.0", "LNX001"),
            ("KVM/Linux", "52:54:00:00:00:03"),
        ] {
            let sysinfo = format!("VM00 Name:     LNX001  \nVM00 Control Program: {program}");
            let files = [&NICS[..], &[("proc/sysinfo", &sysinfo)]].concat();
            assert_eq!(machine_with(&files).id, id);
        }
    }

    #[test]
    fn without_a_nic_the_id_is_the_uuid() {
        assert_eq!(machine_with(&[&NICS[..3], &[UUID]].concat()).id, "ab-cd");
    }

    #[test]
    fn what_a_whole_rack_has_in_common_is_not_the_id() {
        let bmc = [
            ("sys/class/net/usb0/address", "00:3a:f2:b6:05:9f"),
            ("sys/class/net/usb0/addr_assign_type", "0"),
            ("sys/class/net/usb0/device/subsystem", "-> ../../bus/usb"),
        ];
        assert_eq!(
            machine_with(&[&NICS[..], &bmc].concat()).id,
            "52:54:00:00:00:03"
        );
        assert_eq!(machine_with(&[&bmc[..], &[UUID]].concat()).id, "ab-cd");
        for uuid in [
            "03000200-0400-0500-0006-000700080009",
            "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF",
        ] {
            let machine = machine_with(&[(UUID.0, uuid), ("etc/machine-id", "own")]);
            assert_eq!((&*machine.id, &*machine.uuid), ("own", ""));
        }
    }

    #[test]
    fn the_firmware_tells_the_ids_that_a_cluster_knows_it_by() {
        for (tag, instance) in [
            ("i-0123456789abcdef0", "i-0123456789abcdef0"),
            ("Base Board Asset Tag", ""),
        ] {
            let machine = machine_with(&[("sys/class/dmi/id/board_asset_tag", tag)]);
            assert_eq!(machine.instance, instance);
        }
        let guest = machine_with(&[("proc/sysinfo", "VM00 UUID:            ab-cd")]);
        assert_eq!(guest.uuid, "ab-cd");
    }

    #[test]
    fn the_installers_id_is_kept_on_its_own_machine_and_not_on_a_clone() {
        for (carried, id) in [
            ("first\nAB-CD", "first"),
            ("first\nEF-01", "52:54:00:00:00:03"),
        ] {
            let machine = machine_with(&[&NICS[..], &[UUID, (CARRIED_ID, carried)]].concat());
            assert_eq!((&*machine.id, &*machine.uuid), (id, "ab-cd"));
        }
        assert_eq!(machine_with(&[(CARRIED_ID, "first")]).id, "first");
    }

    #[test]
    fn the_image_is_described_and_a_filler_serial_is_left_out() {
        let machine = machine_with(&[
            (
                "etc/initrd-release",
                "VARIANT_ID=x\nID=\"rhcos\"\nVERSION_ID='9.6'",
            ),
            ("etc/coreos-live-initramfs", ""),
            ("sys/class/dmi/id/product_serial", "To Be Filled By O.E.M."),
        ]);
        assert_eq!((machine.os.as_str(), machine.live), ("rhcos 9.6", true));
        assert_eq!(machine.serial, "");
    }
}
