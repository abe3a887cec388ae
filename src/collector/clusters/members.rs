//! Gathers the objects that are about one machine.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use ignfetch::redact::without_secrets;
use ignfetch::report::is_placeholder;

use super::objects::{CSR, HOST, MACHINE, NODE, Object};
use crate::fleet::cluster::{Csr, Degraded, Hardware, MachineObject, Member, Node, Placement};
use crate::fleet::names::as_mac;
use crate::fleet::shared;
use crate::text::shortened;
use crate::time::{HOUR, Millis};

const KUBELET_SIGNERS: [&str; 2] = [
    "kubernetes.io/kube-apiserver-client-kubelet",
    "kubernetes.io/kubelet-serving",
];
const LONGEST_ERROR: usize = 500;

/// `saved` is when the objects were listed.
pub fn members(objects: &[&Object], saved: Millis) -> Vec<Member> {
    let of_kind = |kind| objects.iter().copied().filter(move |it| it.kind == kind);
    let mut roster = Roster::default();
    // While a cluster moves to Cluster API, each Machine has a mirror of the same name.
    let mut machines: Vec<_> = of_kind(MACHINE).collect();
    let has_moved = |it: &Object| it.status.authoritative_api.as_deref() == Some("ClusterAPI");
    machines.sort_by_key(|it| (&it.metadata.name, has_moved(it), it.is_of_cluster_api()));
    machines.dedup_by(|later, first| {
        later.metadata.name == first.metadata.name
            && later.is_of_cluster_api() != first.is_of_cluster_api()
    });
    machines
        .iter()
        .for_each(|machine| roster.add_machine(machine));
    of_kind(HOST).for_each(|host| roster.add_host(host));
    of_kind(NODE).for_each(|node| roster.add_node(node));
    let free: Vec<_> = of_kind(HOST)
        .filter(|it| it.spec.consumer_ref.is_none())
        .collect();
    (machines.iter()).for_each(|machine| roster.explain_missing_host(machine, &free));
    let mut requests = BTreeMap::<_, Vec<_>>::new();
    for request in of_kind(CSR) {
        if KUBELET_SIGNERS.contains(&&*request.spec.signer_name)
            && let Some(node) = request.requesting_node()
        {
            requests.entry(node).or_default().push(request);
        }
    }
    for (node, requests) in requests {
        roster.add_requests(&node, requests, saved);
    }
    let (mut placements, mut pools) = (HashSet::new(), HashSet::new());
    for member in &mut roster.members {
        member.placement = shared(&mut placements, member.placement.clone());
        member.pool = member.pool.take().map(|pool| shared(&mut pools, pool));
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
            provider_id: machine.spec.provider_id.as_deref().map(Into::into),
        });
        let (labels, provider) = (&metadata.labels, &machine.spec.provider_spec.value);
        let first =
            |names: &[&Option<String>]| names.iter().find_map(|it| it.as_deref().map(Into::into));
        member.pool = pool(machine).map(Into::into);
        member.placement = Arc::new(Placement {
            region: first(&[&labels.region, &provider.region]),
            zone: first(&[&labels.zone, &provider.zone, &machine.spec.failure_domain]),
            set: first(&[&labels.set, &labels.cluster_api_set]),
            image: first(&[&provider.image]),
            subnet: first(&[&provider.subnet]),
            switch: None,
        });
        let messages = [&status.error_message, &status.failure_message];
        let deprecated = status.deprecated["v1beta1"]["failureMessage"].as_str();
        member.error = error(
            messages
                .into_iter()
                .find_map(Option::as_deref)
                .or(deprecated),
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
        member.error = (member.error.take()).or(error(host.status.error_message.as_deref()));
        let serial = Some(&*inventory.system_vendor.serial_number);
        let serial = serial.filter(|serial| !serial.is_empty() && !is_placeholder(serial));
        let mut switches = inventory
            .nics
            .iter()
            .map(|nic| &nic.lldp["switchSystemName"]);
        Arc::make_mut(&mut member.placement).switch =
            switches.find_map(|name| name.as_str().map(Into::into));
        let nics = inventory.nics.iter().flat_map(|nic| [&*nic.mac, &nic.ip]);
        let names = [&*host.metadata.name, &inventory.hostname].into_iter();
        for name in names.chain(host.spec.boot_mac.as_deref()).chain(nics) {
            add_name(member, name);
        }
        // Not by its looks: twelve hex digits would pass for a MAC.
        member.names.extend(serial.map(Into::into));
    }

    /// The Machine itself says only that it has found no host.
    fn explain_missing_host(&mut self, machine: &Object, free: &[&Object]) {
        let metadata = &machine.metadata;
        let own = Link::Machine(metadata.namespace.clone(), metadata.name.clone());
        let Some(member) = self.find([own]).map(|index| &mut self.members[index]) else {
            return;
        };
        let is_waiting = (member.awaited_machine()).is_some_and(|it| it.provider_id.is_none());
        let free = free
            .iter()
            .filter(|host| host.metadata.namespace == metadata.namespace);
        let describe = |host: &&Object| {
            let message = error(host.status.error_message.as_deref())?;
            let kind = host.status.error_type.as_deref().unwrap_or("error");
            Some(format!("{}: {kind}: {message}", host.metadata.name))
        };
        if is_waiting
            && member.host.is_none()
            && let Some(errors) = free.map(describe).collect::<Option<Vec<_>>>()
            && !errors.is_empty()
        {
            (member.error, member.lacks_host) = (error(Some(&errors.join("; "))), true);
        }
    }

    fn add_node(&mut self, node: &Object) {
        let (name, labels) = (&node.metadata.name, &node.metadata.labels);
        let provider = node.spec.provider_id.clone().filter(|id| !id.is_empty());
        // A node with a provider id of its own is not the Machine that now has its address.
        let by_address = address_links(node).filter(|_| provider.is_none());
        let links = [Link::Node(name.clone())].into_iter();
        let links = links.chain(provider.clone().map(Link::Provider));
        // A node that is older than a Machine which does not claim it is a predecessor's.
        let is_free = |index: &usize| {
            let (member, created) = (&self.members[*index], node.created());
            member.node.is_none()
                && member
                    .awaited_machine()
                    .is_none_or(|it| it.created <= created)
        };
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
                    .and_then(|ready| ready.message.as_deref()),
            ),
            degraded: degraded(node).map(Box::new),
            is_master: labels.master.is_some() || labels.control_plane.is_some(),
        });
        let zone = &mut Arc::make_mut(&mut member.placement).zone;
        *zone = zone.take().or(labels.node_zone.as_deref().map(Into::into));
        add_name(member, name);
        add_names(member, node);
        add_uuid(member, &node.status.node_info.uuid);
    }

    fn add_requests(&mut self, node: &str, mut requests: Vec<&Object>, saved: Millis) {
        let by_address = self.find([Link::Address(node.to_lowercase())]);
        let new = by_address.and_then(|index| self.members[index].awaited_machine());
        // A new Machine often has the address, and so the name, of one that has left requests behind.
        requests.retain(|request| new.is_none_or(|new| request.created() >= new.created));
        let by_node = self
            .find([Link::Node(node.into())])
            .filter(|_| new.is_none());
        let index = by_node.or(by_address);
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
        self.members[index].csr = Some(Box::new(Csr {
            name: newest.metadata.name.as_str().into(),
            since: waiting.map(|one| one.created()).min().unwrap_or(saved),
            created: newest.created(),
        }));
    }
}

