//! The few facts that are read of a Machine's providerSpec, which each platform lays out in its own way.

use ignfetch::redact::redacted;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(from = "Value", into = "Value")]
pub struct Provider {
    /// The Secret that holds its pointer.
    pub secret: Option<String>,
    pub region: Option<String>,
    pub zone: Option<String>,
    pub image: Option<String>,
    pub subnet: Option<String>,
}

impl From<Value> for Provider {
    fn from(spec: Value) -> Self {
        let first = |places: &[&str]| {
            let mut found = places.iter().filter_map(|it| spec.pointer(it)?.as_str());
            // Bare metal's image is a URL, which may hold a token.
            found
                .find(|text| !text.is_empty())
                .map(|text| redacted(text, false))
        };
        Self {
            secret: first(&["/userDataSecret/name", "/userData/name"]),
            region: first(&["/placement/region"]),
            zone: first(&["/placement/availabilityZone", "/zone", "/availabilityZone"]),
            image: first(&[
                "/ami/id",
                "/image/resourceID",
                "/image/version",
                "/image/url",
                "/disks/0/image",
                "/template",
                "/image",
            ]),
            subnet: first(&[
                "/subnet/id",
                "/subnet/filters/0/values/0",
                "/subnet",
                "/networkInterfaces/0/subnetwork",
                "/network/devices/0/networkName",
            ]),
        }
    }
}

impl From<Provider> for Value {
    fn from(it: Provider) -> Self {
        json!({
            "userData": {"name": it.secret}, "placement": {"region": it.region},
            "zone": it.zone, "image": it.image, "subnet": it.subnet,
        })
    }
}
