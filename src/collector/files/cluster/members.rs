//! Gathers the objects that are about one machine.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use ignfetch::report::is_placeholder;

use super::objects::Object;
use crate::fleet::cluster::{Csr, Degraded, Hardware, MachineObject, Member, Node};
use crate::fleet::names::as_mac;
use crate::text::shortened;
use crate::time::{HOUR, Millis};

const KUBELET_SIGNERS: [&str; 2] = [
    "kubernetes.io/kube-apiserver-client-kubelet",
    "kubernetes.io/kubelet-serving",
];
const LONGEST_ERROR: usize = 500;

/// `saved` is when the objects were listed.
pub fn members(objects: &[Object], saved: Millis) -> Vec<Member> {
    let of_kind = |kind| objects.iter().filter(move |object| object.kind == kind);
    let mut roster = Roster::default();
    of_kind("Machine").for_each(|machine| roster.add_machine(machine));
    of_kind("BareMetalHost").for_each(|host| roster.add_host(host));
    of_kind("Node").for_each(|node| roster.add_node(node));
    let mut requests = BTreeMap::<_, Vec<_>>::new();
    for request in of_kind("CertificateSigningRequest") {
        if KUBELET_SIGNERS.contains(&&*request.spec.signer_name)
            && let Some(node) = request.requesting_node()
        {
            requests.entry(node).or_default().push(request);
        }
    }
    for (node, requests) in requests {
        roster.add_requests(&node, requests, saved);
    }
    roster.members
}

#[derive(Default)]
struct Roster {
    members: Vec<Member>,
    by_link: HashMap<Link, usize>,
}

/// How one object refers to another.
#[derive(PartialEq, Eq, Hash)]
enum Link {
    /// By its namespace and name.
    Machine(String, String),
    Provider(String),
    Node(String),
    /// Or a host name, as a Machine lists them.
    Address(String),
}

impl Roster {
    fn find(&self, links: impl IntoIterator<Item = Link>) -> Option<usize> {
        (links.into_iter()).find_map(|link| self.by_link.get(&link).copied())
    }

    fn add_member(&mut self, name: &str) -> usize {
        self.members.push(Member {
            names: vec![name.into()],
            ..Member::default()
        });
        self.members.len() - 1
    }

    fn add_machine(&mut self, machine: &Object) {
        let (metadata, status) = (&machine.metadata, &machine.status);
        let index = self.add_member(&metadata.name);
        let own = Link::Machine(metadata.namespace.clone(), metadata.name.clone());
        let links = (machine
            .spec
            .provider_id
            .clone()
            .map(Link::Provider)
            .into_iter())
        .chain(
            status
                .node_ref
                .iter()
                .map(|node| Link::Node(node.name.clone())),
        )
        .chain(address_links(machine))
        .chain([own]);
        self.by_link.extend(links.map(|link| (link, index)));

        let member = &mut self.members[index];
        let phase = match metadata.deletion_timestamp {
            Some(_) => "Deleting",
            None => status.phase.as_deref().unwrap_or("none"),
        };
        member.machine = Some(MachineObject {
            name: metadata.name.as_str().into(),
            phase: phase.into(),
            has_failed: phase == "Failed",
            is_being_deleted: phase == "Deleting",
            created: machine.created(),
            has_node: status.node_ref.is_some(),
        });
        member.pool = pool(machine).map(Into::into);
        member.error = error(
            status
                .error_message
                .as_ref()
                .or(status.failure_message.as_ref()),
        );
        add_names(member, machine);
        if let Some(node) = &status.node_ref {
            add_name(member, &node.name);
        }
    }

    /// A host that no Machine has claimed is a spare, or another cluster's.
    fn add_host(&mut self, host: &Object) {
        let consumer = host.spec.consumer_ref.iter();
        let link = consumer.map(|to| Link::Machine(to.namespace.clone(), to.name.clone()));
        let Some(index) = self.find(link) else { return };
        let (member, inventory) = (&mut self.members[index], &host.status.hardware);
        member.host = Some(host.metadata.name.as_str().into());
        member.error = (member.error.take()).or(error(host.status.error_message.as_ref()));
        let serial = inventory.system_vendor.get("serialNumber");
        let serial = serial.and_then(|serial| serial.as_str());
        let serial = serial.filter(|serial| !is_placeholder(serial));
        let nics = inventory.nics.iter().flat_map(|nic| [&*nic.mac, &nic.ip]);
        let names = [&*host.metadata.name, &inventory.hostname].into_iter();
        for name in names.chain(host.spec.boot_mac.as_deref()).chain(nics) {
            add_name(member, name);
        }
        // Not by its looks: twelve hex digits would pass for a MAC.
        member.names.extend(serial.map(Into::into));
    }

