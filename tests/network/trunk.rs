//! VLANs, on a switch port that is played in user space, since a kernel may lack 8021q.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::thread;

use kit::json;

use crate::lab::Backend::Smoltcp;
use crate::lab::{DHCP, Lab, in_router};

/// The 802.1Q tag of VLAN 100.
const TAG: [u8; 4] = [0x81, 0, 0, 100];
const TAG_AT: usize = 12;

/// The router's `lan0` is VLAN 100 on `eth0`, and nothing else passes.
fn trunk_lab() -> Lab {
    let lab = Lab::unplugged(Smoltcp);
    let (machine, router) = (tap("eth0"), in_router(|| tap("lan0")));
    relay(&router, &machine, |frame| {
        Some([&frame[..TAG_AT], &TAG, &frame[TAG_AT..]].concat())
    });
    relay(&machine, &router, |frame| {
        Some([&frame[..TAG_AT], frame[TAG_AT..].strip_prefix(&TAG)?].concat())
    });
    lab.router_ip("address add 192.0.2.1/24 dev lan0");
    lab.router_ip("link set lan0 up");
    lab
}

pub fn tap(name: &str) -> File {
    let file = OpenOptions::new()
        .read(true)
        .write(true)
        .open("/dev/net/tun")
        .unwrap();
    let mut request = [0; size_of::<libc::ifreq>()];
    request[..name.len()].copy_from_slice(name.as_bytes());
    request[libc::IFNAMSIZ..][..2]
        .copy_from_slice(&((libc::IFF_TAP | libc::IFF_NO_PI) as u16).to_ne_bytes());
    // SAFETY: `request` is as large as the `ifreq` that the kernel reads and writes.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, request.as_mut_ptr()) };
    assert_eq!(result, 0, "the kernel makes a tap device");
    file
}

fn relay(from: &File, to: &File, change: fn(&[u8]) -> Option<Vec<u8>>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let mut frame = [0; 2048];
        while let Ok(length) = from.read(&mut frame) {
            let _lost_while_down = change(&frame[..length]).map(|frame| to.write(&frame));
        }
    });
}

#[test]
fn dhcp_and_static_addresses_work_on_a_vlan() {
    let lab = trunk_lab();
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    for arguments in [
        "vlan=eth0.100:eth0 ip=eth0.100:dhcp",
        "vlan=vlan0100:eth0 ip=192.0.2.60::192.0.2.1:24::vlan0100:none:192.0.2.1",
    ] {
        lab.set_cmdline(arguments);
        lab.expect_config(lab.boot().run());
    }
}

#[test]
fn the_wrong_vlan_gets_no_lease() {
    let lab = trunk_lab();
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    lab.set_cmdline("vlan=eth0.200:eth0 ip=dhcp");
    lab.boot().start().wait_for_code("NET_NO_ADDRESS").expect(
        "NET_NO_ADDRESS",
        "waiting",
        json!({"dhcp_offers": 0}),
    );
}
