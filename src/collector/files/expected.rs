//! Reads `--expect`: a line of names for each machine, or a table whose header says which columns
//! hold names. A word that is taken for a name by mistake would show as a silent machine, so what
//! is in doubt is refused.

use std::net::IpAddr;

use anyhow::{Context, bail, ensure};
use ignfetch::report::is_placeholder;

use super::trimmed;
use crate::fleet::names::as_mac;
use crate::fleet::{BadEntry, Lists};

/// How many rows may stand above the header.
const LONGEST_TITLE: usize = 10;
const ADD_A_HEADER: &str = "a table needs a header such as hostname,mac,pool";

struct Row {
    line: u64,
    cells: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Names,
    Macs,
    /// One name, which may have blanks in it.
    Serial,
    Pool,
    Other,
}

pub fn read(text: &str, lists: &mut Lists) -> anyhow::Result<()> {
    let rows = rows(text)?;
    let before_any_mac = rows
        .iter()
        .take(LONGEST_TITLE)
        .take_while(|row| !row.has_mac());
    let header = before_any_mac
        .enumerate()
        .find_map(|(at, row)| Some((at, row.as_header()?)));
    let has_macs = rows.iter().any(Row::has_mac);
    for (at, row) in rows.iter().enumerate() {
        let added = match &header {
            Some((above, _)) if at <= *above => continue,
            // Tables that were pasted together repeat it.
            Some((above, _)) if row.cells == rows[*above].cells => continue,
            Some(_) if row.is_total() => continue,
            Some((above, columns)) => {
                row.add_by_columns(columns, rows[*above].cells.len() == 1, lists)
            }
            None => row.add_by_words(at == 0, has_macs, lists),
        };
        added.with_context(|| format!("line {}", row.line))?;
    }
    Ok(())
}

/// The rows that have something outside a `#` comment.
fn rows(text: &str) -> anyhow::Result<Vec<Row>> {
    let is_comment =
        |line: &str| line.trim_start().starts_with('#') || trimmed(line).starts_with("sep=");
    let content = || {
        text.lines()
            .filter(|line| !is_comment(line))
            .filter_map(|line| line.split('#').next())
    };
    let lines_with = |delimiter: &u8| {
        content()
            .filter(|line| line.trim().contains(char::from(*delimiter)))
            .count()
    };
    let delimiter = b"|,;\t".iter().copied().max_by_key(|delimiter| {
        (
            lines_with(delimiter),
            content()
                .next()
                .map(|line| line.matches(char::from(*delimiter)).count()),
        )
    });
    // Comments may hold stray quotes. An empty row stands in for each, and keeps the lines' numbers.
    let delimiter = delimiter.unwrap_or(b',');
    let stand_in = char::from(delimiter).to_string();
    let lines = text.lines().map(|line| {
        if is_comment(line) || line.is_empty() {
            &stand_in
        } else {
            line
        }
    });
    let text = lines.collect::<Vec<_>>().join("\n");

    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record?;
        let (line, start) = record
            .position()
            .map_or((0, 0), |at| (at.line(), at.byte() as usize));
        let is_open = record
            .iter()
            .next_back()
            .is_some_and(|cell| cell.contains('\n') && text.ends_with(cell));
        ensure!(
            !is_open || text[start..].ends_with('"'),
            "line {line}: a quote is never closed"
        );
        let cells: Vec<_> = record.iter().map(|cell| trimmed(cell).to_owned()).collect();
        // A ruler under a header has no letter or digit.
        if cells
            .iter()
            .any(|cell| cell.contains(char::is_alphanumeric))
        {
            rows.push(Row { line, cells });
        }
    }
    Ok(rows)
}

fn words(cell: &str) -> impl Iterator<Item = &str> {
    let words = cell.split(|c: char| c.is_whitespace() || ",;|".contains(c));
    words.map(trimmed).filter(|word| !word.is_empty())
}

impl Row {
    /// Up to a comment.
    fn words(&self) -> impl Iterator<Item = &str> {
        let end = self
            .cells
            .iter()
            .position(|cell| cell.contains('#'))
            .map_or(self.cells.len(), |at| at + 1);
        self.cells[..end]
            .iter()
            .flat_map(|cell| words(cell.split('#').next().unwrap_or_default()))
    }

