//! Undoes what the 80-column records of a z/VM parm file do to arguments.
//!
//! The s390 kernel lays the records end to end and trims only the two ends of the whole. A file
//! punched as text arrives with each record padded to 80 columns: an argument that runs past
//! column 80 is whole again, but one that ends there runs into the next. A file punched as binary
//! keeps its line ends, also those in the middle of an argument.

use core::fmt::{self, Display, Write};

const RECORD: usize = 80;
const NAMESPACES: [&str; 5] = ["ignfetch.", "ignition.", "coreos.", "rd.", "zfcp."];
const NAMES: [&str; 13] = [
    "bond",
    "cio_ignore",
    "console",
    "dasd",
    "fips",
    "ifname",
    "ip",
    "nameserver",
    "quiet",
    "ro",
    "root",
    "rw",
    "vlan",
];

/// The command line with split arguments joined and joined ones split.
pub fn unfolded(text: &str) -> impl Display {
    let text = text.trim_end();
    fmt::from_fn(move |f| {
        if text.contains('\n') {
            join_lines(f, text)
        } else {
            part_records(f, text)
        }
    })
}

fn join_lines(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        // Manuals print parm files with a shell's backslashes, and people copy them.
        let continued = line.strip_suffix('\\');
        f.write_str(continued.unwrap_or(line))?;
        let may_go_on = continued.is_some() || line.len() == RECORD;
        let next = lines.peek();
        if next.is_some_and(|next| !may_go_on || (may_end(line) && starts_argument(next))) {
            f.write_char(' ')?;
        }
    }
    Ok(())
}

fn part_records(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.char_indices().try_for_each(|(offset, c)| {
        if offset % RECORD == 0 && runs_together(&text[..offset], &text[offset..]) {
            f.write_char(' ')?;
        }
        f.write_char(c)
    })
}

/// Whether a whole `name=value` ends `before`, and another starts `after`. A URL's query and a
/// list of options hold `name=value` of their own, so they are left alone.
fn runs_together(before: &str, after: &str) -> bool {
    let last = before.rsplit(' ').next().unwrap_or("");
    let next = after.split(' ').next().unwrap_or("");
    last.contains('=')
        && !last.contains(['?', '"'])
        && may_end(last)
        && next.contains('=')
        && starts_argument(next)
}

fn may_end(argument: &str) -> bool {
    !argument.ends_with(['=', ',', '.', '_', '-', ';', '?', '&'])
}

fn starts_argument(text: &str) -> bool {
    let name = text.split(['=', ' ']).next().unwrap_or("");
    let in_namespace = NAMESPACES.iter().any(|prefix| name.starts_with(prefix));
    let in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    NAMES.contains(&name) || (in_namespace && name.chars().all(in_name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cmdline::Cmdline;
    use std::prelude::v1::*;

    const LONG: &str = "ignition.config.url=https://ignition.cluster.example.test:22623/config/a-rather-long-pool-name";

    const SCRIPTS: &str = "a=http://c.test/ignition.php?mac=1 b=http://c.test/dashboard.php?x=1";

    fn words(text: &str) -> Vec<String> {
        let text = unfolded(text).to_string();
        Cmdline::new(&text).words().map(String::from).collect()
    }

    /// Every place at which a record can end within the arguments.
    fn shifted_lines() -> impl Iterator<Item = String> {
        (1..=RECORD).map(|shift| {
            let filler = "x".repeat(shift);
            format!("a={filler} {LONG} ignfetch.report=http://c.test/r?ip=1 ip=dhcp {SCRIPTS} ro")
        })
    }

    #[test]
    fn a_line_that_was_never_folded_stays_as_it_is() {
        for line in shifted_lines() {
            assert_eq!(unfolded(&format!("{line}\n")).to_string(), line);
        }
    }

    #[test]
    fn lines_folded_at_column_80_are_joined() {
        for (line, end) in shifted_lines().zip(["\n", "\r\n"].into_iter().cycle()) {
            let records = line.as_bytes().chunks(RECORD);
            let records: Vec<_> = records.map(|r| str::from_utf8(r).unwrap()).collect();
            assert_eq!(words(&records.join(end)), words(&line));
        }
    }

    #[test]
    fn an_argument_that_ends_in_column_80_is_parted_from_the_next() {
        let first = &format!("{:x<RECORD$}", "ignfetch.report=http://c.test/");
        for separator in ["", "\n"] {
            let text = format!("{first}{separator}ignfetch.heartbeat=5\n");
            assert_eq!(words(&text), [first, "ignfetch.heartbeat=5"]);
        }
    }

    #[test]
    fn padding_short_lines_and_backslashes_separate_arguments() {
        for text in [&format!("{:80}b=2", "a=1"), "a=1\nb=2", "a=1 \\\nb=2"] {
            assert_eq!(words(text), ["a=1", "b=2"]);
        }
    }
}
