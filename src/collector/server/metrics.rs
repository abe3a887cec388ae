//! Prometheus metrics. Whatever machines report, the number of series stays bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use ignfetch::failure::Code;

use crate::fleet::{Assessment, Flag, State};
use crate::time::{Millis, SECOND};

const POOL_LABELS: usize = 32;
/// No pool has this name, because Kubernetes allows no underscore in one.
const OTHER_POOLS: &str = "_other";

#[derive(Clone, Copy)]
pub enum Rejection {
    Invalid,
    Token,
    Machines,
    Connections,
    Busy,
    Storage,
}

/// In the order of [`Rejection`].
const REASONS: [&str; 6] = [
    "invalid",
    "token",
    "machines",
    "connections",
    "busy",
    "storage",
];

#[derive(Default)]
pub struct Metrics {
    stored: AtomicI64,
    repeats: AtomicI64,
    rejected: [AtomicI64; REASONS.len()],
    /// The first pools seen keep their labels, so that series do not come and go.
    pools: Mutex<BTreeSet<String>>,
}

impl Metrics {
    pub fn count_stored(&self) {
        self.stored.fetch_add(1, Relaxed);
    }

    pub fn count_repeat(&self) {
        self.repeats.fetch_add(1, Relaxed);
    }

    pub fn reject(&self, why: Rejection) {
        self.rejected[why as usize].fetch_add(1, Relaxed);
    }

    pub fn render(&self, all: &[Assessment], max_machines: usize, now: Millis) -> String {
        let count =
            |test: &dyn Fn(&Assessment) -> bool| all.iter().filter(|one| test(one)).count() as i64;
        let alone = |value| vec![(String::new(), value)];
        let flagged = Flag::ALL.map(|flag| {
            let has_flag = |one: &Assessment| one.findings.iter().any(|found| found.flag == flag);
            (format!("{{flag=\"{}\"}}", flag.name()), count(&has_flag))
        });
        let rejected = REASONS.iter().zip(&self.rejected);
        let rejected = rejected
            .map(|(reason, count)| (format!("{{reason=\"{reason}\"}}"), count.load(Relaxed)));
        let stuck_since = all
            .iter()
            .filter(|one| one.state == State::Stuck)
            .filter_map(|one| one.since);
        let longest_stuck = (now - stuck_since.fold(now, Millis::min)) / SECOND;
        [
            family(
                "machines",
                "Machines by state and pool.",
                self.by_state_and_pool(all),
            ),
            family(
                "faulty_machines",
                "Machines by state and failure code.",
                by_state_and_code(all),
            ),
            family(
                "flagged_machines",
                "Machines with each flag.",
                flagged.into(),
            ),
            family(
                "missing_machines",
                "Expected machines that never reported.",
                alone(count(&|one| one.machine.is_none())),
            ),
            family(
                "longest_stuck_seconds",
                "The age of the oldest fault of a stuck machine.",
                alone(longest_stuck),
            ),
            family(
                "machines_limit",
                "The most machines that may report.",
                alone(max_machines as i64),
            ),
            family(
                "reports_stored_total",
                "Reports stored.",
                alone(self.stored.load(Relaxed)),
            ),
            family(
                "reports_repeated_total",
                "Reports that were stored already.",
                alone(self.repeats.load(Relaxed)),
            ),
            family(
                "reports_rejected_total",
                "Reports turned away, by reason.",
                rejected.collect(),
            ),
        ]
        .concat()
    }

    fn by_state_and_pool(&self, all: &[Assessment]) -> Samples {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let mut counts = BTreeMap::<_, i64>::new();
        for one in all {
            let pool = one.pool.map_or("", |pool| pool_label(&mut pools, pool));
            *counts.entry((one.state, pool)).or_default() += 1;
        }
        let labels = pools.iter().map(String::as_str).chain(["", OTHER_POOLS]);
        let series = labels.flat_map(|pool| State::ALL.map(|state| (state, pool)));
        series
            .map(|key @ (state, pool)| {
                let labels = format!("{{state=\"{}\",pool=\"{pool}\"}}", state.name());
                (labels, counts.get(&key).copied().unwrap_or(0))
            })
            .collect()
    }
}

/// Labels in braces, and a value.
type Samples = Vec<(String, i64)>;

fn pool_label<'a>(labelled: &mut BTreeSet<String>, pool: &'a str) -> &'a str {
    if labelled.contains(pool) {
        return pool;
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.".contains(&byte);
    if labelled.len() < POOL_LABELS && (1..64).contains(&pool.len()) && pool.bytes().all(is_plain) {
        labelled.insert(pool.into());
        return pool;
    }
    OTHER_POOLS
}

fn by_state_and_code(all: &[Assessment]) -> Samples {
    let mut counts = BTreeMap::<_, i64>::new();
    for one in all {
        let Some(code) = one.code() else { continue };
        let code = Code::from_name(code).map_or("OTHER", Code::name);
        *counts.entry((one.state.name(), code)).or_default() += 1;
    }
    let sample = |((state, code), count)| (format!("{{state=\"{state}\",code=\"{code}\"}}"), count);
    counts.into_iter().map(sample).collect()
}

fn family(name: &str, help: &str, samples: Samples) -> String {
    let kind = if name.ends_with("_total") {
        "counter"
    } else {
        "gauge"
    };
    let head = format!("# HELP ignfetch_{name} {help}\n# TYPE ignfetch_{name} {kind}\n");
    let lines = samples
        .iter()
        .map(|(labels, value)| format!("ignfetch_{name}{labels} {value}\n"));
    std::iter::once(head).chain(lines).collect()
}
