//! Reads each input by what it turns out to be. One that cannot be read does not hide what the others say.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, IsTerminal, Read};
use std::path::Path;

use ignfetch::monitor::Words;

use super::gathered::Gathered;
use super::layout::{Part, Role, role};
use super::twins::merge_twins;
use super::walk::{Budget, Entry};
use crate::clusters::{Snapshot, documents};
use crate::files::decoded;
use crate::logs::files::Group;
use crate::logs::mcs::Requests;
use crate::logs::saved::{self, Form, Saved};
use crate::logs::{Found, Machine, Reader};
use crate::text::log;
use crate::time::{self, Millis};

const EXPECTED: &str = "a console log or a journal, the installer's log bundle, a must-gather, the MCS's log, or a cluster's objects in JSON or YAML";
/// For the files that hold a name or a time.
const LARGEST_NOTE: u64 = 64 * 1024;

pub struct Reading<'a> {
    words: Words,
    /// What to call a machine whose log is the only one.
    name: Option<String>,
    /// Takes ignfetch's own reports as they are found. It fails only if the output does.
    take_found: &'a mut dyn FnMut(Vec<Found>) -> io::Result<()>,
    pub machines: Vec<Machine>,
    /// Of bundles and must-gathers, whose logs are as old as their objects.
    pub gathered: Vec<Snapshot>,
    /// Of files that were given by themselves.
    pub loose: Snapshot,
    pub has_failed: bool,
}

/// What one archive or directory has held so far.
#[derive(Default)]
struct Tree {
    snapshot: Snapshot,
    /// By their directories.
    gathered: BTreeMap<String, Gathered>,
    consoles: Vec<Machine>,
    loose: Vec<Machine>,
    ended: Option<Millis>,
}

impl<'a> Reading<'a> {
    pub fn new(
        words: Words,
        name: Option<String>,
        take_found: &'a mut dyn FnMut(Vec<Found>) -> io::Result<()>,
    ) -> Self {
        Self {
            words,
            name,
            take_found,
            machines: Vec::new(),
            gathered: Vec::new(),
            loose: Snapshot::new("the given files"),
            has_failed: false,
        }
    }

    /// `unnamed` stands in for the name of standard input.
    pub fn read(&mut self, group: &Group<'_>, unnamed: &str) -> io::Result<()> {
        let file_name = if group.name == "-" {
            unnamed
        } else {
            &group.name
        };
        // With the cloud's name for the machine, since one file may hold the answers for several.
        let mut current: Option<(Reader, Option<String>)> = None;
        let mut is_whole = true;
        for &path in &group.paths {
            if path.is_dir() {
                self.read_tree(path, |budget, visit| budget.directory(path, "", visit))?;
                continue;
            }
            let opened = open(path).and_then(|(input, at)| Ok((saved::open(input)?, at)));
            let (logs, modified) = self.or_complain(path, opened)?.unwrap_or_default();
            for mut saved in logs {
                if saved.form == Form::Archive {
                    self.read_tree(path, |budget, visit| {
                        budget.archive(saved.content, "", visit)
                    })?;
                    continue;
                }
                if matches!(saved.form, Form::Objects | Form::Requests) {
                    let read = add_to_snapshot(&mut self.loose, saved, modified);
                    self.or_complain(path, read)?;
                    continue;
                }
                let is_another = |(_, name): &mut (_, Option<String>)| {
                    saved.name.is_some() && saved.name != *name
                };
                if let Some(done) = current.take_if(is_another) {
                    self.finish(done, file_name, path, is_whole)?;
                }
                let (reader, _) =
                    current.get_or_insert_with(|| (Reader::new(self.words), saved.name.clone()));
                let read = self.feed(reader, &mut saved, &path.to_string_lossy());
                is_whole &= self.or_complain(path, read)?.is_some();
            }
        }
        current.map_or(Ok(()), |done| {
            self.finish(done, file_name, group.paths[0], is_whole)
        })
    }

    fn feed(
        &mut self,
        reader: &mut Reader,
        saved: &mut Saved<'_>,
        file_name: &str,
    ) -> io::Result<()> {
        loop {
            let has_more = reader.read_some(saved, file_name);
            (self.take_found)(reader.take_found())?;
            if !has_more? {
                return Ok(());
            }
        }
    }

