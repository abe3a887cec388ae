//! Prometheus metrics. Whatever machines report, the number of series stays bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use ignfetch::failure::Code;

use super::app::{App, Labels};
use super::health::Rejection;
use crate::fleet::{Assessment, Flag, State, keep_worst};
use crate::page::Filter;
use crate::text::{counted, escape_controls, shortened};
use crate::time::{Millis, SECOND};

const POOL_LABELS: usize = 32;
const CLUSTER_LABELS: usize = 100;
/// No pool or cluster has this name, because Kubernetes allows no underscore in one.
const OTHER_NAMES: &str = "_other";
const OTHER_CODES: &str = "OTHER";
/// Each is an alert. The smallest beyond these become one for each state.
const MOST_PROBLEMS: usize = 50;
const LONGEST_ADVICE: usize = 400;
const NAMES_IN_AN_ALERT: usize = 5;

/// Machines with one state, code, pool and cluster.
struct Problem<'a> {
    count: i64,
    /// How many others only wait for these, and so raise no alert of their own.
    behind: usize,
    /// The worst few, in order. Never empty.
    first: Vec<&'a Assessment>,
    /// That of the first to be added.
    advice: Option<Option<&'a str>>,
    is_advice_shared: bool,
}

impl<'a> Problem<'a> {
    fn new() -> Self {
        Self {
            count: 0,
            behind: 0,
            first: Vec::new(),
            advice: None,
            is_advice_shared: true,
        }
    }

    fn add(&mut self, one: &'a Assessment) {
        self.count += 1;
        self.behind += one.holds_up();
        let advice = one.next_step();
        let first = *self.advice.get_or_insert(advice);
        // Most share one copy, which spares reading it.
        self.is_advice_shared &=
            first.map(ptr::from_ref) == advice.map(ptr::from_ref) || first == advice;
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

/// The labels of a pool and a cluster.
type Place<'a> = (&'a str, &'a str);
/// With a state and the label of a code.
type Problems<'a> = BTreeMap<(State, &'a str, Place<'a>), Problem<'a>>;

/// Each is also by the label of the cluster.
#[derive(Default)]
struct Counts<'a> {
    by_pool: HashMap<Place<'a>, [i64; State::ALL.len()]>,
    by_code: BTreeMap<(State, &'a str, &'a str), i64>,
    flagged: BTreeMap<&'a str, [i64; Flag::ALL.len()]>,
    missing: BTreeMap<&'a str, Problem<'a>>,
    stuck_since: Option<Millis>,
    problems: Problems<'a>,
}

impl<'a> Counts<'a> {
    fn of(all: &'a [Assessment], labels: &mut Labels) -> Self {
        let mut counts = Self::default();
        for ((pool, cluster), machines) in by_place(all, labels) {
            let states = counts.by_pool.entry((pool, cluster)).or_default();
            let flagged = counts.flagged.entry(cluster).or_default();
            let (mut by_code, mut problems) = (HashMap::<_, i64>::default(), HashMap::default());
            for one in machines {
                states[one.state as usize] += 1;
                let fault = one.fault().and_then(|status| status.fault.as_ref());
                let code = fault.map(|fault| fault.known);
                if code.is_some() {
                    *by_code.entry((one.state, code)).or_default() += 1;
                }
                one.flags().for_each(|flag| flagged[flag as usize] += 1);
                if one.state == State::Stuck {
                    counts.stuck_since = counts.stuck_since.into_iter().chain(one.since).min();
                }
                let problem = match (&one.machine, one.state) {
                    (None, State::Silent) => {
                        counts.missing.entry(cluster).or_insert_with(Problem::new)
                    }
                    (_, state) if state > State::Silent || one.waits_for().is_some() => continue,
                    (_, state) => problems.entry((state, code)).or_insert_with(Problem::new),
                };
                problem.add(one);
            }
            let name = |code: Option<Option<Code>>| {
                code.map_or("", |it| it.map_or(OTHER_CODES, Code::name))
            };
            for ((state, code), count) in by_code {
                *counts
                    .by_code
                    .entry((state, name(code), cluster))
                    .or_default() += count;
            }
            for ((state, code), problem) in problems {
                (counts.problems).insert((state, name(code), (pool, cluster)), problem);
            }
        }
        counts.problems = bounded(counts.problems);
        counts
    }
}

/// Names are slow to look up, so each machine's are looked up once.
fn by_place<'a>(
    all: &'a [Assessment],
    labels: &mut Labels,
) -> HashMap<Place<'a>, Vec<&'a Assessment>> {
    let mut by_names = Vec::new();
    let mut indexes = HashMap::default();
    for one in all {
        let index = indexes.entry((one.pool(), one.cluster.as_deref()));
        let index = *index.or_insert_with_key(|&names| {
            by_names.push((names, Vec::new()));
            by_names.len() - 1
        });
        by_names[index].1.push(one);
    }
    let mut by_place = HashMap::<_, Vec<_>>::default();
    for ((pool, cluster), machines) in by_names {
        let pool = label(&mut labels.pools, POOL_LABELS, pool);
        let cluster = label(&mut labels.clusters, CLUSTER_LABELS, cluster);
        labels.pairs.insert((cluster.into(), pool.into()));
        by_place
            .entry((pool, cluster))
            .or_default()
            .extend(machines);
    }
    by_place
}