    fn has_mac(&self) -> bool {
        self.words().any(|word| as_mac(word).is_some())
    }

    /// A spreadsheet's sum under the table.
    fn is_total(&self) -> bool {
        let label = self.cells.iter().find(|cell| !cell.is_empty());
        let label = label.map(|cell| cell.trim_end_matches(':').to_lowercase());
        let totals = ["total", "totals", "subtotal", "grand total", "sum", "count"];
        label.is_some_and(|label| totals.contains(&&*label)) && !self.has_mac()
    }

    fn as_header(&self) -> Option<Vec<Column>> {
        let columns: Vec<_> = match &self.cells[..] {
            [only] if Column::of(only) == Column::Other => {
                // Set out with blanks, as `oc get` prints. A title has words in lower case too.
                let headings = self
                    .words()
                    .filter(|word| !word.eq_ignore_ascii_case("address"));
                let columns: Vec<_> = headings.map(Column::of).collect();
                let known = columns
                    .iter()
                    .filter(|column| **column != Column::Other)
                    .count();
                let is_shouted = !only.contains(|c: char| c.is_lowercase() || c.is_ascii_digit());
                (known > 1 || is_shouted).then_some(columns)?
            }
            cells => cells.iter().map(|cell| Column::of(cell)).collect(),
        };
        let names_machines = |column: &Column| !matches!(column, Column::Pool | Column::Other);
        let is_entry = self.words().any(|word| word.starts_with("pool="));
        (columns.iter().any(names_machines) && !is_entry).then_some(columns)
    }

    fn add_by_columns(
        &self,
        columns: &[Column],
        is_one_cell: bool,
        lists: &mut Lists,
    ) -> anyhow::Result<()> {
        let cells: Vec<&str> = match is_one_cell && columns.len() > 1 {
            true => self.words().collect(),
            false => self.cells.iter().map(String::as_str).collect(),
        };
        let has_more = cells
            .iter()
            .skip(columns.len())
            .any(|cell| !cell.is_empty());
        ensure!(
            !has_more && (!is_one_cell || cells.len() >= columns.len()),
            "it has {} cells, and the header has {}",
            cells.len(),
            columns.len()
        );
        let (mut names, mut serials, mut pool) = (Vec::new(), Vec::new(), None);
        for (cell, column) in cells.into_iter().zip(columns) {
            let cell = trimmed(cell.split('#').next().unwrap_or_default());
            match column {
                Column::Other => {}
                Column::Serial if is_placeholder(cell) => {}
                _ if ["", "-", "n/a", "none", "<none>", "tbd", "?"]
                    .contains(&&*cell.to_lowercase()) => {}
                Column::Pool => pool = Some(cell.trim_start_matches("pool=")),
                Column::Serial => serials.push(cell),
                Column::Names => {
                    ensure!(
                        !is_prose(&words(cell).collect::<Vec<_>>()),
                        "\"{cell}\" is not a machine's name"
                    );
                    names.extend(words(cell));
                }
                Column::Macs => {
                    for word in words(cell) {
                        ensure!(as_mac(word).is_some(), "{word} is not a MAC address");
                        names.push(word);
                    }
                }
            }
        }
        // The first name is the one that is shown.
        self.add(&[names, serials].concat(), pool, lists)
    }

    fn add_by_words(
        &self,
        is_first: bool,
        list_has_macs: bool,
        lists: &mut Lists,
    ) -> anyhow::Result<()> {
        let (mut names, mut pool) = (Vec::new(), None);
        for word in self.words() {
            match word.split_once('=') {
                None => names.push(word),
                Some(("pool", name)) if !trimmed(name).is_empty() => pool = Some(trimmed(name)),
                Some(_) => bail!("{word} is neither a name nor pool=NAME"),
            }
        }
        if names.is_empty() && pool.is_none() {
            return Ok(());
        }
        let is_heading =
            list_has_macs && matches!(names[..], [word] if is_capitalised(word)) && is_first;
        ensure!(
            self.has_mac() || pool.is_some() || !(is_prose(&names) || is_heading),
            "\"{}\" reads like a title; start it with #, or if it is a header, name a column hostname, mac or serial",
            names.join(" ")
        );
        let added = self.add(&names, pool, lists);
        added.map_err(|error| {
            let is_repeat = matches!(error.downcast_ref(), Some(BadEntry::ListedTwice { .. }));
            match self.cells.len() > 2 && is_repeat {
                true => anyhow::anyhow!("{error}; {ADD_A_HEADER}"),
                false => error,
            }
        })
    }

