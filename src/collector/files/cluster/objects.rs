//! As much of Machines, BareMetalHosts, Nodes and CSRs as is read. One type holds all four, since
//! an item's kind may come after its other fields.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use der::asn1::AnyRef;
use der::{Decode, SliceReader};
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::time::{self, Millis};

/// An object, or a list of them.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object of Kubernetes")]
pub struct Object {
    pub kind: String,
    #[serde(deserialize_with = "or_default")]
    pub items: Vec<Object>,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "or_default")]
    pub annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Annotations {
    #[serde(rename = "machineconfiguration.openshift.io/state")]
    pub config_state: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/reason")]
    pub config_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub provider_spec: ProviderSpec,
    #[serde(rename = "bootMACAddress")]
    pub boot_mac: Option<String>,
    pub consumer_ref: Option<Metadata>,
    pub signer_name: String,
    request: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderSpec {
    pub value: Option<Provider>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provider {
    pub user_data_secret: Option<Metadata>,
    /// Bare metal's name for the same.
    pub user_data: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Option<String>,
    pub node_ref: Option<Metadata>,
    #[serde(deserialize_with = "or_default")]
    pub addresses: Vec<Address>,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    pub error_message: Option<String>,
    /// Cluster API's name for the same.
    pub failure_message: Option<String>,
    pub node_info: HashMap<String, Value>,
    #[serde(deserialize_with = "or_default")]
    pub hardware: Inventory,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    pub address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub message: Option<String>,
    pub last_transition_time: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    pub hostname: String,
    #[serde(deserialize_with = "or_default")]
    pub nics: Vec<Nic>,
    pub system_vendor: HashMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Nic {
    pub mac: String,
    pub ip: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Millis);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let at = humantime::parse_rfc3339(&text)
            .map_err(|_| format!("{text} is not a time like 2026-01-31T12:00:00Z"))?;
        Ok(Self(time::of(at)))
    }
}

/// Go writes `null` for an empty list.
fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

impl Object {
    pub fn created(&self) -> Millis {
        self.metadata.creation_timestamp.map_or(0, |at| at.0)
    }

    /// The node that a kubelet's CSR is for. Only the request's subject tells: the bootstrap
    /// account asks for them all.
    pub fn requesting_node(&self) -> Option<String> {
        const COMMON_NAME: &[u8] = &[85, 4, 3];
        let pem = BASE64_STANDARD.decode(&self.spec.request).ok()?;
        let request = CertificateSigningRequestDer::from_pem_slice(&pem).ok()?;
        let signed = parts(AnyRef::from_der(&request).ok()?).next()?;
        let name = parts(parts(signed).nth(1)?)
            .flat_map(parts)
            .find_map(|pair| {
                let mut pair = parts(pair).map(AnyRef::value);
                pair.next().filter(|id| *id == COMMON_NAME).and(pair.next())
            });
        let node = str::from_utf8(name?).ok()?.strip_prefix("system:node:")?;
        (!node.is_empty()).then(|| node.into())
    }
}

fn parts(whole: AnyRef<'_>) -> impl Iterator<Item = AnyRef<'_>> {
    let mut reader = SliceReader::new(whole.value()).ok();
    std::iter::from_fn(move || AnyRef::decode(reader.as_mut()?).ok())
}