fn bounded(problems: Problems) -> Problems {
    let mut largest_first: Vec<_> = problems.into_iter().collect();
    largest_first.sort_by_key(|(_, problem)| -problem.count - problem.behind as i64);
    let rest = largest_first.split_off(MOST_PROBLEMS.min(largest_first.len()));
    let mut problems: Problems = largest_first.into_iter().collect();
    for ((state, ..), problem) in rest {
        let count = problem.count;
        let lump = problems
            .entry((state, OTHER_CODES, (OTHER_NAMES, OTHER_NAMES)))
            .or_insert(Problem {
                count: 0,
                ..problem
            });
        lump.count += count;
        lump.is_advice_shared = false;
    }
    problems
}

/// Empty for none, which Prometheus takes as no label.
fn label<'a>(labelled: &mut BTreeSet<String>, most: usize, name: Option<&'a str>) -> &'a str {
    let Some(name) = name else { return "" };
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-.:/".contains(&byte);
    if labelled.len() < most && (1..128).contains(&name.len()) && name.bytes().all(is_plain) {
        labelled.insert(name.into());
    }
    if labelled.contains(name) {
        name
    } else {
        OTHER_NAMES
    }
}

/// `page` is the address that links begin with.
pub fn render(app: &App, all: &[Assessment], page: &str, now: Millis) -> String {
    let mut labels = app
        .counters
        .labels
        .lock()
        .expect("a panic ends the program");
    labels
        .pairs
        .extend(["", OTHER_NAMES].map(|pool| (String::new(), pool.into())));
    let counts = Counts::of(all, &mut labels);
    let ages = app.cluster_ages(now);
    let clusters = labels.pairs.iter().map(|(cluster, _)| cluster.as_str());
    let clusters: BTreeSet<_> = clusters.collect();
    let mut out = Exposition::default();

    out.family("machines", "Machines by state, pool and cluster.");
    for (cluster, pool) in &labels.pairs {
        let counts = counts
            .by_pool
            .get(&(pool, cluster))
            .copied()
            .unwrap_or_default();
        for (state, count) in State::ALL.into_iter().zip(counts) {
            out.sample(
                &[
                    ("state", state.name()),
                    ("pool", pool),
                    ("cluster", cluster),
                ],
                count,
            );
        }
    }
    out.family(
        "faulty_machines",
        "Machines by state, failure code and cluster.",
    );
    for ((state, code, cluster), count) in &counts.by_code {
        out.sample(
            &[
                ("state", state.name()),
                ("code", code),
                ("cluster", cluster),
            ],
            *count,
        );
    }
    out.family(
        "problem_machines",
        "Machines that need a person, less the missing ones and those that wait for another.",
    );
    for ((state, code, (pool, cluster)), problem) in &counts.problems {
        let labels = [
            ("state", state.name()),
            ("code", code),
            ("pool", pool),
            ("cluster", cluster),
        ];
        out.sample(&labels, problem.count);
    }
    out.family("flagged_machines", "Machines with each flag.");
    for cluster in &clusters {
        let counts = counts.flagged.get(cluster).copied().unwrap_or_default();
        for (flag, count) in Flag::ALL.into_iter().zip(counts) {
            out.sample(&[("flag", flag.name()), ("cluster", cluster)], count);
        }
    }
    out.family("missing_machines", "Expected machines that never reported.");
    for cluster in &clusters {
        let count = counts
            .missing
            .get(cluster)
            .map_or(0, |missing| missing.count);
        out.sample(&[("cluster", cluster)], count);
    }
    out.family("reports_rejected_total", "Reports turned away, by reason.");
    for reason in Rejection::ALL {
        out.sample(&[("reason", reason.words()[0])], app.health.count(reason));
    }
    for (name, help, value) in [
        (
            "unreadable_clusters",
            "Watched clusters that cannot be reached, or withhold a right.",
            app.health.troubled_clusters() as i64,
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
    if !ages.is_empty() {
        out.family("cluster_age_seconds", "The age of each cluster's view.");
    }
    for (cluster, age) in &ages {
        out.sample(&[("cluster", cluster)], age / SECOND);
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
    let named =
        |label: &str| (!["", OTHER_CODES, OTHER_NAMES].contains(&label)).then(|| label.into());
    let of_cluster = |cluster| Filter {
        cluster: named(cluster),
        ..Filter::default()
    };
    for (&(state, code, (pool, cluster)), problem) in &counts.problems {
        let one = problem.first[0];
        let shared = one.next_step().filter(|_| problem.is_advice_shared);
        let next_step =
            shared.unwrap_or("Open the page, which has each machine's cause and next step.");
        let mut summary = match Code::from_name(code) {
            _ if state == State::Silent => "No report has come for three heartbeats".into(),
            _ if problem.is_advice_shared && code != OTHER_CODES => one.cause().title(),
            Some(code) => code.meaning().into(),
            None => "The page has the cause".to_owned(),
        };
        let mut filter = of_cluster(cluster);
        if problem.behind > 0 {
            summary += &format!(
                ". This is the root cause for {}",
                counted(problem.behind, "more machine")
            );
        } else {
            (filter.state, filter.code, filter.pool) =
                (named(state.name()), named(code), named(pool));
        }
        let labels = [
            ("state", state.name()),
            ("code", code),
            ("pool", pool),
            ("cluster", cluster),
        ];
        advise(
            &[&labels[..], &[("machines", &problem.names())]].concat(),
            &summary,
            next_step,
            filter,
        );
    }
    for (cluster, missing) in &counts.missing {
        let one = missing.first[0];
        let filter = Filter {
            state: named(State::Silent.name()),
            ..of_cluster(cluster)
        };
        let labels = [
            ("state", "missing"),
            ("cluster", cluster),
            ("machines", &missing.names()),
        ];
        advise(
            &labels,
            &one.cause().title(),
            one.next_step().unwrap_or_default(),
            filter,
        );
    }
    for (cluster, counts) in &counts.flagged {
        for flag in Flag::ALL
            .into_iter()
            .filter(|flag| counts[*flag as usize] > 0)
        {
            let filter = Filter {
                q: Some(flag.name().into()),
                ..of_cluster(cluster)
            };
            advise(
                &[("flag", flag.name()), ("cluster", cluster)],
                flag.meaning(),
                flag.hint(),
                filter,
            );
        }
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
        let labels = labels.iter().filter(|label| **label != ("cluster", ""));
        let labels = labels.map(quoted).collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() {
            labels
        } else {
            format!("{{{labels}}}")
        };
        let _ = writeln!(self.text, "ignfetch_{}{labels} {value}", self.family);
    }
}
