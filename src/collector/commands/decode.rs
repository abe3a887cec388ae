//! `decode`: the fleet from consoles and journals, for machines whose reports never arrived.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use ignfetch::monitor::Words;

use super::send::{Destination, Outbox, UNNAMED};
use super::table;
use crate::files::ListFiles;
use crate::fleet::{Assessment, Fleet, Lists, Row, Rules};
use crate::logs::files::{self, Group};
use crate::logs::{self, Found, Machine, Reader, saved};
use crate::report::Report;
use crate::text::{counted, escape_controls_in_json, log};
use crate::time::Millis;

#[derive(clap::Args)]
pub struct Options {
    /// Console logs or journals, each of one machine; - or none for standard input
    #[arg(value_name = "LOG", default_value = "-", hide_default_value = true)]
    paths: Vec<PathBuf>,
    /// Print each report as a line of JSON
    #[arg(long, conflicts_with_all = ["expect", "machine_configs", "cluster"])]
    json: bool,
    /// Call the machine this, if its image has no ignfetch; for a single log
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Also show the words of a site's own units, which may hold secrets
    #[arg(long)]
    logs: bool,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    lists: ListFiles,
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let groups = files::group(&options.paths);
    ensure!(
        options.name.is_none() || groups.len() == 1,
        "--name is for one machine, so give one log"
    );
    let lists = options.lists.read()?;
    let mut decoding = Decoding {
        options: &options,
        results: Results {
            prints_json: options.json,
            outbox: options.destination.outbox()?,
            ..Results::default()
        },
        to_be_named: Vec::new(),
        exit: ExitCode::SUCCESS,
    };
    for group in &groups {
        decoding.read_group(group)?;
    }
    let Decoding {
        mut results,
        mut to_be_named,
        exit,
        ..
    } = decoding;
    logs::keep_apart(&mut to_be_named);
    for machine in to_be_named {
        results.add_machine(&machine)?;
    }
    if !options.json {
        table::print(&results.rows(lists)).context("cannot print the table")?;
    }
    let reports = counted(results.seen.len(), "report");
    log(format_args!("{reports}, {} torn", results.torn));
    if let Some(outbox) = results.outbox {
        outbox.send().await?;
    }
    Ok(exit)
}

/// Its methods fail only when the output cannot be written. One unreadable log must not hide what
/// the others say.
struct Decoding<'a> {
    options: &'a Options,
    results: Results,
    /// Which names are their own is known only when all logs are read.
    to_be_named: Vec<Machine>,
    exit: ExitCode,
}

impl Decoding<'_> {
    fn read_group(&mut self, group: &Group<'_>) -> io::Result<()> {
        // With the cloud's name for the machine, since one file may hold the answers for several.
        let mut current: Option<(Reader, Option<String>)> = None;
        let mut is_whole = true;
        for path in &group.paths {
            let logs = open(path).and_then(saved::open).unwrap_or_else(|error| {
                self.complain(path, &error);
                Vec::new()
            });
            for mut log in logs {
                let is_another =
                    |(_, name): &mut (_, Option<String>)| log.name.is_some() && log.name != *name;
                if let Some(done) = current.take_if(is_another) {
                    self.finish(done, group, is_whole)?;
                }
                let words = if self.options.logs {
                    Words::Everybodys
                } else {
                    Words::Shipped
                };
                let (reader, _) =
                    current.get_or_insert_with(|| (Reader::new(words), log.name.clone()));
                let file_name = path.to_string_lossy();
                let mut outcome = Ok(true);
                while let Ok(true) = outcome {
                    outcome = reader.read_some(&mut log, &file_name);
                    self.results.add_found(reader.take_found())?;
                }
                if let Err(error) = outcome {
                    self.complain(path, &error);
                    is_whole = false;
                }
            }
        }
        current.map_or(Ok(()), |done| self.finish(done, group, is_whole))
    }

    fn finish(
        &mut self,
        (reader, name): (Reader, Option<String>),
        group: &Group<'_>,
        is_whole: bool,
    ) -> io::Result<()> {
        let file_name = if group.name == "-" {
            UNNAMED
        } else {
            &group.name
        };
        let (found, machine) = reader.finish(self.options.name.clone().or(name), file_name.into());
        self.results.add_found(found)?;
        let path = group.paths[0];
        // `/dev/null` stands for no log at all.
        if machine.has_empty_log() && (!is_whole || path == Path::new("/dev/null")) {
            return Ok(());
        }
        if machine.has_no_boot() {
            log(format_args!(
                "{} has no line of a boot's console or journal",
                path.display()
            ));
        } else if machine.is_named_by_ignfetch() {
            self.results.add_machine(&machine)?;
        } else {
            self.to_be_named.push(machine);
        }
        Ok(())
    }

    fn complain(&mut self, path: &Path, error: &io::Error) {
        log(format_args!("cannot read {}: {error}", path.display()));
        self.exit = ExitCode::FAILURE;
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if path != Path::new("-") {
        return Ok(Box::new(File::open(path)?));
    }
    if io::stdin().is_terminal() {
        log("reading a log from standard input; with none, give /dev/null");
    }
    Ok(Box::new(io::stdin()))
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
    fn rows(&mut self, lists: Lists) -> Vec<Row> {
        // Logs carry no common time, so all their configs count as served together.
        let rules = Rules {
            drift_window: Duration::MAX,
            silence: None,
        };
        let end = self
            .clocks
            .values()
            .map(|clock| clock.last)
            .max()
            .unwrap_or(0);
        self.fleet.set_lists(lists);
        let mut all = self.fleet.assess(&rules, end);
        all.sort_by(Assessment::worst_first);
        let as_of = |one: &Assessment| one.machine.as_ref().map_or(end, |machine| machine.heard);
        all.iter().map(|one| Row::new(one, as_of(one))).collect()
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