    fn add(&self, words: &[&str], pool: Option<&str>, lists: &mut Lists) -> anyhow::Result<()> {
        let is_address = |word: &&str| {
            word.split('/')
                .next()
                .is_some_and(|word| word.parse::<IpAddr>().is_ok())
        };
        let names: Vec<_> = words
            .iter()
            .copied()
            .filter(|word| !is_address(word))
            .collect();
        ensure!(
            words.is_empty() || !names.is_empty(),
            "an IP address does not name a machine; give its MAC, host name or serial number"
        );
        for name in names.iter().chain(&pool) {
            check_spelling(name)?;
        }
        Ok(lists.expect(&names, pool, self.line)?)
    }
}

impl Column {
    fn of(heading: &str) -> Self {
        let heading = heading
            .to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let unnumbered = heading
            .replace(|c: char| c.is_ascii_digit(), "")
            .replace("address", "")
            .replace("addr", "");
        match &*heading {
            "name" | "host" | "hostname" | "fqdn" | "node" | "nodename" | "machine"
            | "machinename" | "server" | "servername" | "machineid" | "uuid" | "guest" => {
                Self::Names
            }
            "serial" | "serialnumber" | "serialno" | "servicetag" | "sn" => Self::Serial,
            "pool" | "mcp" | "machineconfigpool" => Self::Pool,
            _ if [
                "mac", "macs", "maces", "bootmac", "nicmac", "ethmac", "pxemac",
            ]
            .contains(&&*unnumbered) =>
            {
                Self::Macs
            }
            _ => Self::Other,
        }
    }
}

fn is_capitalised(word: &str) -> bool {
    let mut letters = word.trim_end_matches(':').chars();
    letters.next().is_some_and(char::is_uppercase) && letters.all(char::is_lowercase)
}

/// Two plain words, or one with a capital among others: no machine has such a pair of names.
fn is_prose(words: &[&str]) -> bool {
    let plain = words
        .iter()
        .filter(|word| word.trim_end_matches(':').chars().all(char::is_alphabetic));
    words.len() > 1 && (plain.count() > 1 || words.iter().any(|word| is_capitalised(word)))
}

