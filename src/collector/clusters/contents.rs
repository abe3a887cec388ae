//! The Ignition config in a MachineConfig. It is secret, so only names and digests are kept.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;

/// Each list whose items are compared, and the key of an item's name.
const LISTS: [(&str, &str); 5] = [
    ("/storage/files", "path"),
    ("/storage/directories", "path"),
    ("/storage/links", "path"),
    ("/systemd/units", "name"),
    ("/passwd/users", "name"),
];

#[derive(Clone, Copy, Deserialize)]
#[serde(from = "Value")]
pub struct Digest(pub u64);

#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Contents(pub BTreeMap<Box<str>, u64>);

impl From<Value> for Digest {
    fn from(value: Value) -> Self {
        Self(digest(&value))
    }
}

impl From<Value> for Contents {
    fn from(config: Value) -> Self {
        let mut digests = BTreeMap::new();
        for (list, key) in LISTS {
            let items = config.pointer(list).and_then(Value::as_array);
            for item in items.into_iter().flatten() {
                let name = item[key].as_str().unwrap_or_default();
                let lead = if list == "/passwd/users" {
                    "the user "
                } else {
                    ""
                };
                digests.insert(format!("{lead}{name}").into(), digest(item));
            }
        }
        Self(digests)
    }
}

/// 0 for nothing. One writer leaves an empty field out where another spells it.
fn digest(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    match value {
        Value::Null | Value::Bool(false) => return 0,
        Value::String(text) if text.is_empty() => return 0,
        Value::Array(items) if items.is_empty() => return 0,
        Value::Array(items) => items.iter().for_each(|item| digest(item).hash(&mut hasher)),
        Value::Object(fields) => {
            let digests = fields.iter().map(|(key, value)| (key, digest(value)));
            let digests: BTreeMap<_, _> = digests.filter(|(_, digest)| *digest != 0).collect();
            if digests.is_empty() {
                return 0;
            }
            digests.hash(&mut hasher);
        }
        other => other.hash(&mut hasher),
    }
    hasher.finish()
}
