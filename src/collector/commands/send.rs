//! `decode --send`: puts what the logs say into a collector.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::ensure;
use serde_json::Value;

use super::client::{Address, Client, RequestError};
use crate::report::Report;
use crate::text::{counted, log};

/// The id of a machine on standard input whose log does not name it.
pub const UNNAMED: &str = "standard input";
/// No heartbeat will follow, and the machine should keep its cause rather than turn `silent`.
const HEARTBEAT_S: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
pub struct Destination {
    /// Also give each machine's last boot to this collector
    #[arg(long, value_name = "URL", value_parser = Address::parse)]
    send: Option<Address>,
    /// The file that holds its write token
    #[arg(long, value_name = "FILE", requires = "send")]
    token_file: Option<PathBuf>,
    /// Trust these PEM certificates instead of the system's
    #[arg(long, value_name = "FILE", requires = "send")]
    ca: Option<PathBuf>,
}

impl Destination {
    pub fn outbox(&self) -> anyhow::Result<Option<Outbox>> {
        let Some(address) = self.send.clone() else {
            return Ok(None);
        };
        Ok(Some(Outbox {
            client: Client::new(address, self.ca.as_deref(), self.token_file.as_deref())?,
            last_boots: BTreeMap::new(),
        }))
    }
}

pub struct Outbox {
    client: Client,
    /// A boot's id and reports, by machine. A collector dates reports by their arrival, so it could
    /// not put several boots in order.
    last_boots: BTreeMap<String, (String, Vec<String>)>,
}

impl Outbox {
    pub fn add(&mut self, report: &Report, json: &str) {
        let (boot, reports) = (self.last_boots.entry(report.machine.id.clone())).or_default();
        if *boot != report.boot_id {
            (*boot, *reports) = (report.boot_id.clone(), Vec::new());
        }
        reports.push(json.into());
    }

    pub async fn send(self) -> anyhow::Result<()> {
        ensure!(
            !self.last_boots.contains_key(UNNAMED),
            "nothing was sent, because the log does not name its machine; give --name"
        );
        let mut sent = 0;
        // The newest first, so that the state is right even if the rest is turned away.
        for json in self
            .last_boots
            .values()
            .flat_map(|(_, reports)| reports.iter().rev())
        {
            let mut report: Value = json.parse()?;
            (report["from_log"], report["heartbeat_s"]) = (true.into(), HEARTBEAT_S.into());
            if let Err(RequestError::Transient(error) | RequestError::Permanent(error)) =
                self.client.post_report(report.to_string()).await
            {
                return Err(
                    error.context(format!("stopped after sending {}", counted(sent, "report")))
                );
            }
            sent += 1;
        }
        let machines = counted(self.last_boots.len(), "machine");
        log(format_args!(
            "sent {} of {machines}",
            counted(sent, "report")
        ));
        Ok(())
    }
}