fn check_spelling(name: &str) -> anyhow::Result<()> {
    ensure!(
        !name.contains('\u{fffd}'),
        "{name} is not UTF-8; save the file as UTF-8"
    );
    if let Some(odd) = name
        .chars()
        .find(|c| !matches!(c, ' '..='~') || "\"<>*".contains(*c))
    {
        bail!(
            "{name} has the character {}, which no machine reports",
            odd.escape_unicode()
        );
    }
    let groups: Vec<_> = name.split([':', '-']).collect();
    let is_like_mac = groups.len() >= 4
        && groups.iter().all(|group| group.len() <= 3)
        && (name.contains(':') || groups.iter().all(|group| group.len() == 2));
    ensure!(
        !is_like_mac || as_mac(name).is_some(),
        "{name} is not a whole MAC address"
    );
    let is_rounded = name.contains("E+") && name.parse::<f64>().is_ok();
    ensure!(
        !is_rounded,
        "{name} is a number that a spreadsheet has rounded; format its column as text"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> Result<Vec<String>, String> {
        let mut lists = Lists::default();
        read(text, &mut lists).map_err(|error| format!("{error:#}"))?;
        let entries = lists.expected.iter().map(|one| {
            let mut names = one.names.to_vec();
            names.sort();
            format!(
                "{} in {}",
                names.join(" "),
                one.pool.as_deref().unwrap_or("none")
            )
        });
        Ok(entries.collect())
    }

    #[test]
    fn every_way_of_writing_a_list_gives_the_same_machines() {
        let clean = [
            "52:54:00:1a:00:01 w-1 in worker",
            "52:54:00:1a:00:02 w-2 in none",
        ];
        for text in [
            "52:54:00:1a:00:01 w-1 pool=worker\n52:54:00:1a:00:02 w-2",
            "# rack \"17\n\n52-54-00-1A-00-01, w-1, pool=worker # new; spare, too\n 5254.001a.0002\tw-2\n",
            "5254001A0001\u{a0}w-1\u{a0}pool=worker\n52:54:0:1a:0:2 w-2 10.0.0.2\u{200b}\n",
            "52:54:00:1a:00:01;w-1;pool=worker\n52:54:00:1a:00:02;w-2;\n;;\n",
            "\"52:54:00:1a:00:01\",\"w-1\",\"pool=worker\"\n“52:54:00:1a:00:02”, 'w-2'",
            "MAC Address,Host name,Pool\n52:54:00:1a:00:01,w-1,worker\n52:54:00:1a:00:02,w-2,-",
            "name,mac,pool,disks\nw-1,5254001a0001,worker,2\nw-2,5254001a0002,,2\nTotal,,,4",
            "sep=;\nRack 17, as of May;;\n;;\nhostname;notes;BMC MAC;mac 1;pool\n\
             w-1;\"two\nlines; J\u{fffd}rg\";52:54:00:ff:00:01;525400-1a0001;worker\nw-2;#2;;5254001a0002;",
            "NAME  MAC  POOL\n----  ---  ----\nw-1 52:54:00:1a:00:01 worker\nw-2 52:54:00:1a:00:02 <none>",
            "| name | mac | pool |\n|---|---|---|\n| w-1 | 52:54:00:1a:00:01 | worker |\n| w-2 | 52:54:00:1a:00:02 | |",
            "name\tserial\tmac\tpool\nw-1\tNot Specified\t5254001a0001\tworker\nname\tserial\tmac\tpool\nw-2\t\t5254001a0002",
        ] {
            assert_eq!(listed(text).unwrap(), clean, "{text}");
        }
        assert_eq!(
            listed("Serial\nVMware-56 4d aa").unwrap(),
            ["VMware-56 4d aa in none"]
        );
        assert_eq!(listed("node1\nLNXGST03\nalpha SN1").unwrap().len(), 3);
    }

    #[test]
    fn what_is_in_doubt_is_refused_with_its_line() {
        for (text, why) in [
            (
                "a\nb role=x",
                "line 2: role=x is neither a name nor pool=NAME",
            ),
            ("pool=worker", "line 1: it names no machine"),
            ("a\n\nA", "line 3: A is listed twice, first in line 1"),
            ("Rack 17\nw-1", "line 1: \"Rack 17\" reads like a title"),
            (
                "Inventory\n52:54:00:1a:00:01",
                "line 1: \"Inventory\" reads like a title",
            ),
            (
                "Rechner;Adresse\nw-1;5254001a0001",
                "name a column hostname, mac or serial",
            ),
            (
                "w-1,5254001a0001,worker\nw-2,5254001a0002,worker",
                "a table needs a header",
            ),
            (
                "#\n52:54:00:1a:00",
                "line 2: 52:54:00:1a:00 is not a whole MAC",
            ),
            ("52:54:00:1a:00:O1", "is not a whole MAC"),
            ("mac\n5254001a000", "line 2: 5254001a000 is not a MAC"),
            ("5.25400E+11", "a spreadsheet has rounded"),
            ("m\u{fffd}ller", "is not UTF-8"),
            ("w\u{2013}1", "has the character \\u{2013}"),
            ("**w-1**", "has the character \\u{2a}"),
            ("10.0.0.7", "an IP address does not name a machine"),
            (
                "name,mac\nw-1,,x",
                "line 2: it has 3 cells, and the header has 2",
            ),
            (
                "name,mac\nw-1,\nTotal of 1,",
                "line 3: \"Total of 1\" is not",
            ),
            (
                "name,note\nw-1,\"x\nw-2,y",
                "line 2: a quote is never closed",
            ),
        ] {
            let error = listed(text).unwrap_err();
            assert!(error.contains(why), "{text}: {error}");
        }
    }
}