    fn finish(
        &mut self,
        (reader, name): (Reader, Option<String>),
        file_name: &str,
        path: &Path,
        is_whole: bool,
    ) -> io::Result<()> {
        let (found, machine) = reader.finish(self.name.clone().or(name), file_name.into());
        (self.take_found)(found)?;
        // `/dev/null` stands for no log at all.
        if machine.has_empty_log() && (!is_whole || path == Path::new("/dev/null")) {
            return Ok(());
        }
        match machine.has_no_boot() {
            true => self.complain_of_nothing(path),
            false => self.machines.push(machine),
        }
        Ok(())
    }

    fn read_tree(
        &mut self,
        path: &Path,
        walk: impl FnOnce(&Budget, &mut super::walk::Visit<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (budget, mut tree) = (Budget::default(), Tree::default());
        tree.snapshot.source = path.to_string_lossy().into();
        let walked = walk(&budget, &mut |entry| {
            self.take_entry(entry, &budget, &mut tree)
        });
        let is_whole = self.or_complain(path, walked)?.is_some();
        let Tree {
            mut snapshot,
            mut gathered,
            consoles,
            loose,
            ended,
        } = tree;
        // A single node was its own bootstrap machine. What it gathered as that one matters only if it failed.
        let is_single_node = gathered
            .keys()
            .any(|it| it.ends_with("control-plane/master"));
        gathered.retain(|directory, it| {
            !is_single_node
                || !directory.ends_with("/bootstrap")
                || (directory.contains("log-bundle-bootstrap")
                    && it.logs.values().any(Machine::has_failed))
        });
        let journals = gathered
            .into_iter()
            .filter_map(|(directory, it)| it.into_machine(last_part(&directory)));
        let mut machines = merge_twins(journals.chain(consoles).collect(), ties_within_a_bundle);
        if machines.is_empty() && snapshot.is_empty() {
            machines = loose;
        }
        if machines.is_empty() && snapshot.is_empty() && is_whole {
            self.complain_of_nothing(path);
        }
        self.machines.extend(machines);
        snapshot.saved = ended.or(snapshot.saved);
        self.gathered
            .extend(Some(snapshot).filter(|it| !it.is_empty()));
        Ok(())
    }

    /// A bundle is gathered from a broken install, so a file that is empty or holds an error is passed over.
    fn take_entry(&mut self, entry: Entry<'_>, budget: &Budget, tree: &mut Tree) -> io::Result<()> {
        let path = entry.path;
        let Some(role) = role(path) else {
            return Ok(());
        };
        match self.take_file(role, entry, budget, tree) {
            Err(error)
                if !matches!(
                    error.kind(),
                    ErrorKind::QuotaExceeded | ErrorKind::BrokenPipe
                ) =>
            {
                log(format_args!(
                    "left out {}: {error}",
                    path.trim_start_matches('/')
                ));
                Ok(())
            }
            taken => taken,
        }
    }

    fn take_file(
        &mut self,
        role: Role<'_>,
        entry: Entry<'_>,
        budget: &Budget,
        tree: &mut Tree,
    ) -> io::Result<()> {
        let Entry {
            path,
            modified,
            content,
        } = entry;
        match role {
            Role::Timestamp => {
                tree.ended = tree
                    .ended
                    .max(note(content)?.lines().filter_map(go_time).max())
            }
            Role::Of(directory, part) => {
                let machine = tree.gathered.entry(directory.into()).or_default();
                match part {
                    Part::Hostname => {
                        let name = note(content)?.trim().to_owned();
                        machine.hostname = Some(name).filter(|it| {
                            !it.is_empty()
                                && !it.contains([' ', '\n'])
                                && !it.starts_with("localhost")
                        });
                    }
                    Part::Addresses => machine.take_address(&note(content)?),
                    Part::UnitLog(_) if machine.has_journal() => {}
                    _ => {
                        let mut reader = Reader::new(self.words);
                        if let Part::UnitLog(_) = part {
                            reader.expect_only(&last_part(path).replace(".log", ".service"));
                        }
                        let log =
                            self.read_log(reader, content, path, None, last_part(directory))?;
                        machine.logs.insert((part, last_part(path).into()), log);
                    }
                }
            }
            Role::Serial(name) => {
                let console =
                    self.read_log(Reader::new(self.words), content, path, Some(name), name)?;
                tree.consoles
                    .extend(Some(console).filter(|it| !it.has_no_boot()));
            }
            Role::LooseLog if last_part(path) == "gather.log" => {}
            Role::LooseLog => {
                let name = last_part(path)
                    .trim_end_matches(".gz")
                    .trim_end_matches(".log");
                let log = self.read_log(Reader::new(self.words), content, path, None, name)?;
                tree.loose.extend(Some(log).filter(|it| !it.has_no_boot()));
            }
            Role::Requests { is_current } => {
                let mut requests = Requests::read(BufReader::new(decoded(content)), modified)?;
                if !is_current {
                    (requests.servers, requests.covered) = (0, None);
                }
                tree.snapshot.requests.add(requests);
                tree.snapshot.saved = tree.snapshot.saved.max(Some(modified));
            }
            Role::Objects | Role::Archive => {
                for saved in saved::open(content)? {
                    match saved.form {
                        Form::Objects => add_to_snapshot(&mut tree.snapshot, saved, modified)?,
                        Form::Archive if role == Role::Archive => {
                            budget.archive(saved.content, path, &mut |entry| {
                                self.take_entry(entry, budget, tree)
                            })?;
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// What a damaged log held before the damage still counts.
    fn read_log(
        &mut self,
        mut reader: Reader,
        content: &mut dyn Read,
        path: &str,
        name: Option<&str>,
        file_name: &str,
    ) -> io::Result<Machine> {
        for mut saved in saved::open(content)? {
            match self.feed(&mut reader, &mut saved, path) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Err(error),
                Err(error) => log(format_args!(
                    "read only a part of {}: {error}",
                    path.trim_start_matches('/')
                )),
                Ok(()) => {}
            }
        }
        let (found, machine) = reader.finish(name.map(Into::into), file_name.into());
        (self.take_found)(found).map(|()| machine)
    }

    /// Only a closed output ends the reading.
    fn or_complain<T>(&mut self, path: &Path, outcome: io::Result<T>) -> io::Result<Option<T>> {
        match outcome {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                log(format_args!("cannot read {}: {error}", path.display()));
                self.has_failed = true;
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn complain_of_nothing(&mut self, path: &Path) {
        log(format_args!(
            "nothing in {} was understood; expected {EXPECTED}",
            path.display()
        ));
        self.has_failed = true;
    }
}

/// Within one install, a host name is one machine's, and there is one bootstrap machine.
fn ties_within_a_bundle(machine: &Machine) -> Vec<String> {
    let names = [machine.given_name(), machine.hostname()]
        .into_iter()
        .flatten();
    let mut ties: Vec<String> = names
        .filter_map(|name| name.split('.').next().map(Into::into))
        .collect();
    if machine.file_name().contains("bootstrap") {
        ties.push("the bootstrap machine".into());
    }
    ties
}

fn add_to_snapshot(snapshot: &mut Snapshot, saved: Saved<'_>, modified: Millis) -> io::Result<()> {
    match saved.form {
        Form::Requests => snapshot
            .requests
            .add(Requests::read(saved.content, modified)?),
        _ => snapshot.add(
            documents::read(saved.content)
                .map_err(|error| io::Error::other(format!("{error:#}")))?,
        ),
    }
    snapshot.saved = snapshot.saved.max(Some(modified));
    Ok(())
}

/// With the time at which it was last written.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, Millis)> {
    if path != Path::new("-") {
        let file = File::open(path)?;
        let modified = time::of(file.metadata()?.modified()?);
        return Ok((Box::new(file), modified));
    }
    if io::stdin().is_terminal() {
        log("reading a log from standard input; with none, give /dev/null");
    }
    Ok((Box::new(io::stdin()), time::now()))
}

fn note(content: &mut dyn Read) -> io::Result<String> {
    io::read_to_string(content.take(LARGEST_NOTE))
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// As in `2026-01-31 12:00:00.123 +0100 CET m=+0.1`.
fn go_time(line: &str) -> Option<Millis> {
    let [date, clock, offset, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (at, offset) = (
        humantime::parse_rfc3339(&format!("{date}T{clock}Z")).ok()?,
        offset.parse::<i16>().ok()?,
    );
    Some(time::of(at) - Millis::from(offset / 100 * 60 + offset % 100) * time::MINUTE)
}
