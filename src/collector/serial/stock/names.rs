//! What a console log tells of whose it is.

use std::net::IpAddr;

use ignfetch::host::Mac;
use serde_json::{Value, json};

use super::message::Message;

const MOST_OF_A_KIND: usize = 8;
const LONGEST_NAME: usize = 128;

/// A program, and what it prints before the host name.
const HOSTNAMES: [(&str, &str); 5] = [
    ("systemd", "Hostname set to <"),
    ("systemd", "Set hostname to <"),
    ("NetworkManager", "set hostname to '"),
    ("afterburn", "wrote hostname "),
    ("systemd-hostnamed", "Hostname set to <"),
];
/// The same for an address of NetworkManager's.
const ADDRESSES: [&str; 2] = ["new lease, address=", "option ip_address "];

#[derive(Default)]
pub struct Names {
    /// What the operator or the cloud calls it.
    pub given_name: Option<String>,
    /// For when nothing else names it.
    pub file_name: String,
    hostname: Option<String>,
    addresses: Vec<String>,
    macs: Vec<String>,
}

impl Names {
    pub fn learn(&mut self, message: &Message<'_>) {
        let text = message.text;
        let announced = HOSTNAMES.iter().filter(|(by, _)| message.is_from(by));
        let hostname = announced
            .filter_map(|(_, lead)| word_after(text, lead))
            .next();
        let prompt = text.split_once(" login:").filter(|_| message.is_bare());
        if let Some(name) = hostname
            .or(prompt.map(|(name, _)| name))
            .filter(|name| is_hostname(name))
        {
            self.hostname = Some(name.into());
        }
        if message.is_from("NetworkManager") {
            let leased = ADDRESSES.iter().find_map(|lead| word_after(text, lead));
            let address = leased.and_then(|address| address.parse::<IpAddr>().ok());
            add(&mut self.addresses, address.map(|it| it.to_string()));
        } else if message.sender.is_none() {
            // As AWS's driver announces a NIC.
            let mac = word_after(text, ", mac addr ").and_then(Mac::parse);
            add(&mut self.macs, mac.map(|mac| mac.to_string()));
        }
    }

    /// `aws --output text` starts with the instance's id and a tab.
    pub fn learn_from_first_line(&mut self, line: &str) {
        let id = line.split_once('\t').map(|(id, _)| id);
        let is_id = |id: &&str| id.starts_with("i-") && is_hostname(id);
        self.given_name = self
            .given_name
            .take()
            .or(id.filter(is_id).map(String::from));
    }

    pub fn id(&self) -> &str {
        let name = self.given_name.as_ref().or(self.hostname.as_ref());
        let name = name.unwrap_or(&self.file_name);
        &name[..name.floor_char_boundary(LONGEST_NAME)]
    }

    pub fn json(&self) -> Value {
        json!({"id": self.id(), "hostname": self.hostname, "addresses": self.addresses, "macs": self.macs})
    }
}

fn word_after<'a>(text: &'a str, lead: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(lead)?;
    let mut words = rest.split([' ', '\'', '>', '=', ',']);
    words.find(|word| !word.is_empty())
}

fn is_hostname(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    (1..=LONGEST_NAME).contains(&name.len())
        && name.bytes().all(is_allowed)
        && !name.starts_with("localhost")
}

fn add(list: &mut Vec<String>, item: Option<String>) {
    if list.len() < MOST_OF_A_KIND {
        let item = item.filter(|item| !list.contains(item));
        list.extend(item);
    }
}
