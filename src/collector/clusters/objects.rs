//! As much of a cluster's objects as is read. One type holds every kind, since an item's kind may
//! come after its other fields. What a watch needs of them can be written out and read again.

use base64::prelude::{BASE64_STANDARD, Engine};
use der::asn1::AnyRef;
use der::{Decode, SliceReader};
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::contents::{Contents, Digest};
use super::provider::Provider;
use crate::time::{self, Millis};

pub const MACHINE: &str = "Machine";
pub const HOST: &str = "BareMetalHost";
pub const NODE: &str = "Node";
pub const CSR: &str = "CertificateSigningRequest";
pub const INFRASTRUCTURE: &str = "Infrastructure";
pub const MACHINE_CONFIG: &str = "MachineConfig";

/// The kind, group, namespace and name, which one object of a cluster has.
pub type Key = [Box<str>; 4];

/// An object, or a list of them.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub api_version: String,
    pub kind: String,
    #[serde(deserialize_with = "or_default", skip_serializing)]
    pub items: Vec<Object>,
    pub metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub spec: Box<Spec>,
    #[serde(deserialize_with = "or_default")]
    pub status: Box<Status>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "or_default")]
    pub annotations: Annotations,
    #[serde(deserialize_with = "or_default")]
    pub labels: Labels,
    /// A node's heartbeat changes this and nothing else that is read.
    #[serde(skip_serializing)]
    pub resource_version: String,
    /// Where a list goes on.
    #[serde(rename = "continue", skip_serializing)]
    pub rest: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Reference {
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Labels {
    #[serde(rename = "machine.openshift.io/cluster-api-cluster")]
    pub infra_id: Option<String>,
    #[serde(rename = "machine.openshift.io/cluster-api-machineset")]
    pub set: Option<String>,
    #[serde(rename = "cluster.x-k8s.io/set-name")]
    pub cluster_api_set: Option<String>,
    #[serde(rename = "machine.openshift.io/region")]
    pub region: Option<String>,
    #[serde(rename = "machine.openshift.io/zone")]
    pub zone: Option<String>,
    #[serde(rename = "topology.kubernetes.io/zone")]
    pub node_zone: Option<String>,
    #[serde(rename = "node-role.kubernetes.io/master")]
    pub master: Option<String>,
    #[serde(rename = "node-role.kubernetes.io/control-plane")]
    pub control_plane: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Annotations {
    #[serde(rename = "machineconfiguration.openshift.io/state")]
    pub config_state: Option<String>,
    #[serde(rename = "machineconfiguration.openshift.io/reason")]
    pub config_reason: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub provider_spec: ProviderSpec,
    #[serde(rename = "bootMACAddress")]
    pub boot_mac: Option<String>,
    pub consumer_ref: Option<Reference>,
    pub signer_name: String,
    request: String,
    /// These two are Cluster API's.
    pub failure_domain: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub bootstrap: Bootstrap,
    /// These are a MachineConfig's, which is not watched.
    #[serde(skip_serializing)]
    pub config: Option<Contents>,
    #[serde(skip_serializing)]
    pub kernel_arguments: Option<Digest>,
    #[serde(skip_serializing)]
    pub kernel_type: Option<Digest>,
    #[serde(skip_serializing)]
    pub extensions: Option<Digest>,
    #[serde(skip_serializing)]
    pub fips: Option<Digest>,
    #[serde(rename = "osImageURL", skip_serializing)]
    pub os_image: Option<Digest>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bootstrap {
    pub data_secret_name: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ProviderSpec {
    #[serde(deserialize_with = "or_default")]
    pub value: Provider,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Option<String>,
    pub node_ref: Option<Reference>,
    #[serde(deserialize_with = "or_default")]
    pub addresses: Box<[Address]>,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Box<[Condition]>,
    pub error_message: Option<String>,
    /// Cluster API's name for the same.
    pub failure_message: Option<String>,
    /// Where Cluster API's v1beta2 has that.
    pub deprecated: Value,
    /// Which of two Machines of one name counts.
    #[serde(rename = "authoritativeAPI")]
    pub authoritative_api: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub node_info: NodeInfo,
    #[serde(deserialize_with = "or_default")]
    pub hardware: Inventory,
    /// A host's, such as `inspection error`.
    pub error_type: Option<String>,
    /// These two are an Infrastructure's.
    #[serde(rename = "apiServerInternalURI")]
    pub internal_api: Option<String>,
    pub platform_status: Value,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct NodeInfo {
    #[serde(rename = "systemUUID")]
    pub uuid: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Address {
    pub address: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub message: Option<String>,
    pub last_transition_time: Option<Time>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inventory {
    pub hostname: String,
    #[serde(deserialize_with = "or_default")]
    pub nics: Vec<Nic>,
    #[serde(deserialize_with = "or_default")]
    pub system_vendor: Vendor,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vendor {
    pub serial_number: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Nic {
    pub mac: String,
    pub ip: String,
    pub lldp: Value,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(pub Millis);

impl TryFrom<String> for Time {
    type Error = humantime::TimestampError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_rfc3339(&text).map(|at| Self(time::of(at)))
    }
}

impl From<Time> for String {
    fn from(at: Time) -> Self {
        time::rfc3339(at.0)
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
    pub fn key(&self) -> Key {
        let group = self.api_version.split('/').next().unwrap_or_default();
        [
            &self.kind,
            group,
            &self.metadata.namespace,
            &self.metadata.name,
        ]
        .map(Into::into)
    }

    pub fn is_of_cluster_api(&self) -> bool {
        self.api_version.starts_with("cluster.x-k8s.io/")
    }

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
