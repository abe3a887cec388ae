//! The process that stands in for udev. A driver may take seconds to start, or hang, so this work
//! shares no thread with the fetch and its reports.

use std::os::fd::OwnedFd;
use std::path::Path;

use ignfetch::cmdline::Cmdline;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::netlink::{KOBJECT_UEVENT, SocketAddrNetlink};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};

use super::modules::Modules;
use crate::host::{entries, error_words, kernel_log, read_fact};
use crate::net::znet::Znet;

const KERNEL_EVENTS: u32 = 1;
/// How often a channel device that would not come online is tried again.
const RETRY: Timespec = Timespec {
    tv_sec: 5,
    tv_nsec: 0,
};

/// Loads drivers for the devices present, closes `settled`, and then does so for each that comes.
pub fn manage(cmdline: Cmdline<'_>, settled: OwnedFd) {
    let modules = Modules::of_running_kernel(cmdline);
    let mut znet = Znet::new(Path::new("/"), cmdline);
    // Opened before the scan, so that no device can slip between the two.
    let events = subscribe()
        .inspect_err(|&errno| kernel_log(format_args!("no device events: {}", error_words(errno))));
    modules.load_requested();
    scan(&modules);

    let mut settled = Some(settled);
    loop {
        events.iter().for_each(|events| drain(events, &modules));
        let all_online = znet.bring_up(&|name| modules.load(name));
        drop(settled.take());
        let mut readable = events
            .as_ref()
            .ok()
            .map(|it| PollFd::new(it, PollFlags::IN));
        let _ = poll(readable.as_mut_slice(), (!all_online).then_some(&RETRY));
    }
}

fn subscribe() -> Result<OwnedFd, Errno> {
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        Some(KOBJECT_UEVENT),
    )?;
    rustix::net::bind(&socket, &SocketAddrNetlink::new(0, KERNEL_EVENTS))?;
    Ok(socket)
}

fn scan(modules: &Modules<'_>) {
    for bus in entries("/sys/bus") {
        for device in entries(bus.join("devices")) {
            if !device.join("driver").exists()
                && let Some(modalias) = read_fact(device.join("modalias"))
            {
                modules.load_drivers(&modalias);
            }
        }
    }
}

/// Handles events until there are none. A bus driver loaded here adds the devices behind it.
fn drain(events: &OwnedFd, modules: &Modules<'_>) {
    let mut event = [0; 4096];
    loop {
        match rustix::net::recv(events, &mut event, RecvFlags::empty()) {
            Ok((length, _)) => {
                if let Some(modalias) = added_modalias(&event[..length]) {
                    modules.load_drivers(modalias);
                }
            }
            // The queue overflowed, and events were lost.
            Err(Errno::NOBUFS) => scan(modules),
            Err(_) => return,
        }
    }
}

fn added_modalias(event: &[u8]) -> Option<&str> {
    let mut fields = event.strip_prefix(b"add@")?.split(|&byte| byte == 0);
    let modalias = fields.find_map(|field| field.strip_prefix(b"MODALIAS="))?;
    str::from_utf8(modalias).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_device_that_was_added_asks_for_a_driver() {
        let event = |action| {
            format!("{action}@/devices/virtio0\0ACTION={action}\0MODALIAS=virtio:d1\0SEQNUM=9\0")
        };
        assert_eq!(added_modalias(event("add").as_bytes()), Some("virtio:d1"));
        assert_eq!(added_modalias(event("remove").as_bytes()), None);
        assert_eq!(added_modalias(b"add@/module/virtio\0ACTION=add\0"), None);
    }
}
