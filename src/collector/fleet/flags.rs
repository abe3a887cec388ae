//! Faults that show only when boots or machines are compared.

use std::collections::{HashMap, HashSet};

use ignfetch::config::Spec;
use ignfetch::failure::Code;

use super::{Assessment, Lists, Rules, State};
use crate::report::Report;
use crate::time::{self, DAY, MINUTE, Millis};

/// One is normal: Ignition reboots to apply kernel arguments, and people press reset.
const REBOOTS_IN_A_LOOP: usize = 2;
/// A finished machine's flags lapse, so that a fault that was dealt with stops alerting.
const FLAG_LIFETIME: Millis = DAY;
/// Time for a machine to retry once the cluster's own server has come up.
const RETRY_GRACE: Millis = MINUTE;
/// The only pools that the bootstrap server answers.
const BOOTSTRAP_POOLS: [&str; 2] = ["master", "arbiter"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Flag {
    PoolNeverServed,
    RebootLoop,
    ConfigDrift,
    SpecSkew,
}

impl Flag {
    pub const ALL: [Self; 4] = [
        Self::PoolNeverServed,
        Self::RebootLoop,
        Self::ConfigDrift,
        Self::SpecSkew,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::PoolNeverServed => "pool-never-served",
            Self::RebootLoop => "reboot-loop",
            Self::ConfigDrift => "config-drift",
            Self::SpecSkew => "spec-skew",
        }
    }

    pub const fn meaning(self) -> &'static str {
        match self {
            Self::PoolNeverServed => "The server has never served this pool",
            Self::RebootLoop => "Rebooting without getting further",
            Self::ConfigDrift => "The pool's rendered config is in doubt",
            Self::SpecSkew => "The boot image's spec is behind the cluster's",
        }
    }

    pub const fn hint(self) -> &'static str {
        match self {
            Self::PoolNeverServed => {
                "Compare the pool in the pointer's URL with `oc get machineconfigpools`. If it is there, read the MCS's log."
            }
            Self::RebootLoop => {
                "Watch the console through one boot. If the installer runs again and again, put the disk first in the boot order."
            }
            Self::ConfigDrift => {
                "Check that the bootstrap server is out of the load balancer, and that `oc get machineconfigs` lists each name. A node whose config the cluster lacks stays degraded."
            }
            Self::SpecSkew => "Use the boot image of the cluster's release.",
        }
    }
}

#[derive(Debug)]
pub struct Finding {
    pub flag: Flag,
    pub detail: String,
}

/// A server and a pool. Every cluster has a `worker`, so the name alone is not enough.
type Pool<'a> = (Option<&'a str>, &'a str);

fn pool_of(report: &Report) -> Option<Pool<'_>> {
    Some((report.server(), report.pool.as_deref()?))
}

struct Delivery<'a> {
    /// Into the assessments.
    index: usize,
    at: Millis,
    report: &'a Report,
}

pub(super) fn raise(all: &mut [Assessment], lists: &Lists, rules: &Rules, now: Millis) {
    let served = Served::in_fleet(all);
    for one in all.iter_mut() {
        one.add(Flag::PoolNeverServed, served.pool_never_served(one, now));
        one.add(Flag::RebootLoop, reboot_loop(one));
        one.add(Flag::ConfigDrift, unlisted_config(one, lists));
        one.add(
            Flag::SpecSkew,
            inner_skew(one).or_else(|| served.spec_refused(one)),
        );
    }
    let window = time::span(rules.drift_window);
    for deliveries in deliveries_by_pool(all).values_mut() {
        deliveries.sort_by_key(|delivery| delivery.at);
        for (ours, theirs) in differing(deliveries, "rendered", window) {
            all[ours.index].add(Flag::ConfigDrift, drift(ours.report, theirs.report));
        }
        for (ours, theirs) in differing(deliveries, "spec", window) {
            all[ours.index].add(Flag::SpecSkew, older_spec(ours.report, theirs.report));
        }
    }
    for one in all {
        if one.state == State::Ok && one.since.is_some_and(|since| now - since > FLAG_LIFETIME) {
            one.findings.clear();
        }
        one.findings.sort_by_key(|finding| finding.flag);
    }
}

impl Assessment<'_> {
    fn add(&mut self, flag: Flag, detail: Option<String>) {
        let Some(detail) = detail else { return };
        match self
            .findings
            .iter_mut()
            .find(|finding| finding.flag == flag)
        {
            Some(finding) => finding.detail = format!("{} {detail}", finding.detail),
            None => self.findings.push(Finding { flag, detail }),
        }
    }

    fn has_code(&self, code: Code) -> bool {
        self.latest()
            .is_some_and(|report| report.known_code == Some(code) && !report.is_ok())
    }

    /// An MCS answers 500, and the bootstrap server sometimes 404, for a pool it does not have.
    fn is_refused_its_pool(&self) -> bool {
        let status = || self.latest()?.evidence.get("status");
        let is_500 = self.has_code(Code::Http5xx) && status().is_none_or(|status| status == 500);
        (is_500 || self.has_code(Code::HttpNotFound)) && self.state != State::Silent
    }
}

fn reboot_loop(one: &Assessment) -> Option<String> {
    let machine = one.machine?;
    let reboots = machine.fruitless_reboots();
    (reboots >= REBOOTS_IN_A_LOOP).then(|| match machine.current.live {
        true => format!(
            "The live installer has booted {} times in a row.",
            reboots + 1
        ),
        false => format!("{reboots} reboots in a row got no further than the boot before them."),
    })
}

fn unlisted_config(one: &Assessment, lists: &Lists) -> Option<String> {
    let rendered = one.machine?.delivery()?.1.fact("rendered")?;
    lists
        .lacks_machine_config(rendered)
        .then(|| format!("{rendered} is not among the cluster's MachineConfigs."))
}

