//! What sysfs tells of network hardware that the list of interfaces does not.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::Failure;
use ignfetch::host::{Name, Nic, Status};
use ignfetch::net::args;

use crate::host::{entries, read_fact};

/// Where each bus tells a device's kind, the kinds that are NICs, and the files that identify one.
const BUSES: [(&str, &str, &[&str], &[&str]); 3] = [
    ("pci", "class", &["0x02"], &["vendor", "device"]),
    ("virtio", "device", &["0x0001"], &[]),
    ("ccw", "cutype", &["1731/", "3832/01"], &["cutype"]),
];

/// Of the USB NICs that BMCs offer.
const BMC_DRIVERS: [&str; 3] = ["cdc_ether", "cdc_eem", "rndis_host"];

pub struct Sysfs<'a>(pub &'a Path);

impl Sysfs<'_> {
    pub fn system() -> Self {
        Self(Path::new("/sys"))
    }

    /// Where the network is not as asked for, adds the NICs that lack a driver and sets a BMC's aside.
    /// Also names any missing channel of `rd.znet=`.
    pub fn describe(&self, cmdline: Cmdline<'_>, status: &mut Status) {
        if status.addresses.is_empty() || status.obstacle.is_some() {
            self.list_unbound(status);
            for nic in &mut status.nics {
                let driver =
                    fs::read_link(self.0.join(format!("class/net/{}/device/driver", nic.name)));
                nic.is_aside |=
                    driver.is_ok_and(|driver| BMC_DRIVERS.contains(&file_name(&driver)));
            }
        }
        if let Some(failure) = self.missing_channel(cmdline) {
            status.obstacle = Some(failure);
        }
    }

    fn list_unbound(&self, status: &mut Status) {
        for (bus, kind_file, kinds, id_files) in BUSES {
            for device in self.devices(bus) {
                let kind = read(&device, kind_file).unwrap_or_default();
                if kinds.iter().any(|nic| kind.starts_with(nic)) && !device.join("driver").exists()
                {
                    let _ = status.unbound.push(identity(&device, id_files));
                }
            }
        }
    }

    /// The names that udev's naming scheme would give `nic`, for an image without udev.
    pub fn predictable_names(&self, nic: &Nic) -> impl Iterator<Item = Name> {
        let interface = self.0.join("class/net").join(nic.name.as_str());
        let mut device = fs::canonicalize(interface.join("device")).unwrap_or_default();
        if file_name(&device).starts_with("virtio") {
            device.pop();
        }
        let id = file_name(&device);
        let mut names = vec![format!("enx{}", nic.mac).replace(':', "")];
        if let Some(address) = PciAddress::parse(id) {
            names.extend(self.pci_names(&interface, &device, address));
        } else if id.split('.').count() == 3 {
            names.push(format!("enc{}", args::short_channel(id)));
        }
        names
            .into_iter()
            .filter_map(|name| name.as_str().try_into().ok())
    }

    fn pci_names(&self, interface: &Path, device: &Path, address: PciAddress) -> Vec<String> {
        let PciAddress {
            domain,
            bus,
            slot,
            function,
        } = address;
        let card = file_name(device).split('.').next().unwrap_or("");
        let domain = if domain == 0 {
            String::new()
        } else {
            format!("P{domain}")
        };
        let port = match (
            read(interface, "phys_port_name"),
            read(interface, "dev_port"),
        ) {
            (Some(name), _) => format!("n{name}"),
            (_, Some(number)) if number != "0" => format!("d{number}"),
            _ => String::new(),
        };
        let has_functions = function > 0 || device.with_file_name(format!("{card}.1")).exists();
        let function = if has_functions {
            format!("f{function}")
        } else {
            String::new()
        };

        let mut names = vec![format!("en{domain}p{bus}s{slot}{function}{port}")];
        if let Some(index) = read(device, "acpi_index").or_else(|| read(device, "index")) {
            names.push(format!("eno{index}{port}"));
        }
        let mut slots = entries(self.0.join("bus/pci/slots"));
        if let Some(slot) = slots.find(|slot| read(slot, "address").as_deref() == Some(card)) {
            names.push(format!("en{domain}s{}{function}{port}", file_name(&slot)));
        }
        names
    }

    fn missing_channel(&self, cmdline: Cmdline<'_>) -> Option<Failure> {
        let channels = self.0.join("bus/ccw/devices");
        cmdline.values("rd.znet").find_map(|value| {
            let mut named = value
                .split(',')
                .skip(1)
                .filter(|field| !field.contains('='));
            let missing = named.find(|id| !channels.join(id.to_ascii_lowercase()).exists())?;
            let failure = args::unmet(
                &format!("rd.znet={value}"),
                &format!("there is no channel {missing}"),
            );
            Some(failure.list(
                "channels",
                entries(&channels).map(|path| file_name(&path).to_owned()),
            ))
        })
    }

    fn devices(&self, bus: &str) -> impl Iterator<Item = PathBuf> {
        entries(self.0.join("bus").join(bus).join("devices"))
    }
}

#[derive(Clone, Copy)]
struct PciAddress {
    domain: u32,
    bus: u32,
    slot: u32,
    function: u32,
}

