//! `decode`: the fleet from whatever the operator has, for machines whose reports never arrived.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use ignfetch::monitor::Words;

use super::send::{Destination, Outbox, UNNAMED};
use super::table;
use crate::clusters::{ClusterSources, Snapshot};
use crate::files::ListFiles;
use crate::fleet::cluster::Cluster;
use crate::fleet::{Assessment, Fleet, Row, Rules};
use crate::inputs::{Reading, merge_twins};
use crate::logs::{self, Found, Machine, files};
use crate::report::Report;
use crate::text::{counted, escape_controls_in_json, log};
use crate::time::{self, Millis};

/// Logs carry no common time, so all their configs count as served together.
const RULES: Rules = Rules {
    drift_window: Duration::MAX,
    silence: None,
};

#[derive(clap::Args)]
pub struct Options {
    /// Console logs, journals, log bundles, must-gathers or the MCS's logs; - or none for standard input
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// Print each report as a line of JSON
    #[arg(long, conflicts_with_all = ["expect", "machine_configs", "cluster", "kubeconfig"])]
    json: bool,
    /// Call the machine this, if its image has no ignfetch; for a single log
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Also show the words of a site's own units, which may hold secrets
    #[arg(long)]
    logs: bool,
    #[command(flatten)]
    clusters: ClusterSources,
    #[command(flatten)]
    lists: ListFiles,
    #[command(flatten)]
    destination: Destination,
}

pub async fn run(mut options: Options) -> anyhow::Result<ExitCode> {
    if options.paths.is_empty() && !options.clusters.has_kubeconfig() {
        options.paths.push("-".into());
    }
    let groups = files::group(&options.paths);
    ensure!(
        options.name.is_none() || groups.len() == 1,
        "--name is for one machine, so give one log"
    );
    let (lists, mut named) = (options.lists.read()?, options.clusters.read_files()?);
    let mut results = Results {
        prints_json: options.json,
        outbox: options.destination.outbox()?,
        ..Results::default()
    };
    let (live, troubles) = options.clusters.read_live().await;
    named.extend(live);
    let words = if options.logs {
        Words::Everybodys
    } else {
        Words::Shipped
    };
    let mut take_found = |found| results.add_found(found);
    let mut reading = Reading::new(words, options.name.clone(), &mut take_found);
    for group in &groups {
        reading.read(group, UNNAMED)?;
    }
    let Reading {
        mut machines,
        gathered,
        loose,
        has_failed,
        ..
    } = reading;

    // A client of the MCS may be any machine whose address is not known.
    let with_clients = machines
        .iter()
        .all(|machine| !machine.addresses().is_empty());
    let view = |(snapshot, read_at): (Snapshot, _)| {
        let mut view = snapshot.view(options.clusters.join_within(), with_clients);
        view.logs_read_at = read_at;
        view
    };
    let views: Vec<_> = by_cluster(named, gathered, loose)
        .into_iter()
        .map(view)
        .collect();
    let is_known = |name: &str| views.iter().any(|view| view.member_named(name).is_some());
    machines
        .iter_mut()
        .for_each(|machine| machine.take_file_name(is_known));
    let mut machines = merge_twins(machines, |machine| members_named_by(machine, &views));
    logs::keep_apart(&mut machines);
    for machine in machines {
        results.add_machine(&machine)?;
    }
    if !options.json {
        results.fleet.set_lists(lists);
        for (index, view) in views.into_iter().enumerate() {
            results.fleet.set_view(index, view, &RULES);
        }
        table::print(&results.rows()).context("cannot print the table")?;
    }
    troubles.iter().for_each(log);
    if !groups.is_empty() {
        let reports = counted(results.seen.len(), "report");
        log(format_args!("{reports}, {} torn", results.torn));
    }
    if let Some(outbox) = results.outbox {
        outbox.send().await?;
    }
    Ok(u8::from(has_failed || !troubles.is_empty()).into())
}

