//! What a cluster knows of its machines, and which reports are whose.

mod verdict;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::verdict::Verdict;
use super::goal::Goal;
use super::names::{as_mac, comparable, is_same_host, without_domain};
use super::summary::Summary;
use crate::time::{DAY, MINUTE, Millis, rounded};

/// How far the cluster's clock may be from the collector's.
const CLOCK_SLACK: Millis = MINUTE;
/// A view of the cluster that is older than this is no longer being refreshed.
pub const STALE_AFTER: Millis = 10 * MINUTE;
const APPROVED_AT_ONCE: usize = 50;

#[derive(Default)]
pub struct Cluster {
    pub members: Vec<Arc<Member>>,
    /// `None` where several members have the name.
    by_name: HashMap<Box<str>, Option<usize>>,
    /// When the file was written. `None` without one.
    pub saved: Option<Millis>,
    /// How long a machine may take to become a Ready node.
    pub join_within: Millis,
    /// The real time, when reports come from logs and so have no dates.
    pub logs_read_at: Option<Millis>,
}

/// One machine, from its Machine, BareMetalHost, Node and CSRs. It has at least one of the first,
/// the third and the last.
#[derive(Default)]
pub struct Member {
    pub machine: Option<MachineObject>,
    pub host: Option<Box<str>>,
    pub node: Option<Node>,
    pub csr: Option<Csr>,
    pub pool: Option<Box<str>>,
    /// Why the Machine or its host cannot be provisioned.
    pub error: Option<Box<str>>,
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
}

pub struct Node {
    pub name: Box<str>,
    pub created: Millis,
    pub is_ready: bool,
    /// When that last changed.
    pub since: Millis,
    /// Why it is not Ready.
    pub message: Option<Box<str>>,
    pub degraded: Option<Degraded>,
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

impl Cluster {
    pub fn add(&mut self, member: Member) {
        let index = self.members.len();
        let short = member.names.iter().filter_map(|name| without_domain(name));
        for name in member.names().chain(member.addresses()).chain(short) {
            let known = self.by_name.entry(comparable(name).into());
            let known = known.or_insert(Some(index));
            *known = known.filter(|known| *known == index);
        }
        self.members.push(member.into());
    }

    pub fn member_named(&self, name: &str) -> Option<usize> {
        *self.by_name.get(&*comparable(name))?
    }

    /// Hardware settles it. A name or an address counts only if nothing speaks against it.
    pub(super) fn member_for(
        &self,
        machine: &Summary,
        by_list: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        // A bootstrap machine is no node, though one may take over its address.
        if self.members.is_empty() || machine.goal == Some(Goal::Bootstrap) {
            return None;
        }
        let identity = &machine.identity;
        let ids = identity.uuid.as_deref().into_iter();
        let ids = ids.chain(identity.lasting_macs()).chain(instance(machine));
        let by_hardware = ids.filter_map(|id| self.member_named(id));
        let names = machine.names().chain(identity.short_hostname());
        let names = names.filter(|name| as_mac(name).is_none());
        let by_name = names.chain(machine.addresses());
        let by_name = by_name.filter_map(|name| self.member_named(name));
        let by_name = by_name.chain(by_list);
        let may_be = |index: &usize| self.may_be(&self.members[*index], machine);
        // A Machine goes before the Node that an earlier install left behind.
        let found = by_hardware.chain(by_name.filter(may_be));
        found.min_by_key(|&index| self.members[index].machine.is_none())
    }

    fn may_be(&self, member: &Member, machine: &Summary) -> bool {
        let (ours, theirs) = (&member.hardware, &machine.identity);
        let differ = |ours: &[Box<str>], theirs: &[&str]| {
            let is_ours = |one: &&str| ours.iter().any(|our| our.eq_ignore_ascii_case(one));
            !ours.is_empty() && !theirs.is_empty() && !theirs.iter().any(is_ours)
        };
        let is_other_hardware = differ(ours.instance.as_slice(), instance(machine).as_slice())
            || differ(&ours.uuids, theirs.uuid.as_deref().as_slice())
            || differ(&ours.macs, &theirs.lasting_macs().collect::<Vec<_>>());
        let has_name = |name: &str| member.names.iter().any(|our| is_same_host(our, name));
        let is_other_node =
            member.node.is_some() && theirs.hostname.is_some() && !machine.names().any(has_name);
        // A replacement often gets the address of the machine before it, and with that its name.
        let born = match (&member.machine, &member.node) {
            (Some(object), None) => Some(object.created),
            // The first masters are older than their Machines.
            (_, Some(node)) => Some(node.created - DAY),
            (None, None) => None,
        };
        let was_before = born.is_some_and(|born| !self.was_heard_since(machine, born));
        !is_other_hardware && !is_other_node && !was_before
    }

    fn was_heard_since(&self, machine: &Summary, at: Millis) -> bool {
        self.logs_read_at.is_some() || machine.heard + CLOCK_SLACK >= at
    }
}

/// A console log of AWS's has the instance for its id.
fn instance(machine: &Summary) -> Option<&str> {
    let identity = &machine.identity;
    let id = Some(&*identity.id).filter(|id| Hardware::is_instance(id));
    identity.instance.as_deref().or(id)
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
        self.node.as_ref()?.degraded.as_ref()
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
        facts.extend(self.complaint().map(|error| ("error", error.into())));
        facts
    }
}

/// The command that approves these CSRs. Whoever makes one chooses its name, so a name that a shell
/// would act on is left out.
pub fn approval<'a>(requests: impl Iterator<Item = &'a str>) -> Option<String> {
    let is_plain = |name: &&str| {
        let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        !name.starts_with('-') && name.bytes().all(is_safe)
    };
    let names: Vec<_> = requests.filter(is_plain).take(APPROVED_AT_ONCE).collect();
    (!names.is_empty()).then(|| format!("oc adm certificate approve {}", names.join(" ")))
}
