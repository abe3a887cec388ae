//! `decode`: the fleet from serial console logs, for machines whose reports never arrived.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::send::{Destination, Outbox, UNNAMED};
use super::table;
use crate::files::{ListFiles, decoded};
use crate::fleet::{Assessment, Fleet, Row, Rules};
use crate::report::Report;
use crate::serial::saved::{self, Saved};
use crate::serial::{Decoder, Found};
use crate::text::{counted, escape_controls_in_json, log};
use crate::time::Millis;

#[derive(clap::Args)]
pub struct Options {
    /// Console logs, a machine's oldest first; - or none for standard input
    #[arg(value_name = "LOG", default_value = "-", hide_default_value = true)]
    logs: Vec<PathBuf>,
    /// Print each report as a line of JSON
    #[arg(long, conflicts_with_all = ["expect", "machine_configs", "cluster"])]
    json: bool,
    /// Call the machine this, if its image has no ignfetch; for a single log
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    lists: ListFiles,
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    ensure!(
        options.name.is_none() || options.logs.len() == 1,
        "--name is for one machine, so give one log"
    );
    let lists = options.lists.read()?;
    let mut reader = LogReader {
        prints_json: options.json,
        outbox: options.destination.outbox()?,
        ..LogReader::default()
    };
    let mut exit = ExitCode::SUCCESS;
    for path in &options.logs {
        if path == Path::new("-") && io::stdin().is_terminal() {
            log("reading a log from standard input; with none, give /dev/null");
        }
        let known = reader.lines_found;
        // One unreadable log must not hide what the others say.
        if let Err(error) = reader.read(path, &options)? {
            log(format_args!("cannot read {}: {error}", path.display()));
            exit = ExitCode::FAILURE;
        } else if reader.lines_found == known && path.metadata().is_ok_and(|it| it.len() > 0) {
            log(format_args!(
                "{} has no line of ignfetch's or Ignition's",
                path.display()
            ));
        }
    }
    if !options.json {
        // Logs carry no common time, so all their configs count as served together.
        let rules = Rules {
            drift_window: Duration::MAX,
            silence: None,
        };
        let end = reader
            .clocks
            .values()
            .map(|clock| clock.last)
            .max()
            .unwrap_or(0);
        reader.fleet.set_lists(lists);
        let mut all = reader.fleet.assess(&rules, end);
        all.sort_by(Assessment::worst_first);
        let rows = all.iter().map(|one| {
            Row::new(
                one,
                one.machine.as_ref().map_or(end, |machine| machine.heard),
            )
        });
        table::print(&rows.collect::<Vec<_>>()).context("cannot print the table")?;
    }
    log(format_args!(
        "{}, {} torn",
        counted(reader.seen.len(), "report"),
        reader.torn
    ));
    if let Some(outbox) = reader.outbox {
        outbox.send().await?;
    }
    Ok(exit)
}

/// Without its directory and extension, unless another log would then have the same name.
fn name_of(path: &Path, all: &[PathBuf]) -> String {
    // A host name has dots too.
    let stem = |path: &Path| match path.extension().and_then(|it| it.to_str()) {
        Some("log" | "txt" | "json" | "out") => path.file_stem().map(PathBuf::from),
        _ => path.file_name().map(PathBuf::from),
    };
    let is_shared = all
        .iter()
        .any(|other| other != path && stem(other) == stem(path));
    let name = stem(path)
        .filter(|_| !is_shared)
        .unwrap_or_else(|| path.into());
    match name.to_str() {
        Some("-") => UNNAMED.into(),
        _ => name.to_string_lossy().into(),
    }
}

#[derive(Default)]
struct LogReader {
    prints_json: bool,
    outbox: Option<Outbox>,
    fleet: Fleet,
    /// A report printed on two consoles is in the log twice.
    seen: HashSet<(String, u64)>,
    torn: usize,
    /// Torn and repeated ones too.
    lines_found: usize,
    clocks: HashMap<String, Clock>,
}

impl LogReader {
    /// The outer error is from writing, the inner from reading.
    fn read(&mut self, path: &Path, options: &Options) -> io::Result<io::Result<()>> {
        let input: Box<dyn Read> = match path.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => match File::open(path) {
                Ok(file) => Box::new(file),
                Err(error) => return Ok(Err(error)),
            },
        };
        let logs = match saved::open(decoded(input)) {
            Ok(logs) => logs,
            Err(error) => return Ok(Err(error)),
        };
        for Saved { name, text } in logs {
            let name = options.name.clone().or(name);
            let decoder = Decoder::naming(name, name_of(path, &options.logs));
            if let Err(error) = self.decode(text, decoder)? {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    fn decode(&mut self, mut input: impl Read, mut decoder: Decoder) -> io::Result<io::Result<()>> {
        let mut buffer = vec![0; 64 * 1024];
        let ended = loop {
            match input.read(&mut buffer) {
                Ok(0) => break Ok(()),
                Ok(length) => self.take(decoder.push(&buffer[..length]))?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break Err(error),
            }
        };
        self.take(decoder.finish())?;
        Ok(ended)
    }

    fn take(&mut self, found: Vec<Found>) -> io::Result<()> {
        self.lines_found += found.len();
        for found in found {
            let parsed = match &found {
                Found::Report(json) | Found::Stock(json) => {
                    Report::parse(json).ok().map(|report| (report, json))
                }
                Found::Torn => None,
            };
            let Some((report, json)) = parsed else {
                self.torn += 1;
                continue;
            };
            if !self
                .seen
                .insert((report.boot_id.clone(), report.fingerprint()))
            {
                continue;
            }
            if let Some(outbox) = &mut self.outbox {
                outbox.add(&report, json);
            }
            if self.prints_json {
                writeln!(io::stdout(), "{}", escape_controls_in_json(json))?;
            } else {
                let at = self
                    .clocks
                    .entry(report.machine.id.clone())
                    .or_default()
                    .time_of(&report);
                self.fleet.record(&report, at);
            }
        }
        Ok(())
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
