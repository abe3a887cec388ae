//! Which files are one machine's, and what to call it if its log does not say.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::records::SERVICES;

const EXTENSIONS: [&str; 6] = [".log", ".txt", ".json", ".out", ".export", ".journal"];

/// The files of one machine.
#[derive(Debug, PartialEq, Eq)]
pub struct Group<'a> {
    /// No other group has the same.
    pub name: String,
    /// Oldest first.
    pub paths: Vec<&'a Path>,
}

/// A file's place among its rotations, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    Dated(u64),
    Numbered(Reverse<u64>),
    Current,
}

/// Each file is a machine of its own, unless it is plainly a rotation of another, or one of a
/// bootstrap machine's records.
pub fn group(paths: &[PathBuf]) -> Vec<Group<'_>> {
    let (mut groups, mut index) = (Vec::<(PathBuf, Vec<_>)>::new(), HashMap::new());
    let mut given = HashSet::new();
    for path in paths.iter().filter(|path| given.insert(*path)) {
        let (log, age) = log_of(path);
        let place = *index.entry(log.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((log, Vec::new()));
        }
        groups[place].1.push((age, path.as_path()));
    }
    let mut stems = HashMap::<_, usize>::new();
    for (log, _) in &groups {
        *stems.entry(stem(log)).or_default() += 1;
    }
    let finished = groups.into_iter().map(|(log, mut files)| {
        files.sort_by_key(|(age, _)| *age);
        let name = Some(stem(&log)).filter(|stem| stems[stem] == 1);
        Group {
            name: name.unwrap_or_else(|| log.to_string_lossy().into()),
            paths: files.into_iter().map(|(_, path)| path).collect(),
        }
    });
    finished.collect()
}

/// The log that a file is part of. logrotate and libvirt add `.1` or `-20260303` to its name.
fn log_of(path: &Path) -> (PathBuf, Age) {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    if name
        .strip_suffix(".json")
        .is_some_and(|stem| SERVICES.contains(&stem))
    {
        return (path.with_file_name("bootstrap"), Age::Current);
    }
    let rotated = EXTENSIONS[..2].iter().find_map(|extension| {
        let (log, suffix) = name.split_at(name.rfind(extension)? + extension.len());
        let age = match suffix.split_at_checked(1)? {
            (".", number) if number.len() <= 3 => Age::Numbered(Reverse(number.parse().ok()?)),
            ("-" | ".", date) if date.len() >= 8 => Age::Dated(date.replace('-', "").parse().ok()?),
            _ => return None,
        };
        Some((path.with_file_name(log), age))
    });
    rotated.unwrap_or((path.into(), Age::Current))
}

/// Without its directory and extension. A host name has dots too.
fn stem(log: &Path) -> String {
    let name = log.file_name().unwrap_or(log.as_os_str()).to_string_lossy();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let stem = EXTENSIONS.iter().find_map(|it| name.strip_suffix(it));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(paths: &str) -> String {
        let paths: Vec<PathBuf> = paths.split(' ').map(Into::into).collect();
        let show = |group: Group<'_>| format!("{}={:?}", group.name, group.paths).replace('"', "");
        group(&paths)
            .into_iter()
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn only_plain_rotations_are_one_machines() {
        for (paths, groups) in [
            (
                "a.log a.log.1 a.log.10.gz a.log",
                "a=[a.log.10.gz, a.log.1, a.log]",
            ),
            (
                "a.log-20260304 a.log a.log-20260303",
                "a=[a.log-20260303, a.log-20260304, a.log]",
            ),
            (
                "10.0.0.1 10.0.0.2.log w.1 w",
                "10.0.0.1=[10.0.0.1] 10.0.0.2=[10.0.0.2.log] w.1=[w.1] w=[w]",
            ),
            ("a/c.log b/c.log.1", "a/c.log=[a/c.log] b/c.log=[b/c.log.1]"),
            (
                "s/bootkube.json s/kubelet.json",
                "bootstrap=[s/bootkube.json, s/kubelet.json]",
            ),
        ] {
            assert_eq!(grouped(paths), groups);
        }
    }
}
