//! What a log tells of whose it is.

use std::net::IpAddr;

use ignfetch::host::Mac;

use super::boot::login_name;
use super::entry::Entry;
use super::text::is_hostname;

const MOST_OF_A_KIND: usize = 8;

/// A program, and what it prints before the host name.
const HOSTNAMES: [(&str, &str); 5] = [
    ("systemd", "Hostname set to <"),
    ("systemd", "Set hostname to <"),
    ("NetworkManager", "set hostname to '"),
    ("afterburn", "wrote hostname "),
    ("systemd-hostnamed", "Hostname set to <"),
];
/// What NetworkManager prints before an address.
const ADDRESSES: [&str; 2] = ["new lease, address=", "option ip_address "];

#[derive(Default)]
pub struct Names {
    pub hostname: Option<String>,
    pub addresses: Vec<String>,
    pub macs: Vec<String>,
    /// Only a journal has the host on each line.
    pub is_journal: bool,
}

impl Names {
    pub fn learn(&mut self, entry: &Entry<'_>) {
        let text = entry.message;
        self.is_journal |= !entry.host.is_empty();
        let name = match entry.host {
            "" | "localhost" => {
                let mut leads = HOSTNAMES.iter().filter(|(by, _)| entry.program == *by);
                (leads.find_map(|(_, lead)| word_after(text, lead)))
                    .or_else(|| login_name(text).filter(|_| !entry.has_sender()))
            }
            host => Some(host),
        };
        if let Some(name) = name.filter(|name| self.hostname.as_deref() != Some(name))
            && is_hostname(name)
            && !name.starts_with("localhost")
        {
            self.hostname = Some(name.into());
        }
        if entry.program == "NetworkManager" {
            let leased = ADDRESSES.iter().find_map(|lead| word_after(text, lead));
            let address = leased.and_then(|address| address.parse::<IpAddr>().ok());
            add(&mut self.addresses, address.map(|it| it.to_string()));
        } else if entry.may_be_from_kernel() && text.starts_with("ena ") {
            // As AWS's driver announces a NIC.
            let mac = word_after(text, ", mac addr ").and_then(Mac::parse);
            add(&mut self.macs, mac.map(|mac| mac.to_string()));
        }
    }
}

fn word_after<'a>(text: &'a str, lead: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(lead)?;
    let mut words = rest.split([' ', '\'', '>', '=', ',']);
    words.find(|word| !word.is_empty())
}

pub fn add(list: &mut Vec<String>, item: Option<String>) {
    if list.len() < MOST_OF_A_KIND {
        let item = item.filter(|item| !list.contains(item));
        list.extend(item);
    }
}
