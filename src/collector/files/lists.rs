//! The files behind [`Lists`], which may change while the collector runs.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::{Followed, expected, read_text, trimmed};
use crate::fleet::Lists;

#[derive(clap::Args)]
pub struct ListFiles {
    /// Machines that should report, as a CSV table, or one a line: MACs or names, and optionally pool=NAME
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// The cluster's MachineConfigs, from `oc get machineconfigs -o name`
    #[arg(long, value_name = "FILE")]
    machine_configs: Option<PathBuf>,
}

impl ListFiles {
    pub fn read(&self) -> anyhow::Result<Lists> {
        let mut lists = Lists::default();
        for (path, add) in [
            (&self.expect, expected::read as fn(&str, &mut Lists) -> _),
            (&self.machine_configs, read_machine_configs),
        ] {
            let Some(path) = path else { continue };
            read_text(path)
                .and_then(|text| add(&text, &mut lists))
                .with_context(|| format!("cannot use {}", path.display()))?;
        }
        Ok(lists)
    }

    pub fn followed(&self) -> Followed {
        Followed::new(
            [&self.expect, &self.machine_configs]
                .into_iter()
                .flatten()
                .cloned(),
        )
    }
}

/// Takes the output of `oc get machineconfigs`, with or without `-o name`.
fn read_machine_configs(text: &str, lists: &mut Lists) -> anyhow::Result<()> {
    let mut names = HashSet::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = trimmed(line.split('#').next().unwrap_or_default());
        let is_document = line.starts_with('{') || line.starts_with("apiVersion:");
        ensure!(
            !is_document,
            "line {number}: this is JSON or YAML; use oc get machineconfigs -o name"
        );
        // `-o jsonpath` puts all names on one line.
        let words = line.split(|c: char| c.is_whitespace() || ",;".contains(c));
        let found = words.filter_map(|word| trimmed(word).rsplit('/').next());
        names.extend(found.filter(|name| !name.is_empty()).map(String::from));
    }
    // An empty file is what a failed `oc` leaves, and would flag every machine.
    let has_rendered = names.iter().any(|name| name.starts_with("rendered-"));
    ensure!(has_rendered, "no line has a rendered MachineConfig's name");
    lists.machine_configs = Some(names);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_configs_are_read_as_oc_prints_them_and_a_failed_oc_is_refused() {
        for text in [
            "machineconfig.machineconfiguration.openshift.io/rendered-master-a\n",
            "NAME AGE\nrendered-master-a\u{a0} 5m\n",
            "00-master rendered-master-a",
            "\"rendered-master-a\";5m",
        ] {
            let mut lists = Lists::default();
            read_machine_configs(text, &mut lists).unwrap();
            let lacks = ["rendered-master-a", "rendered-master-b"]
                .map(|name| lists.lacks_machine_config(name));
            assert_eq!(lacks, [false, true], "{text}");
        }
        for text in [
            "",
            "error: You must be logged in",
            "{\n \"name\": \"rendered-master-a\"",
        ] {
            read_machine_configs(text, &mut Lists::default()).unwrap_err();
        }
    }
}
