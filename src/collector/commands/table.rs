//! The fleet in a terminal: a line for each machine, then a paragraph for each problem.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use crate::fleet::cluster::{command_for_requests, plain_names};
use crate::fleet::{BEFORE_HINT, Row, State, looks};
use crate::text::{counted, escape_controls, plain, shortened};
use crate::time::{SECOND, rounded};

const HEADINGS: [&str; 7] = ["MACHINE", "NAME", "POOL", "STATE", "STAGE", "FOR", "DETAIL"];
const POOL: usize = 2;
/// One long name must not push every line's other columns off the screen.
const WIDEST_CELL: usize = 80;
const WIDTH: usize = 80;
const MOST_NAMES: usize = 30;
const MOST_COMMANDS: usize = 10;
const REQUESTS_IN_A_COMMAND: usize = 50;

pub fn print(worst_first: &[Row]) -> io::Result<()> {
    let out = &mut BufWriter::new(io::stdout().lock());
    if !worst_first.is_empty() {
        write_machines(out, worst_first)?;
        write_problems(out, worst_first)?;
        writeln!(out)?;
    }
    writeln!(out, "{}", tally(worst_first))?;
    out.flush()
}

/// Such as `3 machines: 1 stuck, 2 ok`.
pub fn tally(rows: &[Row]) -> String {
    let counts = State::ALL.into_iter().filter_map(|state| {
        let count = rows.iter().filter(|row| row.state == state).count();
        (count > 0).then(|| format!("{count} {}", state.name()))
    });
    match rows.len() {
        0 => "no machines".into(),
        all => format!(
            "{}: {}",
            counted(all, "machine"),
            counts.collect::<Vec<_>>().join(", ")
        ),
    }
}

fn write_machines(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    let mut lines = vec![HEADINGS.map(String::from)];
    lines.extend(rows.iter().map(cells));
    // Only where there are several is it worth a column.
    let mut clusters = rows.iter().filter_map(|row| row.cluster_name.as_ref());
    if clusters
        .next()
        .is_some_and(|first| clusters.any(|it| it != first))
    {
        lines[0][POOL] = "CLUSTER/POOL".into();
        for (line, row) in lines[1..].iter_mut().zip(rows) {
            let cluster = escape_controls(row.cluster_name.as_deref().unwrap_or("-"));
            line[POOL] = format!("{}/{}", shortened(&cluster, WIDEST_CELL), line[POOL]);
        }
    }
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for [padded @ .., last] in &lines {
        for (cell, width) in padded.iter().zip(widths) {
            write!(out, "{cell:width$}  ")?;
        }
        writeln!(out, "{last}")?;
    }
    Ok(())
}

fn cells(row: &Row) -> [String; HEADINGS.len()] {
    let lasted = row
        .for_s
        .map(|seconds| rounded(seconds.saturating_mul(SECOND)));
    let mut detail = vec![row.code.as_deref().unwrap_or(&row.progress)];
    let cluster = row.cluster.as_ref();
    detail.extend(cluster.and_then(|cluster| cluster.phase.as_deref()));
    detail.extend(cluster.and_then(|cluster| cluster.csr.as_deref()));
    detail.extend(
        cluster
            .and_then(|it| it.mcs.as_deref())
            .filter(|it| !it.contains(", but ")),
    );
    detail.extend(row.flags.iter().map(String::as_str));
    [
        Some(row.id.as_str()),
        (cluster.and_then(|cluster| cluster.machine.as_deref()))
            .or(row.hostname.as_deref())
            .or(row.serial.as_deref().filter(|_| row.key != row.id)),
        row.pool.as_deref(),
        Some(row.state.name()),
        row.stage.as_deref(),
        lasted.as_deref(),
        Some(&detail.join(", ")),
    ]
    .map(|cell| shortened(&escape_controls(cell.unwrap_or("-")), WIDEST_CELL).into_owned())
}

/// Machines that only wait stand under their root cause, and further in.
fn write_problems(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for row in rows {
        groups.entry(&row.cause).or_default().push(row);
    }
    let waiting: Vec<_> = rows.iter().filter(|row| row.waits_for.is_some()).collect();
    for row in rows
        .iter()
        .filter(|row| row.code.is_some() || row.hint.is_some())
    {
        let Some(group) = groups.remove(&row.cause) else {
            continue;
        };
        let is_behind = |it: &&&Row| {
            group
                .iter()
                .any(|root| it.waits_for.as_ref() == Some(&root.key))
        };
        let behind = waiting
            .iter()
            .filter(is_behind)
            .filter_map(|it| groups.remove(&it.cause));
        let behind: Vec<_> = behind.collect();
        write_problem(
            out,
            &group,
            if behind.is_empty() {
                ""
            } else {
                "Root cause, on "
            },
        )?;
        for group in behind {
            let machines = counted(group.len(), "machine");
            write_wrapped(out, "", 2)?;
            write_wrapped(out, &format!("{machines}: {}.", group[0].summary), 4)?;
            write_wrapped(out, &names(&group), 6)?;
        }
    }
    Ok(())
}

