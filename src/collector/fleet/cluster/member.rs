//! One machine as a cluster knows it.

use std::sync::Arc;

use super::refusal::Refusal;
use crate::fleet::names::{comparable, is_same_host, without_domain};
use crate::time::{Millis, rfc3339, rounded};

/// From its Machine, BareMetalHost, Node, CSRs and requests to the MCS, of which it may have any.
#[derive(Default)]
pub struct Member {
    pub machine: Option<MachineObject>,
    pub host: Option<Box<str>>,
    pub node: Option<Node>,
    pub csr: Option<Box<Csr>>,
    pub pool: Option<Arc<str>>,
    /// Why the Machine or its host cannot be provisioned.
    pub error: Option<Box<str>>,
    /// Its Machine has no host, and `error` is that of the only free ones.
    pub lacks_host: bool,
    pub asked: Option<Asked>,
    pub placement: Arc<Placement>,
    pub hardware: Hardware,
    /// These may pass to another machine. Never empty.
    pub names: Vec<Box<str>>,
    pub addresses: Vec<Box<str>>,
}

/// A Machine of the machine API.
pub struct MachineObject {
    pub name: Box<str>,
    pub phase: Box<str>,
    pub has_failed: bool,
    pub is_being_deleted: bool,
    pub created: Millis,
    /// The Machine says so, though the file may hold no nodes.
    pub has_node: bool,
    pub provider_id: Option<Box<str>>,
}

/// What the MCS's log says of a machine that has no node.
#[derive(Clone)]
pub enum Asked {
    Never,
    Served(Millis),
    /// With the first time that it was refused so.
    Refused(Millis, Arc<Refusal>),
    /// It is not in the log, and this is why that proves nothing.
    Unknown(Box<str>),
}

/// What a machine may have in common with others.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub region: Option<Box<str>>,
    pub zone: Option<Box<str>>,
    pub set: Option<Box<str>>,
    pub image: Option<Box<str>>,
    pub subnet: Option<Box<str>>,
    pub switch: Option<Box<str>>,
}

pub struct Node {
    pub name: Box<str>,
    pub created: Millis,
    pub is_ready: bool,
    /// When that last changed.
    pub since: Millis,
    /// Why it is not Ready.
    pub message: Option<Box<str>>,
    pub degraded: Option<Box<Degraded>>,
    pub is_master: bool,
}

/// The machine config daemon cannot bring the node to its config.
pub struct Degraded {
    pub reason: Box<str>,
    /// The rendered config that the node was installed with, if the reason is that the cluster lacks it.
    pub missing_config: Option<Box<str>>,
}

/// The newest request that waits for approval.
pub struct Csr {
    pub name: Box<str>,
    /// When the first of them was made. A kubelet asks again every quarter of an hour.
    pub since: Millis,
    pub created: Millis,
}

/// In their comparable form.
#[derive(Default)]
pub struct Hardware {
    pub instance: Option<Box<str>>,
    /// Firmware and hypervisors disagree on the order of a UUID's bytes, so each is here in both.
    pub uuids: Vec<Box<str>>,
    pub macs: Vec<Box<str>>,
}

impl Hardware {
    pub fn is_instance(name: &str) -> bool {
        let digits = name.strip_prefix("i-").unwrap_or_default();
        digits.len() >= 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl Member {
    pub fn id(&self) -> &str {
        &self.names[0]
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let hardware = &self.hardware;
        let ids = hardware.instance.iter().chain(&hardware.uuids);
        let all = self.names.iter().chain(ids).chain(&hardware.macs);
        all.map(AsRef::as_ref)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.addresses.iter().map(AsRef::as_ref)
    }

    /// Either side may leave out the domain, but two domains are two machines.
    pub fn answers_to(&self, name: &str) -> bool {
        let name = comparable(name);
        let label = without_domain(&name);
        let has_other_domain = |ours: &str| {
            let is_namesake = without_domain(ours).zip(label);
            is_namesake.is_some_and(|(ours, label)| ours.eq_ignore_ascii_case(label))
        };
        let ours = || self.names().chain(self.addresses()).map(comparable);
        ours().any(|ours| ours == name)
            || (ours().any(|ours| is_same_host(&ours, &name))
                && !self.names().any(has_other_domain))
    }

    pub fn is_ready(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.is_ready)
    }

    /// Its Machine, if that is still to get a node.
    pub fn awaited_machine(&self) -> Option<&MachineObject> {
        let object = self.machine.as_ref().filter(|_| self.node.is_none())?;
        (!object.has_node && !object.is_being_deleted).then_some(object)
    }

    pub fn refusal(&self) -> Option<&Arc<Refusal>> {
        match self.asked.as_ref()? {
            Asked::Refused(_, refusal) => Some(refusal),
            _ => None,
        }
    }

    /// The cluster's word for how it stands.
    pub fn phase(&self) -> Option<&str> {
        match &self.node {
            Some(node) => Some(if node.is_ready { "Ready" } else { "NotReady" }),
            None => Some(&self.machine.as_ref()?.phase),
        }
    }

    /// What the cluster says is wrong.
    pub fn complaint(&self) -> Option<&str> {
        let node = self.node.as_ref().and_then(|node| node.message.as_deref());
        let degraded = self.degraded().map(|degraded| &*degraded.reason);
        self.error.as_deref().or(degraded).or(node)
    }

    pub fn degraded(&self) -> Option<&Degraded> {
        self.node.as_ref()?.degraded.as_deref()
    }

    pub fn facts(&self, now: Millis) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if let Some(object) = &self.machine {
            facts.push(("machine", object.name.to_string()));
            facts.push(("phase", object.phase.to_string()));
            facts.push(("age", rounded(now - object.created)));
        }
        let instance = self.hardware.instance.as_deref();
        facts.extend(instance.map(|id| ("instance", id.into())));
        facts.extend(self.host.as_deref().map(|host| ("host", host.into())));
        if let Some((node, phase)) = self.node.as_ref().zip(self.phase()) {
            facts.push(("node", format!("{} ({phase})", node.name)));
        }
        facts.extend(
            self.csr
                .as_ref()
                .map(|csr| ("pending CSR", csr.name.to_string())),
        );
        facts.extend(self.asked.iter().map(|asked| ("MCS", asked.describe())));
        facts.extend(self.complaint().map(|error| ("error", error.into())));
        facts
    }
}

impl Asked {
    pub fn describe(&self) -> String {
        match self {
            Self::Never => "never asked".into(),
            Self::Served(at) => format!("served at {}", rfc3339(*at)),
            Self::Refused(since, _) => format!("refused since {}", rfc3339(*since)),
            Self::Unknown(why) => format!("not in its log, but {why}"),
        }
    }
}
