//! All that is known of one cluster at one moment, before it is sorted by machine.

use std::collections::BTreeMap;

use super::objects::{INFRASTRUCTURE, Key, MACHINE_CONFIG, NODE, Object};
use super::{asked, members};
use crate::fleet::cluster::{Cluster, Home, Rendered};
use crate::fleet::names::{comparable, domain};
use crate::logs::mcs::Requests;
use crate::time::Millis;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub source: String,
    /// The URL of its API, if that was asked.
    pub server: Option<String>,
    pub(super) objects: BTreeMap<Key, Box<Object>>,
    pub requests: Requests,
    /// How many servers the MCS has, if the cluster has told. Otherwise each master has one.
    pub(super) servers: Option<usize>,
    pub saved: Option<Millis>,
    /// A right to list them is missing.
    pub(super) lacks_machines: bool,
}

impl Snapshot {
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, objects: Vec<Object>) {
        (self.objects).extend(
            objects
                .into_iter()
                .map(|object| (object.key(), object.into())),
        );
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.requests.servers == 0
    }

    /// Whether nothing shows that the two are of different clusters.
    pub fn may_be_of(&self, other: &Self) -> bool {
        let differ = |ours: Option<Box<str>>, theirs: Option<Box<str>>| {
            ours.zip(theirs)
                .is_some_and(|(ours, theirs)| ours != theirs)
        };
        let (ours, theirs) = (self.home(), other.home());
        !differ(ours.domain, theirs.domain) && !differ(ours.infra_id, theirs.infra_id)
    }

    /// Where both have an object, the newer one's holds.
    pub fn absorb(&mut self, mut other: Self) {
        if other.saved > self.saved && !other.objects.is_empty() || self.objects.is_empty() {
            std::mem::swap(self, &mut other);
        }
        for (key, object) in other.objects {
            self.objects.entry(key).or_insert(object);
        }
        self.server = self.server.take().or(other.server);
        self.requests.add(other.requests);
    }

    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Object> {
        self.objects
            .values()
            .map(AsRef::as_ref)
            .filter(move |object| object.kind == kind)
    }

    fn home(&self) -> Home {
        let mut ids = self
            .objects
            .values()
            .filter_map(|it| it.metadata.labels.infra_id.as_deref());
        let mut domains = self.of_kind(NODE).map(|node| domain(&node.metadata.name));
        let mut home = Home {
            source: self.source.as_str().into(),
            infra_id: ids
                .next()
                .filter(|id| ids.all(|it| it == *id))
                .map(Into::into),
            node_domain: (domains.next().flatten())
                .filter(|first| domains.all(|it| it == Some(first)))
                .map(Into::into),
            ..Home::default()
        };
        self.server.iter().for_each(|url| home.add_server(url));
        for status in self.of_kind(INFRASTRUCTURE).map(|it| &it.status) {
            status
                .internal_api
                .iter()
                .for_each(|url| home.add_server(url));
            let platforms = status
                .platform_status
                .as_object()
                .into_iter()
                .flat_map(|it| it.values());
            let lists = platforms.filter_map(|it| it["apiServerInternalIPs"].as_array());
            (home.addresses).extend(
                lists
                    .flatten()
                    .filter_map(|it| Some(comparable(it.as_str()?).into())),
            );
        }
        home
    }

    /// `with_clients` adds a member for each address that only the MCS's log knows.
    pub fn view(&self, join_within: Millis, with_clients: bool) -> Cluster {
        let objects: Vec<_> = self.objects.values().map(AsRef::as_ref).collect();
        let mut members = members::members(&objects, self.saved.unwrap_or(0));
        let masters = members
            .iter()
            .filter(|it| it.node.as_ref().is_some_and(|node| node.is_master));
        let servers = self.servers.unwrap_or(masters.count());
        asked::explain(&mut members, &self.requests, servers);
        if with_clients {
            members.extend(asked::clients(&members, &self.requests));
        }
        let mut cluster = Cluster::new(members);
        (cluster.home, cluster.saved) = (self.home(), self.saved);
        cluster.has_all_machines = self.saved.is_some() && !self.lacks_machines;
        cluster.join_within = join_within;
        cluster.set_requests(self.requests.clone());
        let configs = self.of_kind(MACHINE_CONFIG);
        let rendered = configs.filter(|it| it.metadata.name.starts_with("rendered-"));
        cluster.rendered.0 = rendered
            .map(|it| (it.metadata.name.as_str().into(), digests(it)))
            .collect();
        cluster
    }
}

fn digests(config: &Object) -> Rendered {
    let spec = &config.spec;
    let mut digests = spec.config.clone().map(|it| it.0).unwrap_or_default();
    for (name, digest) in [
        ("kernelArguments", spec.kernel_arguments),
        ("kernelType", spec.kernel_type),
        ("extensions", spec.extensions),
        ("fips", spec.fips),
        ("osImageURL", spec.os_image),
    ] {
        digests.insert(name.into(), digest.map_or(0, |it| it.0));
    }
    Rendered {
        created: config.metadata.creation_timestamp.map(|at| at.0),
        digests,
    }
}