fn name(row: &Row) -> &str {
    let machine = row.cluster.as_ref().and_then(|it| it.machine.as_ref());
    machine.or(row.hostname.as_ref()).unwrap_or(&row.id)
}

fn names(group: &[&Row]) -> String {
    let shown = &group[..group.len().min(MOST_NAMES)];
    let is_shared = |row: &Row| shown.iter().filter(|it| name(it) == name(row)).count() > 1;
    let names: Vec<_> = (shown.iter())
        .map(|row| if is_shared(row) { &row.key } else { name(row) })
        .collect();
    match group.len() - names.len() {
        0 => format!("Machines: {}", names.join(", ")),
        more => format!("Machines: {} and {more} more", names.join(", ")),
    }
}

fn write_problem(out: &mut impl Write, group: &[&Row], lead: &str) -> io::Result<()> {
    let (row, machines) = (group[0], counted(group.len(), "machine"));
    let cause = row.cause.split(BEFORE_HINT).next().unwrap_or_default();
    // The evidence below has the error as it was.
    let cause = match cause.split_once(": ") {
        Some((place, _)) if row.code.is_some() && row.evidence.contains_key("error") => place,
        _ => cause,
    };
    writeln!(out, "\n{lead}{machines}: {}", escape_controls(cause))?;
    let of_first = |text: &str| match group.len() {
        1 => text.to_owned(),
        _ => format!("{}: {text}", name(row)),
    };
    let mut paragraphs =
        Vec::from_iter((row.summary != row.cause).then(|| format!("{}.", row.summary)));
    paragraphs.push(names(group));
    let seen = |row: &Row| {
        let is_own = |word: &str| {
            row.addresses
                .iter()
                .chain(&row.hostname)
                .any(|it| it == word)
        };
        (row.code.clone(), looks(&row.evidence, is_own))
    };
    let first = seen(row);
    if row.code.is_some() && group.iter().any(|other| seen(other) != first) {
        paragraphs.push(format!(
            "The evidence differs between them. This is {}'s.",
            name(row)
        ));
    }
    if row.code.is_some() && !row.evidence.is_empty() {
        let facts = row
            .evidence
            .iter()
            .map(|(key, value)| format!("{key}: {}", plain(value)));
        paragraphs.push(facts.collect::<Vec<_>>().join("; "));
    }
    paragraphs.extend(row.findings.values().map(|finding| of_first(finding)));
    if let Some(cluster) = &row.cluster {
        paragraphs.extend(
            cluster
                .error
                .iter()
                .map(|error| format!("The cluster says of {}: {error}", name(row))),
        );
        let doubt = cluster.mcs.iter().filter_map(|it| it.split_once(", but "));
        paragraphs
            .extend(doubt.map(|(_, why)| of_first(&format!("The MCS's log lacks it, but {why}."))));
    }
    paragraphs.extend(row.shared.iter().chain(&row.hint).cloned());
    paragraphs
        .iter()
        .try_for_each(|it| write_wrapped(out, it, 2))?;
    write_commands(out, group)
}

/// Each on one line, so that it can be copied.
fn write_commands(out: &mut impl Write, group: &[&Row]) -> io::Result<()> {
    let in_cluster = || group.iter().filter_map(|row| row.cluster.as_ref());
    let requests = plain_names(in_cluster().filter_map(|it| it.csr.as_deref()));
    let are_known = in_cluster().all(|it| !it.unknown);
    for names in requests.chunks(REQUESTS_IN_A_COMMAND) {
        writeln!(out, "  {}", command_for_requests(names, are_known))?;
    }
    let commands: Vec<_> = group
        .iter()
        .filter_map(|row| row.log_command.as_deref())
        .collect();
    if !commands.is_empty() {
        let which = match commands.len() {
            1 => "its log".into(),
            2..=MOST_COMMANDS => "their logs".into(),
            _ => format!("the logs of the first {MOST_COMMANDS}"),
        };
        write_wrapped(
            out,
            &format!("Save {which}, and add the files to `decode`:"),
            2,
        )?;
    }
    (commands.iter().take(MOST_COMMANDS))
        .try_for_each(|it| writeln!(out, "  {}", escape_controls(it)))
}

fn write_wrapped(out: &mut impl Write, paragraph: &str, indent: usize) -> io::Result<()> {
    let mut line = " ".repeat(indent - 1);
    for word in escape_controls(paragraph).split(' ') {
        if line.len() >= indent && line.len() + 1 + word.len() > WIDTH {
            writeln!(out, "{line}")?;
            line.truncate(indent - 1);
        }
        line.extend([" ", word]);
    }
    writeln!(out, "{}", line.trim_end())
}
