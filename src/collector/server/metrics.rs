//! Prometheus metrics. Whatever machines report, the number of series stays bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use ignfetch::failure::Code;

use super::app::App;
use super::health::Rejection;
use crate::fleet::cluster::Verdict;
use crate::fleet::{Assessment, Flag, State, keep_worst};
use crate::page::Filter;
use crate::text::{escape_controls, shortened};
use crate::time::{Millis, SECOND};

const POOL_LABELS: usize = 32;
/// No pool has this name, because Kubernetes allows no underscore in one.
const OTHER_POOLS: &str = "_other";
const OTHER_CODES: &str = "OTHER";
/// Each is an alert. The smallest beyond these become one for each state.
const MOST_PROBLEMS: usize = 50;
const LONGEST_ADVICE: usize = 400;
const NAMES_IN_AN_ALERT: usize = 5;

/// Machines with one state, code and pool.
struct Problem<'a> {
    count: i64,
    /// The worst few, in order. Never empty.
    first: Vec<&'a Assessment>,
    is_advice_shared: bool,
}

impl<'a> Problem<'a> {
    fn new() -> Self {
        Self {
            count: 0,
            first: Vec::new(),
            is_advice_shared: true,
        }
    }

    fn add(&mut self, one: &'a Assessment) {
        self.count += 1;
        self.is_advice_shared &= self
            .first
            .first()
            .is_none_or(|known| known.next_step() == one.next_step());
        keep_worst(&mut self.first, one, NAMES_IN_AN_ALERT);
    }

