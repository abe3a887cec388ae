//! Whether two machines saw the same. What is each machine's own is no difference.

use std::net::IpAddr;

use serde_json::{Map, Value};

use super::names::as_mac;
use crate::text::plain;

/// These describe the machine itself, or count and time what it did.
const OWN_FACTS: [&str; 9] = [
    "addresses",
    "arguments",
    "clock",
    "duplicate",
    "hostname",
    "interfaces",
    "node",
    "csr",
    "switches",
];

/// Equal for evidence that reads the same to an operator. `is_own` knows the machine's names and addresses.
pub fn looks(evidence: &Map<String, Value>, is_own: impl Fn(&str) -> bool) -> String {
    let mut looks = String::new();
    for (key, value) in evidence {
        if OWN_FACTS.contains(&key.as_str()) || (value.is_number() && key != "status") {
            continue;
        }
        let (text, mut before) = (plain(value), "");
        looks.extend([";", key]);
        for word in text.split([' ', ',', ';', '"', '(', ')']) {
            let bare = word.trim_end_matches([':', '.']);
            let host = bare.split('/').next().unwrap_or(bare);
            let is_machines = matches!(before, "dev" | "src")
                || is_own(host)
                || (host.parse::<IpAddr>().is_err()
                    && host.contains(':')
                    && as_mac(host).is_some());
            looks.extend([" ", if is_machines { "*" } else { word }]);
            before = word;
        }
    }
    looks
}
