//! What the machines of one problem share, and the healthy ones of their cluster lack.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr};

use foldhash::HashMap;

use super::assessment::Assessment;
use super::cluster::Member;
use super::stage::Step;
use super::state::State;
use super::status::Text;
use super::summary::Summary;
use crate::text::counted;

/// A split must be rarer than one in this many by chance. Three against three is enough.
const LEAST_ODDS: f64 = 20.0;

type Value<'a> = Option<Cow<'a, str>>;

/// Machines are compared by one source, since the two spell a thing differently.
enum Source {
    Cluster(fn(&Member) -> Value<'_>),
    Reports(fn(&Summary) -> Value<'_>),
}

/// Of those with the same words, the first that tells the machines apart is given.
const TRAITS: [(&str, Source); 9] = [
    (
        "are in zone",
        Source::Cluster(|it| text(&it.placement.zone)),
    ),
    (
        "are of MachineSet",
        Source::Cluster(|it| text(&it.placement.set)),
    ),
    (
        "have the boot image",
        Source::Cluster(|it| text(&it.placement.image)),
    ),
    (
        "have the boot image",
        Source::Reports(|it| it.image.as_deref().map(Into::into)),
    ),
    (
        "are in subnet",
        Source::Cluster(|it| text(&it.placement.subnet)),
    ),
    (
        "are in subnet",
        Source::Cluster(|it| subnet(it.addresses().next()?)),
    ),
    (
        "are in subnet",
        Source::Reports(|it| subnet(it.addresses().next()?)),
    ),
    (
        "are on switch",
        Source::Cluster(|it| text(&it.placement.switch)),
    ),
    ("are on switch", Source::Reports(switch)),
];

fn text(value: &Option<Box<str>>) -> Value<'_> {
    value.as_deref().map(Into::into)
}

/// Reports have no prefix length, so this is the usual one.
fn subnet(address: &str) -> Value<'_> {
    Some(match address.parse().ok()? {
        IpAddr::V4(_) => format!("{}.0/24", address.rsplit_once('.')?.0).into(),
        IpAddr::V6(address) => {
            format!("{}/64", address & Ipv6Addr::from_bits(u128::MAX << 64)).into()
        }
    })
}

/// From `eno1 on sw-17 port 12 vlan 100`.
fn switch(machine: &Summary) -> Value<'_> {
    let (_, rest) = machine
        .switches
        .as_ref()?
        .lines()
        .next()?
        .split_once(" on ")?;
    rest.split(" port ").next().map(Into::into)
}

/// The machines that a problem's are held against, by cluster.
pub struct Healthy<'a>(HashMap<&'a Option<Text>, Vec<&'a Assessment>>);

impl<'a> Healthy<'a> {
    pub fn among(all: &'a [Assessment]) -> Self {
        let is_well = |one: &&Assessment| {
            matches!(one.state, State::Ok | State::Unconfirmed | State::Running)
        };
        let mut by_cluster = HashMap::<_, Vec<_>>::default();
        let all = all.iter().filter(is_well);
        for one in all.filter(|one| one.passed() >= Some(Step::Fetch)) {
            by_cluster.entry(&one.cluster).or_default().push(one);
        }
        Self(by_cluster)
    }

    /// A sentence for each trait that the numbers bear out.
    pub fn lack(&self, stuck: &[&Assessment]) -> Vec<String> {
        let [first, _, ..] = stuck else {
            return Vec::new();
        };
        let is_problem = first.state.is_faulty() && first.waits_for().is_none();
        if !is_problem || stuck.iter().any(|one| one.cluster != first.cluster) {
            return Vec::new();
        }
        // Only a machine that has got past their step shows that it can be passed.
        let passed = stuck.iter().map(|one| one.passed()).max().flatten();
        let reported = || {
            let peers = self.0.get(&first.cluster).into_iter().flatten();
            let peers = peers.filter(|one| one.passed() > passed);
            peers.filter_map(|one| one.machine.as_deref())
        };
        // Nodes that joined long ago have no rows, but the view has them.
        let nodes = || {
            let members = first.view.iter().flat_map(|view| view.members.iter());
            members.filter(|member| member.is_ready() && member.degraded().is_none())
        };
        let mut found: Vec<(&str, String)> = Vec::new();
        for (words, source) in &TRAITS {
            if found.iter().any(|(known, _)| known == words) {
                continue;
            }
            let split = match source {
                Source::Cluster(value) => split(
                    stuck.iter().map(|one| value(one.member.as_ref()?)),
                    nodes().filter_map(value),
                ),
                Source::Reports(value) => split(
                    stuck.iter().map(|one| value(one.machine.as_ref()?)),
                    reported().filter_map(value),
                ),
            };
            found.extend(split.map(|(value, healthy)| {
                let (all, healthy) = (stuck.len(), counted(healthy, "healthy machine"));
                (
                    *words,
                    format!("All {all} {words} {value}, unlike {healthy}."),
                )
            }));
        }
        found.into_iter().map(|(_, sentence)| sentence).collect()
    }
}

/// The value that all the stuck have and none of the healthy, with the number of those.
fn split<'a>(
    mut stuck: impl ExactSizeIterator<Item = Value<'a>>,
    healthy: impl Iterator<Item = Cow<'a, str>>,
) -> Option<(Cow<'a, str>, usize)> {
    let (count, value) = (stuck.len(), stuck.next()??);
    if !stuck.all(|other| other.as_ref() == Some(&value)) {
        return None;
    }
    let mut others = healthy.map(|other| (other != value).then_some(1));
    let others = others.try_fold(0, |sum, one| Some(sum + one?))?;
    // The number of ways to pick the stuck ones from them all, as in Fisher's exact test.
    let ways: f64 = (1..=count)
        .map(|k| (others + k) as f64 / k as f64)
        .product();
    (ways >= LEAST_ODDS).then_some((value, others))
}