fn spec(report: &Report, key: &str) -> Option<Spec> {
    Spec::parse(report.fact(key)?)
}

fn inner_skew(one: &Assessment) -> Option<String> {
    let (_, report) = one.machine?.delivery()?;
    let (outer, inner) = (spec(report, "spec")?, spec(report, "inner_spec")?);
    (inner.major() > outer.major())
        .then(|| format!("It was served spec {outer}, around a MachineConfig of spec {inner}."))
}

fn older_spec(ours: &Report, theirs: &Report) -> Option<String> {
    let (ours, theirs) = (spec(ours, "spec")?, spec(theirs, "spec")?);
    let is_older = ours.major() < theirs.major() || (ours != theirs && theirs.accepts(ours));
    is_older.then(|| format!("It was served spec {ours} while others of its pool got {theirs}."))
}

fn drift(ours: &Report, theirs: &Report) -> Option<String> {
    let no_proxy = match (ours.fact("no_proxy_digest"), theirs.fact("no_proxy_digest")) {
        (None, None) => "Neither sets NO_PROXY.",
        (ours, theirs) if ours == theirs => "NO_PROXY is the same in both.",
        _ => "NO_PROXY differs between the two.",
    };
    Some(format!(
        "It was served {} while {} got {}. {no_proxy}",
        ours.fact("rendered")?,
        theirs
            .machine
            .hostname
            .as_ref()
            .unwrap_or(&theirs.machine.id),
        theirs.fact("rendered")?,
    ))
}

fn deliveries_by_pool<'a>(all: &[Assessment<'a>]) -> HashMap<Pool<'a>, Vec<Delivery<'a>>> {
    let mut pools = HashMap::<_, Vec<_>>::new();
    for (index, one) in all.iter().enumerate() {
        if let Some((boot, report)) = one.machine.and_then(|machine| machine.delivery())
            && let Some(pool) = pool_of(report)
        {
            let at = boot.time_of(report);
            pools
                .entry(pool)
                .or_default()
                .push(Delivery { index, at, report });
        }
    }
    pools
}

/// Pairs each delivery with the nearest in time whose evidence under `key` differs, if that is
/// within `window`. In time order equal values form runs, so it lies just outside the run.
fn differing<'d, 'a>(
    in_time_order: &'d [Delivery<'a>],
    key: &str,
    window: Millis,
) -> Vec<(&'d Delivery<'a>, &'d Delivery<'a>)> {
    let known: Vec<_> = in_time_order
        .iter()
        .filter_map(|delivery| Some((delivery.report.fact(key)?, delivery)))
        .collect();
    let mut pairs = Vec::new();
    let mut start = 0usize;
    for run in known.chunk_by(|one, next| one.0 == next.0) {
        let outside = [
            start.checked_sub(1).map(|before| &known[before]),
            known.get(start + run.len()),
        ];
        start += run.len();
        for &(_, ours) in run {
            let gap = |theirs: &&Delivery| (theirs.at - ours.at).abs();
            let nearest = outside
                .iter()
                .flatten()
                .map(|(_, theirs)| *theirs)
                .min_by_key(gap);
            pairs.extend(
                nearest
                    .filter(|theirs| gap(theirs) <= window)
                    .map(|theirs| (ours, theirs)),
            );
        }
    }
    pairs
}

/// What the servers have handed out.
struct Served<'a> {
    pools: HashSet<Pool<'a>>,
    /// For each server, the first sign that bootstrap is over: when it served a pool that the
    /// bootstrap server refuses, and which. A pool that it refuses again is no sign, because that
    /// is a new install under the old name.
    past_bootstrap: HashMap<Option<&'a str>, (Millis, &'a str)>,
}

impl<'a> Served<'a> {
    fn in_fleet(all: &[Assessment<'a>]) -> Self {
        let refused = all.iter().filter(|one| one.is_refused_its_pool());
        let refused: HashSet<_> = refused.filter_map(|one| pool_of(one.latest()?)).collect();
        let (mut pools, mut past_bootstrap) = (HashSet::new(), HashMap::new());
        for boot in all
            .iter()
            .filter_map(|one| one.machine)
            .flat_map(|machine| machine.boots())
        {
            let Some(report) = &boot.delivery else {
                continue;
            };
            let Some(pool @ (server, name)) = pool_of(report) else {
                continue;
            };
            pools.insert(pool);
            if !BOOTSTRAP_POOLS.contains(&name) && !refused.contains(&pool) {
                let sign = (boot.time_of(report), name);
                let first = past_bootstrap.entry(server).or_insert(sign);
                *first = sign.min(*first);
            }
        }
        Self {
            pools,
            past_bootstrap,
        }
    }

    fn pool_never_served(&self, one: &Assessment<'a>, now: Millis) -> Option<String> {
        let pool @ (server, name) = pool_of(one.latest().filter(|_| one.is_refused_its_pool())?)?;
        if self.pools.contains(&pool) {
            return None;
        }
        match self.past_bootstrap.get(&server) {
            Some(&(at, other)) if now - at.max(one.since?) > RETRY_GRACE => Some(format!(
                "No machine has been given pool {name}, though this server serves pool {other}."
            )),
            _ if one.state <= State::Stuck => {
                Some(format!("No machine has been given pool {name}."))
            }
            _ => None,
        }
    }

    fn spec_refused(&self, one: &Assessment<'a>) -> Option<String> {
        let refused = one.has_code(Code::SpecAcceptRejected) || one.has_code(Code::SpecUnsupported);
        (refused && self.pools.contains(&pool_of(one.latest()?)?)).then(|| {
            "It and the server share no spec, while others of its pool were served.".into()
        })
    }
}
