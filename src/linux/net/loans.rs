//! NICs that the rescue has brought up, which it must leave as it found them.
//!
//! Each has a file, named by its index, that holds its `accept_ra`. The borrower keeps that file
//! locked, so a later process can give back what one that was killed could not.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use ignfetch::host::{Nic, is_link_local};

use super::netlink::{self, Link};
use crate::host::{entries, read_fact};

const DIRECTORY: &str = "/run/ignfetch/borrowed-nics";
/// NetworkManager has a file here, by index, for each device that it has dealt with.
const MANAGED_DEVICES: &str = "/run/NetworkManager/devices";

/// Call it before a NIC that is down is raised, and keep the result for as long as the NIC is used.
/// Meanwhile the kernel takes no address or route there from a router.
pub fn borrow(nic: &Nic) -> Option<File> {
    fs::create_dir_all(DIRECTORY).ok()?;
    let mut loan = File::create_new(loan_path(nic)).ok()?;
    loan.lock().ok()?;
    if let Some(setting) = read_fact(accept_ra(nic)) {
        loan.write_all(setting.as_bytes()).ok()?;
        let _ = fs::write(accept_ra(nic), "0");
    }
    Some(loan)
}

pub fn is_borrowed(nic: &Nic) -> bool {
    loan_path(nic).exists()
}

/// Ends each loan that no process holds. A NIC stays up only if someone else has come to use it,
/// or `is_awaited` says that someone is about to.
pub fn give_back(is_awaited: &dyn Fn(&Nic) -> bool) {
    if entries(DIRECTORY).next().is_none() {
        return;
    }
    for link in netlink::links().unwrap_or_default() {
        let (nic, path) = (&link.nic, loan_path(&link.nic));
        if !File::open(&path).is_ok_and(|loan| loan.try_lock().is_ok()) {
            continue;
        }
        if !is_managed(nic) {
            if !is_in_use(&link) && !is_awaited(nic) {
                let _ = netlink::set_up(nic.index, false);
            }
            read_fact(&path).map(|setting| fs::write(accept_ra(nic), setting));
        }
        let _ = fs::remove_file(path);
    }
}

pub fn is_managed(nic: &Nic) -> bool {
    let state = read_fact(Path::new(MANAGED_DEVICES).join(nic.index.to_string()));
    state.is_some_and(|state| state.lines().any(|line| line == "managed=true"))
}

fn is_in_use(link: &Link) -> bool {
    let addresses = netlink::addresses().unwrap_or_default();
    let has_address = (addresses.iter())
        .any(|(index, cidr)| *index == link.nic.index && !is_link_local(cidr.address()));
    let links = netlink::links().unwrap_or_default();
    let has_vlan = (links.iter()).any(|other| other.parent == Some(link.nic.index));
    has_address || has_vlan || link.is_member
}

fn loan_path(nic: &Nic) -> PathBuf {
    Path::new(DIRECTORY).join(nic.index.to_string())
}

fn accept_ra(nic: &Nic) -> String {
    format!("/proc/sys/net/ipv6/conf/{}/accept_ra", nic.name)
}