fn address_links(object: &Object) -> impl Iterator<Item = Link> {
    let addresses = object.status.addresses.iter();
    let addresses = addresses.filter(|one| !one.address.is_empty());
    addresses.map(|one| Link::Address(one.address.to_lowercase()))
}

/// The installer names each pool's pointer after the pool.
fn pool(machine: &Object) -> Option<&str> {
    let spec = &machine.spec;
    let secret =
        (spec.provider_spec.value.secret.as_ref()).or(spec.bootstrap.data_secret_name.as_ref())?;
    Some(secret.split_once("-user-data")?.0)
}

fn degraded(node: &Object) -> Option<Degraded> {
    let annotations = &node.metadata.annotations;
    let state = annotations.config_state.as_deref();
    state.filter(|state| ["Degraded", "Unreconcilable"].contains(state))?;
    let reason = error(annotations.config_reason.as_deref()).or(error(state))?;
    let mut words = reason.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
    let rendered = words.find(|word| word.starts_with("rendered-"));
    let is_missing = reason.contains("not found") || reason.contains("missing MachineConfig");
    Some(Degraded {
        missing_config: rendered.filter(|_| is_missing).map(Into::into),
        reason,
    })
}

/// Further lines may be a difference between two files, or a dump of a request.
fn error(message: Option<&str>) -> Option<Box<str>> {
    let line = without_secrets(message?.trim().lines().next()?, false);
    Some(shortened(&line, LONGEST_ERROR).into())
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
        list.reserve_exact(1);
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
    known.reserve_exact(2);
    known.extend([uuid.as_str().into(), (head + &uuid[18..]).into()]);
}