/// One snapshot for each cluster, with the time as of which it is judged. What was given together
/// is taken for one cluster's, unless it shows otherwise or each was `named` by an option.
fn by_cluster(
    named: Vec<Snapshot>,
    gathered: Vec<Snapshot>,
    loose: Snapshot,
) -> Vec<(Snapshot, Option<Millis>)> {
    let now = Some(time::now());
    let mut clusters: Vec<_> = named.into_iter().map(|it| (it, now)).collect();
    for snapshot in gathered
        .into_iter()
        .chain([loose])
        .filter(|it| !it.is_empty())
    {
        let mut same = clusters
            .iter_mut()
            .filter(|(it, _)| it.may_be_of(&snapshot));
        match (same.next(), same.next()) {
            (Some((known, at)), None) => {
                *at = snapshot.saved.max(*at);
                known.absorb(snapshot);
            }
            _ => clusters.push((snapshot.clone(), snapshot.saved)),
        }
    }
    clusters
}

fn members_named_by(machine: &Machine, views: &[Cluster]) -> Vec<String> {
    let addresses = machine.addresses().iter().map(String::as_str);
    let names = [machine.given_name(), machine.hostname()]
        .into_iter()
        .flatten();
    let in_views = |name| {
        views.iter().enumerate().filter_map(move |(index, view)| {
            Some(format!(
                "member {} of view {index}",
                view.member_named(name)?
            ))
        })
    };
    names.chain(addresses).flat_map(in_views).collect()
}

#[derive(Default)]
struct Results {
    prints_json: bool,
    outbox: Option<Outbox>,
    fleet: Fleet,
    /// A report printed on two consoles is in the log twice.
    seen: HashSet<(String, u64)>,
    torn: usize,
    clocks: HashMap<String, Clock>,
}

impl Results {
    fn add_found(&mut self, found: Vec<Found>) -> io::Result<()> {
        for found in found {
            match found {
                Found::Report(json) => self.add(&json, true)?,
                Found::Torn => self.torn += 1,
            }
        }
        Ok(())
    }

    fn add_machine(&mut self, machine: &Machine) -> io::Result<()> {
        // An empty log says nothing that a collector should hear.
        let is_news = !machine.has_empty_log();
        (machine.reports().iter()).try_for_each(|json| self.add(json, is_news))
    }

    fn add(&mut self, json: &str, is_news: bool) -> io::Result<()> {
        let Ok(report) = Report::parse(json) else {
            self.torn += 1;
            return Ok(());
        };
        if !(self.seen).insert((report.boot_id.clone(), report.fingerprint())) {
            return Ok(());
        }
        if let Some(outbox) = self.outbox.as_mut().filter(|_| is_news) {
            outbox.add(&report, json);
        }
        if self.prints_json {
            return writeln!(io::stdout(), "{}", escape_controls_in_json(json));
        }
        let clock = self.clocks.entry(report.machine.id.clone()).or_default();
        self.fleet.record(&report, clock.time_of(&report));
        Ok(())
    }

    /// Worst first.
    fn rows(&self) -> Vec<Row> {
        let end = self
            .clocks
            .values()
            .map(|clock| clock.last)
            .max()
            .unwrap_or(0);
        let mut all = self.fleet.assess(&RULES, end);
        all.sort_by(Assessment::worst_first);
        let as_of = |one: &Assessment| one.machine.as_ref().map_or(end, |machine| machine.heard);
        Row::of_each(&all.iter().collect::<Vec<_>>(), &all, as_of).collect()
    }
}

/// Stands in for arrival times by laying one machine's boots end to end.
#[derive(Default)]
struct Clock {
    boots: HashMap<String, Millis>,
    last: Millis,
}

impl Clock {
    fn time_of(&mut self, report: &Report) -> Millis {
        let at = *self
            .boots
            .entry(report.boot_id.clone())
            .or_insert(self.last)
            + report.uptime();
        // Capped, so that no run of absurd uptimes can overflow.
        self.last = self.last.max(at).min(Millis::MAX / 4);
        at
    }
}
