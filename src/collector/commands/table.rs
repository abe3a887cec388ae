//! The fleet in a terminal: a line for each machine, then a paragraph for each problem.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use crate::fleet::cluster::approval;
use crate::fleet::{Row, State};
use crate::text::{counted, escape_controls, plain, shortened};
use crate::time::{SECOND, rounded};

const HEADINGS: [&str; 7] = ["MACHINE", "NAME", "POOL", "STATE", "STAGE", "FOR", "DETAIL"];
/// One long name must not push every line's other columns off the screen.
const WIDEST_CELL: usize = 80;
const WIDTH: usize = 80;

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

fn write_problems(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for row in rows {
        groups.entry(&row.cause).or_default().push(row);
    }
    for row in rows
        .iter()
        .filter(|row| row.code.is_some() || row.hint.is_some())
    {
        let Some(group) = groups.remove(&row.cause) else {
            continue;
        };
        writeln!(
            out,
            "\n{}: {}",
            counted(group.len(), "machine"),
            escape_controls(&row.cause)
        )?;
        if row.summary != row.cause {
            write_wrapped(out, &format!("{}.", row.summary))?;
        }
        let name = row.hostname.as_ref().unwrap_or(&row.id);
        let differs = |other: &&Row| (&other.code, &other.evidence) != (&row.code, &row.evidence);
        if row.code.is_some() && group.iter().any(differs) {
            write_wrapped(
                out,
                &format!("The evidence differs between them. This is {name}'s."),
            )?;
        }
        if row.code.is_some() && !row.evidence.is_empty() {
            let facts = row
                .evidence
                .iter()
                .map(|(key, value)| format!("{key}: {}", plain(value)));
            write_wrapped(out, &facts.collect::<Vec<_>>().join("; "))?;
        }
        for finding in row.findings.values() {
            write_wrapped(
                out,
                &if group.len() > 1 {
                    format!("{name}: {finding}")
                } else {
                    finding.clone()
                },
            )?;
        }
        if let Some(error) = row
            .cluster
            .iter()
            .find_map(|cluster| cluster.error.as_ref())
        {
            write_wrapped(out, &format!("The cluster says of {name}: {error}"))?;
        }
        row.hint
            .iter()
            .try_for_each(|hint| write_wrapped(out, hint))?;
        let requests = group
            .iter()
            .filter_map(|row| row.cluster.as_ref()?.csr.as_deref());
        // On one line, so that it can be copied.
        if let Some(command) = approval(requests) {
            writeln!(out, "  {command}")?;
        }
    }
    Ok(())
}

fn write_wrapped(out: &mut impl Write, paragraph: &str) -> io::Result<()> {
    let mut line = String::from(" ");
    for word in escape_controls(paragraph).split(' ') {
        if line.len() > 1 && line.len() + 1 + word.len() > WIDTH {
            writeln!(out, "{line}")?;
            line.truncate(1);
        }
        line.extend([" ", word]);
    }
    writeln!(out, "{line}")
}