    fn names(&self) -> String {
        let names: Vec<_> = self
            .first
            .iter()
            .map(|one| shortened(one.name(), 80))
            .collect();
        match self.count - names.len() as i64 {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }
}

/// A state, and the labels of a code and a pool.
type Problems<'a> = BTreeMap<(State, &'a str, &'a str), Problem<'a>>;

#[derive(Default)]
struct Counts<'a> {
    by_pool: HashMap<(State, &'a str), i64>,
    by_code: BTreeMap<(State, &'a str), i64>,
    flagged: [i64; Flag::ALL.len()],
    missing: Option<Problem<'a>>,
    stuck_since: Option<Millis>,
    problems: Problems<'a>,
}

impl<'a> Counts<'a> {
    fn of(all: &'a [Assessment], pools: &mut BTreeSet<String>) -> Self {
        let mut counts = Self::default();
        // Sorted maps are slow to look into, so they are made at the end.
        let (mut labels, mut by_code, mut problems) =
            (HashMap::default(), HashMap::default(), HashMap::default());
        for one in all {
            let pool = one.pool().map_or("", |pool| {
                *labels
                    .entry(pool)
                    .or_insert_with(|| pool_label(pools, pool))
            });
            *counts.by_pool.entry((one.state, pool)).or_default() += 1;
            let fault = one.fault().and_then(|status| status.fault.as_ref());
            let code = fault.map(|fault| fault.known.map_or(OTHER_CODES, Code::name));
            if let Some(code) = code {
                *by_code.entry((one.state, code)).or_default() += 1;
            }
            one.flags()
                .for_each(|flag| counts.flagged[flag as usize] += 1);
            if one.state == State::Stuck {
                counts.stuck_since = counts.stuck_since.into_iter().chain(one.since).min();
            }
            let problem = match (&one.machine, one.state) {
                (None, State::Silent) => counts.missing.get_or_insert_with(Problem::new),
                (_, state) if state > State::Silent => continue,
                (_, state) => {
                    let problem = problems.entry((state, code.unwrap_or(""), pool));
                    problem.or_insert_with(Problem::new)
                }
            };
            problem.add(one);
        }
        counts.by_code = by_code.into_iter().collect();
        counts.problems = bounded(problems.into_iter().collect());
        counts
    }
}

fn bounded(problems: Problems) -> Problems {
    let mut largest_first: Vec<_> = problems.into_iter().collect();
    largest_first.sort_by_key(|(_, problem)| -problem.count);
    let rest = largest_first.split_off(MOST_PROBLEMS.min(largest_first.len()));
    let mut problems: Problems = largest_first.into_iter().collect();
    for ((state, ..), problem) in rest {
        let count = problem.count;
        let lump = problems
            .entry((state, OTHER_CODES, OTHER_POOLS))
            .or_insert(Problem {
                count: 0,
                ..problem
            });
        lump.count += count;
        lump.is_advice_shared = false;
    }
    problems
}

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

/// `page` is the address that links begin with.
pub fn render(app: &App, all: &[Assessment], page: &str, now: Millis) -> String {
    let mut pools = app.counters.pools.lock().expect("a panic ends the program");
    let counts = Counts::of(all, &mut pools);
    let mut out = Exposition::default();

    out.family("machines", "Machines by state and pool.");
    for pool in pools.iter().map(String::as_str).chain(["", OTHER_POOLS]) {
        for state in State::ALL {
            let count = counts.by_pool.get(&(state, pool)).copied().unwrap_or(0);
            out.sample(&[("state", state.name()), ("pool", pool)], count);
        }
    }
    out.family("faulty_machines", "Machines by state and failure code.");
    for ((state, code), count) in &counts.by_code {
        out.sample(&[("state", state.name()), ("code", code)], *count);
    }
    out.family(
        "problem_machines",
        "Machines that need a person, less the missing ones.",
    );
    for ((state, code, pool), problem) in &counts.problems {
        out.sample(
            &[("state", state.name()), ("code", code), ("pool", pool)],
            problem.count,
        );
    }
    out.family("flagged_machines", "Machines with each flag.");
    for (flag, count) in Flag::ALL.into_iter().zip(counts.flagged) {
        out.sample(&[("flag", flag.name())], count);
    }
    out.family("reports_rejected_total", "Reports turned away, by reason.");
    for reason in Rejection::ALL {
        out.sample(&[("reason", reason.words()[0])], app.health.count(reason));
    }
    for (name, help, value) in [
        (
            "missing_machines",
            "Expected machines that never reported.",
            counts.missing.as_ref().map_or(0, |missing| missing.count),
        ),
        (
            "longest_stuck_seconds",
            "The age of the oldest fault of a stuck machine.",
            counts
                .stuck_since
                .map_or(0, |since| (now - since).max(0) / SECOND),
        ),
        (
            "machines_limit",
            "The most machines that may report.",
            app.max_machines as i64,
        ),
        (
            "reports_stored_total",
            "Reports stored.",
            app.counters.stored.load(Relaxed),
        ),
        (
            "reports_repeated_total",
            "Reports that were stored already.",
            app.counters.repeats.load(Relaxed),
        ),
        (
            "reports_evicted_total",
            "Reports deleted early because the disk was full.",
            app.writer.evictions().0 as i64,
        ),
    ] {
        out.family(name, help);
        out.sample(&[], value);
    }
    if let Some(age) = app.cluster_age(now) {
        out.family("cluster_age_seconds", "The age of the cluster's file.");
        out.sample(&[], age / SECOND);
    }
    write_advice(&mut out, app, &counts, page);
    out.text
}

/// The words of the alerts. They are a family of their own so that an alert, which is known by its
/// labels, stays the same one when they change.
fn write_advice(out: &mut Exposition, app: &App, counts: &Counts, page: &str) {
    out.family(
        "advice_info",
        "What an alert means, the next step, and a link to its machines.",
    );
    let mut advise = |labels: &[(&str, &str)], summary: &str, next_step: &str, filter: Filter| {
        let next_step = shortened(next_step, LONGEST_ADVICE);
        let link = format!("{page}{}", filter.query());
        out.sample(
            &[
                labels,
                &[
                    ("summary", summary),
                    ("next_step", &next_step),
                    ("link", &link),
                ],
            ]
            .concat(),
            1,
        );
    };
    for (&(state, code, pool), problem) in &counts.problems {
        let one = problem.first[0];
        let shared = one.next_step().filter(|_| problem.is_advice_shared);
        let next_step =
            shared.unwrap_or("Open the page, which has each machine's cause and next step.");
        let summary = match Code::from_name(code) {
            _ if state == State::Silent => "No report has come for three heartbeats",
            Some(code) => code.meaning(),
            None => (one.verdict.filter(|_| problem.is_advice_shared))
                .map_or("The page has the cause", Verdict::title),
        };
        let named =
            |label: &str| (!["", OTHER_CODES, OTHER_POOLS].contains(&label)).then(|| label.into());
        let filter = Filter {
            state: Some(state.name().into()),
            code: named(code),
            pool: named(pool),
            ..Filter::default()
        };
        advise(
            &[
                ("state", state.name()),
                ("code", code),
                ("pool", pool),
                ("machines", &problem.names()),
            ],
            summary,
            next_step,
            filter,
        );
    }
    if let Some(missing) = &counts.missing {
        let (cause, next_step) = (
            missing.first[0].cause(),
            missing.first[0].next_step().unwrap_or_default(),
        );
        let filter = Filter {
            state: Some(State::Silent.name().into()),
            ..Filter::default()
        };
        advise(
            &[("state", "missing"), ("machines", &missing.names())],
            &cause.title(),
            next_step,
            filter,
        );
    }
    for flag in Flag::ALL
        .into_iter()
        .filter(|flag| counts.flagged[*flag as usize] > 0)
    {
        let filter = Filter {
            q: Some(flag.name().into()),
            ..Filter::default()
        };
        advise(
            &[("flag", flag.name())],
            flag.meaning(),
            flag.hint(),
            filter,
        );
    }
    for rejection in Rejection::ALL
        .into_iter()
        .filter(|rejection| app.health.count(*rejection) > 0)
    {
        let [reason, summary, hint] = rejection.words();
        advise(&[("reason", reason)], summary, hint, Filter::default());
    }
}

/// Prometheus's text format.
#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    fn family(&mut self, name: &'static str, help: &str) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let _ = writeln!(
            self.text,
            "# HELP ignfetch_{name} {help}\n# TYPE ignfetch_{name} {kind}"
        );
        self.family = name;
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: i64) {
        let quoted = |(key, value): &(&str, &str)| {
            format!(
                "{key}=\"{}\"",
                escape_controls(value)
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
            )
        };
        let labels = labels.iter().map(quoted).collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() {
            labels
        } else {
            format!("{{{labels}}}")
        };
        let _ = writeln!(self.text, "ignfetch_{}{labels} {value}", self.family);
    }
}
