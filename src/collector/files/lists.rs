//! The files behind [`Lists`], which may change while the collector runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio::sync::watch;

use crate::fleet::Lists;
use crate::text::log;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct ListFiles {
    /// Machines that should report, one a line: MACs or names, and optionally pool=NAME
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
            (&self.expect, Lists::expect as fn(&mut Lists, &str) -> _),
            (&self.machine_configs, Lists::set_machine_configs),
        ] {
            let Some(path) = path else { continue };
            let text = fs::read_to_string(path).map_err(anyhow::Error::from);
            text.and_then(|text| add(&mut lists, &text))
                .with_context(|| format!("cannot use {}", path.display()))?;
        }
        Ok(lists)
    }

    /// Reads the files now and whenever they change. A bad edit leaves the lists as they were.
    pub fn follow(self) -> anyhow::Result<watch::Receiver<Arc<Lists>>> {
        let mut seen = self.versions();
        let (sender, receiver) = watch::channel(Arc::new(self.read()?));
        thread::spawn(move || {
            loop {
                thread::sleep(CHECK_INTERVAL);
                let versions = self.versions();
                if versions == std::mem::replace(&mut seen, versions) {
                    continue;
                }
                match self.read() {
                    Ok(lists) => drop(sender.send_replace(lists.into())),
                    Err(error) => log(format_args!("{error:#}; the lists stay as they were")),
                }
            }
        });
        Ok(receiver)
    }

    fn versions(&self) -> [Option<(SystemTime, u64)>; 2] {
        let version = |path: &Path| {
            let metadata = path.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len()))
        };
        [&self.expect, &self.machine_configs].map(|path| version(path.as_ref()?))
    }
}