    fn add_node(&mut self, node: &Object) {
        let name = &node.metadata.name;
        let provider = node.spec.provider_id.clone().filter(|id| !id.is_empty());
        // A node with a provider id of its own is not the Machine that now has its address.
        let by_address = address_links(node).filter(|_| provider.is_none());
        let links = [Link::Node(name.clone())].into_iter();
        let links = links.chain(provider.clone().map(Link::Provider));
        let is_free = |index: &usize| self.members[*index].node.is_none();
        let index = self.find(links.chain(by_address)).filter(is_free);
        let index = index.unwrap_or_else(|| self.add_member(name));
        self.by_link.insert(Link::Node(name.clone()), index);

        let member = &mut self.members[index];
        let ready = (node.status.conditions.iter()).find(|condition| condition.kind == "Ready");
        let is_ready = ready.is_some_and(|ready| ready.status == "True");
        let changed = ready.and_then(|ready| ready.last_transition_time);
        member.node = Some(Node {
            name: name.as_str().into(),
            created: node.created(),
            is_ready,
            since: changed.map_or(node.created(), |at| at.0),
            message: error(
                ready
                    .filter(|_| !is_ready)
                    .and_then(|ready| ready.message.as_ref()),
            ),
            degraded: degraded(node),
        });
        add_name(member, name);
        add_names(member, node);
        let uuid = node.status.node_info.get("systemUUID");
        add_uuid(member, uuid.and_then(|uuid| uuid.as_str()).unwrap_or(""));
    }

    fn add_requests(&mut self, node: &str, mut requests: Vec<&Object>, saved: Millis) {
        let links = [Link::Node(node.into()), Link::Address(node.to_lowercase())];
        let index = self.find(links);
        let joined = index.and_then(|index| self.members[index].node.as_ref());
        // A kubelet leaves its earlier requests behind, and the cluster keeps them for a day.
        let is_abandoned = |request: &Object| {
            joined.is_some_and(|node| {
                request.created() < node.created
                    || (node.is_ready && saved - request.created() > HOUR)
            })
        };
        requests.sort_by_key(|request| request.created());
        let is_pending = |request: &&&Object| request.status.conditions.is_empty();
        let Some(newest) = requests.last().filter(is_pending) else {
            return;
        };
        if is_abandoned(newest) {
            return;
        }
        let waiting = requests.iter().rev().take_while(is_pending);
        let waiting = waiting.filter(|one| one.spec.signer_name == newest.spec.signer_name);
        let index = index.unwrap_or_else(|| self.add_member(node));
        self.members[index].csr = Some(Csr {
            name: newest.metadata.name.as_str().into(),
            since: waiting.map(|one| one.created()).min().unwrap_or(saved),
            created: newest.created(),
        });
    }
}

fn address_links(object: &Object) -> impl Iterator<Item = Link> {
    let addresses = object.status.addresses.iter();
    let addresses = addresses.filter(|one| !one.address.is_empty());
    addresses.map(|one| Link::Address(one.address.to_lowercase()))
}

/// The installer names each pool's pointer after the pool.
fn pool(machine: &Object) -> Option<&str> {
    let provider = machine.spec.provider_spec.value.as_ref()?;
    let secret = (provider.user_data_secret.as_ref()).or(provider.user_data.as_ref())?;
    let name = secret.name.trim_end_matches("-managed");
    name.strip_suffix("-user-data")
}

fn degraded(node: &Object) -> Option<Degraded> {
    let annotations = &node.metadata.annotations;
    let state = annotations.config_state.as_ref();
    state.filter(|state| ["Degraded", "Unreconcilable"].contains(&state.as_str()))?;
    let reason = error(annotations.config_reason.as_ref()).or(error(state))?;
    let mut words = reason.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
    let rendered = words.find(|word| word.starts_with("rendered-"));
    let is_missing = reason.contains("not found") || reason.contains("missing MachineConfig");
    Some(Degraded {
        missing_config: rendered.filter(|_| is_missing).map(Into::into),
        reason,
    })
}

fn error(message: Option<&String>) -> Option<Box<str>> {
    let message = message.filter(|message| !message.is_empty())?;
    Some(shortened(message, LONGEST_ERROR).into())
}

/// A provider id ends in AWS's instance, vSphere's or OpenStack's UUID, or Azure's or GCP's name.
fn add_names(member: &mut Member, object: &Object) {
    for one in &object.status.addresses {
        add_name(member, &one.address);
    }
    let provider = object.spec.provider_id.as_deref().unwrap_or_default();
    let (scheme, _) = provider.split_once(':').unwrap_or_default();
    let last = provider.rsplit('/').next().unwrap_or_default();
    match scheme {
        "vsphere" | "openstack" | "nutanix" | "ovirt" => add_uuid(member, last),
        "azure" | "gce" => add_name(member, last),
        _ if Hardware::is_instance(last) => member.hardware.instance = Some(last.into()),
        _ => {}
    }
}

fn add_name(member: &mut Member, name: &str) {
    let (list, name) = match (name.parse::<IpAddr>(), as_mac(name)) {
        (Ok(address), _) => (&mut member.addresses, address.to_string()),
        (_, Some(mac)) if name.len() == 17 => (&mut member.hardware.macs, mac),
        _ => (&mut member.names, name.into()),
    };
    let is_own = !matches!(name.split('.').next(), Some("" | "localhost"));
    if is_own && !list.iter().any(|known| **known == name) {
        list.push(name.into());
    }
}

fn add_uuid(member: &mut Member, uuid: &str) {
    let (uuid, known) = (uuid.to_lowercase(), &mut member.hardware.uuids);
    let is_uuid = uuid.is_ascii() && uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    if !is_uuid || is_placeholder(&uuid) || known.iter().any(|known| **known == uuid) {
        return;
    }
    let bytes =
        |starts: &[usize]| -> String { starts.iter().map(|&at| &uuid[at..at + 2]).collect() };
    let head = [bytes(&[6, 4, 2, 0]), bytes(&[11, 9]), bytes(&[16, 14])].join("-");
    known.extend([uuid.as_str().into(), (head + &uuid[18..]).into()]);
}