impl PciAddress {
    /// Such as `0000:00:1f.6`.
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text
            .split([':', '.'])
            .map(|part| u32::from_str_radix(part, 16).ok());
        let mut next = || numbers.next().flatten();
        Some(Self {
            domain: next()?,
            bus: next()?,
            slot: next()?,
            function: next()?,
        })
    }
}

/// Such as `0000:00:03.0 8086:100e`.
fn identity(device: &Path, id_files: &[&str]) -> heapless::String<40> {
    let mut text = heapless::String::new();
    let _ = text.push_str(file_name(device));
    for (file, separator) in id_files.iter().zip([' ', ':']) {
        let id = read(device, file).unwrap_or_default();
        let _ = write!(text, "{separator}{}", id.trim_start_matches("0x"));
    }
    text
}

fn read(directory: &Path, file: &str) -> Option<String> {
    read_fact(directory.join(file))
}

fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}

#[cfg(test)]
mod tests {
    use super::*;
    use ignfetch::host::Mac;
    use tempfile::TempDir;

    fn tree(files: &[(&str, &str)]) -> TempDir {
        let root = TempDir::new().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        root
    }

    fn names(device: &str, files: &[(&str, &str)]) -> Vec<Name> {
        let root = tree(&[files, &[("class/net/eth0/dev_port", "0")]].concat());
        fs::create_dir_all(root.path().join(device)).unwrap();
        let link = root.path().join("class/net/eth0/device");
        std::os::unix::fs::symlink(root.path().join(device), link).unwrap();
        let nic = Nic {
            name: "eth0".try_into().unwrap(),
            mac: Mac([0x52, 0x54, 0, 0, 0, 1]),
            ..Nic::default()
        };
        Sysfs(root.path()).predictable_names(&nic).collect()
    }

    #[test]
    fn nics_get_the_names_that_udev_would_give() {
        let slot = [("bus/pci/slots/3/address", "0000:00:03")];
        assert_eq!(
            names("devices/0000:00:03.0/virtio0", &slot),
            ["enx525400000001", "enp0s3", "ens3"]
        );
        let onboard = [
            ("devices/0000:3b:00.0/acpi_index", "1"),
            ("devices/0000:3b:00.1/class", ""),
        ];
        assert_eq!(
            names("devices/0000:3b:00.0", &onboard)[1..],
            ["enp59s0f0", "eno1"]
        );
        assert_eq!(names("devices/qeth/0.0.0600", &[])[1..], ["enc600"]);
        assert_eq!(names("devices/css0/0.0.0000/virtio0", &[])[1..], ["enc0"]);
    }

    #[test]
    fn only_nics_without_a_driver_are_listed() {
        let root = tree(&[
            ("bus/pci/devices/0000:00:02.0/class", "0x030000"),
            ("bus/pci/devices/0000:00:03.0/class", "0x020000"),
            ("bus/pci/devices/0000:00:03.0/vendor", "0x8086"),
            ("bus/pci/devices/0000:00:03.0/device", "0x100e"),
            ("bus/pci/devices/0000:00:04.0/class", "0x020000"),
            ("bus/pci/devices/0000:00:04.0/driver", ""),
            ("bus/virtio/devices/virtio0/device", "0x0001"),
        ]);
        let mut status = Status::default();
        Sysfs(root.path()).describe(Cmdline::default(), &mut status);
        assert_eq!(status.unbound, ["0000:00:03.0 8086:100e", "virtio0"]);
    }

    #[test]
    fn a_bmcs_nic_is_known_by_its_driver() {
        let root = tree(&[
            ("class/net/eno1/device/class", ""),
            ("class/net/usb0/device/class", ""),
        ]);
        let mut status = Status::default();
        for (name, driver) in [("eno1", "../drivers/tg3"), ("usb0", "../drivers/cdc_ether")] {
            let link = root.path().join(format!("class/net/{name}/device/driver"));
            std::os::unix::fs::symlink(driver, link).unwrap();
            let nic = Nic {
                name: name.try_into().unwrap(),
                up: true,
                carrier: name == "usb0",
                ..Nic::default()
            };
            status.nics.push(nic).unwrap();
        }
        Sysfs(root.path()).describe(Cmdline::default(), &mut status);
        let fault = status.fault().unwrap().to_string();
        assert!(
            fault.starts_with("NET_NO_CARRIER") && fault.contains("needed: eno1;"),
            "{fault}"
        );
    }

    #[test]
    fn a_missing_channel_is_named() {
        let root = tree(&[("bus/ccw/devices/0.0.0600/driver", "")]);
        let missing = |line| Sysfs(root.path()).missing_channel(Cmdline::new(line));
        assert_eq!(missing("rd.znet=qeth,0.0.0600,layer2=1"), None);
        assert_eq!(
            missing("rd.znet=qeth,0.0.0600,0.0.0601")
                .unwrap()
                .evidence()
                .to_string(),
            "argument: rd.znet=qeth,0.0.0600,0.0.0601; reason: there is no channel 0.0.0601; channels: 0.0.0600"
        );
    }
}
